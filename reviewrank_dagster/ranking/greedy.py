"""Selects the picks of many lists at once: in each round, every list takes the candidate with the highest gain."""

import numpy as np
import polars as pl

from reviewrank_dagster.core.array_segments import find_segment_maxima
from reviewrank_dagster.ranking.merit import Tier
from reviewrank_dagster.ranking.topics.annotation import EMPTY_BIN, SIGNATURE_BINS
from reviewrank_dagster.ranking.topics.discovery import MASK_BITS, TOPIC_COUNT

# The gain, in units of merit, for covering all of a list's term weight that earlier picks do not cover.
COVERAGE_GAIN = 3.3
TOPIC_WEIGHT_FACTOR = 1.5
# The gain per pick by which a star rating is under-represented among the picks, against the whole list.
BALANCE_GAIN = 0.35
# A challenger must beat a published pick by this much.
INCUMBENT_GAIN = 0.7
# Exceeds any difference in merit, so a lower tier always wins.
TIER_GAIN = -1e6
# The estimated Jaccard similarity of two reviews' words from which they are near-duplicates.
NEAR_DUPLICATE_SIMILARITY = 0.65
# Candidates per list, in multiples of `pick_count`. The second applies where near-duplicates exhaust the first.
SHORTLIST_FACTORS = (8, 100)
STAR_INDEX_COUNT = 6


def _unpack_masks(masks: np.ndarray) -> np.ndarray:
    return np.unpackbits(masks.astype("<u4").view(np.uint8), bitorder="little").reshape(-1, MASK_BITS)


def _compute_term_weights(candidates: pl.DataFrame, list_starts: np.ndarray) -> np.ndarray:
    """Returns a row per list that sums to 1 or 0: each term's share of the mentions, with topics weighted up."""
    weights = np.add.reduceat(_unpack_masks(candidates["topic_mask"].to_numpy()), list_starts, dtype=np.float32)
    weights[:, :TOPIC_COUNT] *= TOPIC_WEIGHT_FACTOR
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)


def _are_near_duplicates(signatures: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The flags of a signature's bins pack into one integer."""
    used, equal = (
        np.packbits(flags).view(f"u{SIGNATURE_BINS // 8}")
        for flags in (signatures & others != EMPTY_BIN, signatures == others)
    )
    return np.bitwise_count(equal & used) >= NEAR_DUPLICATE_SIMILARITY * np.bitwise_count(used)


def _run_rounds(
    shortlist: pl.DataFrame, signatures: np.ndarray, term_weights: np.ndarray, star_shares: np.ndarray, pick_count: int
) -> pl.DataFrame:
    """Returns the picked rows of `shortlist`, which is sorted by `list_index`, with their `rank`."""
    lists, masks, stars, tiers, rows = (
        shortlist[name].to_numpy() for name in ("list_index", "topic_mask", "star_index", "tier", "row_index")
    )
    base_gains = TIER_GAIN * tiers + shortlist["merit"].to_numpy()
    first_pick_penalties = shortlist["first_pick_penalty"].to_numpy()
    previous_ranks = shortlist["previous_rank"].fill_null(pick_count + 1).to_numpy()
    covered, star_counts = np.zeros(len(term_weights), np.uint32), np.zeros(star_shares.shape)
    ranks, remaining = np.zeros(len(shortlist), np.int64), np.arange(len(shortlist))
    for rank in range(1, pick_count + 1):
        if len(remaining) == 0:
            break
        own_lists, own_stars = lists[remaining], stars[remaining]
        new_terms = _unpack_masks(masks[remaining] & ~covered[own_lists])
        gains = (
            base_gains[remaining]
            + COVERAGE_GAIN * np.einsum("ij,ij->i", term_weights.take(own_lists, axis=0), new_terms).round(4)
            + BALANCE_GAIN * (rank * star_shares[own_lists, own_stars] - star_counts[own_lists, own_stars])
            - first_pick_penalties[remaining] * (rank == 1)
            + INCUMBENT_GAIN * (previous_ranks[remaining] <= rank)
        )
        is_first = np.diff(own_lists, prepend=-1) != 0
        starts, groups = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        winners = remaining[find_segment_maxima(gains, starts)]
        ranks[winners] = rank
        covered[lists[winners]] |= masks[winners]
        star_counts[lists[winners], stars[winners]] += 1
        is_duplicate = _are_near_duplicates(
            signatures.take(rows[remaining], axis=0), signatures.take(rows[winners][groups], axis=0)
        )
        remaining = remaining[(ranks[remaining] == 0) & (~is_duplicate | (tiers[remaining] == Tier.PINNED))]
    return shortlist.with_columns(rank=ranks).filter(pl.col("rank") > 0)


def select_greedily(candidates: pl.DataFrame, signatures: np.ndarray, pick_count: int) -> pl.DataFrame:
    """Returns `row_index` and `rank` of up to `pick_count` picks per `list_id`. Junk fills only an all-junk list.

    `candidates` also has `tier`, `merit`, `tiebreak`, `topic_mask`, `star_index`, `first_pick_penalty` and
    `previous_rank`, and `row_index` indexes `signatures`.
    """
    col = pl.col
    candidates = (
        candidates.filter(col("tier") < Tier.EXCLUDED)
        .filter((col("tier") < Tier.JUNK) | (col("tier").min().over("list_id") == Tier.JUNK))
        .sort("list_id", "tier", "merit", "tiebreak", descending=[False, False, True, False])
        .with_columns(list_index=col("list_id").rle_id().cast(pl.Int64))
    )
    if candidates.is_empty():
        return candidates.select("row_index", rank=pl.lit(0, pl.Int64))
    lists = candidates["list_index"].to_numpy()
    list_sizes = np.bincount(lists)
    list_starts = np.cumsum(list_sizes) - list_sizes
    term_weights = _compute_term_weights(candidates, list_starts)
    star_keys = lists * STAR_INDEX_COUNT + candidates["star_index"].to_numpy()
    star_counts = np.bincount(star_keys, minlength=len(list_sizes) * STAR_INDEX_COUNT)
    star_shares = star_counts.reshape(-1, STAR_INDEX_COUNT) / list_sizes[:, None]
    depths, is_incumbent = np.arange(len(lists)) - list_starts[lists], candidates["previous_rank"].is_not_null()

    picks, is_open = candidates.clear().with_columns(rank=pl.lit(0, pl.Int64)), np.ones(len(list_sizes), bool)
    for factor in SHORTLIST_FACTORS:
        shortlist = candidates.filter(is_open[lists] & ((depths < factor * pick_count) | is_incumbent.to_numpy()))
        selected = _run_rounds(shortlist, signatures, term_weights, star_shares, pick_count)
        picks = pl.concat([picks.filter(~is_open[picks["list_index"].to_numpy()]), selected])
        is_short = np.bincount(picks["list_index"].to_numpy(), minlength=len(list_sizes)) < pick_count
        is_open = is_short & (list_sizes > factor * pick_count)
    return picks.select("row_index", "rank")
