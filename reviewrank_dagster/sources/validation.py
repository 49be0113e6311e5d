"""Refuses input that would otherwise be misread, with a message that names the fix. Cell values go in `examples`."""

from typing import Any

from reviewrank_dagster.core.database import Connection, load_sql
from reviewrank_dagster.core.schemas import get_feature_column
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources.ambiguity import format_ambiguity, format_column_names, format_setting
from reviewrank_dagster.sources.layout_matching import find_column_name
from reviewrank_dagster.sources.staging_cache import SourceTable

# Fewer invalid values than this are typos, however short the file.
MIN_INVALID_VALUE_COUNT = 4
SETTINGS_LOCATION = "to the top of a dataset.toml beside the file"


def _fetch_rows(db: Connection, query_name: str) -> list[Any]:
    return db.execute(load_sql(f"staging/{query_name}")).fetchall()


def _format_headers(tables: list[SourceTable]) -> str:
    return f"Columns found: {format_column_names(list(dict.fromkeys(n for table in tables for n in table.header)))}."


def check_configured_columns(tables: list[SourceTable], features: list[str]) -> None:
    """Each name in `[columns]` and `features` must be in at least one of the tables that it applies to."""
    for column, name in dict.fromkeys(item for table in tables for item in table.configured_columns.items()):
        governed = [table for table in tables if table.configured_columns.get(column) == name]
        if name and not any(find_column_name(name, table.header) for table in governed):
            raise ReviewrankError(
                f"{governed[-1].name}: dataset.toml has {format_setting(column, name)}, but no file has that column. "
                + _format_headers(governed)
            )
    review_tables = [table for table in tables if table.table_type == "reviews"]
    for name in features:
        if not any(get_feature_column(name) in table.input_columns for table in review_tables):
            raise ReviewrankError(
                f'dataset.toml: features has "{name}", but no file of reviews has that column. '
                + _format_headers(review_tables)
            )


def check_unambiguous(tables: list[SourceTable]) -> None:
    """Also refuses a table that lacks the item which its header gave another, as a small delta's sample may."""
    item_columns = {
        table.header: table.input_columns["item_id"] for table in tables if table.input_columns.get("item_id")
    }
    for table in tables:
        if table.ambiguity_message:
            raise ReviewrankError(f"{table.name}: {table.ambiguity_message}")
        has_item = table.has_item_column or "item_id" in table.configured_columns
        if not has_item and (names := item_columns.get(table.header)):
            raise ReviewrankError(f"{table.name}: {format_ambiguity({'item_id': list(names)})}")


def check_readable(db: Connection, tables: list[SourceTable]) -> None:
    for source, unreadable_count, row_count, reason in _fetch_rows(db, "unreadable_files"):
        raise ReviewrankError(
            f"{tables[source].name}: {unreadable_count:,} of {row_count:,} rows cannot be read: {reason}."
        )


def check_any_text(db: Connection, tables: list[SourceTable]) -> None:
    ((has_text, has_rows),) = _fetch_rows(db, "text_presence")
    if not has_text:
        names = ", ".join([table.name for table in tables if table.table_type == "reviews"][:5])
        cause = "the column of review text is empty" if has_rows else "there is a header, but no rows"
        raise ReviewrankError(f"{names}: no reviews found: {cause}.")


def check_rounded_ids(db: Connection, tables: list[SourceTable]) -> None:
    for source, example in _fetch_rows(db, "rounded_ids"):
        raise ReviewrankError(
            f"{tables[source].name}: a spreadsheet has rounded long ids to scientific notation, so different ids "
            "are now equal. Use the export as it was downloaded, or import its id columns as text.",
            examples=example,
        )


def check_date_order(db: Connection, tables: list[SourceTable]) -> None:
    for source, ambiguity_reason, example in _fetch_rows(db, "ambiguous_dates"):
        raise ReviewrankError(
            f"{tables[source].name}: the dates are ambiguous: {ambiguity_reason}. "
            f'Add date_order = "day-first" or date_order = "month-first" {SETTINGS_LOCATION}.',
            examples=example,
        )


def check_column_values(db: Connection, tables: list[SourceTable]) -> None:
    """Refuses a column in which most values do not parse, and ratings that often exceed the scale."""
    for source, column, value_count, unreadable_count, too_high_count, example in _fetch_rows(
        db, "invalid_value_counts"
    ):
        table = tables[source]
        name = table.columns.get(column, column)
        if unreadable_count >= MIN_INVALID_VALUE_COUNT and 2 * unreadable_count > value_count:
            raise ReviewrankError(
                f"{table.name}: the column {name} was taken for {column}, but {unreadable_count:,} of its "
                f"{value_count:,} values cannot be read as that. Correct them, or name the right column under "
                f'[columns] in a dataset.toml beside the file. If the file has none, the line is {column} = "".',
                examples=example,
            )
        if column == "stars" and too_high_count >= MIN_INVALID_VALUE_COUNT - 1 and 5 * too_high_count > value_count:
            raise ReviewrankError(
                f"{table.name}: {too_high_count:,} of the {value_count:,} ratings in {name} are above "
                f"{table.stars_out_of}. Add the maximum rating, such as stars_out_of = 10, {SETTINGS_LOCATION}."
            )
