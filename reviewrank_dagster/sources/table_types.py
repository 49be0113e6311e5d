"""Tells an undeclared table of reviews from partial updates, catalogues, comments and questions."""

import re

from reviewrank_dagster.core.schemas import FEATURE_PREFIX
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.ambiguity import format_column_names, format_setting
from reviewrank_dagster.sources.column_aliases import STRONG_SCORE, count_known_columns, score_name
from reviewrank_dagster.sources.column_matching import ITEM_ATTRIBUTE_ROLES, VOTE_ROLES, ColumnMatcher
from reviewrank_dagster.sources.formats.table import RawTable
from reviewrank_dagster.sources.layout_matching import find_declared_layout
from reviewrank_dagster.sources.name_parsing import parse_column_name, split_words

# With review_id, any of these makes a table without text a partial update.
UPDATABLE_COLUMNS = {*VOTE_ROLES, "approved", "stars", "verified", "incentivized"}
NON_REVIEW_NAME = re.compile(
    r"(comment|repl(y|ie)|response|answer|question|qa|qna|faq|note|tip|ticket|message|error)s?"
)
# A header with fewer known names than this may be a row of data.
MIN_KNOWN_NAME_COUNT = 2


class MissingTextColumnError(ReviewrankError):
    """The table has no text. Unless `has_review_columns`, it is skipped if another table has reviews."""

    has_review_columns = False


def create_missing_text_error(
    table_name: str, names: list[str], suggestion: str | None = None
) -> MissingTextColumnError:
    message = f"{table_name}: no column holds the review text"
    columns = f"Columns found: {format_column_names(names)}."
    advice = "put these lines in a dataset.toml beside the file:\n[columns]\n"
    if count_known_columns(names) >= MIN_KNOWN_NAME_COUNT:
        return MissingTextColumnError(
            f"{message}. {columns} If one does, {advice}{format_setting('text', suggestion or 'its name')}"
        )
    example = f"{format_setting('text', suggestion[:60])}. " if suggestion and "@" not in suggestion else ""
    return MissingTextColumnError(
        f"{message}, or the header is not within the first {limits.HEADER_ROWS} rows. "
        f'If a column does, {advice}text = "its name"\n',
        examples=example + columns,
    )


def _find_prose_column(matcher: ColumnMatcher) -> str | None:
    names = (name for name in matcher.list_unused_names() if not parse_column_name(name).parent_depth)
    prose_names = (name for name in names if matcher.profiles[name].is_prose)
    return max(prose_names, key=lambda name: matcher.profiles[name].mean_length, default=None)


def _has_catalogue_columns(matcher: ColumnMatcher) -> bool:
    """Whether the table has a price, a review count or an average rating, and neither authors nor votes."""
    if matcher.matches.keys() & set(VOTE_ROLES) or score_name("user_id", matcher.matches.get("user_id", "")):
        return False
    concept_sets = ((name, parse_column_name(name)) for name in matcher.list_unused_names())
    return any(
        not parsed.parent_depth
        and (parsed.concepts - {"count", "number", "total"} in ({"review"}, {"rating"}) or "price" in parsed.concepts)
        and matcher.profiles[name].is_number
        for name, parsed in concept_sets
    ) or ("item_price" in matcher.matches and not parse_column_name(matcher.matches["item_price"]).parent_depth)


def _is_description(matcher: ColumnMatcher) -> bool:
    """Whether the column matched as text is a catalogue's product description."""
    name = matcher.matches.get("text")
    if not name or "text" in matcher.configured_roles:
        return False
    key = matcher.matches.get("item_id") or matcher.matches.get("item_name")
    concepts = parse_column_name(name).concepts
    if concepts - {"item"} not in ({"message"}, {"body"}):
        return False
    if "item" in concepts:
        return True
    is_rated = "stars" in matcher.matches
    if is_rated and (concepts == {"body"} or (key and matcher.profiles[key].is_repeating)):
        return False
    return _has_catalogue_columns(matcher)


