"""The asset that finds a dataset's cities and categories, and registers them as partitions."""

import dagster as dg
import polars as pl

from reviewrank_dagster.core.database import create_parquet_view, fetch_frame, load_sql
from reviewrank_dagster.core.partitions import Partition, get_dataset_partition_key
from reviewrank_dagster.core.schemas import COUNT, TEXT, Column, Table
from reviewrank_dagster.defs.partitions import sync_partitions
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import get_asset_arguments
from reviewrank_dagster.defs.status import INGESTION
from reviewrank_dagster.defs.step import AssetEvents, Build, Metadata
from reviewrank_dagster.storage.data_directory import Dataset

PARTITIONS = Table(
    "partitions",
    "The cities and categories with enough voted reviews for a model of their own. Registers them with Dagster.",
    (*(Column(name, TEXT) for name in ("partition", "city", "category")), Column("voted_reviews", COUNT)),
    key=("partition",),
)


def write_partitions(build: Build, dataset_name: str, **limits: int) -> Metadata:
    with build.open_database() as db:
        for name, artifact in build.inputs.items():
            create_parquet_view(db, name, artifact.path)
        rows = fetch_frame(db, load_sql("marts/partitions"), dict(limits))
    keys = [Partition(dataset_name, city, category).key for city, category, _ in rows.iter_rows()]
    rows.insert_column(0, pl.Series("partition", keys, pl.String)).write_parquet(build.get_output_path("partitions"))
    return {"keys": [get_dataset_partition_key(dataset_name), *keys]}


def delete_obsolete_outputs(dataset: Dataset, partition_keys: list[str]) -> None:
    for path in dataset.published.glob("*/*__*__*.*"):
        if not path.name.startswith(tuple(f"{key}." for key in partition_keys)):
            path.unlink(missing_ok=True)
    for directory in dataset.cache.glob("*__*__*/"):
        if directory.name not in partition_keys:
            dataset.data_directory.delete_directory(directory)


@dg.asset(deps=["reviews", "items", "settings"], **get_asset_arguments(__name__, INGESTION, "duckdb", PARTITIONS))
def partitions(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context) as step:
        # An override for one run may add partitions, but must not delete those that dataset.toml asks for.
        both_settings = (step.settings, step.run.file_settings)
        artifact = step.build(
            "Finding cities and categories",
            write_partitions,
            step.dataset.name,
            min_partition_reviews=min(settings.min_partition_reviews for settings in both_settings),
            max_partitions=max(settings.max_partitions for settings in both_settings),
        )
        if step.is_owner:
            sync_partitions(context.instance, step.dataset.name, artifact.metadata["keys"])
            delete_obsolete_outputs(step.dataset, artifact.metadata["keys"])
        yield from step.report(artifact)
