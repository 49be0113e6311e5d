"""Reads one measure of reviewrank and its baselines from rows of the `metrics` table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from reviewrank_dagster.evaluation.evaluate import MODEL_RANKER_NAME
from reviewrank_dagster.report.charts import Bar
from reviewrank_dagster.report.metric_labels import RANKER_LABELS, Measure

# The normal approximation behind the intervals is unreliable for smaller samples.
MIN_SAMPLE_SIZE = 20
Outcome = Literal["better", "worse", "unclear"]


@dataclass(frozen=True)
class MetricDifference:
    """The paired difference of reviewrank minus `baseline`, with its 95% interval."""

    baseline: str
    value: float
    low: float
    high: float
    is_lower_better: bool

    @property
    def outcome(self) -> Outcome:
        if self.low <= 0 <= self.high:
            return "unclear"
        return "better" if (self.high < 0) == self.is_lower_better else "worse"

    @property
    def label(self) -> str:
        return RANKER_LABELS.get(self.baseline, self.baseline)


@dataclass(frozen=True)
class MetricComparison:
    measure: Measure
    sample_size: int
    # By ranker, in display units. reviewrank is first.
    bars: dict[str, Bar]
    # By baseline.
    differences: dict[str, MetricDifference]

    @property
    def best_baseline(self) -> MetricDifference:
        sign = -1 if self.measure.is_lower_better else 1
        return min(self.differences.values(), key=lambda difference: sign * difference.value)


def compare_rankers(metrics: pl.DataFrame, measure: Measure, baselines: Iterable[str]) -> MetricComparison | None:
    """`metrics` holds one split. Returns None if the sample is too small, or no baseline has an interval."""
    rows = metrics.filter(pl.col("low").is_not_null(), side=measure.side)
    values, gains = (
        rows.filter(metric=metric).rows_by_key("ranker", named=True, unique=True)
        for metric in (measure.metric, f"{measure.metric}_gain")
    )
    columns = ("value", "low", "high")
    differences = {
        name: MetricDifference(
            name, gains[name]["value"], gains[name]["low"], gains[name]["high"], measure.is_lower_better
        )
        for name in baselines
        if name in gains and name in values
    }
    if not differences or MODEL_RANKER_NAME not in values or values[MODEL_RANKER_NAME]["n"] < MIN_SAMPLE_SIZE:
        return None
    bars = {
        name: Bar(
            RANKER_LABELS.get(name, name),
            muted=name != MODEL_RANKER_NAME,
            **{column: measure.scale.convert_value(values[name][column]) for column in columns},
        )
        for name in (MODEL_RANKER_NAME, *differences)
    }
    return MetricComparison(measure, values[MODEL_RANKER_NAME]["n"], bars, differences)
