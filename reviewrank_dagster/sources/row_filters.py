"""Finds the columns that mark a row as unpublished, or as something other than a review."""

import re
from dataclasses import dataclass
from functools import cache

from reviewrank_dagster.core.database import load_sql
from reviewrank_dagster.sources.column_aliases import STRONG_SCORE
from reviewrank_dagster.sources.column_matching import ColumnMatcher, score_names
from reviewrank_dagster.sources.columns import ColumnExpression
from reviewrank_dagster.sources.name_parsing import parse_column_name
from reviewrank_dagster.sources.value_profiles import ValueProfile

APPROVED_STATUS = re.compile(
    r"(auto.?)?(approved?|publish(ed)?)|accepted|active|live|visible|public|ok|true|t|yes|y|1(\.0)?"
)
ORDER_STATUS = re.compile(
    r".*(deliver|shipp|dispatch|transit|fulfil|refund|return|cancel|payment|paid|processing|complete).*"
)
# An order can have these too, so they do not show that a column is moderation.
AMBIGUOUS_STATUS = re.compile(r"pending|(on.?)?hold|draft|declined|new")
# One of these shows that a column is moderation, whatever its other values.
DECISIVE_STATUS = re.compile(r"spam|hidden|(un|not.?)?published|(un|not.?)approved")
REVIEW_TYPE = re.compile(r"(product.?|customer.?)?review")


@cache
def get_macro_pattern(macro_file: str) -> re.Pattern[str]:
    """Returns the regular expression in a file of sql/macros, so that the sample is tested as the rows will be."""
    body = load_sql(f"macros/{macro_file}").partition("create macro")[2]
    return re.compile("".join(re.findall(r"'([^']*)'", body)))


@dataclass(frozen=True)
class Moderation:
    expression: ColumnExpression
    # The only source is a status column whose sampled values, such as "pending", could be an order's.
    is_tentative: bool = False


def _list_names(matcher: ColumnMatcher, role: str) -> dict[str, float]:
    # Beside review_text, comment_public describes the shop's reply.
    text_concepts = parse_column_name(matcher.matches.get("text", "comment")).concepts
    return {
        name: score
        for name, score in score_names(role, matcher.names).items()
        if matcher.is_unused(name)
        and not (parsed := parse_column_name(name)).unknown_word_count
        and ("comment" not in parsed.concepts or "comment" in text_concepts or "review" not in text_concepts)
    }


def _classify_status(profile: ValueProfile, has_moderation_name: bool) -> bool | None:
    """Returns whether the values are moderation states, or None if they could be either."""
    if profile.contains(DECISIVE_STATUS):
        return True
    if profile.contains(ORDER_STATUS):
        return has_moderation_name and profile.contains(APPROVED_STATUS)
    if has_moderation_name:
        return True
    if all(map(AMBIGUOUS_STATUS.fullmatch, profile.distinct_values)):
        return None
    patterns = (APPROVED_STATUS, AMBIGUOUS_STATUS, get_macro_pattern("1_parse_approval"))
    is_numeric_code = any(number not in (0, 1) for number in profile.numbers)
    return not is_numeric_code and profile.compute_share(lambda v: any(p.fullmatch(v) for p in patterns)) > 0.5


def _combine_conditions(macro: str, conditions: dict[str, str]) -> ColumnExpression:
    calls = (f"{condition}({{f{index}}})" for index, condition in enumerate(conditions.values()))
    return ColumnExpression(tuple(conditions), f"{macro}([{', '.join(calls)}])")


def find_moderation(matcher: ColumnMatcher) -> Moderation | None:
    """A review is approved unless one of its moderation columns says otherwise."""
    conditions, tentative_names = {}, []
    for name, score in (_list_names(matcher, "moderation_status") | _list_names(matcher, "approval_flag")).items():
        is_moderation = _classify_status(matcher.profiles[name], score >= STRONG_SCORE)
        if is_moderation:
            conditions[name] = "parse_approval"
        elif is_moderation is None:
            tentative_names.append(name)
    for name in _list_names(matcher, "rejection_flag"):
        profile = matcher.profiles[name]
        if parse_column_name(name).concepts & {"at", "date"}:
            conditions[name] = "is_unset"
        elif profile.is_boolean or not profile.values:
            conditions[name] = "is_false"
    if conditions:
        return Moderation(_combine_conditions("list_bool_and", conditions))
    return Moderation(ColumnExpression((tentative_names[0],)), is_tentative=True) if tentative_names else None


def find_non_review_filter(matcher: ColumnMatcher) -> ColumnExpression | None:
    """Returns the `is_reply` expression, which is also true for questions, notes and pingbacks."""
    conditions = {}
    for name in _list_names(matcher, "record_type"):
        # WordPress gave reviews the type "comment" before it had the type "review".
        has_review_type = matcher.profiles[name].contains(REVIEW_TYPE)
        if has_review_type:
            conditions[name] = "is_other_than_review"
        elif "body" not in parse_column_name(name).concepts:
            conditions[name] = "is_non_review_type"
    for name in _list_names(matcher, "reply_flag"):
        # has_reply and replied describe a review that the shop answered.
        if re.match(r"(?i)is(?![a-z])|is(reply|question|answer)$", name) and matcher.profiles[name].is_boolean:
            conditions[name] = "parse_boolean"
    for name, score in _list_names(matcher, "parent_reference").items():
        profile, own_ids = matcher.profiles[name], matcher.matches.get("review_id")
        # parent_id may be a parent product's, and reply_id that of the shop's answer.
        refers_to_rows = own_ids and (set(profile.distinct_values) - {"0"}) & set(
            matcher.profiles[own_ids].distinct_values
        )
        has_root_rows = bool({"", "0"} & set(profile.cells))
        if score >= STRONG_SCORE or (refers_to_rows and has_root_rows) or re.search(r"(?i)reply.?to", name):
            conditions[name] = "is_set"
    return _combine_conditions("list_bool_or", conditions) if conditions else None
