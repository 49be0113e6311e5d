"""Assigns reviews to sides, and applies the `[picks]` rules that bar a review from being shown."""

import polars as pl

from reviewrank_dagster.core.settings.picks import PickRules

# A review is on one of the first three. The last three name lists of picks only.
SIDES = pl.Enum(["favourable", "critical", "unrated", "overall", "funny", "cool"])
DEFAULT_RULES = PickRules.model_validate({})
LIST_KEY = ("item_id", "side")


def classify_side(stars: pl.Expr, rules: PickRules = DEFAULT_RULES) -> pl.Expr:
    """A rating between `critical_max_stars` and `favourable_min_stars` is "unrated", as a missing one is."""
    is_critical = stars < rules.favourable_min_stars
    if rules.critical_max_stars is not None:
        is_critical &= stars <= rules.critical_max_stars
    index = pl.when(stars >= rules.favourable_min_stars).then(0).when(is_critical).then(1).otherwise(2)
    return pl.lit(pl.Series(SIDES.categories, dtype=SIDES)).gather(index)


def get_side_sign() -> pl.Expr:
    """1 for a favourable review, -1 for a critical one, and 0 for an unrated one."""
    return (pl.col("side") == "favourable").cast(pl.Int8) - (pl.col("side") == "critical").cast(pl.Int8)


def compute_age_days() -> pl.Expr:
    """Days before the item's newest review. Null without a date."""
    return (pl.col("date").max().over("item_id") - pl.col("date")).dt.total_days().cast(pl.Int32)


def is_pinned(rules: PickRules) -> pl.Expr:
    return pl.col("review_id").is_in(pl.Series(rules.pin, dtype=pl.String).implode())


def is_excluded(rules: PickRules, is_incentivized: pl.Expr) -> pl.Expr:
    """`hide` overrides `pin`, which overrides the other rules. Needs `review_id` and `age_days`."""
    is_filtered = is_incentivized & rules.exclude_incentivized
    if rules.max_age_days is not None:
        is_filtered |= (pl.col("age_days") > rules.max_age_days).fill_null(False)
    is_hidden = pl.col("review_id").is_in(pl.Series(rules.hide, dtype=pl.String).implode())
    return is_hidden | (is_filtered & ~is_pinned(rules))
