"""Brings a data directory to the current stored format. Every step is idempotent, so an interrupted one resumes."""

from reviewrank_dagster.core.partitions import get_dataset_partition_key
from reviewrank_dagster.storage import input_log, registry, releases
from reviewrank_dagster.storage.data_directory import DATASET_NAME, FORMAT_VERSION, DataDirectory, Dataset
from reviewrank_dagster.storage.manifest import MANIFEST_FILE, format_manifest


def _add_manifests(dataset: Dataset) -> None:
    versions = [registry.get_version_path(dataset, version) for version in registry.list_versions(dataset)]
    local_models = [directory for version in versions for directory in version.glob("local/*/")]
    for directory in (*versions, *local_models, *(release.path for release in releases.list_releases(dataset))):
        if not (directory / MANIFEST_FILE).exists():
            with dataset.data_directory.write_atomically(directory / MANIFEST_FILE) as temp_path:
                temp_path.write_text(format_manifest(directory), encoding="utf-8")


def _pin_restored_model(dataset: Dataset) -> None:
    """Format 1 did not record `restore`. A model was restored if a later accepted one does not serve."""
    if (dataset.models / registry.STATE_FILE).exists():
        with registry.update_registry(dataset) as state:
            decision = state.decisions.get(get_dataset_partition_key(dataset.name))
            if decision and decision.accepted:
                state.is_pinned |= registry.find_version(dataset, decision.candidate) != state.version


def _migrate_from_format_1(data_directory: DataDirectory) -> None:
    names = {
        path.name for path in data_directory.root.glob("*/*/") if path.parent.name in ("raw", "models", "published")
    }
    for dataset in (data_directory.get_dataset(name) for name in sorted(names) if DATASET_NAME.fullmatch(name)):
        _add_manifests(dataset)
        _pin_restored_model(dataset)
        if dataset.raw.is_dir():
            input_log.migrate_dataset(dataset)
        if any(dataset.cache.glob("*/*/*/stage.json")):
            data_directory.delete_directory(dataset.cache)


def upgrade_data_directory(data_directory: DataDirectory) -> None:
    """Creates or migrates the directory. Commands that only read do not need it: they open every earlier format."""
    data_directory.prepare()
    if data_directory.read_format_version() < FORMAT_VERSION:
        with data_directory.acquire_lock("migration"):
            if data_directory.read_format_version() < FORMAT_VERSION:
                _migrate_from_format_1(data_directory)
                data_directory.save_json(data_directory.root / "format.json", {"version": FORMAT_VERSION})
