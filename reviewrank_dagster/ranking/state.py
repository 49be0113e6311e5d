"""Reads the ranking state that a release stores: to filter reviews by topic, and to rank new reviews among them."""

from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.models.labels import read_targets
from reviewrank_dagster.ranking.merit import FLAG_COLUMNS, Calibration, Tier, add_merit
from reviewrank_dagster.ranking.sides import SIDES, compute_age_days

STATE_FILE, CALIBRATION_FILE = "ranking_state.parquet", "calibration.parquet"
STATE_COLUMNS = (
    *("review_id", "item_id", "side", "rank", "tier", "merit", "topic_mask"),
    *("date", "age_days", "rating_shift", *FLAG_COLUMNS),
)
# For reviews that the `topics` asset has not annotated.
NEUTRAL_ANNOTATIONS = {"sentiment": pl.lit(None, pl.Float32), "rating_shift": pl.lit(0, pl.Float32)}


def save_calibration(calibration: Calibration, output_directory: Path) -> None:
    """Writes it as one JSON cell, because a release links only Parquet files."""
    pl.DataFrame({"calibration": [calibration.model_dump_json()]}).write_parquet(output_directory / CALIBRATION_FILE)


def load_calibration(release_directory: Path) -> Calibration:
    """A release from before `CALIBRATION_FILE` existed was ranked by its plain scores."""
    if (path := release_directory / CALIBRATION_FILE).exists():
        return Calibration.model_validate_json(scan_parquet(path).collect().item())
    return Calibration(target=read_targets(release_directory / "dataset_facts.parquet")[0])


def scan_ranking_state(release_directory: Path) -> pl.LazyFrame:
    """One row per review with text, in `STATE_COLUMNS`. They are derived for a release that did not store them."""
    if (path := release_directory / STATE_FILE).exists():
        return scan_parquet(path).select(STATE_COLUMNS)
    reviews, scores, standing = (
        scan_parquet(release_directory / f"{table}.parquet") for table in ("reviews", "scores", "standing")
    )
    rows = (
        reviews.select(
            "review_id",
            "stars",
            "date",
            "incentivized",
            "helpful_votes",
            "total_votes",
            "funny_votes",
            age_days=compute_age_days(),
        )
        .with_row_index("position")
        .join(standing.select(pl.col("position").cast(pl.UInt32), "is_junk"), on="position")
        .join(scores, on="review_id")
        .with_columns(
            **NEUTRAL_ANNOTATIONS,
            has_disclosure=False,
            text_bytes=pl.lit(None, pl.UInt32),
            topic_mask=pl.lit(0, pl.UInt32),
        )
    )
    return add_merit(rows, load_calibration(release_directory)).select(STATE_COLUMNS)


def build_topic_filter(item_topics: pl.DataFrame, topic: str) -> pl.Expr:
    """Matches the state rows that count toward `topic`, on each side that has it among `item_topics`."""
    matches = item_topics.filter(pl.col("topic") == topic.strip().lower()).select("side", "rank")
    return pl.any_horizontal(
        pl.repeat(False, pl.len()),
        *(
            (pl.col("side") == side.replace("overall", "unrated")) & ((pl.col("topic_mask") & 2 ** (rank - 1)) > 0)
            for side, rank in matches.rows()
        ),
    )


def _count_preceding(groups: np.ndarray, order: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Returns, per element, how many counted elements of its group precede it in `order`, sorted by group."""
    totals = np.cumsum(is_counted[order]) - is_counted[order]
    counts = np.empty(len(order), np.int64)
    counts[order] = totals - totals[np.searchsorted(groups[order], groups[order])]
    return counts


def rank_new_reviews(new: pl.DataFrame, stored: pl.DataFrame, calibration: Calibration) -> pl.Series:
    """Returns the `rank` of each row of `new` among its item's `stored` state rows and the other new rows.

    A new review that is the n-th best of its side, by tier and merit, goes before the side's n-th stored review.
    `stored` needs `item_id`, `side`, `tier`, `merit`, `rank` and `date`. `new` needs `has_disclosure` and `text_bytes`.
    """
    new_count = len(new)
    timeline = pl.concat(
        [rows.select(pl.selectors.by_name("item_id", "date", require_all=False)) for rows in (new, stored)],
        how="diagonal",
    )
    timeline = timeline.select(item_index=pl.col("item_id").rank("dense"), age_days=compute_age_days())
    annotated = new.lazy().with_columns(
        **NEUTRAL_ANNOTATIONS,
        age_days=timeline["age_days"].head(new_count),
        review_id=pl.lit(None, pl.String),
    )
    new = add_merit(annotated, calibration).select("side", "tier", "merit").collect()
    sides, tiers, merits = (
        np.concatenate([rows[name].to_physical().to_numpy() for rows in (new, stored)]) for name in new.columns
    )
    items = timeline["item_index"].to_numpy().astype(np.int64)
    lists, is_stored = items * len(SIDES.categories) + sides, np.arange(len(items)) >= new_count
    slots = _count_preceding(lists, np.lexsort((-merits, tiers, lists)), is_stored)[:new_count]

    # The stored reviews that precede a new one: at most those of its own and lower tiers.
    predecessor_counts = _count_preceding(items, np.lexsort((~is_stored, tiers, items)), is_stored)[:new_count]
    stored_ranks = np.append(np.zeros(new_count, np.int64), stored["rank"].to_numpy())
    stored_indices = _count_preceding(items, np.lexsort((stored_ranks, items)), is_stored)[new_count:]
    by_list = np.lexsort((stored_indices, lists[new_count:]))
    list_starts, list_ends = (
        np.searchsorted(lists[new_count:][by_list], lists[:new_count], side) for side in ("left", "right")
    )
    has_successor = list_starts + slots < list_ends
    successors = stored_indices[by_list[(list_starts + slots)[has_successor]]]
    predecessor_counts[has_successor] = np.minimum(predecessor_counts[has_successor], successors)
    # The first review of a side goes second, so that it is seen.
    opens_side = (list_starts == list_ends) & (tiers[:new_count] <= Tier.NORMAL)
    predecessor_counts[opens_side] = predecessor_counts[opens_side].clip(max=1)

    order = np.lexsort((-merits[:new_count], tiers[:new_count], predecessor_counts, items[:new_count]))
    return pl.Series(
        "rank", 1 + predecessor_counts + _count_preceding(items[:new_count], order, ~is_stored[:new_count])
    )
