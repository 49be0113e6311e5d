"""Rejects custom features that are derived from the votes."""

import numpy as np
import polars as pl

from reviewrank_dagster.core.schemas import FEATURE_PREFIX
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.features.catalog import select_custom_columns
from reviewrank_dagster.models.labels import Target

MAX_CONCORDANCE = 0.95
PAIR_COUNT = 200_000
# Rows that must differ from a column's most frequent value, so that a rare flag is not rejected by chance.
MIN_DISTINCT_ROWS = 30
# Outcomes closer than this are ties: a quarter of the votes, or a factor of about two in a count.
MIN_SHARE_DIFFERENCE, MIN_LOG_COUNT_DIFFERENCE = 0.25, 0.69


def compute_concordance(values: np.ndarray, outcomes: np.ndarray, min_difference: float) -> float:
    """Of random pairs that differ in both arrays, the share that `values` orders correctly in its better direction."""
    is_known = ~np.isnan(values) & ~np.isnan(outcomes)
    values, outcomes = values[is_known], outcomes[is_known]
    for array in (values, outcomes):
        if len(array) - np.unique(array, return_counts=True)[1].max(initial=0) < MIN_DISTINCT_ROWS:
            return 0.5
    first, second = np.random.default_rng(0).integers(len(values), size=(2, PAIR_COUNT))
    differences = outcomes[first] - outcomes[second]
    signs = np.sign((values[first] - values[second]) * differences)[np.abs(differences) >= min_difference]
    return 0.5 + abs(signs.sum()) / max(2 * np.count_nonzero(signs), 1)


def _encode_column(rows: pl.DataFrame, name: str) -> pl.Expr:
    """A category becomes the mean `outcome` of its rows in the other half, so that a unique id predicts nothing."""
    if rows.schema[name] != pl.String:
        return pl.col(name)
    half, outcome = pl.int_range(pl.len()) % 2, pl.col("outcome")
    return pl.when(half == 0, pl.col(name).is_not_null()).then(outcome.filter(half == 1).mean().over(name))


def reject_leaking_features(rows: pl.DataFrame, targets: list[Target]) -> None:
    """Raises ReviewrankError if one custom column, or whether it is null, almost determines a vote count or share."""
    counts = {f"{target.name}_votes": target.votes for target in targets}
    outcomes = {}
    if targets[0].kind == "share":
        outcomes["the helpful share"] = (targets[0].label, MIN_SHARE_DIFFERENCE)
        counts |= {"total_votes": pl.col("total_votes"), "the down votes": pl.col("total_votes") - targets[0].votes}
    outcomes |= {label: (count.log1p(), MIN_LOG_COUNT_DIFFERENCE) for label, count in counts.items()}
    for name in select_custom_columns(rows.columns):
        for label, (outcome, min_difference) in outcomes.items():
            table = rows.select(name, outcome=outcome)
            encoded = table.select("outcome", value=_encode_column(table, name), is_null=pl.col(name).is_null())
            actual, *predictors = (column.cast(pl.Float64).to_numpy() for column in encoded)
            concordance = max(compute_concordance(values, actual, min_difference) for values in predictors)
            if concordance >= MAX_CONCORDANCE:
                raise ReviewrankError(
                    f"The feature {name.removeprefix(FEATURE_PREFIX)} is a leak: it alone orders {concordance:.0%} of "
                    f"pairs of reviews by {label}, which a new review does not have yet. Remove it from `features` "
                    "in dataset.toml."
                )
