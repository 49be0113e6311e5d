"""Decides whether a candidate model should go into service."""

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.records import BaselineGain, PromotionDecision
from reviewrank_dagster.evaluation.confidence_intervals import Estimate
from reviewrank_dagster.evaluation.evaluate import compute_paired_difference, select_held_out_rows
from reviewrank_dagster.features.reader import FeatureReader
from reviewrank_dagster.models.labels import get_targets
from reviewrank_dagster.models.model import Model

# Two trainings on nearly the same votes differ by about this much, which is significant on a large dataset.
TRAINING_NOISE = 0.005


def _compute_gain(reader: FeatureReader, partition: Partition, candidate: Model, incumbent: Model) -> Estimate | None:
    rows = select_held_out_rows(reader, partition, incumbent.input_columns)
    return compute_paired_difference(rows, candidate, incumbent, get_targets(reader.statistics)[0])


def decide_dataset_promotion(
    reader: FeatureReader,
    partition: Partition,
    candidate: Model,
    baseline: BaselineGain | None,
    incumbent: Model | None,
    incumbent_name: str,
) -> PromotionDecision:
    """A dataset's candidate is accepted unless it clearly loses."""
    if baseline and (baseline.high or 0) < 0:
        return PromotionDecision(
            accepted=False, reason=f"Not published: it loses to a simple sort. {baseline.description}"
        )
    gain = incumbent and _compute_gain(reader, partition, candidate, incumbent)
    if gain and (gain.interval[1] or 0) < -TRAINING_NOISE:
        return PromotionDecision(
            accepted=False, reason=f"Not published: it is clearly behind {incumbent_name}, by {-gain.value:.3f}."
        )
    return PromotionDecision(accepted=True, reason="Published.")


def decide_local_promotion(
    reader: FeatureReader, partition: Partition, candidate: Model, base: Model
) -> PromotionDecision:
    """A city's or category's candidate is accepted only if it clearly wins."""
    gain = _compute_gain(reader, partition, candidate, base)
    if gain and (gain.interval[0] or 0) > 0:
        return PromotionDecision(accepted=True, gain=gain.value, reason=f"Served: it wins here by {gain.value:.3f}.")
    return PromotionDecision(
        accepted=False, expected=True, reason="The whole dataset's model is as good here, and serves."
    )
