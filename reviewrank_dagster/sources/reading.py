"""Discovers, stages and validates the tables in a list of input files. `ingest` merges the result."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import polars as pl

from reviewrank_dagster.core.database import Connection, load_sql
from reviewrank_dagster.core.schemas import PROBLEMS
from reviewrank_dagster.core.settings.loading import read_settings_file
from reviewrank_dagster.core.settings.reader import FormatSettings, ReaderSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import validation
from reviewrank_dagster.sources.cleaning import install_functions
from reviewrank_dagster.sources.decoding import Notice
from reviewrank_dagster.sources.discovery import DiscoveryResult, discover_tables
from reviewrank_dagster.sources.formats import TABLE_SUFFIXES
from reviewrank_dagster.sources.source_file import SourceFile, sanitize_file_name
from reviewrank_dagster.sources.staged_views import create_staged_views
from reviewrank_dagster.sources.staging import Stager, StagingTask, describe_table
from reviewrank_dagster.sources.staging_cache import FileRecord, SourceTable, StagingCache, compute_cache_key
from reviewrank_dagster.sources.table_types import create_missing_text_error

SOURCE_LIST_SCHEMA = {
    **dict.fromkeys(("source", "file_index"), pl.Int32),
    **dict.fromkeys(("file", "path_item_id", "table_type", "date_order", "default_date_order"), pl.String),
    **dict.fromkeys(("has_text_column", "is_moderated"), pl.Boolean),
}


class NoReviewsError(ReviewrankError):
    """No input table has a text column."""


@dataclass(frozen=True)
class InputFile:
    """One file to read. Neither `name` nor `path` is unique in a list of them."""

    # The relative name that the user knows. It decides the default item_id and the `[[files]]` matches.
    name: str
    path: Path
    # None where the staged rows are not cached.
    sha256: str | None = None
    # The dataset.toml that was added with the file.
    settings_path: Path | None = None


def create_relation(db: Connection, kind: str, name: str, parameters: dict[str, object] | None = None) -> None:
    """Creates the table or view `name` from sql/staging/`name`.sql."""
    db.execute(f"create {kind} {name} as\n{load_sql(f'staging/{name}')}", parameters)


def _compute_file_keys(
    files: Sequence[InputFile], settings: ReaderSettings, added_settings: list[ReaderSettings | None]
) -> list[str]:
    """A key covers everything that decides a file's staged rows. Identical entries are numbered."""
    names = {*FormatSettings.model_fields, "files"}
    dataset_values = settings.model_dump(include=names, exclude_unset=True), settings.features
    keys, occurrence_counts = [], Counter[str]()
    for file, added in zip(files, added_settings, strict=True):
        added_values = added and added.model_dump(include=names, exclude_unset=True)
        key = compute_cache_key(file.sha256 or str(file.path), file.name, dataset_values, added_values or None)
        occurrence_counts[key] += 1
        keys.append(f"{key}-{occurrence_counts[key]}")
    return keys


def _check_has_reviews(files: Sequence[InputFile], tables: list[SourceTable], results: list[DiscoveryResult]) -> None:
    """`results` are those of the files that this run opened."""
    if any("text" in table.input_columns for table in tables):
        return
    errors = [create_missing_text_error(t.name, list(t.header)) for t in tables if t.table_type == "reviews"]
    for error in errors + [error for result in results for error in result.missing_text_errors]:
        raise NoReviewsError(str(error), error.examples)
    names = ", ".join(sanitize_file_name(file.name) for file in files[:5]) or "The directory"
    if layout_names := " and ".join(dict.fromkeys(table.layout_name for table in tables)):
        raise NoReviewsError(
            f"{names}: no column holds the review text. This was read as {layout_names}. Add the reviews, or name "
            'their column under [columns] in a dataset.toml beside the file: text = "its name"'
        )
    reasons = ", ".join(dict.fromkeys(reason for result in results for reason in result.skipped.values()))
    raise NoReviewsError(
        f"{names}: no reviews found ({reasons or 'no tables'}). The formats are {', '.join(TABLE_SUFFIXES)}."
    )


def _stage_files(
    db: Connection,
    files: Sequence[InputFile],
    settings: ReaderSettings,
    temp_directory: Path,
    staging_cache: StagingCache,
    require_reviews: bool,
) -> list[FileRecord]:
    """Returns a record per file. Only the files that `staging_cache` lacks are opened."""
    read_added_settings = cache(read_settings_file)
    added_settings: list[ReaderSettings | None] = [
        read_added_settings(file.settings_path) if file.settings_path else None for file in files
    ]
    keys = _compute_file_keys(files, settings, added_settings)
    records = staging_cache.restore_records({key for key, file in zip(keys, files, strict=True) if file.sha256})
    results, tasks = {}, []
    for key, file, added in zip(keys, files, added_settings, strict=True):
        if key not in records:
            source_file, size = SourceFile(sanitize_file_name(file.name), file.path), file.path.stat().st_size
            results[key] = discover_tables(source_file, settings, added, temp_directory)
            tasks += [StagingTask(table, key, size, index) for index, table in enumerate(results[key].tables)]
    if require_reviews:
        cached_tables = [table for record in records.values() for table in record.tables]
        _check_has_reviews(files, [*cached_tables, *map(describe_table, tasks)], list(results.values()))
    install_functions(db)
    # Staged rows keep their order, which gives their row numbers without a single-threaded count.
    # DuckDB would turn a long IN list into a join, after which only a single thread can keep that order.
    db.execute("set preserve_insertion_order = true; set disabled_optimizers = 'in_clause'")
    Stager(db, staging_cache.directory, settings.features).run_tasks(tasks)
    records |= {key: FileRecord(skipped=result.skipped) for key, result in results.items()}
    for task in tasks:
        records[task.file_key].tables += filter(None, [task.result])
    staging_cache.save_records({key: records[key] for key in keys})
    return [records[key] for key in keys]


