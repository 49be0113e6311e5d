"""Finds unused columns that could be a missing item, vote count, date or rating, and words the refusal."""

import json
import re
from collections.abc import Callable, Sequence

from reviewrank_dagster.sources.column_aliases import score_name
from reviewrank_dagster.sources.column_matching import ColumnMatcher, has_only_concepts
from reviewrank_dagster.sources.name_parsing import ParsedName, parse_column_name, split_words
from reviewrank_dagster.sources.value_profiles import RATING_PHRASE, TEXT_DATE, URL, VOTE_PAIR, ValueProfile

MAX_DISPLAYED_NAMES = 40
MIN_VALUE_COUNT = 4
LONG_INTEGER = re.compile(r"\d{4,}")
# From 2004 to 2033, in seconds or milliseconds.
UNIX_TIME = re.compile(r"1[1-9]\d{8}(\d{3})?")
VOTE_CONCEPTS = frozenset(("helpful", "helpfulness", "vote", "like", "thumb"))
NON_REVIEW_VOTE_CONCEPTS = frozenset(("user", "item", "seller", "company", "reply", "score", "id", "funny", "cool"))
ITEM_CONCEPTS = frozenset(
    ("item", "company", "seller", "id", "code", "handle", "sku", "name", "title", "url", "number")
)


def _could_be_item(parsed: ParsedName, profile: ValueProfile) -> bool:
    if not parsed.concepts <= ITEM_CONCEPTS or len(profile.distinct_values) < 2 or not profile.is_repeating:
        return False
    if parsed.concepts or profile.matches(LONG_INTEGER):
        return True
    is_label = profile.is_text and not profile.is_date and not profile.matches(URL) and profile.mean_length < 100
    # Two alternating labels are an attribute, such as who fulfilled the order.
    is_label = is_label and (len(profile.distinct_values) > 2 or profile.is_grouped)
    return is_label and len(profile.values) >= 0.9 * len(profile.cells)


def _could_be_votes(parsed: ParsedName, profile: ValueProfile) -> bool:
    if parsed.concepts & VOTE_CONCEPTS and not parsed.concepts & NON_REVIEW_VOTE_CONCEPTS:
        return profile.is_count
    if not parsed.concepts <= {"review", "count", "number", "total"} or not parsed.unknown_word_count:
        return False
    numbers = profile.numbers
    is_skewed = len(numbers) >= MIN_VALUE_COUNT and min(numbers) == 0 and max(numbers) > 1
    is_pair = profile.matches(VOTE_PAIR) and not profile.matches(RATING_PHRASE)
    return is_pair or (is_skewed and profile.is_count and not profile.is_row_number)


def _could_be_date(parsed: ParsedName, profile: ValueProfile) -> bool:
    return parsed.concepts <= {"review"} and profile.matches(TEXT_DATE, UNIX_TIME)


def _could_be_stars(parsed: ParsedName, profile: ValueProfile) -> bool:
    if not parsed.concepts <= {"review", "user"}:
        return False
    numbers = profile.numbers
    is_in_range = len(numbers) >= MIN_VALUE_COUNT and min(numbers) >= 1 and max(numbers) in (4, 5, 9, 10)
    return profile.matches(RATING_PHRASE) or (is_in_range and profile.is_number and not profile.is_row_number)


# Role to the columns that make it unnecessary, the test for a weakly matching name, and the test for any name.
CHECKS: dict[str, tuple[set[str], Callable[[ValueProfile], bool], Callable[[ParsedName, ValueProfile], bool]]] = {
    "item_id": (
        {"item_name"},
        lambda profile: profile.is_repeating and len(profile.distinct_values) > 1,
        _could_be_item,
    ),
    "date": (set(), lambda profile: profile.is_date, _could_be_date),
    "stars": ({"verdict"}, lambda profile: profile.is_rating and not profile.is_boolean, _could_be_stars),
    "helpful_votes": (set(), lambda profile: profile.is_count, _could_be_votes),
}


