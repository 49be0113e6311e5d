"""Annotates each review of a shard: the terms that it mentions, its sentiment, its disclosure and its signature."""

import numpy as np
import polars as pl

from reviewrank_dagster.core.array_segments import gather_segments, sum_ranges, sum_segments
from reviewrank_dagster.ranking.disclosure import detect_disclosures
from reviewrank_dagster.ranking.sides import get_side_sign
from reviewrank_dagster.ranking.topics.background import Background
from reviewrank_dagster.ranking.topics.discovery import LIST_BITS, MIN_REVIEW_COUNT, discover_terms
from reviewrank_dagster.ranking.topics.mentions import (
    TERM_MULTIPLIER,
    Mentions,
    extract_mentions,
    score_opinion_words,
    slice_by_bytes,
)
from reviewrank_dagster.ranking.topics.tokenizer import HASH_MULTIPLIER, view_blocks

BATCH_BYTES = 2_000_000
DISCLOSURE_BATCH_BYTES = 30_000_000
# A list's terms are discovered in its newest reviews, up to these bounds, and then counted in all of them.
MAX_DISCOVERY_REVIEWS = 300
MIN_DISCOVERY_BYTES, MAX_DISCOVERY_BYTES = 20_000, 150_000
TOTAL_DISCOVERY_BYTES = 200_000_000
# A review too long to fit this many times is left out of discovery.
MIN_SAMPLE_SIZE = 5
OPENING_WORD_COUNT, OPENING_WEIGHT = 10, 0.8
OPINION_WORD_SENTIMENT = 0.15
SIGNATURE_BINS = 32
EMPTY_BIN = 0xFFFF
ANNOTATION_SCHEMA = {
    "topic_mask": pl.UInt32(),
    "sentiment": pl.Float32(),
    "has_disclosure": pl.Boolean(),
    "text_bytes": pl.UInt32(),
    "signature": pl.Array(pl.UInt16, SIGNATURE_BINS),
}
FILTER_BITS = 18


def _match_terms(mentions: Mentions, list_indices: np.ndarray, terms: pl.DataFrame) -> np.ndarray:
    """Returns each text's bit mask of the terms of its list that it mentions. `terms` is sorted by list and term."""
    term_lists = terms["list_index"].to_numpy()
    terms = terms[np.searchsorted(term_lists, list_indices[0]) : np.searchsorted(term_lists, list_indices[-1], "right")]
    term_lists, term_hashes, bits = (terms[name].to_numpy() for name in ("list_index", "term", "bit"))
    # A bitmap of the (list, term) pairs discards most mentions before the binary search.
    is_term = np.zeros(2**FILTER_BITS, bool)
    is_term[(term_lists * TERM_MULTIPLIER + term_hashes) >> (32 - FILTER_BITS)] = True
    pair_hashes = (list_indices * TERM_MULTIPLIER).take(mentions.text_indices) + mentions.terms
    candidates = np.flatnonzero(is_term.take(pair_hashes >> (32 - FILTER_BITS)))
    text_indices = mentions.text_indices[candidates]
    keys = list_indices.astype(np.int64)[text_indices] << 32 | mentions.terms[candidates]
    term_keys = term_lists.astype(np.int64) << 32 | term_hashes
    indices = np.searchsorted(term_keys, keys).clip(max=len(term_keys) - 1)
    is_match = term_keys[indices] == keys
    masks = np.zeros(len(list_indices), np.uint32)
    np.bitwise_or.at(masks, text_indices[is_match], np.uint32(1) << bits[indices[is_match]])
    return masks


def _compute_signatures(mentions: Mentions) -> np.ndarray:
    """Returns the one-permutation MinHash of each text's content words, and of its trigrams in unspaced scripts."""
    tokens, word_count = mentions.tokens, mentions.word_mention_count
    signatures = np.full((len(tokens.text_offsets) - 1, SIGNATURE_BINS), EMPTY_BIN, np.uint16)
    # These lead bytes begin the three-byte characters, which include those scripts. E2 is punctuation.
    leads = np.flatnonzero(tokens.data >= 0xE0)
    leads = leads[(tokens.data[leads] != 0xE2) & ~tokens.is_letter[leads]]
    trigrams = (view_blocks(tokens.data)[leads + 1] * HASH_MULTIPLIER >> np.uint64(32)).astype(np.uint32)
    for hashes, text_indices in (
        (mentions.terms[:word_count], mentions.text_indices[:word_count]),
        (trigrams, np.searchsorted(tokens.text_byte_offsets, leads, side="right") - 1),
    ):
        bins = text_indices * SIGNATURE_BINS + (hashes >> 11 & SIGNATURE_BINS - 1).astype(np.intp)
        np.minimum.at(signatures.reshape(-1), bins, (hashes >> 16).astype(np.uint16))
    return signatures


