"""Compares the model's predictions with newest-first and with the best simple sort."""

from dataclasses import replace

import polars as pl

from reviewrank_dagster.evaluation.evaluate import BASELINE_RANKERS, MODEL_RANKER_NAME
from reviewrank_dagster.report.comparison import MetricComparison, compare_rankers
from reviewrank_dagster.report.metric_labels import MODEL_MEASURES, Measure

ModelComparisons = dict[Measure, MetricComparison | None]
TOO_FEW_VOTES = "There are too few votes to tell whether these picks beat a simple sort."


def _select_reported_baselines(comparison: MetricComparison) -> MetricComparison:
    names = dict.fromkeys([comparison.best_baseline.baseline, "newest"])
    return replace(
        comparison,
        bars={name: comparison.bars[name] for name in (MODEL_RANKER_NAME, *names)},
        differences={name: comparison.differences[name] for name in names},
    )


def compare_model(metrics: pl.DataFrame, label_type: str) -> ModelComparisons:
    """`metrics` holds one split. The headline measure is first; a measure with too few votes maps to None."""
    comparisons = {
        measure: compare_rankers(metrics, measure, BASELINE_RANKERS) for measure in MODEL_MEASURES[label_type]
    }
    return {measure: value and _select_reported_baselines(value) for measure, value in comparisons.items()}


def format_model_headline(comparisons: ModelComparisons) -> str:
    ordering, *top_reviews = comparisons.values()
    if not ordering:
        return TOO_FEW_VOTES
    phrases = {"better": "better than", "worse": "worse than", "unclear": "not clearly better or worse than"}
    newest, best = ordering.differences["newest"].outcome, ordering.best_baseline.outcome
    if newest == best == "unclear":
        result = f"{phrases[best]} either newest-first or the best simple sort"
    elif newest == best:
        result = f"{phrases[best]} both newest-first and the best simple sort"
    else:
        result = f"{phrases[newest]} newest-first, but {phrases[best]} the best simple sort"
    worse_sides = [top.measure.side for top in top_reviews if top and top.best_baseline.outcome == "worse"]
    warning = f" A simple sort finds a better top {' and '.join(worse_sides)} review." if worse_sides else ""
    return f"At putting helpful new reviews first, reviewrank is {result}.{warning}"