def _is_partial_update(matcher: ColumnMatcher, columns: set[str]) -> bool:
    # A column named only id could be that of an order or a product.
    name = matcher.matches.get("review_id", "")
    has_review_id = "review_id" in matcher.configured_roles or parse_column_name(name).concepts > {"id"}
    has_updates = bool(columns & UPDATABLE_COLUMNS) or any(column.startswith(FEATURE_PREFIX) for column in columns)
    # A log with a row per vote repeats review_id.
    is_vote_log = bool(name) and "updated_at" not in columns and matcher.profiles[name].is_repeating
    return bool(name) and has_review_id and has_updates and not is_vote_log and not _find_prose_column(matcher)


def classify_table(table: RawTable, matcher: ColumnMatcher, columns: set[str], is_forced: bool) -> str:
    """Returns "reviews", "items" or "users". `columns` are the canonical columns that the table would fill."""
    is_description = "text" in columns and not is_forced and _is_description(matcher)
    if "text" in columns and not is_description:
        return "reviews"
    names = tuple(table.columns)
    layout = None if is_forced else find_declared_layout(names, "users", "items")
    if layout and layout.holds == "users":
        return "users"
    if _is_partial_update(matcher, columns):
        return "reviews"
    has_labels = bool(columns & {"item_name", "item_price", "title"}) or any(
        parse_column_name(name).concepts == {"name"} for name in names
    )
    # A catalogue has ratings too, but it names its items and has no authors.
    has_author = bool(score_name("user_id", matcher.matches.get("user_id", "")))
    is_catalogue = (
        is_description or _has_catalogue_columns(matcher) or (has_labels and not has_author and "date" not in columns)
    )
    key = matcher.matches.get("item_id", "")
    is_catalogue = is_catalogue and not (key and matcher.profiles[key].is_repeating)
    has_review_columns = ("stars" in columns and not is_catalogue) or bool(columns & {"helpful_votes", "total_votes"})
    if not is_forced and not has_review_columns:
        has_attributes = has_labels or bool(columns & set(ITEM_ATTRIBUTE_ROLES))
        if layout or (score_name("item_id", key) and has_attributes and not has_author):
            return "items"
    prose_name, id_name = _find_prose_column(matcher), matcher.matches.get("review_id")
    error = create_missing_text_error(table.name, list(names), prose_name)
    if id_name and has_review_columns and not prose_name and not error.examples:
        hint = f"# or, if the file updates existing reviews: {format_setting('review_id', id_name)}"
        error = MissingTextColumnError(f"{error}\n{hint}") if parse_column_name(id_name).concepts == {"id"} else error
    error.has_review_columns = is_forced or (has_review_columns and not _is_comment_table(matcher))
    raise error


def _is_comment_table(matcher: ColumnMatcher) -> bool:
    """Whether the rows are unrated, and either refer to a review or are questions and answers."""
    if matcher.matches.keys() & {"stars", "verdict"}:
        return False
    parsed_names = [parse_column_name(name) for name in matcher.names]
    concept_sets = [p.concepts for p in parsed_names if not p.parent_depth and not p.unknown_word_count]
    has_own_id = any(concepts in ({"id"}, {"comment", "id"}) for concepts in concept_sets)
    is_question = any("question" in concepts for concepts in concept_sets)
    is_reply = "text" not in matcher.matches and any("reply" in concepts for concepts in concept_sets)
    return is_question or is_reply or (has_own_id and {"review", "id"} in concept_sets)


def find_secondary_reason(table: RawTable, matcher: ColumnMatcher) -> str | None:
    """Returns why an unrated table is not reviews, given that the dataset has reviews with other columns."""
    text_name = matcher.matches.get("text", "")
    is_review_text = "review" in parse_column_name(text_name).concepts
    if matcher.matches.keys() & {"stars", "verdict"} or "text" in matcher.configured_roles or is_review_text:
        return None
    words = [word.casefold() for word in split_words(table.part or f"{table.file.stem} {table.records_path}")]
    is_named_otherwise = any(map(NON_REVIEW_NAME.fullmatch, words)) and words[-1] != "review"
    has_weak_text = (
        text_name and score_name("text", text_name) < STRONG_SCORE and "helpful_votes" not in matcher.matches
    )
    if text_name and (is_named_otherwise or has_weak_text or _is_comment_table(matcher)):
        return 'comments, questions or messages, not reviews; to read it, set table = "reviews" in [[files]]'
    return None
