"""Votes update the prediction, which acts as a prior whose strength is fitted to the dataset."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import betaln, gammaln

from reviewrank_dagster.models.labels import Target

MIN_VOTED_REVIEWS = 100
FIT_SAMPLE_SIZE = 20_000
# Within these bounds, one vote changes a score little and fifty votes outweigh the prediction.
STRENGTHS = np.geomspace(2, 25, 23)
DEFAULT_STRENGTH = {"share": 6.0, "count": 2.0}


@dataclass(frozen=True)
class Prior:
    # The weight of the prediction, in votes.
    strength: float
    # For counts: mean votes over typical votes, which differ as a few reviews get most of them.
    scale: float = 1.0


def _compute_typical_votes(target: Target) -> pl.Expr:
    return target.exposure.cast(pl.Float64).exp() - 0.99


def fit_prior(rows: pl.DataFrame | pl.LazyFrame, target: Target, predicted: pl.Expr) -> Prior:
    """Maximum likelihood of the votes: beta-binomial for shares, negative binomial for counts."""
    trials = pl.col("total_votes") if target.kind == "share" else _compute_typical_votes(target)
    sample = (
        rows.lazy()
        .filter(target.label.is_not_null())
        .select("tiebreak", p=predicted, votes=target.votes, n=trials, is_voted=target.is_voted)
        .bottom_k(FIT_SAMPLE_SIZE, by="tiebreak")
        .sort("tiebreak")
        .collect()
    )
    if sample["is_voted"].sum() < MIN_VOTED_REVIEWS:
        return Prior(DEFAULT_STRENGTH[target.kind])
    p, votes, n = (sample[name].to_numpy() for name in ("p", "votes", "n"))
    k = STRENGTHS[:, None]
    if target.kind == "share":
        likelihood = betaln(k * p + votes, k * (1 - p) + n - votes) - betaln(k * p, k * (1 - p))
        return Prior(float(STRENGTHS[likelihood.sum(axis=1).argmax()]))
    # Clipping at the 99th percentile keeps outliers from determining `scale`.
    votes = np.minimum(votes, max(1, np.quantile(votes, 0.99)))
    scale = votes.sum() / (n * p).sum()
    mean = scale * n * p
    likelihood = gammaln(votes + k) - gammaln(k) + k * np.log(k) - (votes + k) * np.log(k + mean)
    return Prior(float(STRENGTHS[likelihood.sum(axis=1).argmax()]), round(float(scale), 6))


def compute_posterior_mean(predicted: pl.Expr, target: Target, prior: Prior) -> pl.Expr:
    """The posterior mean. Without votes it is the prediction."""
    k = prior.strength
    if target.kind == "share":
        posterior = pl.when(target.is_voted).then((k * predicted + target.votes) / (k + pl.col("total_votes")))
    else:
        expected = prior.scale * _compute_typical_votes(target) * predicted
        posterior = pl.when(target.label.is_not_null()).then(predicted * (k + target.votes) / (k + expected))
    return posterior.otherwise(predicted)
