"""The linear models of a review's text, whose scores are inputs of the boosters."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from reviewrank_dagster.features.catalog import TERM_SCORE, WORD_SCORE
from reviewrank_dagster.features.terms import TERM_IDS, TITLE_TERM_IDS, build_ngram_matrices
from reviewrank_dagster.features.tokens import HASH_BUCKET_COUNT
from reviewrank_dagster.features.words import WORD_IDS, build_word_matrix
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.models.random_effects import assign_audience_groups, remove_group_effects
from reviewrank_dagster.models.ridge import solve_ridge

TEXT_INPUTS = {TERM_SCORE.name: (TERM_IDS, TITLE_TERM_IDS, "stars"), WORD_SCORE.name: (WORD_IDS,)}
# The weights are four blocks: unigrams at a high rating, unigrams at a low one, bigrams, and the title's unigrams.
BLOCK_COUNT = 4
WEIGHT_COUNTS = {TERM_SCORE.name: BLOCK_COUNT * HASH_BUCKET_COUNT, WORD_SCORE.name: HASH_BUCKET_COUNT}
# Part of the stored model's definition, so independent of the `[picks]` settings.
HIGH_RATING_STARS = 4
MIN_TERM_COUNT = 2
# Keeps the matrices in the processor's cache.
SCORING_BATCH_ROWS = 2000
# Scales are relative to the unigrams that both ratings share. A smaller scale is a stronger penalty.
TITLE_SCALE = 0.4


@dataclass(frozen=True)
class RidgeParameters:
    penalty: float
    iteration_count: int
    # Of a term's separate weight per rating, and of the covariates.
    rating_scale: float
    covariate_scale: float


LABEL_RIDGE = RidgeParameters(penalty=8.0, iteration_count=10, rating_scale=0.7, covariate_scale=0.3)
# It predicts the rating, so the rating must not be among its inputs.
SENTIMENT_RIDGE = RidgeParameters(penalty=2.0, iteration_count=7, rating_scale=0, covariate_scale=0)


def _build_term_matrices(rows: pl.DataFrame) -> list[sparse.csr_array]:
    """Matrices whose columns, concatenated, correspond to the weights."""
    unigrams, bigrams = build_ngram_matrices(rows[TERM_IDS])
    offsets = (rows["stars"] < HIGH_RATING_STARS).fill_null(False).to_numpy() * np.int32(HASH_BUCKET_COUNT)
    columns = unigrams.indices + np.repeat(offsets, np.diff(unigrams.indptr))
    by_rating = sparse.csr_array((unigrams.data, columns, unigrams.indptr), (len(rows), 2 * HASH_BUCKET_COUNT))
    return [by_rating, bigrams, build_ngram_matrices(rows[TITLE_TERM_IDS])[0]]


def _multiply_blocks(matrices: list[sparse.csr_array], weights: np.ndarray) -> np.ndarray:
    blocks = np.split(weights, np.cumsum([matrix.shape[1] for matrix in matrices[:-1]]))
    return np.sum([matrix @ block for matrix, block in zip(matrices, blocks, strict=True)], axis=0)


def compute_text_scores(feature: str, rows: pl.DataFrame, weights: np.ndarray) -> np.ndarray:
    """The feature `term_score` or `word_score`, with one column per column of `weights`."""
    if len(rows) > SCORING_BATCH_ROWS:
        batches = rows[list(TEXT_INPUTS[feature])].iter_slices(SCORING_BATCH_ROWS)
        return np.concatenate([compute_text_scores(feature, batch, weights) for batch in batches])
    if feature == TERM_SCORE.name:
        return _multiply_blocks(_build_term_matrices(rows), weights)
    words = build_word_matrix(rows[WORD_IDS])
    return (words @ weights) * (1 / np.sqrt(np.maximum(np.diff(words.indptr), 1), dtype=np.float32))[:, None]


def _compute_idf(matrix: sparse.csr_array) -> np.ndarray:
    """Inverse frequencies per hash bucket, scaled so that a non-empty row's mean squared norm is 1."""
    buckets = matrix.indices & (HASH_BUCKET_COUNT - 1)
    counts = np.bincount(buckets, minlength=HASH_BUCKET_COUNT)
    idf = np.maximum(np.log(matrix.shape[0] / (1 + counts)) + 1, 1) * (counts >= MIN_TERM_COUNT)
    squared_norm = (counts * idf**2).sum() / max(counts.sum(), 1)
    return (idf / np.sqrt(squared_norm or 1)).astype(np.float32)


