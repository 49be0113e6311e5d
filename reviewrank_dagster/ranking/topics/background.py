"""Dataset-wide statistics from a sample of reviews: how common each term is, and a linear sentiment classifier."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from reviewrank_dagster.core.array_kernels import gather
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.models.ridge import fit_ridge
from reviewrank_dagster.ranking.sides import get_side_sign
from reviewrank_dagster.ranking.topics.lexicon import WordClass, has_class
from reviewrank_dagster.ranking.topics.mentions import Mentions, extract_mentions, slice_by_bytes

SAMPLE_SIZE_PER_SIDE = 8000
SAMPLE_TEXT_CHARACTERS = 2000
FREQUENCY_BITS = 22
SENTIMENT_BITS = 17
RIDGE_PENALTY = 40.0
# Each review is classified by the weights fitted on the other half of the sample, so never on its own rating.
FOLD_COUNT = 2


def _compute_sentiment_buckets(mentions: Mentions) -> np.ndarray:
    """Returns a bucket per token. A word after a negation has another bucket than the word alone."""
    buckets = mentions.tokens.words >> (32 - SENTIMENT_BITS)
    is_negated = np.zeros(len(buckets) + 1, bool)
    is_negated[1:] = has_class(mentions.classes, WordClass.NEGATION)
    is_negated[mentions.tokens.text_offsets] = False
    buckets ^= is_negated[:-1]
    return buckets


def _get_folds(rows: pl.DataFrame) -> np.ndarray:
    return (rows["text_key"] % FOLD_COUNT).to_numpy().astype(np.uint32)


@dataclass(frozen=True)
class Background:
    # Reviews in the dataset when the sample was drawn.
    review_count: int
    # By term bucket: the estimated share of all reviews that mention the term.
    frequencies: np.ndarray
    # By fold and sentiment bucket. Positive is favourable.
    sentiment_weights: np.ndarray

    def get_frequencies(self, terms: np.ndarray) -> np.ndarray:
        return self.frequencies.take(terms >> (32 - FREQUENCY_BITS))

    def get_token_sentiments(self, mentions: Mentions, rows: pl.DataFrame) -> np.ndarray:
        """A text's sentiment is the sum over its tokens, divided by the square root of their number."""
        offsets = np.repeat(_get_folds(rows) << SENTIMENT_BITS, np.diff(mentions.tokens.text_offsets))
        return gather(self.sentiment_weights.ravel(), offsets + _compute_sentiment_buckets(mentions))

    def save(self, path: Path) -> None:
        buckets = np.flatnonzero(self.frequencies).astype(np.uint32)
        np.savez(
            path,
            review_count=self.review_count,
            buckets=buckets,
            frequencies=self.frequencies[buckets],
            sentiment_weights=self.sentiment_weights,
        )

    @classmethod
    def load(cls, path: Path) -> Background:
        with np.load(path) as arrays:
            frequencies = np.zeros(2**FREQUENCY_BITS, np.float32)
            frequencies[arrays["buckets"]] = arrays["frequencies"]
            return cls(int(arrays["review_count"]), frequencies, arrays["sentiment_weights"])


def build_sample_filter() -> pl.Expr:
    """Selects the reviews with the lowest `text_key` of each side, which does not depend on row order."""
    return pl.col("text_key").rank("dense").over("side") <= SAMPLE_SIZE_PER_SIDE


def _build_matrices(rows: pl.DataFrame) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Returns the text-by-bucket matrices of term presence and of sentiment token counts."""
    mentions = extract_mentions(rows["text"])
    term_indices = (mentions.text_indices.astype(np.int32), (mentions.terms >> (32 - FREQUENCY_BITS)).astype(np.int32))
    presence = sparse.csr_array((np.ones(len(mentions.terms), bool), term_indices), (len(rows), 2**FREQUENCY_BITS))
    buckets, offsets = _compute_sentiment_buckets(mentions).astype(np.int32), mentions.tokens.text_offsets
    counts = sparse.csr_array(
        (np.ones(len(buckets), np.float32), buckets, offsets.astype(np.int32)), (len(rows), 2**SENTIMENT_BITS)
    )
    counts.sum_duplicates()
    return presence, counts


def _fit_sentiment(counts: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Fits a class-balanced ridge on TF-IDF. `labels` is 1 for favourable and -1 for critical."""
    if len(np.unique(labels)) < 2:
        return np.zeros(counts.shape[1])
    document_counts = np.bincount(counts.indices, minlength=counts.shape[1])
    idf = np.where(document_counts >= 3, np.log((1 + len(labels)) / (1 + document_counts)) + 0.5, 0)
    row_scales = np.sqrt(0.5 / np.where(labels > 0, np.mean(labels > 0), np.mean(labels < 0)))
    length_scales = 1 / np.sqrt(np.maximum(counts.sum(axis=1), 1))
    x = counts.astype(np.float64)
    x.data *= idf[x.indices] * np.repeat(row_scales * length_scales, np.diff(x.indptr))
    return fit_ridge(x, labels * row_scales, RIDGE_PENALTY) * idf


def fit_background(sample: pl.DataFrame, side_sizes: pl.DataFrame) -> Background:
    """`sample` has `text`, `text_key` and `side`; `side_sizes` has each side's `len` in the dataset."""
    review_count = int(side_sizes["len"].sum())
    sample = (
        sample.sort("text_key", "side")
        .unique(["text_key", "side"], keep="first", maintain_order=True)
        .join(side_sizes, on="side", maintain_order="left")
        .with_columns(
            pl.col("text").str.head(SAMPLE_TEXT_CHARACTERS),
            weight=pl.col("len") / pl.len().over("side") / review_count,
            label=get_side_sign(),
        )
    )
    batches = map_in_threads(_build_matrices, slice_by_bytes(sample, 1_000_000))
    presence, counts = (sparse.vstack(matrices, format="csr") for matrices in zip(*batches, strict=True))
    weights = np.repeat(sample["weight"].to_numpy(), np.diff(presence.indptr))
    frequencies = np.bincount(presence.indices, weights, minlength=2**FREQUENCY_BITS).astype(np.float32)
    labels, folds = sample["label"].to_numpy(), _get_folds(sample)
    training_masks = [(folds != fold) & (labels != 0) for fold in range(FOLD_COUNT)]
    sentiment_weights = map_in_threads(lambda mask: _fit_sentiment(counts[mask], labels[mask]), training_masks)
    return Background(review_count, frequencies, np.array(list(sentiment_weights), np.float32))
