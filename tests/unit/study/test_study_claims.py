"""The rule that turns paired differences into a verdict."""

import numpy as np
import pytest

from reviewrank_dagster.evaluation.confidence_intervals import estimate_mean
from reviewrank_dagster.study.claims import CLAIMS, Outcome, decide_superiority
from reviewrank_dagster.study.experiments import EXPERIMENTS


def build_estimate(mean, spread, count=100):
    """Its 95% interval is about `spread` / 5 either side of `mean`."""
    return estimate_mean(mean + spread * np.resize([-1, 1], count), np.arange(count), count)


@pytest.mark.parametrize(
    ("mean", "spread", "count", "expected"),
    [
        (0.6, 0.1, 100, Outcome.REPLICATES),
        (0.4, 0.1, 100, Outcome.FAILS),
        (0.5, 0.01, 100, Outcome.FAILS),
        (0.51, 0.2, 100, Outcome.INCONCLUSIVE),
        (0.49, 0.2, 100, Outcome.INCONCLUSIVE),
        (0.9, 0.01, 4, Outcome.INCONCLUSIVE),
    ],
)
def test_the_interval_decides_the_outcome(mean, spread, count, expected):
    assert decide_superiority("AUC", build_estimate(mean, spread, count), {"chance": 0.5}).outcome == expected


def test_shared_noise_cancels_in_a_paired_difference():
    verdict = decide_superiority("AUC", build_estimate(0.52, 0.4), {"the tree": build_estimate(0.5, 0.4)})
    assert verdict == (Outcome.REPLICATES, "AUC 0.520, against 0.500 for the tree (+0.020 ± 0.000).")


def test_every_baseline_must_be_exceeded():
    estimate = build_estimate(0.6, 0.1)
    verdict = decide_superiority("AUC", estimate, {"weak": 0.5, "strong": 0.7})
    assert verdict.outcome == Outcome.FAILS and "for strong" in verdict.evidence
    assert decide_superiority("AUC", estimate, {}).outcome == Outcome.UNTESTED


def test_every_claim_belongs_to_an_experiment():
    assert set(CLAIMS) <= {experiment.name for experiment in EXPERIMENTS}
