"""Writes datasets, and runs their assets through Dagster in this process."""

from reviewrank_dagster.core.partitions import get_dataset_partition_key
from reviewrank_dagster.defs import status
from reviewrank_dagster.defs.features import FEATURE_INPUTS, open_feature_reader
from reviewrank_dagster.deployment.runner import open_executor
from reviewrank_dagster.storage import export, releases
from reviewrank_dagster.storage.artifact_cache import Artifact
from reviewrank_dagster.storage.partition_state import read_partition_state

# A job, and which of its asset groups to run.
RANK, REFRESH, STUDY = (status.RANK_JOB, None), (status.REFRESH_JOB, None), (status.STUDY_JOB, None)
INGEST = (status.RANK_JOB, (status.INGESTION,))
PREPARE = (status.RANK_JOB, (status.INGESTION, status.FEATURES))
TRAIN = (status.RANK_JOB, (status.INGESTION, status.FEATURES, status.TRAINING))


def write_dataset(data_directory, reviews, name="shop", file="reviews.parquet", settings=None):
    dataset = data_directory.get_dataset(name)
    dataset.raw.mkdir(parents=True, exist_ok=True)
    reviews.write_parquet(dataset.raw / file)
    if settings is not None:
        (dataset.raw / "dataset.toml").write_text(settings)
    return dataset


def read_artifacts(dataset, partition=None):
    """The latest artifact of each asset, by name. A city's own come before its dataset's."""
    keys = (get_dataset_partition_key(dataset.name), partition or get_dataset_partition_key(dataset.name))
    states = {name: state for key in keys for name, state in read_partition_state(dataset, key).assets.items()}
    return {name: Artifact(dataset.cache / state.directory, name) for name, state in states.items()}


def run_assets(dataset, selection=RANK, partition=None, **overrides):
    """One Dagster run, as from the launchpad. Returns `read_artifacts`, and raises the failed step's exception."""
    job_name, groups = selection
    existing_directories = set(dataset.cache.glob("*/*/*/"))
    with open_executor(dataset.data_directory, overrides) as executor:
        executor.execute(job_name, partition or get_dataset_partition_key(dataset.name), groups)
    return {
        name: Artifact(artifact.directory, name, is_reused=artifact.directory in existing_directories)
        for name, artifact in read_artifacts(dataset, partition).items()
    }


def update_dataset(dataset, **overrides):
    """What `reviewrank run --name NAME` does. Returns whether anything was out of date."""
    with open_executor(dataset.data_directory, overrides) as executor:
        return executor.update_dataset(dataset)


def read_features(dataset):
    artifacts = read_artifacts(dataset)
    return open_feature_reader({name: artifacts[name] for name in FEATURE_INPUTS})


def read_published_table(dataset, table):
    return export.scan_table(releases.get_current_release(dataset), table).collect()
