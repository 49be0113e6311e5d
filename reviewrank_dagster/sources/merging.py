"""Merges the rows that were read into one version of each review: ids, versions, partial updates and withdrawals."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.database import Connection, quote_identifier
from reviewrank_dagster.core.schemas import (
    FEATURE_PREFIX,
    OPTIONAL_PREFIXES,
    REVIEWS,
    TEXT_KEY,
    get_feature_column,
)
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.sources.file_selection import DatasetInput, InputEntry
from reviewrank_dagster.sources.reading import create_relation
from reviewrank_dagster.sources.staging_cache import SourceTable

COMPACTED_SOURCE = -1
VOTE_COUNT_COLUMNS = frozenset({"helpful_votes", "unhelpful_votes", "total_votes"})
# The columns of an absent compacted file that the SQL refers to.
EMPTY_COMPACTED_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("review_id", "base_id", "item_id", "user_id"), pl.String()),
        **dict.fromkeys(("is_derived", "is_tombstone", "has_item_column"), pl.Boolean()),
        **dict.fromkeys(("position", "item_attributes", "item_checkins", "user_friends", "user_fans"), pl.Int64()),
        **dict.fromkeys(("user_compliments", "user_review_count", "user_profile_review_count"), pl.Int64()),
        "entry_ids": pl.List(pl.Int32),
    }
)
MERGE_RELATIONS = (
    ("view", "compacted_rows"),
    ("view", "input_rows"),
    ("table", "row_keys"),
    ("table", "id_collisions"),
    ("table", "derived_ids"),
    ("view", "rows_with_ids"),
    ("view", "review_entries"),
    ("table", "omitted_reviews"),
    ("view", "active_rows"),
    ("table", "review_versions"),
    ("table", "latest_versions"),
    ("table", "matched_exclusions"),
    ("table", "withdrawn_reviews"),
    ("view", "accepted_reviews"),
    ("table", "excluded_rows"),
)


@dataclass(frozen=True)
class ReviewTable:
    """A table of reviews in the input, or the compacted file."""

    source: int
    entry: InputEntry
    # The columns of `reviews` that the table supplies.
    columns: frozenset[str]


def _list_supplied_columns(table: SourceTable) -> frozenset[str]:
    columns = set(table.columns)
    if not table.has_item_column:
        columns.discard("item_id")
    if "verdict" in columns:
        columns.add("stars")
    if len(columns & VOTE_COUNT_COLUMNS) > 1:
        columns |= VOTE_COUNT_COLUMNS
    stored_columns = {*REVIEWS.schema, *VOTE_COUNT_COLUMNS} - {"review_id"}
    return frozenset(name for name in columns if name in stored_columns or name.startswith(OPTIONAL_PREFIXES))


def _open_compacted_file(db: Connection, entries: Sequence[InputEntry], settings: ReaderSettings) -> list[ReviewTable]:
    for entry in entries:
        if entry.is_compacted and entry.file:
            database.create_parquet_view(db, "compacted_file", entry.file.path)
            features = set(map(get_feature_column, settings.features))
            optional_columns = [
                name
                for name in database.scan_parquet(entry.file.path).collect_schema()
                if name.startswith(OPTIONAL_PREFIXES) and (name in features or not name.startswith(FEATURE_PREFIX))
            ]
            columns = frozenset({*REVIEWS.schema, *VOTE_COUNT_COLUMNS, *optional_columns} - {"review_id"})
            return [ReviewTable(COMPACTED_SOURCE, entry, columns)]
    db.register("compacted_file", pl.DataFrame(schema=EMPTY_COMPACTED_SCHEMA))
    return []


def _create_table(db: Connection, name: str, rows: Sequence[tuple], schema: dict) -> None:
    db.from_arrow(pl.DataFrame(rows, schema, orient="row").to_arrow()).create(name)


def _create_entry_tables(
    db: Connection, entries: Sequence[InputEntry], tables: Sequence[ReviewTable], schemas: list[frozenset[str]]
) -> None:
    _create_table(
        db,
        "log_entries",
        [
            (e.entry_id, e.name.encode(errors="replace").decode(), e.source_id, e.replaced_at, e.is_compacted)
            for e in entries
        ],
        {
            "entry_id": pl.Int32,
            "name": pl.String,
            "source_id": pl.String,
            "replaced_at": pl.Int32,
            "is_compacted": pl.Boolean,
        },
    )
    _create_table(
        db,
        "table_entries",
        [
            (
                *(table.source, precedence, table.entry.entry_id, table.entry.arrival, schemas.index(table.columns)),
                *("item_id" in table.columns, "text" in table.columns, table.entry.replaced_at is not None),
                table.entry.source_id,
            )
            for precedence, table in enumerate(tables)
        ],
        {
            **dict.fromkeys(("source", "precedence", "entry_id", "arrival", "schema_id"), pl.Int32),
            **dict.fromkeys(("has_item_column", "has_text_column", "is_replaced"), pl.Boolean),
            "source_id": pl.String,
        },
    )


def _create_exclusions(db: Connection, dataset_input: DatasetInput, settings: ReaderSettings) -> None:
    groups = (
        ("review_id", "excluded in dataset.toml", settings.exclude_reviews),
        ("user_id", "excluded in dataset.toml", settings.exclude_users),
        ("review_id", "erased", dataset_input.erased_review_ids),
        ("user_key", "erased", dataset_input.erased_user_keys),
    )
    rows = [(kind, reason, value) for kind, reason, values in groups for value in values]
    _create_table(db, "exclusions", rows, dict.fromkeys(("kind", "reason", "value"), pl.String))


def _list_merged_columns(db: Connection, schemas: list[frozenset[str]]) -> list[str]:
    """The columns that can come from a row other than the one that supplies the review's text."""
    usages = db.execute("select distinct schema_id, is_partial from merged_rows").fetchall()
    complete_schemas = [schemas[schema_id] for schema_id, is_partial in usages if not is_partial]
    columns = set[str]().union(*(schemas[schema_id] for schema_id, is_partial in usages if is_partial))
    if complete_schemas:
        columns |= frozenset.union(*complete_schemas) - frozenset.intersection(*complete_schemas)
    if columns & VOTE_COUNT_COLUMNS:
        columns |= VOTE_COUNT_COLUMNS
    return sorted(columns - {"text"})


