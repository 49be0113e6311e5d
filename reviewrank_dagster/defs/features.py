"""The assets from the canonical tables to features."""

from collections.abc import Mapping

import dagster as dg
import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.schemas import NUMBER, REVIEW_ID, TEXT, Column, Table
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import get_asset_arguments
from reviewrank_dagster.defs.status import FEATURES
from reviewrank_dagster.defs.step import AssetEvents, Build, Metadata
from reviewrank_dagster.features import catalog, history, relational, reputation
from reviewrank_dagster.features.reader import FeatureReader
from reviewrank_dagster.storage.artifact_cache import Artifact

# What an asset must depend on to call `open_feature_reader`.
FEATURE_INPUTS = ("items", "dataset_statistics", "votes", "exposure", "features", "text_features")
# The tables of sql/features whose assets have another name.
SQL_TABLE_ASSETS = {"reviews": "review_attributes", "dataset_facts": "dataset_statistics"}
SQL_DESCRIPTIONS = {
    "dataset_facts": "One row: the dataset's size, its kind of votes, and whether its folds are by item.",
    "votes": "Each review's votes, and the fold that keeps them from the model that predicts it.",
    "exposure_bands": "The typical votes by age of the review and size of its item, on sites without down votes.",
    "exposure": "The votes of a typical review that was seen as long and as widely, on sites without down votes.",
    "review_features": "Each review's own fields, its author's profile and its item's listing.",
    "author_features": "Statistics of all the reviews of each review's author. Uses no votes.",
    "item_features": "Statistics of all the reviews of each review's item. Uses no votes.",
}
# Readability keeps double precision, so that it can be checked against textstat.
FEATURES_TABLE = Table(
    "features",
    "One row per review, with every feature.",
    (
        REVIEW_ID,
        *(
            Column(
                feature.name,
                TEXT if feature.categorical else NUMBER if feature.topic == "readability" else pl.Float32(),
                feature.label,
            )
            for feature in catalog.FEATURES
        ),
    ),
)


def open_feature_reader(inputs: Mapping[str, Artifact], *extra_names: str) -> FeatureReader:
    """Over FEATURE_INPUTS, and then `extra_names`, which must be aligned by row with the reviews too."""
    items, statistics, *aligned_paths = (inputs[name].path for name in (*FEATURE_INPUTS, *extra_names))
    return FeatureReader(items, statistics, tuple(aligned_paths))


def measure_texts(build: Build) -> Metadata:
    from reviewrank_dagster.features.text import write_text_features

    previous_path = build.previous.path if build.previous else None
    return {
        "texts_measured": write_text_features(
            build.inputs["reviews"].path, build.get_output_path("text_features"), previous_path
        )
    }


@dg.asset(deps=["reviews"], **get_asset_arguments(__name__, FEATURES, "polars"))
def text_features(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """Length, style and readability of each text. Only new text is measured."""
    with cache.open_step(context) as step:
        yield from step.report(step.build("Measuring the text", measure_texts))


def write_review_attributes(build: Build) -> Metadata:
    relational.write_review_attributes(
        build.inputs["reviews"].path, build.inputs["text_features"].path, build.get_output_path("review_attributes")
    )
    return {}


@dg.asset(deps=["reviews", "text_features"], **get_asset_arguments(__name__, FEATURES, "polars"))
def review_attributes(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """What the feature SQL needs of each review, without its text."""
    with cache.open_step(context) as step:
        yield from step.report(step.build("Selecting the reviews' attributes", write_review_attributes))


def write_sql_table(build: Build, query_name: str, asset_name: str) -> Metadata:
    table_names = {asset: table for table, asset in SQL_TABLE_ASSETS.items()}
    input_paths = {table_names.get(name, name): artifact.path for name, artifact in build.inputs.items()}
    with build.open_database() as db:
        relational.write_feature_query(db, query_name, input_paths, build.get_output_path(asset_name))
    return {}


def define_sql_asset(query_name: str) -> dg.AssetsDefinition:
    """The asset's dependencies are the tables that sql/features/QUERY_NAME.sql reads."""
    asset_name = SQL_TABLE_ASSETS.get(query_name, query_name)

    @dg.asset(
        name=asset_name,
        deps=sorted(SQL_TABLE_ASSETS.get(name, name) for name in relational.list_query_inputs(query_name)),
        description=SQL_DESCRIPTIONS[query_name],
        **get_asset_arguments(__name__, FEATURES, "duckdb"),
    )
    def sql_asset(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
        with cache.open_step(context) as step:
            yield from step.report(step.build(f"Computing {asset_name}", write_sql_table, query_name, asset_name))

    return sql_asset


sql_assets = [define_sql_asset(query_name) for query_name in SQL_DESCRIPTIONS]


def write_history_features(build: Build) -> Metadata:
    history.write_history_features(
        build.inputs["review_attributes"].path, build.inputs["votes"].path, build.get_output_path("history_features")
    )
    return {}


@dg.asset(deps=["review_attributes", "votes"], **get_asset_arguments(__name__, FEATURES, "polars"))
def history_features(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """Each review's position in the timelines of its item and its author, with running statistics. Uses no votes."""
    with cache.open_step(context) as step:
        yield from step.report(step.build("Computing history_features", write_history_features))


def write_reputation_features(build: Build) -> Metadata:
    reputation.write_reputation_features(build.inputs["votes"].path, build.get_output_path("reputation_features"))
    return {}


@dg.asset(deps=["votes"], **get_asset_arguments(__name__, FEATURES, "polars"))
def reputation_features(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """How the author's strictly earlier reviews were voted on."""
    with cache.open_step(context) as step:
        yield from step.report(step.build("Computing reputation_features", write_reputation_features))


def write_features(build: Build) -> Metadata:
    items, statistics, *aligned_paths = (build.inputs[name].path for name in ASSEMBLED_INPUTS)
    reader = FeatureReader(items, statistics, tuple(aligned_paths))
    names = [*catalog.FEATURE_NAMES, *reader.custom_columns]
    database.write_table(reader.scan(["review_id", *names]), build.get_output_path("features"))
    return {"features": len(names)}


ASSEMBLED_INPUTS = ("items", "dataset_statistics", "votes", *relational.FEATURE_TABLES, "text_features", "reviews")


@dg.asset(deps=ASSEMBLED_INPUTS, **get_asset_arguments(__name__, FEATURES, "polars", FEATURES_TABLE))
def features(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context) as step:
        yield from step.report(step.build("Assembling the features", write_features))
