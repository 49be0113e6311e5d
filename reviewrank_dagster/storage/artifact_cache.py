"""The content-addressed cache: one immutable directory per step and hash of its inputs, code and parameters."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.manifest import find_damaged_file

RECORD_FILE = "artifact.json"
KEPT_ARTIFACT_COUNT = 2


class ArtifactRecord(BaseModel):
    # What the build function returned.
    metadata: dict[str, Any]
    seconds: float
    code_version: str
    # The key of this step and of every step that it derives from, by step name.
    lineage: dict[str, str]


@dataclass(frozen=True)
class Artifact:
    """One asset's view of a step's output directory."""

    directory: Path
    name: str
    is_reused: bool = True

    @property
    def key(self) -> str:
        return self.directory.name

    @property
    def path(self) -> Path:
        return self.get_path(self.name)

    @cached_property
    def record(self) -> ArtifactRecord:
        return ArtifactRecord.model_validate_json((self.directory / RECORD_FILE).read_bytes())

    @property
    def metadata(self) -> dict[str, Any]:
        return self.record.metadata

    @property
    def is_intact(self) -> bool:
        return find_damaged_file(self.directory) is None

    def get_path(self, table_name: str) -> Path:
        return self.directory / f"{table_name}.parquet"

    def scan(self, table_name: str | None = None) -> pl.LazyFrame:
        return scan_parquet(self.get_path(table_name or self.name))


def get_step_directory(dataset: Dataset, partition_key: str, step_name: str) -> Path:
    return dataset.cache / partition_key / step_name


def list_artifacts(step_directory: Path) -> list[Artifact]:
    """The most recently built first."""
    directories = sorted(step_directory.glob("*/"), key=lambda directory: -directory.stat().st_mtime_ns)
    return [Artifact(directory, step_directory.name) for directory in directories]


def find_previous_artifact(step_directory: Path, code_version: str) -> Artifact | None:
    """The latest intact output of the same code."""
    artifacts = list_artifacts(step_directory)
    return next((item for item in artifacts if item.is_intact and item.record.code_version == code_version), None)


def prune_artifacts(dataset: Dataset, current_keys: dict[str, str], in_use: set[Path]) -> None:
    """Deletes artifacts that are damaged, or derive from a step in `current_keys` under another key.

    Of the others, each step keeps those `in_use` and its latest. The caller holds the exclusive run lock.
    """
    dataset.data_directory.remove_orphaned_temp_directories()
    for step_directory in list(dataset.cache.glob("*__*__*/*/")):
        for age, artifact in enumerate(list_artifacts(step_directory)):
            is_obsolete = not artifact.is_intact or any(
                artifact.record.lineage.get(step_name, key) != key for step_name, key in current_keys.items()
            )
            if is_obsolete or (age >= KEPT_ARTIFACT_COUNT and artifact.directory not in in_use):
                dataset.data_directory.delete_directory(artifact.directory)
