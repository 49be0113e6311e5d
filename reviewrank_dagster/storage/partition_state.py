"""Which artifact each asset of a partition last materialized, and from which version of the dataset's source."""

from pathlib import Path

from pydantic import BaseModel

from reviewrank_dagster.storage.artifact_cache import Artifact
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import read_record
from reviewrank_dagster.storage.manifest import FileEntry

STATE_FILE = "state.json"


class AssetState(BaseModel):
    # Relative to the dataset's cache directory.
    directory: str
    group: str
    # Built once per dataset, and read by the runs of its cities and categories too.
    is_shared: bool
    # The files, settings and code that it reflects. None after a failure, or if its inputs disagreed.
    source_version: str | None
    overrides: dict[str, bool | int | float] = {}
    # Copies outside the cache, relative to the dataset's published directory.
    published_files: dict[str, FileEntry] = {}


class PartitionState(BaseModel):
    assets: dict[str, AssetState] = {}

    def find_artifact(self, dataset: Dataset, asset_name: str) -> Artifact | None:
        state = self.assets.get(asset_name)
        artifact = Artifact(dataset.cache / state.directory, asset_name) if state else None
        return artifact if artifact and artifact.is_intact else None


def _get_state_path(dataset: Dataset, partition_key: str) -> Path:
    return dataset.cache / partition_key / STATE_FILE


def read_partition_state(dataset: Dataset, partition_key: str) -> PartitionState:
    return read_record(_get_state_path(dataset, partition_key), PartitionState) or PartitionState()


def write_partition_state(dataset: Dataset, partition_key: str, state: PartitionState) -> None:
    dataset.data_directory.save_json(_get_state_path(dataset, partition_key), state)


def list_referenced_directories(dataset: Dataset) -> set[Path]:
    states = (read_partition_state(dataset, path.parent.name) for path in dataset.cache.glob(f"*/{STATE_FILE}"))
    return {dataset.cache / asset.directory for state in states for asset in state.assets.values()}
