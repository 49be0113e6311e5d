"""The assets that score every review with the models in service, and select each item's topics and picks."""

from collections.abc import Mapping
from pathlib import Path

import dagster as dg
import polars as pl

from reviewrank_dagster.core import schemas
from reviewrank_dagster.core.records import ModelSelection
from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.defs.code_versions import get_code_version
from reviewrank_dagster.defs.features import FEATURE_INPUTS, open_feature_reader
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import build_check_spec, get_asset_arguments
from reviewrank_dagster.defs.status import SERVING
from reviewrank_dagster.defs.step import AssetEvents, Build, Metadata, build_check_result
from reviewrank_dagster.models.labels import read_targets
from reviewrank_dagster.models.routing import ModelRouter
from reviewrank_dagster.ranking import outputs
from reviewrank_dagster.ranking.changes import find_changes
from reviewrank_dagster.ranking.predictions import write_predictions
from reviewrank_dagster.ranking.topics.build import write_topics
from reviewrank_dagster.storage import registry, releases
from reviewrank_dagster.storage.artifact_cache import Artifact
from reviewrank_dagster.storage.data_directory import Dataset

# One row: the keys of the `recommendations` and of the release that `changes` compares.
CHANGES_ORIGIN = "changes_origin"
# The dependencies of `release`. For each, the tables of its artifact that are released, and their stored names.
RELEASED_ASSETS = {
    **{name: {name: name} for name in ("reviews", "users", "items", "problems", "features")},
    "scores": {name: name for name in ("scores", "ranking_state", "calibration")},
    **{name: {name: name} for name in ("recommendations", "topics")},
    "changes": {name: name for name in ("changes", CHANGES_ORIGIN)},
    # The history that new reviews are scored against.
    "review_attributes": {"review_attributes": "narrow_reviews"},
    "dataset_statistics": {"dataset_statistics": "dataset_facts"},
    "exposure_bands": {"exposure_bands": "exposure_bands"},
}
RULE_IDS_CHECK = "pick_rules_match"
MAX_LISTED_IDS = 10


def describe_ranking(inputs: Mapping[str, Artifact]) -> Metadata:
    """The fields of a ReleaseRecord that come from these assets."""
    return {
        name: inputs["scores"].metadata[name] for name in ("model", "vote_kind", "priors", "scored_reviews", "items")
    }


def _get_previous_directory(build: Build) -> Path | None:
    return build.previous.directory if build.previous else None


def _find_release_directory(dataset: Dataset) -> Path | None:
    release = releases.find_current_release(dataset)
    return release.path if release else None


def build_predictions(build: Build, dataset: Dataset, selection: ModelSelection) -> Metadata:
    reader, model = open_feature_reader(build.inputs), selection.model_dump()
    router = ModelRouter.load(selection, registry.get_model_paths(dataset, selection), build.inputs["items"].scan())
    counts = write_predictions(reader, router, model, build.output_directory, _get_previous_directory(build))
    return {"model": model, "vote_kind": reader.statistics["vote_kind"], **counts}


