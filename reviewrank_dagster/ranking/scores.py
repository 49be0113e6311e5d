"""Predicts each review's helpfulness, and updates the prediction with its votes."""

import polars as pl

from reviewrank_dagster.core.schemas import SCORES
from reviewrank_dagster.models.labels import OUTCOMES, Target
from reviewrank_dagster.models.routing import ModelRouter
from reviewrank_dagster.ranking.posterior import Prior, compute_posterior_mean

PASSTHROUGH_COLUMNS = ("position", "item_id", "text_key", "tiebreak", *OUTCOMES)
JUNK_INPUTS = (
    "cased_share",
    "character_count",
    "distinct_word_count",
    "word_count",
    "syllables_per_word",
    "letter_share",
)


def is_junk() -> pl.Expr:
    """Under four distinct words, repetitive, implausibly long words, or mostly symbols. Needs `JUNK_INPUTS`."""
    col = pl.col
    # Chinese and Japanese have no spaces, so their word counts mean nothing.
    is_unspaced = (col("cased_share") < 0.3) & (col("character_count") >= 8)
    is_too_short = (col("distinct_word_count") < 4) & ~is_unspaced
    is_repetitive = (col("word_count") > 4 * col("distinct_word_count")) & (col("distinct_word_count") < 50)
    has_long_words = (col("syllables_per_word") > 4) & (col("word_count") < 20)
    return is_too_short | is_repetitive | has_long_words.fill_null(False) | (col("letter_share") < 0.5)


def get_predicted_column(target: Target) -> str:
    return "predicted" if target.name == "helpful" else f"predicted_{target.name}"


def get_score_column(target: Target) -> str:
    return "score" if target.name == "helpful" else f"score_{target.name}"


def compute_predictions(rows: pl.DataFrame, router: ModelRouter, targets: list[Target]) -> pl.DataFrame:
    """Returns one column per target, which is null where the model does not predict that target."""
    return pl.DataFrame(
        [
            pl.Series(
                get_predicted_column(target),
                router.predict(rows, target) if router.has_target(target) else [None] * len(rows),
                pl.Float64,
            )
            for target in targets
        ]
    )


def predict_rows(rows: pl.DataFrame, router: ModelRouter, targets: list[Target]) -> pl.DataFrame:
    """Returns the predictions, `is_junk` and `PASSTHROUGH_COLUMNS` of the feature rows with a non-null `text_key`."""
    rows = rows.filter(pl.col("text_key").is_not_null())
    kept = rows.select(*PASSTHROUGH_COLUMNS, is_junk=is_junk())
    return kept.with_columns(
        *compute_predictions(rows, router, targets), model_number=router.get_model_indices(rows["item_id"])
    )


def get_prior_mean(target: Target) -> pl.Expr:
    """The prediction, or 1 (a typical count) where no model predicts `target`."""
    return pl.col(get_predicted_column(target)).fill_null(1.0)


def add_scores[Frame: (pl.DataFrame, pl.LazyFrame)](
    rows: Frame, targets: list[Target], priors: dict[str, Prior]
) -> Frame:
    return rows.with_columns(
        compute_posterior_mean(get_prior_mean(target), target, priors[target.name]).alias(get_score_column(target))
        for target in targets
    )


def select_score_columns(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the columns of `scores`, with nulls for the vote types that the dataset lacks."""
    return rows.select(
        name if name in rows else pl.lit(None, dtype).alias(name) for name, dtype in SCORES.schema.items()
    )


def build_scores_table(rows: pl.DataFrame, router: ModelRouter) -> pl.DataFrame:
    return select_score_columns(rows.with_columns(model=pl.Series(router.names).gather(rows["model_number"])))
