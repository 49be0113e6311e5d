"""`reviewrank erase`."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from reviewrank_dagster.cli.console import print_message, show_progress
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import DataDirectory, Dataset

if TYPE_CHECKING:
    from reviewrank_dagster.sources.erasure import ErasureMatches

MAX_LISTED_IDS = 20


def _format_matches(dataset: Dataset, matches: ErasureMatches) -> Iterator[str]:
    erased_ids = {review_id for review_ids in matches.review_ids.values() for review_id in review_ids}
    yield f"Erased {len(erased_ids):,} review(s) from {dataset.name}."
    for erasure, review_ids in matches.review_ids.items():
        if not review_ids:
            outcome = "matched nothing. It still applies to later files."
        else:
            remainder = f" and {count:,} more" if (count := len(review_ids[MAX_LISTED_IDS:])) else ""
            outcome = f"removed {', '.join(review_ids[:MAX_LISTED_IDS])}{remainder}"
        yield f"  --{erasure.kind} {erasure.given_id}: {outcome}"


def _format_raw_files(dataset: Dataset, matched_entry_ids: set[int], read_entry_ids: set[int]) -> Iterator[str]:
    from reviewrank_dagster.storage import input_log

    entries = [entry for entry in input_log.read_log(dataset).entries if entry.path]
    matched_entries = [entry for entry in entries if entry.entry_id in matched_entry_ids]
    unread_entries = [entry for entry in entries if entry.entry_id not in read_entry_ids]
    for heading, listed_entries in (
        ("These raw files still hold the erased reviews:", matched_entries),
        ("These replaced copies or earlier snapshots were not searched, and may hold them:", unread_entries),
    ):
        if listed_entries:
            yield heading
            yield from (f"  {dataset.raw / str(path)}" for path in dict.fromkeys(e.path for e in listed_entries))
    if any(entry.source_id for entry in matched_entries + unread_entries):
        yield f"To rewrite the copies in added-* without them: reviewrank compact {shlex.quote(dataset.name)}"
    if any(not entry.source_id for entry in matched_entries + unread_entries):
        yield "A file that you put into the directory yourself is never changed. Edit or delete it."


@click.command()
@click.argument("name")
@click.option("--review", "review_ids", multiple=True, metavar="ID", help="A review_id. May be repeated.")
@click.option("--user", "user_ids", multiple=True, metavar="ID", help="A user_id: all its reviews. May be repeated.")
def erase(name: str, review_ids: tuple[str, ...], user_ids: tuple[str, ...]) -> None:
    """Remove reviews for good, also from later exports, and print a receipt.

    \b
    Example:
      reviewrank erase shop --review r101 --user u7
    """
    from reviewrank_dagster.defs.dataset_input import get_reviews_artifact
    from reviewrank_dagster.deployment.runner import open_executor
    from reviewrank_dagster.sources.erasure import build_erasures, find_matches
    from reviewrank_dagster.storage import releases, takedown

    if not (review_ids or user_ids):
        raise ReviewrankError("Nothing to erase: pass --review ID or --user ID.")
    dataset = DataDirectory.locate().get_existing_dataset(name)
    with open_executor(dataset.data_directory) as executor, dataset.acquire_run_lock():
        release = releases.find_current_release(dataset)
        erasures = build_erasures(review_ids, user_ids, release.get_path("reviews") if release else None)
        takedown.record_erasures(
            dataset,
            [erasure.stored_value for erasure in erasures if erasure.kind == "review"],
            [erasure.stored_value for erasure in erasures if erasure.kind != "review"],
        )
        executor.skip_sources = True
        try:
            with show_progress():
                executor.update_dataset(dataset, may_train=False)
            reviews = get_reviews_artifact(dataset)
        except takedown.EmptyDatasetError as error:
            print_message(str(error))
            reviews = error.reviews
        except ReviewrankError as error:
            raise ReviewrankError(
                f"The erasure is recorded, but takes effect only with the next successful run. {error}", error.examples
            ) from error
        matches = find_matches(erasures, reviews.get_path("lineage"))
        for line in (
            *_format_matches(dataset, matches),
            *_format_raw_files(dataset, matches.entry_ids, set(reviews.metadata["read_entry_ids"])),
        ):
            print_message(line)