def _is_plausible(matcher: ColumnMatcher, role: str, name: str) -> bool:
    _, check_named_column, check_any_column = CHECKS[role]
    parsed = parse_column_name(name)
    if parsed.parent_depth or "other" in parsed.concepts or not (profile := matcher.profiles[name]).values:
        return False
    has_weak_name = score_name(role, name) or (role == "helpful_votes" and score_name("undirected_votes", name))
    if role == "stars" and parsed.concepts <= {"review", "user"}:
        has_weak_name = False
    return bool(has_weak_name and check_named_column(profile)) or check_any_column(parsed, profile)


def resolve_unknown_item_noun(matcher: ColumnMatcher) -> None:
    """Matches a column such as kettle_id or kettleName if no column with another noun could be the item."""
    if not matcher.is_open("item_id") or "item_name" in matcher.matches or "item_id" in matcher.ties:
        return
    # Columns with no known word, such as condition beside drugName, do not compete.
    names = [name for name in _list_plausible_names(matcher, "item_id") if parse_column_name(name).concepts]
    nouns = {tuple(word for word in split_words(name) if word not in ("id", "name")) for name in names}
    for name in names if len(nouns) == 1 else ():
        parsed = parse_column_name(name)
        role = {frozenset({"id"}): "item_id", frozenset({"name"}): "item_name"}.get(parsed.concepts)
        if role and parsed.unknown_word_count == 1 and matcher.is_open(role):
            matcher.matches[role] = name


def _list_plausible_names(matcher: ColumnMatcher, role: str) -> list[str]:
    return [name for name in matcher.list_unused_names() if _is_plausible(matcher, role, name)]


def find_ambiguous_columns(matcher: ColumnMatcher) -> dict[str, list[str]]:
    """Returns each undecided role with the columns that could fill it."""
    ambiguous = dict(matcher.ties)
    for role, (substitutes, _, _) in CHECKS.items():
        is_missing = matcher.is_open(role) or role in matcher.contradicted_roles
        if not is_missing or role in ambiguous or substitutes & matcher.matches.keys():
            continue
        names = _list_plausible_names(matcher, role)
        title = matcher.matches.get("title", "")
        is_guessed_title = "title" not in matcher.configured_roles and has_only_concepts(title, "title")
        if role == "item_id" and is_guessed_title and matcher.profiles[title].is_grouped:
            names.insert(0, title)
        if names:
            ambiguous[role] = names
    return ambiguous


def find_unused_vote_columns(matcher: ColumnMatcher) -> list[str]:
    """For a table without votes. Such a column is probably the author's or the item's total."""
    if not matcher.is_open("helpful_votes"):
        return []
    names = (name for name in matcher.list_unused_names() if parse_column_name(name).concepts & VOTE_CONCEPTS)
    return [name for name in names if matcher.profiles[name].is_count]


def format_setting(column: str, name: str) -> str:
    return f"{column} = {json.dumps(name, ensure_ascii=False)}"


def format_column_names(names: Sequence[str]) -> str:
    """Truncates the list and omits e-mail addresses, because a headerless file has cell values for names."""
    formatted = ["..." if "@" in name else re.sub(r"\s", " ", name[:40]) for name in names[:MAX_DISPLAYED_NAMES]]
    omitted_count = len(names) - len(formatted)
    return ", ".join(formatted) + (f" and {omitted_count} more" if omitted_count else "")


def format_ambiguity(ambiguous: dict[str, list[str]]) -> str:
    """Returns a message that ends in TOML, which can be pasted as it is."""
    causes = "; ".join(f"{' or '.join(names[:5])} could be the column {role}" for role, names in ambiguous.items())
    lines = []
    for role, (first, *others) in ambiguous.items():
        alternatives = "".join(f"or {json.dumps(name, ensure_ascii=False)}, " for name in others[:4])
        comment = alternatives.removesuffix(", ") if role == "text" else f'{alternatives}or "" if the file has none'
        lines.append(f"{format_setting(role, first)}  # {comment}")
    return f"{causes}. To decide, put these lines in a dataset.toml beside the file:\n[columns]\n" + "\n".join(lines)
