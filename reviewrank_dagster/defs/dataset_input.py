"""Connects a dataset's input log to the merge."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from reviewrank_dagster.core.database import Connect, Connection, open_connection
from reviewrank_dagster.core.partitions import get_dataset_partition_key
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources.file_selection import DatasetInput, InputEntry
from reviewrank_dagster.sources.reading import InputFile
from reviewrank_dagster.sources.review_changes import Comparison, compute_overlap
from reviewrank_dagster.storage.artifact_cache import Artifact
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.input_log import COMPACTION_SOURCE_ID, InputLog, LogEntry
from reviewrank_dagster.storage.partition_state import read_partition_state


@contextmanager
def open_temp_database(dataset: Dataset, connect: Connect = duckdb.connect) -> Iterator[tuple[Connection, Path]]:
    with (
        dataset.data_directory.create_temp_directory() as temp_directory,
        open_connection(temp_directory, connect) as db,
    ):
        yield db, temp_directory


def get_reviews_artifact(dataset: Dataset) -> Artifact:
    """The caller holds the run lock, and has brought the dataset up to date."""
    state = read_partition_state(dataset, get_dataset_partition_key(dataset.name))
    return Artifact(dataset.cache / state.assets["reviews"].directory, "reviews")


def _build_entry(dataset: Dataset, entry: LogEntry) -> InputEntry:
    settings_path = dataset.raw / entry.reader_settings_path if entry.reader_settings_path else None
    return InputEntry(
        entry_id=entry.entry_id,
        name=entry.name,
        file=InputFile(entry.name, dataset.raw / entry.path, entry.sha256, settings_path) if entry.path else None,
        arrival=entry.arrival,
        source_id=entry.source_id,
        replaced_at=entry.replaced_at,
        is_compacted=entry.source_id == COMPACTION_SOURCE_ID,
    )


def build_dataset_input(dataset: Dataset, log: InputLog) -> DatasetInput:
    entries = [_build_entry(dataset, entry) for entry in log.entries]
    return DatasetInput(entries, log.erased_review_ids, log.erased_user_keys)


def validate_update_modes(log: InputLog, tables_directory: Path) -> None:
    """Refuses a source that was added again without a mode, if the mode decides which reviews remain."""
    for check in log.transaction.mode_checks if log.transaction else ():
        overlap = compute_overlap(tables_directory, check.source_name, check.previous_entry_ids, check.entry_ids)
        omitted_count = overlap.previous_count - overlap.shared_count
        if 0 < omitted_count < overlap.shared_count:
            raise ReviewrankError(
                f"{overlap.name}: it repeats {overlap.shared_count:,} of the {overlap.previous_count:,} reviews in its "
                f"previous copy and omits {omitted_count:,}, so nothing was added. Pass --append to keep the omitted "
                "reviews (a rolling window) or --replace to withdraw them (a full export). For a connector, or as "
                'the default, set update_mode = "append" or "replace" in dataset.toml.'
            )


def describe_sudden_loss(dataset: Dataset, comparison: Comparison, max_loss: float) -> str | None:
    """None unless the loss must block publishing."""
    causes = [
        f"{loss.lost_count:,} of the {loss.published_count:,} published {loss.unit} are gone"
        for loss in comparison.losses
        if loss.exceeds(max_loss)
    ]
    advice = ""
    if max_loss < 1 and comparison.overwritten_files:
        overlap = comparison.overwritten_files[0]
        causes = [
            f"{overlap.name} was overwritten by a file with {overlap.shared_count:,} of its "
            f"{overlap.previous_count:,} reviews"
        ]
        advice = "To keep both, give the new file another name and restore the previous one. "
    if not causes:
        return None
    return (
        f"{dataset.raw}: {causes[0]}, so nothing was published. {advice}If the loss is intended, run "
        f"`reviewrank run --name {shlex.quote(dataset.name)} --accept-loss`, or set max_loss to 1 in the launchpad."
    )
