"""Decides a table's type, and the source of each of its canonical columns."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from reviewrank_dagster.core.schemas import (
    FORM_PREFIXES,
    ITEM_ATTRIBUTES,
    get_feature_column,
    normalize_identifier,
)
from reviewrank_dagster.core.settings.reader import FileSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import ambiguity, row_filters, table_types
from reviewrank_dagster.sources.column_matching import ColumnMatcher
from reviewrank_dagster.sources.columns import SCHEMAS, ColumnExpression
from reviewrank_dagster.sources.decoding import Notice
from reviewrank_dagster.sources.formats.table import RawTable
from reviewrank_dagster.sources.layout_matching import bind_layout_columns, find_column_name, find_declared_layout
from reviewrank_dagster.sources.layouts import Layout
from reviewrank_dagster.sources.value_profiles import VOTE_PAIR, VOTE_PHRASE, TableProfile

PLAIN_LAYOUTS = {
    "reviews": Layout("plain table", (), {}),
    "items": Layout("plain table of items", (), {}, "items"),
    "users": Layout("plain table of users", (), {}, "users"),
}
# A file in a declared layout may have been joined with another table, or given columns by hand.
LAYOUT_EXTRA_COLUMNS = (
    *("item_id", "helpful_votes", "unhelpful_votes", "total_votes", "language", "updated_at"),
    *(column.name for column in ITEM_ATTRIBUTES),
)


@dataclass
class ColumnMapping:
    layout: Layout
    expressions: dict[str, ColumnExpression] = field(default_factory=dict)
    stars_out_of: int = 5
    # See row_filters.Moderation.
    is_moderation_tentative: bool = False
    # Set if the table is skipped provided that the dataset has reviews with other columns.
    secondary_reason: str | None = None
    # The refusal, if the table is not skipped.
    ambiguity_message: str | None = None
    notices: list[Notice] = field(default_factory=list)


def _validate_column_settings(settings: FileSettings) -> None:
    schema = SCHEMAS[settings.table] if settings.table in SCHEMAS else SCHEMAS["reviews"]
    for column in settings.columns:
        if column not in schema | SCHEMAS["reviews"] and not column.startswith(tuple(FORM_PREFIXES)):
            table_type = settings.table or "reviews"
            raise ReviewrankError(
                f"dataset.toml: [columns] has {column}, which is not a column of {table_type}. Each line reads "
                f'column = "its name in the file", and the columns are {", ".join(schema)}.'
            )


@lru_cache(maxsize=256)
def _find_object_names(names: tuple[str, ...]) -> set[str]:
    return {name.rpartition(".")[0] for name in names} & set(names)


def _create_matcher(table: RawTable, profiles: TableProfile, settings: FileSettings) -> ColumnMatcher:
    names = tuple(table.columns)
    configured = {
        column: name
        for column, requested in settings.columns.items()
        if (name := requested and find_column_name(requested, names)) is not None
    }
    # A JSON object gives way to its members: author to author.name.
    object_names = {name for name in _find_object_names(names) if not profiles[name].values}
    return ColumnMatcher(tuple(name for name in names if name not in object_names), profiles, configured)


def _bind_optional_columns(table: RawTable, features: list[str]) -> dict[str, ColumnExpression]:
    names = tuple(table.columns)
    columns = {c: name for name in names if (c := normalize_identifier(name)).startswith(tuple(FORM_PREFIXES))}
    for feature in features:
        # An export of `reviews` has the column under its stored name.
        column = get_feature_column(feature)
        if name := find_column_name(feature, names) or find_column_name(column, names):
            columns[column] = name
    return {column: ColumnExpression((name,)) for column, name in columns.items()}


def _build_expressions(matcher: ColumnMatcher) -> dict[str, ColumnExpression]:
    """Adapts each matched column to the notation of its values."""
    matches = matcher.matches
    expressions = {column: ColumnExpression((name,)) for column, name in matches.items()}
    for column in ("helpful_votes", "unhelpful_votes", "funny_votes"):
        if not (name := matches.get(column)):
            continue
        has_pairs = matcher.profiles[name].contains(VOTE_PAIR)
        if has_pairs or matcher.profiles[name].contains(VOTE_PHRASE):
            expressions[column] = ColumnExpression((name,), "extract_vote_count({f0})")
        if has_pairs and column == "helpful_votes" and matcher.is_open("total_votes"):
            expressions["total_votes"] = ColumnExpression((name,), "extract_total_votes({f0})")
    parts = {column: matches[column] for column in ("liked", "disliked") if column in matches}
    if parts and matcher.is_open("text"):
        expressions |= {column: ColumnExpression((name,), "strip_placeholder({f0})") for column, name in parts.items()}
        second_part = "{f1}" if len(parts) == 2 else "null"
        expressions["text"] = ColumnExpression(tuple(parts.values()), f"join_review_parts({{f0}}, {second_part})")
    return expressions


def _get_stars_out_of(matcher: ColumnMatcher, settings: FileSettings) -> int:
    """The setting, else a scale in the column's name: "Rating out of 10", "Score (1-10)"."""
    scale = re.search(
        r"(?i)(?:out[\W_]?of[\W_]?|[01][\W_]?(?:-|to)[\W_]?|/)(10|20|100)\b", matcher.matches.get("stars", "")
    )
    return int(scale[1]) if scale and "stars_out_of" not in settings.model_fields_set else settings.stars_out_of


