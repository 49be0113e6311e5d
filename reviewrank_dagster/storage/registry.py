"""Every model that was published for a dataset, and which of them serve."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.records import LocalModelScope, ModelSelection, ModelVersionRecord, PromotionDecision
from reviewrank_dagster.errors import DamagedFileError, ReviewrankError
from reviewrank_dagster.storage.artifact_cache import RECORD_FILE
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import read_record, write_json
from reviewrank_dagster.storage.manifest import find_damaged_file

KEPT_MODEL_COUNT = 10
STATE_FILE, VERSION_FILE = "serving.json", "version.json"


class RegistryState(BaseModel):
    # The dataset's model in service. None until one is accepted.
    version: int | None = None
    # Set by `restore`: no candidate replaces `version` until a run is asked to retrain.
    is_pinned: bool = False
    # The latest decision of each partition, by key.
    decisions: dict[str, PromotionDecision] = {}


def read_registry(dataset: Dataset) -> RegistryState:
    """If the state file is lost, the newest kept model serves until the next decision."""
    state = read_record(dataset.models / STATE_FILE, RegistryState)
    return state or RegistryState(version=max(list_versions(dataset), default=None))


@contextmanager
def update_registry(dataset: Dataset) -> Iterator[RegistryState]:
    with dataset.acquire_lock("serving"):
        state = read_registry(dataset)
        yield state
        dataset.data_directory.save_json(dataset.models / STATE_FILE, state)
        for version in list_versions(dataset)[:-KEPT_MODEL_COUNT]:
            if version != state.version:
                dataset.data_directory.delete_directory(get_version_path(dataset, version))


def list_versions(dataset: Dataset) -> list[int]:
    return sorted(int(path.name[1:]) for path in dataset.models.glob("v*") if path.name[1:].isdecimal())


def get_version_path(dataset: Dataset, version: int) -> Path:
    return dataset.models / f"v{version}"


def get_local_path(dataset: Dataset, version: int, partition_key: str) -> Path:
    """A city's or category's model is stored inside the version that it extends."""
    return get_version_path(dataset, version) / "local" / partition_key


def find_damage(dataset: Dataset, version: int) -> Path | None:
    directory = get_version_path(dataset, version)
    damaged_path = find_damaged_file(directory, require_manifest=False)
    return damaged_path or (
        None if read_record(directory / VERSION_FILE, ModelVersionRecord) else directory / VERSION_FILE
    )


def read_version_record(dataset: Dataset, version: int) -> ModelVersionRecord:
    """Raises DamagedFileError unless every file of the version is intact."""
    if damaged_path := find_damage(dataset, version):
        raise DamagedFileError(
            f"{damaged_path}: the file is missing or damaged, so the model v{version} cannot be used. "
            f"`reviewrank run --name {dataset.name} --retrain` trains a replacement."
        )
    return ModelVersionRecord.model_validate_json((get_version_path(dataset, version) / VERSION_FILE).read_bytes())


def find_version(dataset: Dataset, candidate: str) -> int | None:
    for version in list_versions(dataset):
        record = read_record(get_version_path(dataset, version) / VERSION_FILE, ModelVersionRecord)
        if record and record.candidate == candidate:
            return version
    return None


def store_model(
    dataset: Dataset, target: Path, model_directory: Path, metrics: Path, record: ModelVersionRecord
) -> None:
    """Copies rather than links, so that damage to the cache cannot reach a kept model."""
    with dataset.data_directory.write_directory_atomically(target) as output_directory:
        shutil.copytree(
            model_directory, output_directory, ignore=shutil.ignore_patterns(RECORD_FILE), dirs_exist_ok=True
        )
        shutil.copyfile(metrics, output_directory / "metrics.parquet")
        write_json(output_directory / VERSION_FILE, record.model_copy(update={"stored_at": time.time()}))


def store_version(dataset: Dataset, model_directory: Path, metrics: Path, record: ModelVersionRecord) -> int:
    """A candidate that is already kept keeps its number, and is repaired if damaged."""
    version = find_version(dataset, record.candidate)
    if version is None or find_damage(dataset, version):
        version = version or max(list_versions(dataset), default=0) + 1
        store_model(dataset, get_version_path(dataset, version), model_directory, metrics, record)
    return version


def list_local_models(dataset: Dataset, version: int) -> dict[str, ModelVersionRecord]:
    """The intact ones by partition key, the largest gain first. A damaged one is retrained with its partition."""
    records = {
        directory.name: record
        for directory in get_version_path(dataset, version).glob("local/*/")
        if not find_damaged_file(directory, require_manifest=False)
        and (record := read_record(directory / VERSION_FILE, ModelVersionRecord))
    }
    return dict(sorted(records.items(), key=lambda entry: (-(entry[1].gain or 0), entry[0])))


def select_models(dataset: Dataset, model_from: str | None) -> ModelSelection:
    """The dataset's own published model with its local winners, else the one it borrows, else the starter."""
    if (version := read_registry(dataset).version) is not None:
        owner, local_records = dataset, list_local_models(dataset, version)
    elif model_from:
        owner, local_records = dataset.data_directory.get_dataset(model_from), {}
        if (version := read_registry(owner).version) is None:
            raise ReviewrankError(
                f"{dataset.raw / 'dataset.toml'}: model_from names {model_from!r}, which has no trained model. "
                f"Run `reviewrank run --name {model_from}` first, or remove the line."
            )
    else:
        return ModelSelection()
    return ModelSelection(
        name=f"{owner.name} v{version}",
        dataset=owner.name,
        version=version,
        candidate=read_version_record(owner, version).candidate,
        local=[LocalModelScope(city=record.city, category=record.category) for record in local_records.values()],
    )


def get_model_paths(dataset: Dataset, selection: ModelSelection) -> list[Path]:
    """The verified directory of the selected model, then one per `selection.local`. Empty for the starter."""
    if selection.dataset is None or selection.version is None:
        return []
    owner, version = dataset.data_directory.get_dataset(selection.dataset), selection.version
    read_version_record(owner, version)
    keys = [Partition(owner.name, scope.city, scope.category).key for scope in selection.local]
    local_paths = [get_local_path(owner, version, key) for key in keys]
    for directory in local_paths:
        if damaged_path := find_damaged_file(directory, require_manifest=False):
            raise DamagedFileError(
                f"{damaged_path}: the file is missing or damaged. Run `reviewrank run --name {dataset.name}`."
            )
    return [get_version_path(owner, version), *local_paths]


def restore_version(dataset: Dataset, version: int, validate: Callable[[Path], object]) -> None:
    """`validate` raises if the model in a directory cannot be used."""
    with update_registry(dataset) as state:
        if version not in list_versions(dataset):
            kept = ", ".join(f"v{number}" for number in list_versions(dataset)) or "none"
            raise ReviewrankError(f"{dataset.name!r} has no model v{version}. Kept models: {kept}.")
        read_version_record(dataset, version)
        validate(get_version_path(dataset, version))
        state.version, state.is_pinned = version, True
