"""The canonical columns that a file can fill, where each comes from, and the SQL macros that parse it."""

from dataclasses import dataclass

import polars as pl

from reviewrank_dagster.core.schemas import (
    COUNT,
    FLAG,
    ITEMS,
    NUMBER,
    OPTIONAL_PREFIXES,
    REVIEWS,
    TEXT_LIST,
    TIME,
    USERS,
)

# Read to derive other columns, to order versions or to exclude a row. They are not stored.
HELPER_COLUMNS = {"unhelpful_votes": COUNT, "verdict": FLAG, "approved": FLAG, "is_reply": FLAG, "updated_at": TIME}
SCHEMAS: dict[str, dict[str, pl.DataType]] = {
    "reviews": REVIEWS.schema | HELPER_COLUMNS,
    "users": USERS.schema,
    "items": ITEMS.schema,
}
PROSE_COLUMNS = ("title", "text", "liked", "disliked", "item_name")


@dataclass(frozen=True)
class ColumnExpression:
    """The source of a canonical column. In `sql`, {f0}, {f1} and so on stand for the input columns in `names`."""

    names: tuple[str, ...]
    sql: str = "{f0}"


@dataclass(frozen=True)
class ColumnParser:
    sql_type: str
    # The macro that parses a trimmed cell, or returns null.
    parse_macro: str
    # The macro that checks a parsed value. None if every value is valid.
    validate_macro: str | None = None


STRING_PARSER = ColumnParser("varchar", "")
RATING_PARSER = ColumnParser("double", "parse_rating", "is_valid_rating")
PARSERS_BY_NAME = {
    **dict.fromkeys(PROSE_COLUMNS, ColumnParser("varchar", "clean_text")),
    "review_id": ColumnParser("varchar", "parse_id"),
    "user_id": ColumnParser("varchar", "parse_author"),
    "stars": RATING_PARSER,
    "language": ColumnParser("varchar", "lower"),
    "approved": ColumnParser("boolean", "parse_approval"),
}
PARSERS_BY_TYPE: dict[pl.DataType, ColumnParser] = {
    COUNT: ColumnParser("bigint", "parse_count", "is_valid_count"),
    NUMBER: ColumnParser("double", "parse_number", "is_valid_amount"),
    FLAG: ColumnParser("boolean", "parse_boolean", "is_not_null"),
    TIME: ColumnParser("timestamptz", "parse_timestamp", "is_valid_timestamp"),
    TEXT_LIST: ColumnParser("varchar[]", "parse_list"),
}


def get_column_parser(column: str, table_type: str) -> ColumnParser:
    if column.startswith(OPTIONAL_PREFIXES):
        return RATING_PARSER if column.startswith("subscore_") else ColumnParser("varchar", "redact_addresses")
    return PARSERS_BY_NAME.get(column) or PARSERS_BY_TYPE.get(SCHEMAS[table_type][column], STRING_PARSER)