def _create_merged_columns(db: Connection, columns: Sequence[str], schemas: list[frozenset[str]]) -> None:
    """Each column takes the value of the latest version that supplies it."""
    aggregates = ["merged_rows.review_id"]
    for column in columns:
        name = quote_identifier(column)
        schema_ids = [schema_id for schema_id, schema in enumerate(schemas) if column in schema]
        is_supplied = f"list_contains({schema_ids}::integer[], schema_id) and (not is_partial or {name} is not null)"
        value = "input_item_id" if column == "item_id" else name
        if column in VOTE_COUNT_COLUMNS:
            is_supplied = f"({is_supplied}) or {name} is not null"
            aggregates.append(f"min(version_rank) filter ({is_supplied}) as {column}_rank")
        function = "arg_min" if column == "item_id" else "arg_min_null"
        aggregates.append(f"{function}({value}, version_rank) filter ({is_supplied}) as {name}")
    db.execute(f"""
        create table merged_columns as select {", ".join(aggregates)}
        from input_rows inner join merged_rows using (position) group by merged_rows.review_id
    """)
    if "total_votes" in columns:
        db.execute(database.load_sql("staging/update_total_votes"))


def _create_accepted_rows(db: Connection, merged_columns: Sequence[str]) -> None:
    """One row per review, with every column. The text streams past the narrow tables."""
    replacements = []
    for name in map(quote_identifier, merged_columns):
        # A review whose versions name no item keeps the item of its file.
        test = "merged_columns.item_id" if name == '"item_id"' else "merged_columns.review_id"
        replacements.append(f"if({test} is null, input_rows.{name}, merged_columns.{name}) as {name}")
    db.execute(f"""
        create view accepted_rows as
        select input_rows.* {f"replace ({', '.join(replacements)})" if replacements else ""},
            accepted_reviews.review_id, table_entries.precedence
        from input_rows
        inner join accepted_reviews on input_rows.position = accepted_reviews.position
        inner join table_entries on input_rows.source = table_entries.source
        left join merged_columns on accepted_reviews.review_id = merged_columns.review_id
    """)


def merge_reviews(
    db: Connection,
    dataset_input: DatasetInput,
    selected_entries: Sequence[InputEntry],
    source_tables: Sequence[SourceTable],
    settings: ReaderSettings,
) -> list[str]:
    """Creates `accepted_rows`, `excluded_rows` and the relations behind them. Returns the columns of the reviews table.

    `source_tables` were read from the entries of `selected_entries` that are not compacted.
    """
    read_entries = [entry for entry in selected_entries if not entry.is_compacted]
    tables = _open_compacted_file(db, selected_entries, settings) + [
        ReviewTable(source, read_entries[table.file_index], _list_supplied_columns(table))
        for source, table in enumerate(source_tables)
        if table.table_type == "reviews"
    ]
    entry_indices = {entry.entry_id: index for index, entry in enumerate(selected_entries)}
    tables.sort(key=lambda table: entry_indices[table.entry.entry_id])
    schemas = list(dict.fromkeys(table.columns for table in tables))
    _create_entry_tables(db, dataset_input.entries, tables, schemas)
    _create_exclusions(db, dataset_input, settings)
    for kind, name in MERGE_RELATIONS:
        create_relation(db, kind, name)
    create_relation(db, "table", "merged_rows")
    merged_columns = _list_merged_columns(db, schemas)
    _create_merged_columns(db, merged_columns, schemas)
    _create_accepted_rows(db, merged_columns)
    optional_columns = {name for schema in schemas for name in schema if name.startswith(OPTIONAL_PREFIXES)}
    return [*REVIEWS.schema, *sorted(optional_columns), TEXT_KEY]
