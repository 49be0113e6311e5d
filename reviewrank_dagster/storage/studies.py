"""Published studies. Each stays until it is replaced, or until a review that it covers is removed or edited."""

from pathlib import Path

import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.links import link_file
from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.data_directory import Dataset


def _get_coverage_path(dataset: Dataset, partition_key: str, reviews_key: str) -> Path:
    """The ids of a study's reviews. The name holds the key of the last `reviews` table that had them all."""
    return releases.get_study_path(dataset, partition_key).with_name(f"{partition_key}.{reviews_key}.parquet")


def _list_coverage_files(dataset: Dataset) -> list[tuple[str, Path]]:
    return [(path.stem.rpartition(".")[0], path) for path in dataset.published.glob("studies/*.parquet")]


def record_coverage(dataset: Dataset, partition_key: str, reviews_key: str, covered_reviews: Path) -> None:
    """Call it before publishing the study, so that a crash leaves no study that could not be withdrawn."""
    target = _get_coverage_path(dataset, partition_key, reviews_key)
    with dataset.data_directory.write_atomically(target) as temp_path:
        link_file(covered_reviews, temp_path)
    for key, path in _list_coverage_files(dataset):
        if key == partition_key and path != target:
            path.unlink()


def _is_outdated(coverage_path: Path, reviews: pl.LazyFrame) -> bool:
    try:
        return releases.has_removed_reviews(scan_parquet(coverage_path), reviews)
    except pl.exceptions.PolarsError:
        return True  # The file is damaged, so the study's reviews are unknown.


def withdraw_outdated(dataset: Dataset, reviews_key: str, reviews: pl.LazyFrame) -> None:
    """Deletes the studies that cover a review which is not in `reviews`. The caller holds the exclusive run lock."""
    for key, path in _list_coverage_files(dataset):
        if path == (checked_path := _get_coverage_path(dataset, key, reviews_key)):
            continue
        if _is_outdated(path, reviews):
            for file in (releases.get_study_path(dataset, key), releases.get_metrics_path(dataset, key, "study"), path):
                file.unlink(missing_ok=True)
        else:
            path.replace(checked_path)
