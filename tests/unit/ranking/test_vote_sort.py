import polars as pl
import pytest
from scipy.stats import binomtest

from reviewrank_dagster.ranking.vote_sort import build_vote_sort_key


def compute_sort_key(helpful_votes, total_votes):
    return pl.select(build_vote_sort_key(pl.lit(helpful_votes), pl.lit(total_votes))).item()


@pytest.mark.parametrize(("helpful_votes", "total_votes"), [(1, 1), (9, 10), (90, 100), (0, 4)])
def test_the_key_is_the_wilson_lower_bound(helpful_votes, total_votes):
    expected = binomtest(helpful_votes, total_votes).proportion_ci(method="wilson").low
    assert compute_sort_key(helpful_votes, total_votes) == pytest.approx(expected, abs=1e-4)


def test_the_key_without_down_votes_is_the_helpful_count():
    assert [compute_sort_key(*votes) for votes in ((7, None), (None, None), (0, 0))] == [7, 0, 0]