def _select_tables(records: list[FileRecord]) -> tuple[list[SourceTable], list[tuple[str, Notice]]]:
    """Returns the tables to merge, and the notices by file name."""
    notices = [(name, Notice(reason, "file skipped")) for record in records for name, reason in record.skipped.items()]
    primary_headers = {
        table.header
        for record in records
        for table in record.tables
        if "text" in table.columns and not table.secondary_reason
    }
    tables = []
    for file_index, record in enumerate(records):
        for table in record.tables:
            table.file_index = file_index
            if table.secondary_reason and primary_headers and table.header not in primary_headers:
                notices.append((table.name, Notice(table.secondary_reason, "file skipped")))
            else:
                tables.append(table)
                notices += [(table.name, notice) for notice in table.notices]
    return tables, notices


def _create_sources(db: Connection, tables: list[SourceTable]) -> None:
    """One row per table read, numbered in input order."""
    moderation_names = {
        name
        for table in tables
        if not table.is_moderation_tentative
        for name in table.input_columns.get("approved", ())
    }
    rows = [
        {
            "source": source,
            "file_index": table.file_index,
            "file": table.name,
            "path_item_id": table.path_item_id,
            "table_type": table.table_type,
            "date_order": table.date_order,
            "default_date_order": table.default_date_order,
            "has_text_column": "text" in table.input_columns,
            # A status column that holds only "pending" is moderation if the same column is in another table.
            "is_moderated": not table.is_moderation_tentative
            or "text" not in table.input_columns
            or not moderation_names.isdisjoint(table.input_columns["approved"]),
        }
        for source, table in enumerate(tables)
    ]
    db.register("source_list", pl.DataFrame(rows, SOURCE_LIST_SCHEMA))
    create_relation(db, "view", "staged_rows")
    create_relation(db, "table", "sources")


def _derive_columns(db: Connection, tables: list[SourceTable]) -> None:
    create_relation(db, "table", "date_parts")
    create_relation(db, "table", "date_orders")
    validation.check_date_order(db, tables)
    create_relation(db, "table", "parsed_text_dates")
    create_relation(db, "view", "derived_columns")
    create_relation(db, "table", "invalid_values")


def read_files(
    db: Connection,
    files: Sequence[InputFile],
    settings: ReaderSettings,
    temp_directory: Path,
    staging_cache: StagingCache | None = None,
    borrowed_settings: bool = False,
    feature_types: Mapping[str, pl.DataType] | None = None,
    require_reviews: bool = True,
) -> list[SourceTable]:
    """Returns the tables of `files` in input order. A table's index is the `source` column of its rows.

    Creates the relations `sources`, `derived_columns`, `staged_users`, `staged_items`, `staged_rows`, `staged_files`,
    `invalid_values`, `rejected` and `notices` in `db`. With `borrowed_settings`, `settings` may name columns that these
    files lack. `feature_types` fixes the types of feature columns, which are otherwise inferred. Without
    `require_reviews`, `files` may be empty or have no text.
    """
    staging_cache = staging_cache or StagingCache(temp_directory / "staged")
    records = _stage_files(db, files, settings, temp_directory, staging_cache, require_reviews)
    tables, notices = _select_tables(records)
    if require_reviews and not borrowed_settings:
        validation.check_configured_columns(tables, settings.features)
    validation.check_unambiguous(tables)
    # Joins run as written, so that the reviews always stream past the smaller table.
    db.execute("set preserve_insertion_order = false; set disabled_optimizers = 'join_order,build_side_probe_side'")
    has_skipped_tables = len(tables) < sum(len(record.tables) for record in records)
    feature_notices = create_staged_views(db, tables, staging_cache.directory, feature_types, has_skipped_tables)
    _create_sources(db, tables)
    validation.check_readable(db, tables)
    if require_reviews:
        validation.check_any_text(db, tables)
    validation.check_rounded_ids(db, tables)
    _derive_columns(db, tables)
    validation.check_column_values(db, tables)
    notices += [("dataset.toml", notice) for notice in feature_notices]
    rows = [{"file": name, **asdict(notice)} for name, notice in notices]
    db.register("notices", pl.DataFrame(rows, schema=PROBLEMS.schema))
    return tables
