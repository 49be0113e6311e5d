"""The assets that train and evaluate a partition's candidate model."""

import dagster as dg

from reviewrank_dagster.core import schemas
from reviewrank_dagster.core.database import write_table
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.records import BaselineGain, ModelSelection
from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.defs.features import FEATURE_INPUTS, open_feature_reader
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import build_check_spec, get_asset_arguments
from reviewrank_dagster.defs.status import TRAINING
from reviewrank_dagster.defs.step import AssetEvents, Build, Metadata, build_check_result
from reviewrank_dagster.evaluation.evaluate import evaluate_model, find_best_baseline
from reviewrank_dagster.models import training
from reviewrank_dagster.models.labels import build_training_set, get_targets, read_targets
from reviewrank_dagster.models.model import Model
from reviewrank_dagster.ranking.topics.build import scan_annotations
from reviewrank_dagster.storage import registry, releases
from reviewrank_dagster.storage.artifact_cache import Artifact
from reviewrank_dagster.storage.data_directory import Dataset


def write_training_set(build: Build, partition: Partition, max_review_count: int) -> Metadata:
    reader = open_feature_reader(build.inputs)
    rows = build_training_set(reader, partition, max_review_count)
    write_table(rows, build.get_output_path("training_set"))
    target = get_targets(reader.statistics)[0]
    return {"voted_reviews": len(rows.filter(target.is_voted)), "enough": training.has_enough_labels(rows, target)}


def check_labels(training_set: Artifact) -> dg.AssetCheckResult:
    voted_count, is_enough = training_set.metadata["voted_reviews"], training_set.metadata["enough"]
    shortfall = f" That is too few to train on: each fold needs {training.MIN_VOTED} from the others, with mixed votes."
    finding = f"{voted_count:,} reviews have votes.{'' if is_enough else shortfall}"
    return build_check_result("enough_labels", is_enough, finding, voted_reviews=voted_count)


@dg.asset(
    deps=[*FEATURE_INPUTS, "partitions", "settings"],
    check_specs=[build_check_spec("enough_labels", "training_set", "Enough reviews have votes to train on.")],
    **get_asset_arguments(__name__, TRAINING, "polars"),
)
def training_set(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """The partition's voted reviews, with their features as each fold's model may see them."""
    with cache.open_step(context, per_partition=True) as step:
        artifact = step.build(
            "Choosing the training set", write_training_set, step.get_partition(), step.settings.max_training_reviews
        )
        yield from step.report(artifact, [check_labels(artifact)])


def _save_model(build: Build, candidate: Model | None) -> Metadata:
    if not candidate:
        return {"trained": False}
    candidate.save(build.output_directory)
    helpful = candidate.targets["helpful"]
    return {
        "trained": True,
        "kind": helpful.kind,
        "targets": list(candidate.targets),
        "importance": helpful.compute_importances(),
    }


def train_dataset_model(build: Build, tree_count: int) -> Metadata:
    return _save_model(
        build,
        training.fit_model(
            build.inputs["training_set"].scan().collect(),
            read_targets(build.inputs["dataset_statistics"].path),
            tree_count,
        ),
    )


def train_local_model(build: Build, dataset: Dataset, base_selection: ModelSelection) -> Metadata:
    """Extends the dataset's model in service."""
    target, rows = (
        read_targets(build.inputs["dataset_statistics"].path)[0],
        build.inputs["training_set"].scan().collect(),
    )
    for base in map(Model.load, registry.get_model_paths(dataset, base_selection)):
        if base.get_label_type("helpful") == target.kind:
            # A text whose fold has changed since `base` was trained would carry its votes into its own prediction.
            candidate = training.fit_local(
                base, rows.filter(base.assign_folds(rows) == rows["fold"].to_numpy()), target
            )
            return _save_model(build, candidate) | {"base_candidate": base_selection.candidate}
    return {"trained": False}


@dg.asset(
    deps=["training_set", "dataset_statistics", "settings"], **get_asset_arguments(__name__, TRAINING, "lightgbm")
)
def model(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """The candidate: a LightGBM model per fold. A city's or category's extends the dataset's model in service."""
    with cache.open_step(context, per_partition=True) as step:
        if step.run.is_dataset_level:
            artifact = step.build("Training", train_dataset_model, step.settings.trees)
        else:
            base_selection = registry.select_models(step.dataset, None).model_copy(update={"local": []})
            artifact = step.build("Training", train_local_model, step.dataset, base_selection)
        yield from step.report(artifact)


def write_metrics(build: Build, partition: Partition, tree_count: int, rules: PickRules) -> Metadata:
    reader, trained = open_feature_reader(build.inputs), build.inputs["model"]
    candidate = Model.load(trained.directory) if trained.metadata["trained"] else None
    training_rows = build.inputs["training_set"].scan()
    annotations = scan_annotations(build.inputs["topics"].directory)
    rows = evaluate_model(reader, partition, candidate, training_rows, tree_count, annotations, rules)
    rows.write_parquet(build.get_output_path("metrics"))
    return {"best_baseline": find_best_baseline(rows, get_targets(reader.statistics)[0])}


def check_baselines(metrics: Artifact) -> dg.AssetCheckResult:
    if not metrics.metadata["best_baseline"]:
        return build_check_result(
            "beats_simple_sorts", False, "There are too few votes to compare a model with the simple sorts."
        )
    gain = BaselineGain(**metrics.metadata["best_baseline"])
    return build_check_result("beats_simple_sorts", gain.value > 0, gain.description, gain=gain.value)


@dg.asset(
    deps=["model", "training_set", "topics", *FEATURE_INPUTS, "partitions", "settings"],
    check_specs=[build_check_spec("beats_simple_sorts", "metrics", "The model beats the best simple sort.")],
    **get_asset_arguments(__name__, TRAINING, "polars", schemas.METRICS),
)
def metrics(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context, per_partition=True) as step:
        artifact = step.build(
            "Evaluating", write_metrics, step.get_partition(), step.settings.trees, step.settings.picks
        )
        step.publish_file(artifact.path, releases.get_metrics_path(step.dataset, step.run.partition_key))
        yield from step.report(artifact, [check_baselines(artifact)])
