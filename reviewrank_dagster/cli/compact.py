"""`reviewrank compact`."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from reviewrank_dagster.cli.console import print_message, show_progress
from reviewrank_dagster.storage.data_directory import DataDirectory, Dataset

if TYPE_CHECKING:
    from reviewrank_dagster.sources.compaction import CompactionResult

MAX_LISTED_FILES = 20


def _format_plan(dataset: Dataset, result: CompactionResult, obsolete_paths: Sequence[str]) -> Iterator[str]:
    byte_count = sum((dataset.raw / path).stat().st_size for path in obsolete_paths)
    yield (
        f"Compacting {dataset.name} replaces {len(obsolete_paths):,} stored file(s) of {byte_count:,} bytes in "
        f"{dataset.raw} with one file of {result.review_count:,} current review(s):"
    )
    yield from (f"  {path}" for path in obsolete_paths[:MAX_LISTED_FILES])
    if remaining_count := len(obsolete_paths[MAX_LISTED_FILES:]):
        yield f"  and {remaining_count:,} more"
    yield "It would discard, for good:"
    yield from (f"  {count:,} {description}" for description, count in result.discarded_counts.items())
    yield "  replaced copies, skipped files, and every column that is not in the reviews table"
    yield "  the original cells, so that later reader settings no longer apply to these reviews"


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Compact without asking.")
def compact(name: str, yes: bool) -> None:
    """Replace the stored copies of added files with one file of the current reviews.

    It first prints what it would discard. Without --yes it then asks, or changes nothing if it cannot ask.

    \b
    Example:
      reviewrank compact shop --yes
    """
    from reviewrank_dagster.defs.dataset_input import build_dataset_input, get_reviews_artifact, open_temp_database
    from reviewrank_dagster.deployment.runner import open_executor
    from reviewrank_dagster.sources.compaction import write_compacted_file
    from reviewrank_dagster.storage import input_log, takedown
    from reviewrank_dagster.storage.dataset_settings import load_dataset_settings

    dataset = DataDirectory.locate().get_existing_dataset(name)

    with (
        open_executor(dataset.data_directory) as executor,
        dataset.acquire_run_lock(),
        dataset.data_directory.create_temp_directory() as output_directory,
    ):
        executor.skip_sources = True
        # A loss that no_sudden_loss blocks must not become permanent.
        with show_progress():
            executor.update_dataset(dataset, may_train=False)
        log = input_log.read_log(dataset)
        if not any(entry.source_id and entry.path for entry in log.entries):
            print_message(f"{dataset.name} has no stored copies of added files, so there is nothing to compact.")
            return
        fingerprint = input_log.compute_input_fingerprint(dataset, log)
        result = write_compacted_file(
            partial(open_temp_database, dataset),
            build_dataset_input(dataset, log),
            load_dataset_settings(dataset),
            output_directory,
            get_reviews_artifact(dataset).directory,
        )
        for line in _format_plan(dataset, result, takedown.list_obsolete_paths(log, result.absorbed_entry_ids)):
            print_message(line)
        if not (yes or (sys.stdin.isatty() and click.confirm("Compact?"))):
            print_message("Nothing was discarded. Pass --yes to compact.")
            return
        takedown.replace_stored_copies(dataset, result.path, result.absorbed_entry_ids, fingerprint)
        with show_progress():
            executor.update_dataset(dataset, may_train=False)
    print_message(f"Compacted {dataset.name}.")
