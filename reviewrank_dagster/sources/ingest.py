"""Reads and merges a dataset's files, and writes `reviews`, `users`, `items`, `problems` and `lineage`."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.database import Connection, load_sql, quote_identifier
from reviewrank_dagster.core.schemas import OPTIONAL_PREFIXES, PROBLEMS
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import redaction
from reviewrank_dagster.sources.file_selection import (
    DatasetInput,
    FileSelection,
    list_file_selections,
    order_files_by_name,
)
from reviewrank_dagster.sources.merging import merge_reviews
from reviewrank_dagster.sources.reading import NoReviewsError, create_relation, read_files
from reviewrank_dagster.sources.staging_cache import MANIFEST, MANIFEST_NAME, SourceTable, StagingCache
from reviewrank_dagster.sources.text_segments import write_text_segments

# Yields a new connection and a temporary directory.
OpenDatabase = Callable[[], AbstractContextManager[tuple[Connection, Path]]]

STAGED_DIRECTORY = "staged"
REVIEWS_FILE, LINEAGE_FILE = "reviews.parquet", "lineage.parquet"


@dataclass
class IngestionSummary:
    """What was read, and how."""

    rows: int
    reviews: int
    # Erased, excluded, not approved or omitted by a replacement.
    withdrawn: int
    # Rows that update a review, or that a later row updates.
    earlier_versions: int
    problem_rows: int
    tables: list[SourceTable] = field(default_factory=list)
    # The columns of the reviews table.
    columns: list[str] = field(default_factory=list)
    selection: FileSelection = field(default_factory=lambda: FileSelection([]))

    @property
    def layouts(self) -> dict[str, dict]:
        """Layout name to its file count and its column mapping."""
        layouts: dict[str, dict] = {}
        for table in self.tables:
            layout = layouts.setdefault(table.layout_name, {"files": 0, "columns": {}})
            layout["files"] += 1
            layout["columns"] |= table.columns
        return layouts

    def to_metadata(self) -> dict[str, Any]:
        """JSON values only, and no cell value."""
        names = ("rows", "reviews", "withdrawn", "earlier_versions", "problem_rows", "layouts")
        read_entry_ids = [entry.entry_id for entry in self.selection.entries]
        return {**{name: getattr(self, name) for name in names}, "read_entry_ids": read_entry_ids}


def _validate_guessed_ids(db: Connection, tables: list[SourceTable]) -> None:
    """A column named `id` may count a file's rows or name the item. Updates would then be read as new reviews."""
    for source, collision_count, row_count in db.execute(load_sql("staging/guessed_id_collisions")).fetchall():
        table = tables[source]
        name = table.columns.get("review_id", "")
        if table.layout_name == "plain table" and name.lower() == "id" and "review_id" not in table.configured_columns:
            raise ReviewrankError(
                f"{table.name}: the column {name} was taken for review_id, but {collision_count:,} of "
                f"{row_count:,} rows share theirs with a different review. To have ids derived, add this line under "
                '[columns] in a dataset.toml beside the file: review_id = ""'
            )


def _read_selection(
    db: Connection,
    dataset_input: DatasetInput,
    settings: ReaderSettings,
    temp_directory: Path,
    staging_cache: StagingCache | None,
    borrowed_settings: bool,
    feature_types: Mapping[str, pl.DataType] | None,
) -> tuple[FileSelection, list[SourceTable]]:
    for selection in list_file_selections(dataset_input.entries, settings.snapshots):
        files = [entry.file for entry in selection.entries if entry.file and not entry.is_compacted]
        compacted_paths = [entry.file.path for entry in selection.entries if entry.file and entry.is_compacted]
        is_compacted = bool(compacted_paths)
        # A feature keeps the type that it has in the compacted file.
        compacted_types = database.scan_parquet(compacted_paths[0]).collect_schema() if is_compacted else None
        try:
            return selection, read_files(
                db,
                files,
                settings,
                temp_directory,
                staging_cache,
                borrowed_settings or is_compacted,
                feature_types or compacted_types,
                require_reviews=not is_compacted,
            )
        except NoReviewsError as error:
            last_error = error
    raise last_error


def merge_input(
    db: Connection,
    dataset_input: DatasetInput,
    settings: ReaderSettings,
    temp_directory: Path,
    staging_cache: StagingCache | None = None,
    borrowed_settings: bool = False,
    feature_types: Mapping[str, pl.DataType] | None = None,
) -> IngestionSummary:
    """Creates the relations `reviews`, `items` and those behind them in `db`."""
    selection, tables = _read_selection(
        db, dataset_input, settings, temp_directory, staging_cache, borrowed_settings, feature_types
    )
    columns = merge_reviews(db, dataset_input, selection.entries, tables, settings)
    _validate_guessed_ids(db, tables)
    create_relation(db, "table", "items", {"has_checkins": any("checkins" in table.columns for table in tables)})
    create_relation(db, "view", "reviews")
    row_count, review_count, withdrawn_count, earlier_version_count, problem_count = db.execute(
        load_sql("staging/totals")
    ).fetchall()[0]
    return IngestionSummary(
        row_count, review_count, withdrawn_count, earlier_version_count, problem_count, tables, columns, selection
    )


