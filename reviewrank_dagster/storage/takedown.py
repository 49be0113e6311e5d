"""Removes withdrawn reviews from what is stored: published outputs, the input log's erasures, and stored copies."""

from collections.abc import Collection, Sequence
from pathlib import Path

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import input_log, releases
from reviewrank_dagster.storage.additions import StoredCopyWriter, read_hash_and_stat
from reviewrank_dagster.storage.artifact_cache import Artifact, prune_artifacts
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.input_log import InputLog
from reviewrank_dagster.storage.views import refresh_views


def delete_outdated_releases(dataset: Dataset) -> None:
    """Deletes each release, other than the current one, that holds a review which has since been removed or edited."""
    current_release = releases.get_current_release(dataset)
    reviews = scan_parquet(current_release.get_path("reviews"))
    for release in releases.list_releases(dataset):
        if release.path.resolve() != current_release.path and (
            release.find_damage() or releases.has_removed_reviews(scan_parquet(release.get_path("reviews")), reviews)
        ):
            dataset.data_directory.delete_directory(release.path)


class EmptyDatasetError(ReviewrankError):
    """Every review is withdrawn. `reviews` is the artifact that shows why."""

    def __init__(self, dataset: Dataset, reviews: Artifact) -> None:
        super().__init__(f"{dataset.raw}: every review is withdrawn, so no table is published any more.")
        self.reviews = reviews


def unpublish_dataset(dataset: Dataset, reviews: Artifact) -> None:
    """Deletes the published files, and the cached outputs that derive from other reviews than `reviews`."""
    if dataset.published.exists():
        dataset.data_directory.delete_directory(dataset.published)
    prune_artifacts(dataset, {"reviews": reviews.key}, {reviews.directory})
    refresh_views(dataset.data_directory)


def record_erasures(dataset: Dataset, review_ids: Sequence[str], user_keys: Sequence[str]) -> None:
    with input_log.edit_log(dataset) as log:
        log.erased_review_ids = sorted({*log.erased_review_ids, *review_ids})
        log.erased_user_keys = sorted({*log.erased_user_keys, *user_keys})


def list_obsolete_paths(log: InputLog, absorbed_entry_ids: Collection[int]) -> list[str]:
    """The stored copies that only absorbed entries refer to."""
    retained_paths = {entry.path for entry in log.entries if entry.entry_id not in absorbed_entry_ids}
    return sorted({entry.path for entry in log.entries if entry.path and entry.path not in retained_paths})


def replace_stored_copies(
    dataset: Dataset, compacted_file: Path, absorbed_entry_ids: Collection[int], input_fingerprint: str
) -> None:
    """Atomically swaps the absorbed entries' files for `compacted_file`, if the input still has `input_fingerprint`.

    The entries stay in the log without a path, so that adding their sources again behaves as before.
    """
    with input_log.edit_log(dataset) as log, dataset.data_directory.create_temp_directory() as temp_directory:
        if input_log.compute_input_fingerprint(dataset, log) != input_fingerprint:
            raise ReviewrankError(f"{dataset.raw}: the files changed during compaction, so nothing was discarded.")
        obsolete_paths = list_obsolete_paths(log, absorbed_entry_ids)
        writer = StoredCopyWriter(dataset, log, temp_directory)
        sha256, stat = read_hash_and_stat(compacted_file)
        path = writer.store_file(compacted_file, f"{writer.allocate_directory()}/{compacted_file.name}", sha256, stat)
        log.entries = [entry for entry in log.entries if entry.source_id != input_log.COMPACTION_SOURCE_ID]
        for entry in log.entries:
            if entry.entry_id in absorbed_entry_ids:
                entry.path = None
        log.clock += 1
        log.append_entry(compacted_file.name, sha256, path, input_log.COMPACTION_SOURCE_ID)
        writer.commit(obsolete_paths=[name for name in obsolete_paths if name != path])