def _add_row_filters(mapping: ColumnMapping, matcher: ColumnMatcher) -> None:
    expressions = mapping.expressions
    is_missing = "approved" not in expressions and matcher.is_open("approved")
    if is_missing and (moderation := row_filters.find_moderation(matcher)):
        expressions["approved"], mapping.is_moderation_tentative = moderation.expression, moderation.is_tentative
    condition = row_filters.find_non_review_filter(matcher) if matcher.is_open("is_reply") else None
    declared_names = set(expressions["is_reply"].names) & set(matcher.names) if "is_reply" in expressions else set()
    # This replaces a layout's own condition only if it also reads that condition's columns.
    if condition and declared_names <= set(condition.names):
        expressions["is_reply"] = condition
    matcher.reserve_names(name for expression in expressions.values() for name in expression.names)


def _map_declared_reviews(layout: Layout, table: RawTable, matcher: ColumnMatcher) -> ColumnMapping:
    """dataset.toml overrides the layout."""
    expressions = bind_layout_columns(layout, tuple(table.columns), table.is_json)
    used_names = {name for expression in expressions.values() for name in expression.names}
    free_names = tuple(name for name in matcher.list_unused_names() if name not in used_names)
    for column in LAYOUT_EXTRA_COLUMNS:
        if matcher.is_open(column) and (name := find_column_name(column, free_names)):
            matcher.matches[column] = name
    expressions = {column: value for column, value in expressions.items() if column not in matcher.configured_roles}
    return ColumnMapping(layout, expressions | _build_expressions(matcher))


def _map_profiles(table_type: str, table: RawTable, matcher: ColumnMatcher) -> ColumnMapping:
    """Maps a table of items or users."""
    names, schema = tuple(table.columns), SCHEMAS[table_type]
    layout = find_declared_layout(names, table_type)
    expressions = bind_layout_columns(layout, names, table.is_json) if layout else {}
    if not layout:
        key = "item_id" if table_type == "items" else "user_id"
        if table_type == "items":
            matcher.match_item_columns()
        matcher.match_role(key)
        for column in filter(matcher.is_open, schema):
            if name := find_column_name(column, names) or (column == key and find_column_name("id", names)):
                matcher.matches[column] = name
        if key not in matcher.matches:
            raise ReviewrankError(
                f'{table.name}: no column is the {key}. Name it in [[files]]: columns = {{ {key} = "..." }}'
            )
    expressions |= {column: ColumnExpression((name,)) for column, name in matcher.matches.items() if column in schema}
    return ColumnMapping(layout or PLAIN_LAYOUTS[table_type], expressions)


def choose_mapping(table: RawTable, settings: FileSettings, features: list[str]) -> ColumnMapping:
    """Raises table_types.MissingTextColumnError for a table that is neither reviews, updates, items nor users."""
    _validate_column_settings(settings)
    names, profiles = tuple(table.columns), TableProfile(table.read_sample)
    matcher = _create_matcher(table, profiles, settings)
    if settings.table in ("items", "users"):
        return _map_profiles(settings.table, table, matcher)
    layout = find_declared_layout(names, "reviews", *(() if settings.table else ("nothing",)))
    if layout and layout.holds == "nothing":
        return ColumnMapping(layout)
    optional_columns = _bind_optional_columns(table, features)
    matcher.reserve_names(value.names[0] for c, value in optional_columns.items() if c.startswith(tuple(FORM_PREFIXES)))
    if layout:
        mapping = _map_declared_reviews(layout, table, matcher)
    else:
        matcher.match_review_columns()
        ambiguity.resolve_unknown_item_noun(matcher)
        mapping = ColumnMapping(PLAIN_LAYOUTS["reviews"], _build_expressions(matcher))
    mapping.expressions |= {c: value for c, value in optional_columns.items() if c not in matcher.configured_roles}
    mapping.stars_out_of = _get_stars_out_of(matcher, settings)
    _add_row_filters(mapping, matcher)
    if "text" in mapping.expressions:
        default_item = mapping.expressions.get("item_name", ColumnExpression((), "path_item_id"))
        mapping.expressions.setdefault("item_id", default_item)
    if layout:
        return mapping
    table_type = table_types.classify_table(table, matcher, set(mapping.expressions), is_forced=bool(settings.table))
    if table_type != "reviews":
        own_settings = settings if settings.table else FileSettings.model_validate({})
        return _map_profiles(table_type, table, _create_matcher(table, profiles, own_settings))
    mapping.secondary_reason = None if settings.table else table_types.find_secondary_reason(table, matcher)
    has_text = "text" in mapping.expressions
    if ambiguous := ambiguity.find_ambiguous_columns(matcher) if has_text else matcher.ties:
        mapping.ambiguity_message = ambiguity.format_ambiguity(ambiguous)
    reason = "looks like votes; to use it, name it under [columns] in dataset.toml"
    mapping.notices = [Notice(reason, "column not used", name) for name in ambiguity.find_unused_vote_columns(matcher)]
    return mapping
