"""Separates a review's own effect on its votes from the effect of its audience.

Reviews of one item, rating and period share their voters, so each such group gets a random intercept. Training then
fits the differences within a group, which are what decide an item's order.
"""

import numpy as np
import polars as pl

from reviewrank_dagster.models.labels import Target

GROUP_SIZE = 10
# The prior weight of an intercept of zero, in rows of average weight.
SHRINKAGE = 2.0


def assign_audience_groups(rows: pl.DataFrame, target: Target) -> np.ndarray:
    """Numbers the runs of GROUP_SIZE consecutive reviews of an item (and of a rating, where voters can vote down)."""
    keys = ["item_id", "stars"] if target.kind == "share" else ["item_id"]
    ordered = rows.select(*keys, "date", "tiebreak").with_row_index().sort(*keys, "date", "tiebreak")
    is_first = pl.int_range(pl.len()).over(keys) % GROUP_SIZE == 0
    groups = np.empty(len(rows), np.intp)
    groups[ordered["index"].to_numpy()] = ordered.select(is_first.cum_sum()).to_series().to_numpy()
    return groups


def remove_group_effects(gradients: np.ndarray, hessians: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The loss's `gradients` after one Newton step on each group's intercept."""
    steps = np.bincount(groups, gradients) / (np.bincount(groups, hessians) + SHRINKAGE * hessians.mean())
    return gradients - hessians * steps[groups]
