"""The observed sources: a dataset's files and its dataset.toml. A new version marks the assets that read them stale."""

from collections.abc import Iterable
from pathlib import PurePosixPath

import dagster as dg

from reviewrank_dagster.core.partitions import parse_dataset_name
from reviewrank_dagster.core.settings.section import SETTINGS_FILE
from reviewrank_dagster.defs.partitions import PARTITION_SET, PARTITION_SET_NAME
from reviewrank_dagster.defs.status import INGESTION
from reviewrank_dagster.storage import input_log
from reviewrank_dagster.storage.data_directory import DataDirectory, Dataset
from reviewrank_dagster.storage.files import compute_fingerprint

DATA_VERSION_TAG = "dagster/data_version"


def compute_observed_versions(dataset: Dataset) -> dict[str, str]:
    stats = input_log.get_input_stats(dataset)
    settings = {name: stats.pop(name) for name in list(stats) if PurePosixPath(name).name == SETTINGS_FILE}
    return {"dataset_files": compute_fingerprint(stats), "dataset_toml": compute_fingerprint(settings)}


def record_observations(instance: dg.DagsterInstance, dataset: Dataset, partition_keys: Iterable[str]) -> None:
    """Stores an observation for each partition whose last one has another version."""
    versions = compute_observed_versions(dataset)
    for partition_key in partition_keys:
        for name, version in versions.items():
            query = dg.AssetRecordsFilter(dg.AssetKey(name), asset_partitions=[partition_key])
            observations = [record.asset_observation for record in instance.fetch_observations(query, limit=1).records]
            if not any(last and last.tags.get(DATA_VERSION_TAG) == version for last in observations):
                tags = {DATA_VERSION_TAG: version}
                instance.report_runless_asset_event(dg.AssetObservation(name, partition=partition_key, tags=tags))


def _observe_all_partitions(context: dg.OpExecutionContext, asset_name: str) -> dg.DataVersionsByPartition:
    keys, data_directory = context.instance.get_dynamic_partitions(PARTITION_SET_NAME), DataDirectory.locate()
    versions = {
        name: compute_observed_versions(data_directory.get_dataset(name)) for name in set(map(parse_dataset_name, keys))
    }
    return dg.DataVersionsByPartition({key: versions[parse_dataset_name(key)][asset_name] for key in keys})


@dg.observable_source_asset(partitions_def=PARTITION_SET, group_name=INGESTION)
def dataset_files(context: dg.OpExecutionContext) -> dg.DataVersionsByPartition:
    """The files in raw/NAME/. The sensor and every run observe them."""
    return _observe_all_partitions(context, "dataset_files")


@dg.observable_source_asset(partitions_def=PARTITION_SET, group_name=INGESTION)
def dataset_toml(context: dg.OpExecutionContext) -> dg.DataVersionsByPartition:
    """The settings in raw/NAME/dataset.toml. The sensor and every run observe them."""
    return _observe_all_partitions(context, "dataset_toml")
