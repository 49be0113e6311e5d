import numpy as np
import polars as pl
import pytest

from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.posterior import STRENGTHS, Prior, compute_posterior_mean, fit_prior

SHARE = Target("helpful", "share")


def test_the_prior_strength_is_recovered_from_the_votes():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(0.4, 0.9, 5000)
    helpful = rng.binomial(12, rng.beta(9 * predicted, 9 * (1 - predicted)))
    rows = pl.DataFrame({"p": predicted, "helpful_votes": helpful, "total_votes": 12}).with_row_index("tiebreak")
    assert fit_prior(rows, SHARE, pl.col("p")).strength == pytest.approx(9, rel=0.15)


@pytest.mark.parametrize("strength", [STRENGTHS[0], STRENGTHS[-1]])
def test_one_vote_changes_a_score_little_and_fifty_outweigh_the_prediction(strength):
    rows = pl.DataFrame({"helpful_votes": [None, 0, 0, 0], "total_votes": [None, 0, 1, 50]})
    unknown, unvoted, one, fifty = rows.select(compute_posterior_mean(pl.lit(0.8), SHARE, Prior(strength))).to_series()
    assert unknown == unvoted == 0.8
    assert fifty < 0.3 < 0.5 < one < 0.8
