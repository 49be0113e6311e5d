"""Selects each item's lists of picks, and ranks all of its reviews in agreement with them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.greedy import select_greedily
from reviewrank_dagster.ranking.merit import (
    Calibration,
    Tier,
    add_merit,
    add_timeline,
    compute_first_pick_penalty,
    fit_calibration,
    get_star_index,
)
from reviewrank_dagster.ranking.posterior import fit_prior
from reviewrank_dagster.ranking.scores import add_scores, get_predicted_column, get_prior_mean, get_score_column
from reviewrank_dagster.ranking.sides import DEFAULT_RULES, SIDES

PICK_SCHEMA = {
    "item_id": pl.String(),
    "side": SIDES,
    "rank": pl.Int64(),
    "review_id": pl.String(),
}
# Exceeds every other gain, where the order of a list is given.
FIXED_ORDER_STEP = 20.0
# The standard deviation assumed for the log of a funny or cool score.
REACTION_SCALE = 0.4


def _find_previous_ranks(rows: pl.DataFrame, previous_picks: pl.DataFrame, side: pl.Expr) -> pl.Series:
    """Returns each row's rank in the previous release's list named by `side`, or null."""
    keys = rows.select("review_id", "item_id", side=side)
    return keys.join(previous_picks, on=keys.columns, how="left", maintain_order="left")["rank"]


def _select_list(candidates: pl.DataFrame, signatures: np.ndarray, pick_count: int, **columns: pl.Expr) -> pl.DataFrame:
    """Calls `select_greedily`. By default a list is an item, without coverage, star balance or incumbents."""
    defaults = {
        "list_id": pl.col("item_index"),
        "tier": pl.col("tier"),
        "merit": pl.col("merit"),
        "topic_mask": pl.lit(0, pl.UInt32),
        "star_index": pl.lit(0, pl.UInt8),
        "first_pick_penalty": pl.lit(0.0),
        "previous_rank": pl.lit(None, pl.Int64),
    }
    candidates = candidates.select("row_index", "tiebreak", **defaults | columns)
    # Incumbents move up when one above them has left the list.
    previous_rank = pl.col("previous_rank").rank("ordinal").over("list_id")
    return select_greedily(candidates.with_columns(previous_rank), signatures, pick_count)


def _compute_ranks(rows: pl.DataFrame) -> pl.Series:
    """Within a side, picks come first and the rest follow by merit. Sides alternate in proportion to their sizes."""
    col = pl.col
    ordered = (
        rows.lazy()
        .select("row_index", "item_index", "side", "list_id", "tier", "merit", "tiebreak", "side_rank")
        # A near-duplicate that was skipped must not precede a pick of a higher tier.
        .with_columns(
            tier=pl.when(col("side_rank").is_null())
            .then(pl.max_horizontal("tier", (col("tier") * col("side_rank").is_not_null()).max().over("list_id")))
            .otherwise("tier")
        )
        .sort(
            "list_id", "tier", "side_rank", "merit", "tiebreak", descending=[False] * 3 + [True, False], nulls_last=True
        )
        .with_columns(group=(col("list_id") * len(Tier) + col("tier")).rle_id())
    )
    # The smaller offset rounds the critical side's share of the first ranks up.
    offset = pl.when(col("side") == "critical").then(0.25).otherwise(0.5)
    turn = (pl.int_range(pl.len()).over("group") + offset) / pl.len().over("group")
    ranks = (
        ordered.with_columns(turn=turn)
        .sort("item_index", "tier", "turn", "list_id")
        .select("row_index", rank=pl.int_range(1, pl.len() + 1).over("item_index"))
        .collect(engine="in-memory")
    )
    return _scatter_ranks(ranks, len(rows))


def _scatter_ranks(ranks: pl.DataFrame, row_count: int) -> pl.Series:
    return pl.repeat(None, row_count, dtype=pl.Int64, eager=True).scatter(ranks["row_index"], ranks["rank"])


def rank_items(
    rows: pl.DataFrame,
    calibration: Calibration,
    previous_picks: pl.DataFrame,
    reaction_targets: Sequence[Target] = (),
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns `rows` with their merit and `rank`, and the picks in `PICK_SCHEMA`. `rows` holds whole items."""
    col, pick_count = pl.col, calibration.pick_count
    signatures = rows["signature"].to_numpy()
    rows = rows.drop("signature").with_columns(item_index=col("item_id").rank("dense").cast(pl.Int64))
    rows = add_merit(add_timeline(rows).lazy(), calibration).with_row_index("row_index").collect()
    rows = rows.with_columns(list_id=col("item_index") * len(SIDES.categories) + col("side").to_physical())
    overall = pl.lit("overall", SIDES)
    published_side = pl.when(col("side") == "unrated").then(overall).otherwise("side")
    pin_indices = {review_id: index for index, review_id in enumerate(dict.fromkeys(calibration.rules.pin))}
    pin_index = col("review_id").replace_strict(pin_indices, default=None, return_dtype=pl.Float64)
    side_picks = _select_list(
        rows,
        signatures,
        pick_count,
        list_id=col("list_id"),
        merit=pl.coalesce(-FIXED_ORDER_STEP * pin_index, "merit"),
        topic_mask=col("topic_mask"),
        star_index=get_star_index(),
        first_pick_penalty=compute_first_pick_penalty(),
        previous_rank=pl.lit(_find_previous_ranks(rows, previous_picks, published_side)),
    )
    rows = rows.with_columns(side_rank=_scatter_ranks(side_picks, len(rows)))
    rows = rows.with_columns(rank=_compute_ranks(rows))
    overall_picks = _select_list(
        rows.filter(col("side_rank").is_not_null()), signatures, pick_count, merit=-col("rank").cast(pl.Float64)
    )

    def build_picks(selected: pl.DataFrame, side: pl.Expr) -> pl.DataFrame:
        picked = rows.select("item_id", "review_id", side=side)[selected["row_index"]]
        return picked.with_columns(selected["rank"]).select(*PICK_SCHEMA)

    picks = [build_picks(side_picks, col("side")).filter(col("side") != "unrated"), build_picks(overall_picks, overall)]
    for target in reaction_targets:
        side, score_column = pl.lit(target.name, SIDES), get_score_column(target)
        candidates = rows.filter(col(get_predicted_column(target)).is_not_null() | (target.votes > 0))
        selected = _select_list(
            candidates,
            signatures,
            pick_count,
            tier=pl.when(col("tier") <= Tier.PRAISE).then(Tier.NORMAL.value).otherwise("tier"),
            merit=col(score_column).log() / REACTION_SCALE,
            previous_rank=pl.lit(_find_previous_ranks(candidates, previous_picks, side)),
        )
        picks.append(build_picks(selected, side))
    return rows, pl.concat(picks)


def select_picks(
    rows: pl.DataFrame, target: Target, rules: PickRules = DEFAULT_RULES, pick_count: int = 5
) -> pl.DataFrame:
    """Returns the picks that a first release would serve from the given predictions and votes, in `PICK_SCHEMA`.

    `rows` holds whole items' reviews with text: `review_id`, `item_id`, `tiebreak`, `stars`, `date`, `incentivized`,
    `predicted`, `is_junk`, `helpful_votes`, `total_votes`, `helpful_exposure`, and the columns of `scan_annotations`.
    A `target` of vote counts also needs `funny_votes`.
    """
    rows = add_scores(rows, [target], {target.name: fit_prior(rows, target, get_prior_mean(target))})
    return rank_items(rows, fit_calibration(rows, target, rules, pick_count), pl.DataFrame(schema=PICK_SCHEMA))[1]
