"""`reviewrank run`."""

import importlib
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewrank_dagster.cli.console import print_message, show_progress
from reviewrank_dagster.cli.summary import print_summary
from reviewrank_dagster.errors import ReviewrankError, format_for_terminal
from reviewrank_dagster.storage.data_directory import STRAY_FILE_MESSAGE, DataDirectory, Dataset

if TYPE_CHECKING:
    from reviewrank_dagster.defs.execution import JobExecutor
    from reviewrank_dagster.storage.additions import SourceListing, UpdateMode

LARGE_INPUT_BYTES = 100_000_000


def _derive_dataset_name(path: Path, data_directory: DataDirectory) -> str:
    if path.is_relative_to(raw_directory := data_directory.root / "raw") and path != raw_directory:
        return path.relative_to(raw_directory).parts[0]
    return re.sub(r"[^\w-]+", "-", path.name.split(".")[0]).strip("-")[:80] or "reviews"


def list_datasets_or_install_sample(data_directory: DataDirectory) -> list[str]:
    if not (data_directory.list_dataset_names() or data_directory.list_stray_files()):
        from reviewrank_dagster import sample

        print_message(f"No dataset yet, so using the built-in synthetic sample, in {data_directory.root}.")
        sample.install(data_directory.get_dataset(sample.SAMPLE_NAME))
    return data_directory.list_dataset_names()


def _list_sources(dataset: Dataset, paths: Sequence[Path], mode: UpdateMode | None) -> list[SourceListing]:
    """A path inside the dataset's raw directory is already part of it."""
    from reviewrank_dagster.core.settings.loading import load_settings
    from reviewrank_dagster.storage import additions, input_log

    listings = []
    for path in dict.fromkeys(path.resolve() for path in paths):
        if path.is_relative_to(dataset.raw.resolve()) and path.exists():
            continue
        listing = additions.list_source_path(dataset, path, mode)
        settings_paths = [*input_log.list_added_settings_paths(dataset), *filter(None, [listing.settings_path])]
        settings = load_settings(dataset.raw, None, settings_paths)
        default_mode = "replace" if settings.snapshots else settings.update_mode
        listings.append(replace(listing, mode=mode or default_mode))
    return listings


def _resolve_open_add(executor: JobExecutor, dataset: Dataset) -> None:
    """Ingestion commits an open provisional add, or rolls it back and raises."""
    from reviewrank_dagster.core.partitions import get_dataset_partition_key
    from reviewrank_dagster.defs.status import INGESTION, REFRESH_JOB
    from reviewrank_dagster.storage import input_log

    if input_log.load_log(dataset).transaction:
        executor.execute(REFRESH_JOB, get_dataset_partition_key(dataset.name), (INGESTION,))


def _count_new_bytes(dataset: Dataset, listings: Sequence[SourceListing]) -> int:
    """A lower bound that needs no hashing: a file is new if no stored one has its size."""
    from reviewrank_dagster.storage.input_files import read_hash_cache

    stored_sizes = {record["stamp"][0] for record in read_hash_cache(dataset).values()}
    sizes = (file.stat().st_size for listing in listings for file in listing.files.values())
    return sum(size for size in sizes if size not in stored_sizes)


def _add_and_update(executor: JobExecutor, dataset: Dataset, paths: Sequence[Path], mode: UpdateMode | None) -> bool:
    """Files that cannot be read are removed again, so that they do not block the dataset's next run."""
    from reviewrank_dagster.storage import additions, input_log

    with dataset.acquire_run_lock():
        if not (listings := _list_sources(dataset, paths, mode)):
            return executor.update_dataset(dataset)
        try:
            # A killed command's files are judged alone, so that neither add is rolled back because of the other.
            _resolve_open_add(executor, dataset)
        except ReviewrankError as error:
            executor.outcome.warnings.append(f"after an interrupted add: {error}")
        executor.outcome.review_changes = None
        with ThreadPoolExecutor(1) as pool:
            # Hashing and copying a large input leaves one core free for as long as Dagster's import takes.
            if _count_new_bytes(dataset, listings) > LARGE_INPUT_BYTES:
                pool.submit(importlib.import_module, "reviewrank_dagster.defs.factory")
            additions.add_listings(dataset, listings, is_provisional=True)
        try:
            has_run = executor.update_dataset(dataset)
        except Exception:
            additions.roll_back_provisional_add(dataset, input_log.load_log(dataset).transaction)
            raise
        # The add is still open if it brought no new file.
        if (transaction := input_log.load_log(dataset).transaction) and not transaction.mode_checks:
            additions.commit_provisional_add(dataset, transaction)
        _resolve_open_add(executor, dataset)
        return has_run


