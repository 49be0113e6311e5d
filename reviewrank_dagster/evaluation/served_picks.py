"""Evaluates the served picks and two simple sorts on votes that their selection did not see."""

import numpy as np
import polars as pl

from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.evaluation.confidence_intervals import estimate_mean
from reviewrank_dagster.evaluation.metrics import ALL_SIDES, MODEL_RANKER_NAME, RATED_SIDES, Estimates
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.selection import select_picks
from reviewrank_dagster.ranking.sides import LIST_KEY, classify_side, compute_age_days
from reviewrank_dagster.ranking.vote_sort import build_vote_sort_key

EVALUATED_PICK_COUNT = 3
# In a shorter list, every ranker picks much the same reviews.
MIN_LIST_SIZE = 10
STALE_DAYS = 730


def hold_out_votes(rows: pl.DataFrame, target: Target) -> pl.DataFrame:
    """Removes each vote with probability 1/2, and adds the removed votes' label as `helpfulness`."""
    random = np.random.default_rng(0)
    up_votes = rows["helpful_votes"].fill_null(0).to_numpy()
    down_votes = (rows["total_votes"] - rows["helpful_votes"]).fill_null(0).to_numpy()
    hidden_up, hidden_down = (pl.Series(votes - random.binomial(votes, 0.5)) for votes in (up_votes, down_votes))
    rows = rows.with_columns(helpful_exposure=((pl.col("helpful_exposure").exp() - 1) / 2).log1p())
    hidden = rows.select(
        "helpful_exposure",
        helpful_votes=pl.when(pl.col("helpful_votes").is_not_null()).then(hidden_up),
        total_votes=hidden_up + hidden_down,
    )
    return rows.with_columns(
        pl.col("helpful_votes") - hidden_up,
        pl.col("total_votes") - hidden["total_votes"],
        helpfulness=hidden.select(target.label.cast(pl.Float64)).to_series(),
    )


def _compute_coverage(candidates: pl.DataFrame, picks: pl.DataFrame) -> pl.DataFrame:
    """Per list, the share of its reviews' mentions of topics and key terms whose term a pick mentions."""
    covered = picks.group_by(LIST_KEY).agg(covered_mask=pl.col("topic_mask").bitwise_or())
    mention_count = pl.col("topic_mask").bitwise_count_ones().sum()
    covered_count = (pl.col("topic_mask") & pl.col("covered_mask")).bitwise_count_ones().sum()
    return (
        candidates.join(covered, LIST_KEY)
        .group_by(*LIST_KEY, "cluster")
        .agg(served_coverage=pl.when(mention_count > 0).then(covered_count / mention_count))
        .sort(LIST_KEY)
    )


def _estimate_metrics(candidates: pl.DataFrame, picks: pl.DataFrame) -> Estimates:
    per_pick = picks.select(
        "side",
        "cluster",
        served_helpfulness="helpfulness",
        served_lift="lift",
        served_age_days="age_days",
        served_stale=pl.col("age_days") > STALE_DAYS,
    )
    estimates, cluster_count = {}, candidates["cluster"].n_unique()
    for table in (per_pick, _compute_coverage(candidates, picks)):
        for metric in table.select("^served_.*$").columns:
            for side in (ALL_SIDES, *RATED_SIDES):
                rows = (table if side == ALL_SIDES else table.filter(side=side)).drop_nulls(metric)
                values, clusters = rows[metric].cast(pl.Float64).to_numpy(), rows["cluster"].to_numpy()
                if estimate := estimate_mean(values, clusters, cluster_count):
                    estimates[metric, side] = estimate
    return estimates


def evaluate_served_picks(rows: pl.DataFrame, target: Target, rules: PickRules) -> dict[str, Estimates]:
    """Metrics by ranker. `rows` holds whole items, with the columns that `select_picks` takes."""
    rows = hold_out_votes(rows.sort("tiebreak"), target)
    candidates = (
        rows.with_columns(
            side=classify_side(pl.col("stars"), rules),
            age_days=compute_age_days(),
            lift=pl.col("helpfulness") - pl.col("helpfulness").mean().over("stars"),
        )
        .filter(pl.col("side") != "unrated", pl.len().over(LIST_KEY) >= MIN_LIST_SIZE)
        .with_columns(cluster=pl.col("item_id").rank("dense") - 1)
    )
    if not len(candidates.drop_nulls("helpfulness")):
        return {}
    served = select_picks(rows, target, rules).filter(pl.col("rank") <= EVALUATED_PICK_COUNT)
    picks = {MODEL_RANKER_NAME: candidates.join(served, ["review_id", "side"], "semi", maintain_order="left")}
    total_votes = pl.col("total_votes") if target.kind == "share" else pl.lit(None)
    sort_keys = {"votes": build_vote_sort_key(pl.col("helpful_votes"), total_votes), "newest": pl.col("date")}
    for ranker, key in sort_keys.items():
        ordered = candidates.sort(key, "tiebreak", descending=True, nulls_last=True)
        picks[ranker] = ordered.filter(pl.int_range(pl.len()).over(LIST_KEY) < EVALUATED_PICK_COUNT)
    return {ranker: _estimate_metrics(candidates, ranker_picks) for ranker, ranker_picks in picks.items()}
