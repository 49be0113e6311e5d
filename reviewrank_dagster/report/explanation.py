"""Explains the model to a non-technical reader: its inputs, what readers reward, and its calibration."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from reviewrank_dagster.evaluation.evaluate import MODEL_RANKER_NAME
from reviewrank_dagster.evaluation.metrics import ALL_SIDES
from reviewrank_dagster.features.catalog import get_feature
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.report.charts import Bar
from reviewrank_dagster.report.metric_labels import LABEL_SCALES

MAX_CONTRASTS = 5
MIN_GROUP_SIZE = 30
# In display units: 2 points of the helpful share, or 0.02 times the typical vote count.
MIN_CONTRAST = 0.02
MIN_IMPORTANCE = 0.01
# By `Feature.topic`. A topic without an entry is shown under the label of its feature.
TOPIC_LABELS = {
    "wording": "The words that it uses",
    "length": "How much detail it gives",
    "rating": "The stars that it gives",
    "agreement": "Whether it agrees with other reviews",
    "timing": "When it was written",
    "item": "What is being reviewed",
    "author": "Who wrote it",
    "reputation": "How helpful its author was before",
    "style": "Its punctuation, capitals and numbers",
    "readability": "How easy it is to read",
    "completeness": "How much of the form is filled in",
    "use": "How its author got and used the item",
    "language": "Its language",
}
# By feature: the labels of the low group and of the high group. {} is the group's boundary value.
CONTRAST_LABELS = {
    "word_count": ("Up to {:.0f} words", "{:.0f} words or more"),
    "stars": ("Gives fewer stars", "Gives more stars"),
    "digits_per_word": ("Gives fewer numbers", "Gives more numbers"),
    "exclamations_per_word": ("Fewer exclamation marks", "More exclamation marks"),
    "incentivized": ("Not marked as a free item", "Got the item for free"),
    "verified": ("Purchase not verified", "Verified purchase"),
    "hours_used": ("Up to {:.0f} hours of use", "{:.0f} hours of use or more"),
    "author_helpfulness_mean": ("Author was less helpful before", "Author was helpful before"),
}


@dataclass(frozen=True)
class Contrast:
    """The mean label, in display units, of the two groups into which a feature splits the reviews."""

    more_helpful: Bar
    less_helpful: Bar


def select_prefixed_metrics(metrics: pl.DataFrame, prefix: str, ranker: str = MODEL_RANKER_NAME) -> dict[str, float]:
    rows = metrics.filter(pl.col("metric").str.starts_with(prefix), ranker=ranker, side=ALL_SIDES)
    return dict(rows.select(pl.col("metric").str.strip_prefix(prefix), "value").iter_rows())


def group_importance(importance: Mapping[str, float]) -> list[Bar]:
    """Sums the features' shares of the gain by topic, in descending order."""
    shares: dict[str, float] = defaultdict(float)
    for name, share in importance.items():
        feature = get_feature(name)
        shares[TOPIC_LABELS.get(feature.topic, feature.label)] += share
    bars = [Bar(label, share) for label, share in shares.items() if share >= MIN_IMPORTANCE]
    return sorted(bars, key=lambda bar: -bar.value)


def _compute_contrast(rows: pl.DataFrame, feature: str, target: Target) -> Contrast | None:
    """Compares the lowest tercile with the highest. If both have one boundary, splits the rows at that value."""
    rows = rows.select(value=pl.col(feature).cast(pl.Float64), label=target.label).drop_nulls().drop_nans()
    if rows.is_empty():
        return None
    values = rows["value"]
    lower, upper = (values.quantile(quantile, "nearest") for quantile in (1 / 3, 2 / 3))
    splits = [(values <= lower, values >= upper)] if lower != upper else []
    splits += [(values <= lower, values > lower), (values < lower, values >= lower)]
    masks = next((split for split in splits if all(mask.sum() >= MIN_GROUP_SIZE for mask in split)), None)
    if not masks:
        return None
    convert_value = LABEL_SCALES[target.kind].convert_value
    bars = [
        Bar(label.format(boundary), convert_value(rows.filter(mask).select(pl.mean("label")).item()))
        for label, mask, boundary in zip(
            CONTRAST_LABELS[feature], masks, (values.filter(masks[0]).max(), values.filter(masks[1]).min()), strict=True
        )
    ]
    more_helpful, less_helpful = sorted(bars, key=lambda bar: -bar.value)
    if more_helpful.value - less_helpful.value < MIN_CONTRAST:
        return None
    return Contrast(more_helpful, less_helpful._replace(muted=True))


def compute_contrasts(rows: pl.DataFrame, target: Target) -> list[Contrast]:
    """Returns the largest contrasts. `rows` has the label's columns and the features of CONTRAST_LABELS."""
    contrasts = [contrast for feature in CONTRAST_LABELS if (contrast := _compute_contrast(rows, feature, target))]
    return sorted(contrasts, key=lambda contrast: contrast.less_helpful.value - contrast.more_helpful.value)[
        :MAX_CONTRASTS
    ]


def get_calibration_points(metrics: pl.DataFrame, label_type: str) -> list[tuple[float, float]]:
    """Returns (predicted, observed) for each decile, in display units and ascending order."""
    predicted = select_prefixed_metrics(metrics, "calibration:")
    observed = select_prefixed_metrics(metrics, "calibration:", "observed")
    convert_value = LABEL_SCALES[label_type].convert_value
    return sorted((convert_value(predicted[decile]), convert_value(observed[decile])) for decile in predicted)
