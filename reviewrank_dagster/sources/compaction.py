"""Writes the one file that takes the place of a dataset's added files."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.database import Connection, load_sql, quote_identifier
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.sources.file_selection import DatasetInput
from reviewrank_dagster.sources.ingest import IngestionSummary, OpenDatabase, ingest_dataset
from reviewrank_dagster.sources.reading import create_relation

COMPACTED_FILE = "compacted.parquet"


@dataclass(frozen=True)
class CompactionResult:
    path: Path
    review_count: int
    # The entries with reviews or with no table at all. A file of items or users only is not absorbed.
    absorbed_entry_ids: set[int]
    # What the absorbed files hold and `path` does not: a description to its count.
    discarded_counts: dict[str, int]


def write_compacted_file(
    open_database: OpenDatabase,
    dataset_input: DatasetInput,
    settings: ReaderSettings,
    output_directory: Path,
    previous_directory: Path | None,
) -> CompactionResult:
    """Merges the input, reusing the staged files in `previous_directory`, and changes nothing in the dataset."""
    path, discarded_counts = output_directory / COMPACTED_FILE, dict[str, int]()

    def write_output(db: Connection, summary: IngestionSummary, *_: object) -> None:
        db.table("reviews").select(*map(quote_identifier, summary.columns)).create_view("current_reviews")
        create_relation(db, "table", "users")
        database.write_query(db, load_sql("staging/compacted_file"), path, {"is_snapshot_mode": settings.snapshots})
        discarded_counts.update(db.execute(load_sql("staging/discarded_rows")).fetchall())

    summary = ingest_dataset(open_database, dataset_input, settings, output_directory, previous_directory, write_output)
    read_entries = [entry for entry in summary.selection.entries if not entry.is_compacted]
    profile_entry_ids, review_entry_ids = set[int](), set[int]()
    for table in summary.tables:
        entry_ids = review_entry_ids if table.table_type == "reviews" else profile_entry_ids
        entry_ids.add(read_entries[table.file_index].entry_id)
    retained_entry_ids = profile_entry_ids - review_entry_ids
    absorbed_entry_ids = {
        entry.entry_id
        for entry in dataset_input.entries
        if entry.file and entry.source_id and (entry.entry_id not in retained_entry_ids or entry.replaced_at)
    }
    review_count = database.scan_parquet(path).select((~pl.col("is_tombstone")).sum()).collect().item()
    return CompactionResult(path, review_count, absorbed_entry_ids, discarded_counts)