def _select_dataset_names(data_directory: DataDirectory, paths: Sequence[Path], name: str | None) -> list[str]:
    from reviewrank_dagster import sample

    if paths:
        return [name or _derive_dataset_name(paths[0].resolve(), data_directory)]
    if not name:
        return list_datasets_or_install_sample(data_directory)
    if name == sample.SAMPLE_NAME and name not in data_directory.list_dataset_names():
        sample.install(data_directory.get_dataset(name))
    return [data_directory.get_existing_dataset(name).name]


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
@click.option("--name", help="The dataset. By default it is named after the first PATH.")
@click.option("--append", "is_append", is_flag=True, help="Keep the reviews that PATH had when it was added before.")
@click.option("--replace", "is_replace", is_flag=True, help="Withdraw the reviews that PATH no longer has.")
@click.option("--all-partitions", is_flag=True, help="Also train every city and category.")
@click.option("--retrain", is_flag=True, help="Train even if the votes have changed little, and end a `restore`.")
@click.option("--accept-loss", is_flag=True, help="Publish one dataset even if many reviews or votes have gone.")
def run(
    paths: tuple[Path, ...],
    name: str | None,
    is_append: bool,
    is_replace: bool,
    all_partitions: bool,
    retrain: bool,
    accept_loss: bool,
) -> None:
    """Add files to a dataset, and bring its recommendations up to date.

    Without PATH it runs every dataset, or the built-in synthetic sample when there is none.

    \b
    Example:
      reviewrank run exports/ more.csv.gz --name shop
    """
    from reviewrank_dagster.defs.status import sort_by_model_dependency
    from reviewrank_dagster.deployment.runner import open_executor
    from reviewrank_dagster.deployment.worker_pool import open_worker_pool

    data_directory, failures = DataDirectory.locate(), []
    overrides = ({"max_loss": 1.0} if accept_loss else {}) | ({"retrain": True} if retrain else {})
    if is_append and is_replace:
        raise ReviewrankError("--append and --replace exclude each other.")
    mode: UpdateMode | None = "append" if is_append else "replace" if is_replace else None
    if mode and not paths:
        raise ReviewrankError(f"--{mode} needs a PATH.")
    names = _select_dataset_names(data_directory, paths, name)
    if accept_loss and len(names) > 1:
        raise ReviewrankError(f"--accept-loss applies to one dataset. Pass --name with one of: {', '.join(names)}.")
    for dataset_name in sort_by_model_dependency(data_directory, names):
        try:
            dataset = data_directory.get_dataset(dataset_name)
            with open_executor(data_directory, overrides) as executor, show_progress():
                has_run = _add_and_update(executor, dataset, paths, mode)
                if all_partitions:
                    with open_worker_pool(data_directory, executor) as execute_runs:
                        has_run |= executor.update_local_partitions(dataset, execute_runs)
            print_summary(dataset, executor.outcome, has_run)
        except Exception as error:
            if len(names) == 1:
                raise
            failures.append(f"{dataset_name}: {format_for_terminal(error)}")
    if not (paths or name):
        failures += map(STRAY_FILE_MESSAGE.format, data_directory.list_stray_files())
    if failures:
        raise ReviewrankError("\n".join(failures))
