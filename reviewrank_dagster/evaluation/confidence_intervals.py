"""Estimates with 95% intervals. Reviews of one item are not independent, so errors are clustered by item."""

from dataclasses import dataclass

import numpy as np

Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    value: float
    n: int
    # Each cluster's influence on the value. The difference of two rankers' influences gives a paired interval.
    cluster_influences: np.ndarray
    clusters: int

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        if self.clusters < 5:
            return None, None
        half_width = Z_95 * float(np.sqrt((self.cluster_influences**2).sum() * self.clusters / (self.clusters - 1)))
        return self.value - half_width, self.value + half_width

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.value - other.value,
            self.n,
            self.cluster_influences - other.cluster_influences,
            min(self.clusters, other.clusters),
        )


def estimate_mean(values: np.ndarray, clusters: np.ndarray, cluster_count: int) -> Estimate | None:
    """None if `values` is empty. `clusters` holds each value's cluster index, below `cluster_count`."""
    if not len(values):
        return None
    mean = float(values.mean())
    influences = np.bincount(clusters, (values - mean) / len(values), cluster_count)
    return Estimate(mean, len(values), influences, int(np.count_nonzero(np.bincount(clusters))))


def estimate_auc(is_positive: np.ndarray, clusters: np.ndarray, cluster_count: int) -> Estimate | None:
    """The probability that a positive is ranked above a negative, for rows in ascending order (DeLong's placements).

    None unless both classes occur.
    """
    positives, negatives = int(is_positive.sum()), int((~is_positive).sum())
    if not (positives and negatives):
        return None
    positive_placement = estimate_mean(
        np.cumsum(~is_positive)[is_positive] / negatives, clusters[is_positive], cluster_count
    )
    negative_placement = estimate_mean(
        1 - np.cumsum(is_positive)[~is_positive] / positives, clusters[~is_positive], cluster_count
    )
    assert positive_placement and negative_placement
    return Estimate(
        positive_placement.value,
        len(clusters),
        positive_placement.cluster_influences + negative_placement.cluster_influences,
        min(positive_placement.clusters, negative_placement.clusters),
    )