def _build_covariates(rows: pl.DataFrame) -> sparse.csr_array:
    """Rating and length, fitted with the terms so that the term weights do not absorb their effects."""
    log_length = pl.col("word_count").cast(pl.Float64).log1p()
    centered = log_length - log_length.mean()
    indicators = [(pl.col("stars").round() == stars).alias(str(stars)) for stars in range(1, 6)]
    columns = rows.select(*indicators, linear=centered, quadratic=centered**2).cast(pl.Float32).fill_null(0)
    return sparse.csr_array(columns.to_numpy())


def _fit_ridge(
    matrices: list[sparse.csr_array],
    term_scales: np.ndarray,
    labels: np.ndarray,
    row_weights: np.ndarray,
    groups: np.ndarray,
    ridge: RidgeParameters,
) -> np.ndarray:
    """The term weights of a regression with a random intercept per group. The last matrix has the covariates."""
    scales = np.append(term_scales, np.full(matrices[-1].shape[1], ridge.covariate_scale, np.float32))

    def scale_parameters(parameters: np.ndarray) -> np.ndarray:
        """Couples the two unigram blocks, as if each term had a shared weight plus a weight per rating."""
        mixed = parameters.copy()
        unigrams = mixed[: 2 * HASH_BUCKET_COUNT].reshape(2, -1)
        shared_scale = (2 + ridge.rating_scale**2) ** 0.5 - ridge.rating_scale
        unigrams[:] = ridge.rating_scale * unigrams + shared_scale * unigrams.mean(axis=0)
        return mixed * scales

    def compute_moments(values: np.ndarray) -> np.ndarray:
        residuals = remove_group_effects(row_weights * values, row_weights, groups).astype(np.float32)
        return scale_parameters(np.concatenate([matrix.T @ residuals for matrix in matrices]))

    parameters = solve_ridge(
        lambda direction: compute_moments(_multiply_blocks(matrices, scale_parameters(direction))),
        compute_moments(labels - np.average(labels, weights=row_weights)),
        ridge.penalty,
        ridge.iteration_count,
    )
    return scale_parameters(parameters)[: len(term_scales)]


def fit_term_weights(rows: pl.DataFrame, target: Target) -> np.ndarray:
    """Ridge regressions on TF-IDF terms. The columns are the weights of `sentiment_score` and of `term_score`."""
    weights = np.zeros((WEIGHT_COUNTS[TERM_SCORE.name], 2), np.float32)
    if rows.is_empty():
        return weights
    matrices = _build_term_matrices(rows)
    unigram_idf, bigram_idf, title_idf = map(_compute_idf, matrices)
    scales = np.concatenate([unigram_idf, unigram_idf, bigram_idf, TITLE_SCALE * title_idf])
    matrices.append(_build_covariates(rows))
    if (is_rated := rows["stars"].is_not_null()).any():
        stars, items = rows["stars"].fill_null(0).to_numpy(), rows["item_id"].rank("dense").to_numpy()
        weights[:, 0] = _fit_ridge(
            matrices, scales, stars, is_rated.cast(pl.Float64).to_numpy(), items, SENTIMENT_RIDGE
        )
    labels, row_weights = target.get_labels_and_weights(rows)
    groups = assign_audience_groups(rows, target)
    weights[:, 1] = _fit_ridge(matrices, scales, labels, row_weights / row_weights.mean(), groups, LABEL_RIDGE)
    return weights