def _compute_sentiments(rows: pl.DataFrame, mentions: Mentions, token_sentiments: np.ndarray) -> np.ndarray:
    """Many readers see only a text's opening, so one that contradicts the review's side counts extra."""
    offsets = mentions.tokens.text_offsets
    opening_ends = np.minimum(offsets[:-1] + OPENING_WORD_COUNT, offsets[1:])
    bounds = np.append(np.column_stack([offsets[:-1], opening_ends]), offsets[-1:])
    openings, remainders = sum_segments(token_sentiments, bounds).reshape(-1, 2).T
    signs = rows.select(get_side_sign()).to_series().to_numpy()
    classes, class_offsets = gather_segments(mentions.classes, offsets[:-1], opening_ends - offsets[:-1])
    opinions = sum_ranges(*score_opinion_words(classes, class_offsets), class_offsets[:-1], class_offsets[1:])
    contradictions = openings / OPENING_WORD_COUNT**0.5 + OPINION_WORD_SENTIMENT * opinions.clip(-2, 2)
    contradictions *= signs * contradictions < 0
    sentiments = (openings + remainders) / np.sqrt(np.diff(offsets).clip(1))
    return (sentiments + OPENING_WEIGHT * contradictions).astype(np.float32)


def _annotate_batch(
    rows: pl.DataFrame, background: Background, terms: pl.DataFrame | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the annotations of `rows` and their lists' terms, which are discovered if `terms` is None."""
    mentions = extract_mentions(rows["text"])
    token_sentiments = background.get_token_sentiments(mentions, rows)
    if terms is None:
        terms = discover_terms(rows, mentions, token_sentiments, background).sort("list_index", "term")
    annotations = {
        "row_index": rows["row_index"],
        "topic_mask": _match_terms(mentions, rows["list_index"].to_numpy(), terms),
        "sentiment": _compute_sentiments(rows, mentions, token_sentiments),
        "has_disclosure": rows["has_disclosure"],
        "text_bytes": rows["text"].str.len_bytes(),
        "signature": _compute_signatures(mentions),
    }
    return pl.DataFrame(annotations), terms


def compute_discovery_bytes(list_count: int) -> int:
    """Returns how many bytes of each list's newest reviews its terms are discovered in."""
    return min(max(TOTAL_DISCOVERY_BYTES // max(list_count, 1), MIN_DISCOVERY_BYTES), MAX_DISCOVERY_BYTES)


def sort_newest_first(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Within each list."""
    return rows.sort(
        "list_index", "date", "text_key", "review_id", descending=[False, True, False, False], nulls_last=True
    )


def annotate_shard(
    rows: pl.DataFrame, background: Background, known_terms: pl.DataFrame, discovery_bytes: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the annotations of `rows`, and the terms discovered for the lists marked `needs_discovery`.

    `rows` holds at least the newest reviews of those lists. The other lists are matched against `known_terms`.
    """
    col = pl.col
    byte_count = col("text").str.len_bytes().cast(pl.Int64)
    is_eligible = col("needs_discovery") & (byte_count <= discovery_bytes // MIN_SAMPLE_SIZE)
    is_incentivized = col("incentivized") | col("has_disclosure")
    index = pl.int_range(pl.len()).over("list_index")
    disclosure_batches = slice_by_bytes(rows, DISCLOSURE_BATCH_BYTES)
    rows = (
        rows.with_columns(has_disclosure=pl.concat(detect_disclosures(part["text"]) for part in disclosure_batches))
        .lazy()
        .pipe(sort_newest_first)
        .with_columns(
            is_sampled=is_eligible
            & (index < MAX_DISCOVERY_REVIEWS)
            & ((byte_count * is_eligible).cum_sum().over("list_index") <= discovery_bytes),
            is_quotable=col("is_quotable") & ~(is_incentivized & col("exclude_incentivized")),
        )
        .with_columns(sample_size=col("is_sampled").sum().over("list_index"))
        .with_columns(
            is_sampled=col("is_sampled") & (col("sample_size") >= MIN_REVIEW_COUNT),
            quote_penalty=0.5 * index / col("sample_size").clip(1) + 2 * is_incentivized,
        )
        .collect()
    )
    # A discovery batch ends only between lists.
    sample = rows.filter("is_sampled").with_columns(
        byte_block=byte_count.cum_sum() // BATCH_BYTES, list_block=col("list_index").rle_id() // 2**LIST_BITS
    )
    sample = sample.with_columns(col("byte_block").first().over("list_index"))
    results = [_annotate_batch(batch, background, None) for batch in sample.partition_by("byte_block", "list_block")]
    new_terms = pl.concat([known_terms.clear(), *(terms for _, terms in results)])
    shard_terms = known_terms.join(rows.select("list_index"), on="list_index", how="semi")
    shard_terms = pl.concat([shard_terms, new_terms]).sort("list_index", "term").rechunk()
    remainder = slice_by_bytes(rows.filter(~col("is_sampled")), BATCH_BYTES)
    results += [_annotate_batch(batch, background, shard_terms) for batch in remainder]
    return pl.concat(annotations for annotations, _ in results), new_terms
