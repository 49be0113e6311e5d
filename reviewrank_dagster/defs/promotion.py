"""The one asset that writes the model registry. It changes state, so it is never cached."""

from collections.abc import Mapping

import dagster as dg

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.records import BaselineGain, ModelVersionRecord, PromotionDecision
from reviewrank_dagster.defs.features import FEATURE_INPUTS, open_feature_reader
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import build_check_spec, get_asset_arguments
from reviewrank_dagster.defs.status import TRAINING, get_training_version
from reviewrank_dagster.defs.step import AssetEvents, Step, build_check_result, merge_lineage, progress
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.evaluation.promotion import decide_dataset_promotion, decide_local_promotion
from reviewrank_dagster.models.model import Model
from reviewrank_dagster.storage import registry
from reviewrank_dagster.storage.artifact_cache import Artifact
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import compute_fingerprint


def _get_best_baseline(inputs: Mapping[str, Artifact]) -> BaselineGain | None:
    baseline = inputs["metrics"].metadata["best_baseline"]
    return BaselineGain(**baseline) if baseline else None


def decide_promotion(
    dataset: Dataset, partition: Partition, inputs: Mapping[str, Artifact], retrain: bool
) -> PromotionDecision:
    state, candidate = registry.read_registry(dataset), inputs["model"]
    if not candidate.metadata["trained"]:
        return PromotionDecision(accepted=False, expected=True, reason="Too few votes for a model of its own.")
    incumbent, note = None, ""
    if state.version is not None:
        try:
            incumbent_key = registry.read_version_record(dataset, state.version).candidate
            incumbent = Model.load(registry.get_version_path(dataset, state.version))
        except ReviewrankError as error:
            note = f" It replaces v{state.version}, which is unusable: {str(error).partition(', so ')[0]}"
    if not partition.is_dataset_level:
        if not incumbent or candidate.metadata["base_candidate"] != incumbent_key:
            return PromotionDecision(
                accepted=False, expected=True, reason="The model that it extends no longer serves."
            )
        return decide_local_promotion(
            open_feature_reader(inputs), partition, Model.load(candidate.directory), incumbent
        )
    if incumbent and incumbent_key == candidate.key:
        return PromotionDecision(accepted=True, reason="Published.")
    if incumbent and state.is_pinned and not retrain:
        reason = f"Not published: v{state.version} was restored, and serves until `reviewrank run --retrain`."
        return PromotionDecision(accepted=False, expected=True, reason=reason)
    progress.info("Comparing with the published model")
    decision = decide_dataset_promotion(
        open_feature_reader(inputs),
        partition,
        Model.load(candidate.directory),
        _get_best_baseline(inputs),
        incumbent,
        f"v{state.version}",
    )
    return decision.model_copy(update={"reason": decision.reason + note}) if decision.accepted else decision


def apply_promotion(step: Step, partition: Partition, decision: PromotionDecision) -> None:
    dataset, inputs = step.dataset, step.inputs
    with registry.update_registry(dataset) as state:
        parent = None if partition.is_dataset_level else state.decisions.get(step.run.dataset_key)
        state.decisions[partition.key] = decision = decision.model_copy(
            update={
                "candidate": inputs["model"].key,
                "dataset_candidate": parent and parent.candidate,
                "training_version": get_training_version(step.run.file_settings),
                "reviews_key": inputs["reviews"].key,
                "vote_count": inputs["reviews"].metadata["votes"],
            }
        )
        record = ModelVersionRecord(
            **decision.model_dump(),
            city=partition.city,
            category=partition.category,
            best_baseline=_get_best_baseline(inputs),
        )
        files = (inputs["model"].directory, inputs["metrics"].path, record)
        if not partition.is_dataset_level:
            if decision.accepted and state.version is not None:
                registry.store_model(dataset, registry.get_local_path(dataset, state.version, partition.key), *files)
            return
        previous_version = state.version
        if decision.accepted:
            state.version = registry.store_version(dataset, *files)
        elif state.version is not None and registry.find_damage(dataset, state.version):
            state.version = next(
                (v for v in reversed(registry.list_versions(dataset)) if not registry.find_damage(dataset, v)), None
            )
        state.is_pinned &= state.version == previous_version and not step.run.overrides.get("retrain")


@dg.asset(
    deps=["model", "metrics", "reviews", "partitions", "settings", *FEATURE_INPUTS],
    check_specs=[
        build_check_spec(
            "candidate_not_rejected",
            "published_model",
            "The candidate does not clearly lose to the published model or to a simple sort.",
        )
    ],
    **get_asset_arguments(__name__, TRAINING, "lightgbm"),
)
def published_model(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """Puts the candidate into service, unless it clearly loses. Earlier models are kept."""
    with cache.open_step(context, per_partition=True) as step:
        merge_lineage(step.inputs)
        partition, previous = (
            step.get_partition(),
            registry.read_registry(step.dataset).decisions.get(step.run.partition_key),
        )
        decision = decide_promotion(step.dataset, partition, step.inputs, bool(step.run.overrides.get("retrain")))
        apply_promotion(step, partition, decision)
        selection = registry.select_models(step.dataset, None)
        yield dg.MaterializeResult(
            metadata={"accepted": decision.accepted, "reason": decision.reason, **step.describe_run()},
            data_version=dg.DataVersion(compute_fingerprint(selection.model_dump())),
        )
        check = build_check_result("candidate_not_rejected", decision.accepted or decision.expected, decision.reason)
        yield from step.report_checks([check], is_new=not previous or previous.candidate != step.inputs["model"].key)