@dg.asset(deps=[*FEATURE_INPUTS, "published_model", "settings"], **get_asset_arguments(__name__, SERVING, "lightgbm"))
def predictions(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """Each review's predicted helpfulness. Only rows whose model or model inputs changed are predicted again."""
    with cache.open_step(context) as step:
        yield from step.report(step.build("Scoring the reviews", build_predictions, step.dataset, step.select_models()))


def build_topics(build: Build, rules: PickRules) -> Metadata:
    reviews_path, items_path = build.inputs["reviews"].path, build.inputs["items"].path
    return write_topics(
        reviews_path, items_path, rules, build.output_directory, build.temp_directory, _get_previous_directory(build)
    )


@dg.asset(deps=["reviews", "items", "settings"], **get_asset_arguments(__name__, SERVING, "polars", schemas.TOPICS))
def topics(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context) as step:
        yield from step.report(step.build("Finding the topics", build_topics, step.settings.picks))


def build_scores(build: Build, dataset: Dataset, rules: PickRules, picks_per_side: int) -> Metadata:
    # The current release is not part of the cache key: with it, every run would publish another release.
    metadata = outputs.write_scores(
        build.inputs["predictions"].directory,
        build.inputs["topics"].directory,
        build.inputs["reviews"].path,
        read_targets(build.inputs["dataset_statistics"].path),
        rules,
        picks_per_side,
        build.output_directory,
        _find_release_directory(dataset),
        get_code_version(__name__),
    )
    return metadata | {name: build.inputs["predictions"].metadata[name] for name in ("model", "vote_kind")}


def check_rule_ids(unmatched_ids: Mapping[str, list[str]]) -> dg.AssetCheckResult:
    findings = [
        f"picks.{name}: no review with text has the id {', '.join(map(repr, ids[:MAX_LISTED_IDS]))}"
        + (f" or {len(ids) - MAX_LISTED_IDS:,} more." if len(ids) > MAX_LISTED_IDS else ".")
        for name, ids in unmatched_ids.items()
        if ids
    ]
    finding = " ".join(findings) or "Every id in picks.hide and picks.pin matches a review."
    return build_check_result(RULE_IDS_CHECK, not findings, finding, unmatched=sum(map(len, unmatched_ids.values())))


@dg.asset(
    deps=["predictions", "topics", "reviews", "dataset_statistics", "settings"],
    check_specs=[build_check_spec(RULE_IDS_CHECK, "scores", "Each id in `hide` and `pin` matches a review.")],
    **get_asset_arguments(__name__, SERVING, "polars", schemas.SCORES),
)
def scores(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context) as step:
        rules = step.settings.picks
        artifact = step.build("Selecting the picks", build_scores, step.dataset, rules, step.settings.picks_per_side)
        yield from step.report(artifact, [check_rule_ids(artifact.metadata["unmatched_ids"])])


def build_recommendations(build: Build) -> Metadata:
    scores_directory, topics_directory = build.inputs["scores"].directory, build.inputs["topics"].directory
    table = outputs.build_recommendations(
        scores_directory, topics_directory, read_targets(build.inputs["dataset_statistics"].path)
    )
    table.write_parquet(build.get_output_path("recommendations"), compression="snappy")
    return {"items": table["item_id"].n_unique()}


@dg.asset(
    deps=["scores", "topics", "dataset_statistics"],
    **get_asset_arguments(__name__, SERVING, "polars", schemas.RECOMMENDATIONS),
)
def recommendations(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context) as step:
        yield from step.report(step.build("Writing the reasons", build_recommendations))


def _find_baseline_key(dataset: Dataset, recommendations_key: str) -> str | None:
    """Returns the key of the release that `changes` compares with: the last one with other recommendations."""
    if not (release := releases.find_current_release(dataset)):
        return None
    if release.get_path(CHANGES_ORIGIN).exists():
        published_key, baseline_key = release.scan_table(CHANGES_ORIGIN).collect().row(0)
        if published_key == recommendations_key:
            return baseline_key
    return release.record.key


def build_changes(build: Build, dataset: Dataset, baseline_key: str | None) -> Metadata:
    picks, release = build.inputs["recommendations"], releases.find_current_release(dataset)
    if release and release.record.key != baseline_key:
        # These recommendations are already published, with their changes.
        table = release.scan_table("changes").collect()
    else:
        reviews_path, scores_directory = build.inputs["reviews"].path, build.inputs["scores"].directory
        table = find_changes(picks.scan().collect(), reviews_path, scores_directory, release.path if release else None)
    table.write_parquet(build.get_output_path("changes"), compression="snappy")
    origin = pl.select(recommendations_key=pl.lit(picks.key), baseline_key=pl.lit(baseline_key, pl.String))
    origin.write_parquet(build.get_output_path(CHANGES_ORIGIN))
    return {"changed_picks": len(table), "changed_top_picks": len(table.filter(rank=1))}


@dg.asset(
    deps=["recommendations", "scores", "reviews"], **get_asset_arguments(__name__, SERVING, "polars", schemas.CHANGES)
)
def changes(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context) as step:
        baseline_key = _find_baseline_key(step.dataset, step.inputs["recommendations"].key)
        yield from step.report(step.build("Comparing with the last release", build_changes, step.dataset, baseline_key))
