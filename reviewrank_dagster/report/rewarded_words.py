"""Finds the words whose reviews get better or worse votes than comparable reviews."""

import polars as pl

from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.topics.lexicon import FUNCTION_WORDS
from reviewrank_dagster.report.excerpts import truncate_text

SAMPLE_SIZE = 12_000
MAX_TEXT_LENGTH = 700
MAX_WORDS = 20
LENGTH_BAND_COUNT = 8
# A word must occur in this many reviews and items, which excludes names, and in at most this share of the reviews.
MIN_REVIEW_COUNT, MIN_ITEM_COUNT, MAX_REVIEW_SHARE = 30, 10, 0.15
# Thousands of words are tested, so a lower threshold would list chance results.
MIN_Z_SCORE = 3.0
WORD_PATTERN = r"[\p{L}\p{M}'’]+"
MIN_WORD_LENGTH, MAX_WORD_LENGTH = 3, 25
FEATURES = ("stars", "word_count", "language")


def sample_labelled_reviews(rows: pl.DataFrame, target: Target) -> pl.DataFrame:
    """Returns up to SAMPLE_SIZE `rows` in the most frequent language, the most reliable `label` first."""
    rows = rows.filter(pl.col("language").eq_missing(pl.col("language").mode().sort().first()))
    sample = rows.sort(target.weight, "tiebreak", descending=True).head(SAMPLE_SIZE)
    return sample.select("review_id", "item_id", *FEATURES, label=target.label.cast(pl.Float64))


def find_rewarded_words(sample: pl.DataFrame, excerpts: pl.DataFrame) -> tuple[list[str], list[str]]:
    """Returns the rewarded and the penalized words of `sample`, in descending order of z-score.

    Each label is centered within the review's stars and length band, and within its item. A word's z-score is
    that of the mean of these residuals over the reviews that contain it.
    """
    length_band = pl.col("word_count").rank("min").cast(pl.Int64) * LENGTH_BAND_COUNT // (pl.len() + 1)
    texts = excerpts.select("review_id", text=truncate_text(pl.col("text"), MAX_TEXT_LENGTH))
    sample = sample.join(texts, "review_id", maintain_order="left").with_columns(length_band=length_band)
    for group in (["stars", "length_band"], ["item_id"]):
        sample = sample.with_columns(pl.col("label") - pl.mean("label").over(group))
    # Long reviews have noisier vote counts, so a word is tested against its own variance where that is larger.
    residual_std = pl.std("residual").clip(lower_bound=1)
    words = (
        sample.lazy()
        .select(
            item=pl.col("item_id").rank("dense"),
            residual=pl.col("label") / pl.std("label"),
            word=pl.col("text").str.to_lowercase().str.extract_all(WORD_PATTERN).list.unique(),
        )
        .explode("word")
        .drop_nulls()
        .group_by("word")
        .agg(pl.len(), pl.n_unique("item"), z_score=pl.sum("residual") / pl.len().sqrt() / residual_std)
        .filter(
            pl.col("len").is_between(MIN_REVIEW_COUNT, MAX_REVIEW_SHARE * len(sample)),
            pl.col("word").str.len_chars().is_between(MIN_WORD_LENGTH, MAX_WORD_LENGTH),
            ~pl.col("word").str.replace("['’].*", "").is_in(FUNCTION_WORDS.split()),
            pl.col("item") >= min(MIN_ITEM_COUNT, sample["item_id"].n_unique()),
            pl.col("z_score").fill_nan(0).abs() >= MIN_Z_SCORE,
        )
        .sort(-pl.col("z_score").abs().round(6), "word")
        .collect()
    )
    rewarded, penalized = (words.filter(sign * pl.col("z_score") > 0)["word"].head(MAX_WORDS) for sign in (1, -1))
    return rewarded.to_list(), penalized.to_list()
