"""The metrics of a ranker, for each label type."""

from functools import cached_property

import numpy as np
import polars as pl

from reviewrank_dagster.evaluation.confidence_intervals import Estimate, estimate_auc, estimate_mean
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.sides import classify_side

# O'Mahony and Smyth: a review is helpful when at least 75% of at least 5 votes say so.
MIN_VOTES, HELPFUL_SHARE = 5, 0.75
MIN_CANDIDATES = 5
NDCG_CUTOFF = 5
MAX_PAIR_DISTANCE, MIN_PAIR_DIFFERENCE = 3, 0.1
MODEL_RANKER_NAME = "reviewrank"
ALL_SIDES = "overall"
RATED_SIDES = ("favourable", "critical")
HEADLINE = {"share": "auc", "count": "pairs"}
# By metric and side.
Estimates = dict[tuple[str, str], Estimate]


class RankingEvaluator:
    """Evaluates rankers on the labelled `rows`. Ties are broken by a hash of the id, which is independent of votes."""

    def __init__(self, rows: pl.DataFrame, target: Target) -> None:
        has_enough_votes = pl.col("total_votes") >= MIN_VOTES if target.kind == "share" else pl.lit(True)
        self.target = target
        self.rows = rows.filter(target.is_usable & has_enough_votes).sort("item_id", "date", "tiebreak")
        item = pl.col("item_id").rle_id().cast(pl.Int64)
        # With fewer than five items, runs of consecutive reviews are the clusters.
        has_few_items = self.rows["item_id"].n_unique() < 5
        columns = self.rows.select(
            item=item,
            cluster=pl.int_range(pl.len()) // 10 if has_few_items else item,
            label=target.label.cast(pl.Float64),
            side=classify_side(pl.col("stars")).to_physical(),
            hash_order=pl.col("tiebreak").arg_sort(),
        )
        self._items, self._clusters, self._labels, self._sides, self._hash_order = (c.to_numpy() for c in columns)
        self._cluster_count = int(self._clusters.max(initial=0)) + 1

    @cached_property
    def _adjacent_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The row indices of each pair's better and worse review.

        With down votes: one item and rating, at most MAX_PAIR_DISTANCE apart in time, and shares MIN_PAIR_DIFFERENCE
        or more apart. Without: consecutive reviews of one item with different vote counts.
        """
        is_share = self.target.kind == "share"
        outcome, keys = (self.target.label, ["item_id", "stars"]) if is_share else (self.target.votes, ["item_id"])
        rows = self.rows.select(*keys, outcome=outcome.cast(pl.Float64)).with_row_index()
        pairs = pl.concat(
            rows.select(
                "index", other=pl.col("index").shift(lag).over(keys), difference=pl.col("outcome").diff(lag).over(keys)
            )
            for lag in range(1, MAX_PAIR_DISTANCE + 1 if is_share else 2)
        ).filter(pl.col("difference").abs() >= MIN_PAIR_DIFFERENCE)
        later, earlier, differences = (column.to_numpy() for column in pairs)
        return np.where(differences > 0, later, earlier), np.where(differences > 0, earlier, later)

    def _estimate_mean(self, values: np.ndarray, indices: np.ndarray) -> Estimate | None:
        return estimate_mean(values.astype(float), self._clusters[indices], self._cluster_count)

    def _sort_ascending(self, scores: np.ndarray) -> np.ndarray:
        return self._hash_order[np.argsort(scores[self._hash_order], kind="stable")]

    def _compute_classification_metrics(self, order: np.ndarray) -> dict:
        """AUC, and sensitivity and specificity at the threshold that predicts the true number of helpful reviews."""
        is_helpful = self._labels[order] >= HELPFUL_SHARE
        is_predicted = np.arange(len(order)) >= (~is_helpful).sum()
        return {
            ("auc", ALL_SIDES): estimate_auc(is_helpful, self._clusters[order], self._cluster_count),
            ("sensitivity", ALL_SIDES): self._estimate_mean(is_predicted[is_helpful], order[is_helpful]),
            ("specificity", ALL_SIDES): self._estimate_mean(~is_predicted[~is_helpful], order[~is_helpful]),
        }

    def _compute_pair_accuracy(self, order: np.ndarray) -> dict:
        """The share of adjacent pairs that are ordered as the voters did."""
        ranks = np.empty(len(order), np.int64)
        ranks[order] = np.arange(len(order))
        better, worse = self._adjacent_pairs
        return {("pairs", ALL_SIDES): self._estimate_mean(ranks[better] > ranks[worse], better)}

    def _compute_top_review_metrics(self, order: np.ndarray) -> dict:
        """The label of the top review, on each side of an item that has MIN_CANDIDATES rows."""
        estimates: dict = {}
        for side_index, side in enumerate(RATED_SIDES):
            descending = order[self._sides[order] == side_index][::-1]
            _, firsts, sizes = np.unique(self._items[descending], return_index=True, return_counts=True)
            indices = descending[firsts[sizes >= MIN_CANDIDATES]]
            labels = self._labels[indices]
            if self.target.kind == "share":
                values = {"pick_helpfulness": labels, "pick_share_helpful": labels >= HELPFUL_SHARE}
            else:
                values = {"pick_log_lift": labels, "pick_share_above_typical": labels > 0}
            estimates |= {(metric, side): self._estimate_mean(value, indices) for metric, value in values.items()}
        return estimates

    def _compute_dcg(self, order: np.ndarray, gains: np.ndarray) -> np.ndarray:
        best_first = np.flip(order)
        descending = best_first.take(np.argsort(self._items.take(best_first), kind="stable"))
        ranks = np.arange(len(order)) - np.searchsorted(self._items, self._items)
        return np.bincount(self._items, gains[descending] * (ranks < NDCG_CUTOFF) / np.log2(ranks + 2))

    def _compute_ndcg(self, order: np.ndarray) -> dict:
        """NDCG of each item's top five. The gain is the helpful share, or the log lift above typical."""
        gains = np.maximum(self._labels, 0)
        ideal = self._compute_dcg(np.argsort(gains, kind="stable"), gains)
        items = np.flatnonzero((ideal > 0) & (np.bincount(self._items) >= MIN_CANDIDATES))
        ratios = self._compute_dcg(order, gains)[items] / ideal[items]
        return {("ndcg_at_5", ALL_SIDES): self._estimate_mean(ratios, np.searchsorted(self._items, items))}

    def compute_metrics(self, scores: np.ndarray) -> Estimates:
        """`scores` is aligned with `self.rows`. A metric that has no observations is omitted."""
        if self.rows.is_empty():
            return {}
        order = self._sort_ascending(scores)
        estimates = self._compute_classification_metrics(order) if self.target.kind == "share" else {}
        estimates |= self._compute_pair_accuracy(order) | self._compute_top_review_metrics(order)
        return {key: estimate for key, estimate in (estimates | self._compute_ndcg(order)).items() if estimate}

    def compute_metric(self, scores: np.ndarray, metric: str) -> Estimate | None:
        """Only `auc` or `pairs`, over all sides."""
        order = self._sort_ascending(scores)
        if metric == "auc":
            return estimate_auc(self._labels[order] >= HELPFUL_SHARE, self._clusters[order], self._cluster_count)
        return self._compute_pair_accuracy(order)["pairs", ALL_SIDES]
