"""Evaluates the published predictions in a city or category.

A partition's own metrics describe its candidate model, which is usually not in service. The published predictions
come from the model in service, and are out-of-fold, so they can be evaluated against the votes directly.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import select_matching
from reviewrank_dagster.core.schemas import METRICS
from reviewrank_dagster.evaluation.confidence_intervals import Estimate
from reviewrank_dagster.evaluation.evaluate import BASELINE_RANKERS, IDENTITY, MAX_EVALUATED, MODEL_RANKER_NAME
from reviewrank_dagster.evaluation.metrics import HEADLINE, RankingEvaluator
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.report.context import ReportContext

METRIC_SCHEMA = {name: dtype for name, dtype in METRICS.schema.items() if name not in ("partition", "split")}
BASELINE_COLUMNS = sorted({column for key in BASELINE_RANKERS.values() for column in key.meta.root_names()})


def sample_predictions(
    context: ReportContext, reviews: pl.DataFrame, items: pl.DataFrame, target: Target, features: Sequence[str]
) -> pl.DataFrame:
    """Returns labelled reviews with `review_id`, `predicted` and `features`, from a sample of `items` if many."""
    max_per_item = max(MAX_EVALUATED // 50, MAX_EVALUATED // max(len(items), 1))
    sampled_items = items.sample(fraction=1, shuffle=True, seed=0).filter(
        pl.col("review_count").clip(upper_bound=max_per_item).cum_sum() <= MAX_EVALUATED
    )
    scores = select_matching(context.scan_table("scores"), sampled_items["item_id"]).select("review_id", "predicted")
    predictions = (
        reviews.join(scores.collect(), "review_id")
        .sort("date", "position", descending=True)
        .filter(pl.int_range(pl.len()).over("item_id") < max_per_item)
    )
    rows = context.feature_reader.take([*IDENTITY, *BASELINE_COLUMNS, *features], predictions["position"].to_numpy())
    return rows.with_columns(predictions["review_id"], predictions["predicted"]).filter(target.is_usable)


def _create_evaluator(rows: pl.DataFrame, target: Target) -> tuple[RankingEvaluator, dict[str, np.ndarray]]:
    """Also returns the sort keys of the model and of each baseline, aligned with the evaluator's rows."""
    evaluator = RankingEvaluator(rows.select(*dict.fromkeys([*IDENTITY, *BASELINE_COLUMNS, "predicted"])), target)
    rankers = {MODEL_RANKER_NAME: pl.col("predicted"), **BASELINE_RANKERS}
    keys = evaluator.rows.with_columns(
        key.cast(pl.Float64).fill_null(-np.inf).alias(name) for name, key in rankers.items()
    )
    return evaluator, {name: keys[name].to_numpy() for name in rankers}


def evaluate_headline(rows: pl.DataFrame, target: Target) -> tuple[Estimate, Estimate] | None:
    """Returns the model's headline metric, and its paired difference from the best baseline's."""
    evaluator, sort_keys = _create_evaluator(rows, target)
    estimates = {
        name: estimate
        for name, keys in sort_keys.items()
        if (estimate := evaluator.compute_metric(keys, HEADLINE[target.kind]))
    }
    if not (model_estimate := estimates.pop(MODEL_RANKER_NAME, None)):
        return None
    return model_estimate, model_estimate - max(estimates.values(), key=lambda estimate: estimate.value)


def evaluate_predictions(rows: pl.DataFrame, target: Target) -> pl.DataFrame:
    """Returns the metrics of the model and of the baselines, and the gains, named as in the `metrics` table."""
    evaluator, sort_keys = _create_evaluator(rows, target)
    model_estimates = evaluator.compute_metrics(sort_keys[MODEL_RANKER_NAME])
    estimates = [(MODEL_RANKER_NAME, *key, estimate) for key, estimate in model_estimates.items()]
    for name in BASELINE_RANKERS:
        for (metric, side), estimate in evaluator.compute_metrics(sort_keys[name]).items():
            gain = model_estimates[metric, side] - estimate
            estimates += [(name, metric, side, estimate), (name, f"{metric}_gain", side, gain)]
    records = [(*key, estimate.value, *estimate.interval, estimate.n) for *key, estimate in estimates]
    return pl.DataFrame(records, METRIC_SCHEMA, orient="row")
