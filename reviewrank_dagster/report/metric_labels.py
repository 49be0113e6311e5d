"""Labels and units for the rows of the `metrics` table."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from reviewrank_dagster.evaluation.metrics import ALL_SIDES, HELPFUL_SHARE, MIN_VOTES

# The splits that evaluate the model's out-of-fold predictions.
IS_MODEL_SPLIT = pl.col("split").is_in(["items", "reviews"])
RANKER_LABELS = {
    "votes": "Sort by votes",
    "newest": "Newest first",
    "longest": "Longest first",
    "stars, then longest": "Most stars, then longest",
    "random": "Random order",
}


def format_duration(days: float) -> str:
    for unit, unit_days, min_days, decimals in (("year", 365.25, 548, 1), ("month", 30.44, 60, 0), ("day", 1, 0, 0)):
        if abs(days) >= min_days:
            count = f"{abs(days) / unit_days:.{decimals}f}"
            return f"{count} {unit}{'' if count == '1' else 's'}"
    raise ValueError(f"days is {days}")


@dataclass(frozen=True)
class Scale:
    """Converts stored values, and differences between them, to display units."""

    convert_value: Callable[[float], float]
    value_format: str
    convert_difference: Callable[[float], float]
    difference_unit: str
    difference_decimals: int = 1

    def format_value(self, value: float) -> str:
        return self.value_format.format(self.convert_value(value)).replace("-", "−")

    def format_difference(self, difference: float) -> str:
        return f"{self.convert_difference(difference):+z.{self.difference_decimals}f}".replace("-", "−")


SHARE = Scale(float, "{:.1%}", lambda gain: 100 * gain, " points")
POINTS = Scale(lambda share: 100 * share, "{:+z.1f} points", lambda gain: 100 * gain, " points")
MULTIPLE = Scale(math.exp, "{:.2f}×", lambda gain: 100 * math.expm1(gain), "%", 0)
YEARS = Scale(lambda days: days / 365.25, "{:.1f} years", lambda days: days / 365.25, " years")
DAYS = Scale(float, "{:.0f} days", float, " days", 0)
# The scale and the description of a review's label, by label type.
LABEL_SCALES = {"share": SHARE, "count": MULTIPLE}
LABEL_DESCRIPTIONS = {
    "share": "the share of voters who found a review helpful",
    "count": "a review's helpful votes, as a multiple of those of a typical review that was seen as much",
}


@dataclass(frozen=True)
class Measure:
    metric: str
    side: str
    title: str
    description: str
    # What the `n` column counts.
    sample_unit: str
    scale: Scale
    is_lower_better: bool = False


def _define_top_review_measures(metric: str, description: str, scale: Scale) -> list[Measure]:
    sides = ("favourable", "critical")
    return [Measure(metric, side, f"The top {side} review", description, "items", scale) for side in sides]


# By label type. The headline measure is first.
MODEL_MEASURES = {
    "share": [
        Measure(
            "auc",
            ALL_SIDES,
            "Putting reviews in order",
            "How often a helpful review ranks above an unhelpful one. Guessing gets 50%. Helpful means that "
            f"{HELPFUL_SHARE:.0%} of at least {MIN_VOTES} voters said so.",
            "reviews",
            SHARE,
        ),
        *_define_top_review_measures("pick_helpfulness", "The share of its voters who found it helpful.", SHARE),
    ],
    "count": [
        Measure(
            "pairs",
            ALL_SIDES,
            "Putting reviews in order",
            "Of two reviews of an item written one after the other, how often the one with more helpful votes "
            "ranks higher. Guessing gets 50%.",
            "pairs of reviews",
            SHARE,
        ),
        *_define_top_review_measures("pick_log_lift", "Its helpful votes, against a typical review's.", MULTIPLE),
    ],
}
