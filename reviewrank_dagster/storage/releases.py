"""Published tables. Those that must agree share a numbered directory behind one symbolic link, `current`."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.links import link_directory
from reviewrank_dagster.core.records import ModelSelection
from reviewrank_dagster.core.schemas import METRICS, TEXT_KEY
from reviewrank_dagster.errors import DamagedFileError, ReviewrankError
from reviewrank_dagster.storage.artifact_cache import RECORD_FILE as ARTIFACT_RECORD_FILE
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import read_record, write_json
from reviewrank_dagster.storage.manifest import find_damaged_file

KEPT_RELEASES = 3
RECORD_FILE = "release.json"
RELEASED_TABLES = (
    *("reviews", "users", "items", "problems", "features"),
    *("scores", "recommendations", "topics", "changes"),
)


class ReleaseRecord(BaseModel):
    # The cache key of the `release` artifact, and that of the reviews which it was built from.
    key: str = ""
    inputs: str
    model: ModelSelection
    vote_kind: str
    # By target: the fields of `ranking.posterior.Prior`.
    priors: dict[str, dict[str, float]]
    scored_reviews: int
    items: int
    synthetic: bool
    published_at: float = 0


@dataclass(frozen=True)
class Release:
    path: Path

    @cached_property
    def record(self) -> ReleaseRecord:
        return ReleaseRecord.model_validate_json((self.path / RECORD_FILE).read_bytes())

    def find_damage(self) -> Path | None:
        is_readable = read_record(self.path / RECORD_FILE, ReleaseRecord)
        return find_damaged_file(self.path, require_manifest=False) if is_readable else self.path / RECORD_FILE

    def get_path(self, table: str) -> Path:
        return self.path / f"{table}.parquet"

    def scan_table(self, table: str) -> pl.LazyFrame:
        """Without the `text` of `reviews`."""
        return scan_parquet(self.get_path(table)).drop(TEXT_KEY, strict=False)


def list_releases(dataset: Dataset) -> list[Release]:
    """The oldest first."""
    return [Release(path) for path in sorted(dataset.published.glob("releases/[0-9]*"))]


def _resolve_current_link(dataset: Dataset) -> Release | None:
    link = dataset.published / "current"
    return Release(link.resolve()) if link.is_symlink() or link.exists() else None


def find_current_release(dataset: Dataset) -> Release | None:
    """None if nothing is published, or if the current release is damaged."""
    release = _resolve_current_link(dataset)
    return release if release and not release.find_damage() else None


def get_current_release(dataset: Dataset) -> Release:
    command = f"`reviewrank run --name {dataset.name}`"
    if not (release := _resolve_current_link(dataset)):
        raise ReviewrankError(f"Nothing is published for {dataset.name!r} yet. Run {command}.")
    if damaged_path := release.find_damage():
        raise DamagedFileError(f"{damaged_path}: the file is missing or damaged. {command} rebuilds it.")
    return release


def publish_release(dataset: Dataset, tables_directory: Path, record: ReleaseRecord) -> Release:
    """Makes the files in `tables_directory` the current release. The caller holds the exclusive run lock."""
    older_releases, link = list_releases(dataset), dataset.published / "current"
    target = dataset.published / "releases" / f"{int(older_releases[-1].path.name) + 1 if older_releases else 1:06d}"
    with dataset.data_directory.write_directory_atomically(target) as output_directory:
        link_directory(tables_directory, output_directory)
        (output_directory / ARTIFACT_RECORD_FILE).unlink(missing_ok=True)
        write_json(output_directory / RECORD_FILE, record.model_copy(update={"published_at": time.time()}))
    if link.is_dir() and not link.is_symlink():
        # Some ways of copying a data directory replace the link with a directory.
        dataset.data_directory.delete_directory(link)
    with dataset.data_directory.write_atomically(link) as temp_path:
        temp_path.symlink_to(target.relative_to(dataset.published))
    for index, release in enumerate(reversed(older_releases), start=1):
        if index >= KEPT_RELEASES or release.find_damage():
            dataset.data_directory.delete_directory(release.path)
    return Release(target)


def has_removed_reviews(old: pl.LazyFrame, new: pl.LazyFrame) -> bool:
    """Whether a review was removed or edited, so that earlier reports may quote text that no longer exists."""
    key = pl.col("review_id").hash() ^ pl.col(TEXT_KEY).hash(seed=1)
    return not old.select(key).join(new.select(key), "review_id", "anti").collect().is_empty()


def get_report_path(dataset: Dataset, partition_key: str) -> Path:
    return dataset.published / "reports" / f"{partition_key}.html"


def get_study_path(dataset: Dataset, partition_key: str) -> Path:
    return dataset.published / "studies" / f"{partition_key}.html"


def get_metrics_path(dataset: Dataset, partition_key: str, source: str = "model") -> Path:
    return dataset.published / "metrics" / f"{partition_key}.{source}.parquet"


def scan_all_metrics(dataset: Dataset) -> pl.LazyFrame:
    """The latest figures of every partition that was evaluated or studied."""
    tables = [pl.LazyFrame(schema=METRICS.schema)]
    for path in sorted(dataset.published.glob("metrics/*.parquet")):
        try:
            tables.append(scan_parquet(path).collect().lazy())
        except pl.exceptions.PolarsError as error:
            raise DamagedFileError(
                f"{path}: the file is damaged. `reviewrank run --name {dataset.name} --all-partitions` rebuilds a "
                "model's metrics, and `reviewrank study` a study's."
            ) from error
    return pl.concat(tables)