def _write_reviews(db: Connection, summary: IngestionSummary, path: Path, previous_path: Path | None) -> None:
    compacted_paths = [entry.file.path for entry in summary.selection.entries if entry.file and entry.is_compacted]
    positions = write_text_segments(db, compacted_paths, path, previous_path)
    db.register("review_order", positions.to_frame().with_row_index("row_index").to_arrow())
    columns = ", ".join(quote_identifier(name) for name in summary.columns if name != "text")
    query = f"select {columns} from reviews inner join review_order using (position) order by row_index"
    database.write_query(db, query, path)


def _write_tables(
    db: Connection, summary: IngestionSummary, output_directory: Path, previous_directory: Path | None
) -> None:
    database.write_query(db, load_sql("staging/lineage"), output_directory / LINEAGE_FILE)
    db.execute("set preserve_insertion_order = true")
    _write_reviews(
        db, summary, output_directory / REVIEWS_FILE, previous_directory and previous_directory / REVIEWS_FILE
    )
    database.write_query(db, "from items order by item_id", output_directory / "items.parquet")
    database.write_query(db, load_sql("staging/users"), output_directory / "users.parquet")
    notices = [
        {"file": name, "reason": "an earlier snapshot", "action": "file skipped"}
        for name in summary.selection.skipped_snapshots
    ]
    db.register("skipped_snapshots", pl.DataFrame(notices, schema=PROBLEMS.schema))
    database.write_query(
        db,
        f"from (\n{load_sql('staging/problems')}\n) where reason is not null "
        "union all by name from skipped_snapshots order by all",
        output_directory / "problems.parquet",
    )


def ingest_files(
    db: Connection,
    paths: Mapping[str, Path],
    settings: ReaderSettings,
    temp_directory: Path,
    output_directory: Path,
    borrowed_settings: bool = False,
    feature_types: Mapping[str, pl.DataType] | None = None,
) -> IngestionSummary:
    """Writes the tables of files outside a dataset. `reviews` also has `text_key`, a stable hash of the text.

    With `borrowed_settings`, `settings` were written for other files, and may name columns that these lack.
    """
    summary = merge_input(
        db, order_files_by_name(paths), settings, temp_directory, None, borrowed_settings, feature_types
    )
    _write_tables(db, summary, output_directory, None)
    return summary


def _find_reusable_directory(previous_directory: Path | None) -> Path | None:
    """The staged files of an earlier output, unless one of them is damaged."""
    if not previous_directory:
        return None
    directory = previous_directory / STAGED_DIRECTORY
    try:
        MANIFEST.validate_json((directory / MANIFEST_NAME).read_bytes())
        for path in set(directory.iterdir()) - {directory / MANIFEST_NAME}:
            database.scan_parquet(path).collect_schema()
    except OSError, ValueError, pl.exceptions.PolarsError:
        return None
    return directory


def ingest_dataset(
    open_database: OpenDatabase,
    dataset_input: DatasetInput,
    settings: ReaderSettings,
    output_directory: Path,
    previous_directory: Path | None = None,
    write_output: Callable[[Connection, IngestionSummary, Path, Path | None], None] = _write_tables,
) -> IngestionSummary:
    """Writes the tables and the staged files. Those in `previous_directory`, an earlier output, are not read again."""
    staged_directory = output_directory / STAGED_DIRECTORY
    reusable_directory = _find_reusable_directory(previous_directory)
    with open_database() as (db, temp_directory), ExitStack() as retry_stack:
        cache = StagingCache(staged_directory, reusable_directory)
        summary = merge_input(db, dataset_input, settings, temp_directory, cache)
        if stale_names := redaction.list_stale_staged_files(db):
            db.close()
            db, temp_directory = retry_stack.enter_context(open_database())
            reusable_directory = staged_directory.rename(temp_directory / STAGED_DIRECTORY)
            for name in stale_names:
                (reusable_directory / name).unlink()
            cache = StagingCache(staged_directory, reusable_directory)
            summary = merge_input(db, dataset_input, settings, temp_directory, cache)
        write_output(db, summary, output_directory, previous_directory)
        redaction.redact_staged_files(db, [name for name in summary.columns if name.startswith(OPTIONAL_PREFIXES)])
    return summary
