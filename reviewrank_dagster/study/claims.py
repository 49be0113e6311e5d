"""Each paper's claims, and the rule that decides whether one replicates."""

from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from reviewrank_dagster.evaluation.confidence_intervals import Estimate

# An interval that ends below this difference rules a claim out.
MIN_EFFECT = 0.01

# By the experiment that tests them, then by key.
CLAIMS = {
    "omahony_dataset": {"ratings": "Readers find favourable reviews more helpful than critical ones."},
    "omahony_classification": {
        "without_reputation": "Even without the author's reputation, the rule learner RIPPER tells helpful from "
        "unhelpful reviews with an AUC over 0.72.",
        "reputation": "The author's reputation is the best group of features.",
        "sentiment": "Ratings (sentiment features) predict better than social and content features.",
        "ripper": "RIPPER outperforms the decision tree and naive Bayes.",
        "selection": "The decision tree does better on the top nine features than on all of them.",
    },
    "omahony_information_gain": {"top_feature": "The author's mean helpfulness is the most informative feature."},
    "omahony_recommendation": {
        "critical": "RIPPER picks more helpful critical reviews than date or random order does.",
        "favourable": "It picks more helpful favourable reviews too (significant in Chicago, not in Las Vegas).",
        "asymmetry": "Its gain is larger for critical reviews than for favourable ones.",
    },
    "ghenai_selection": {
        "author_features": "Every selection method ranks a feature of the author in its top three.",
        "item_features": "Information gain and backward elimination select no business feature "
        "(ratings, check-ins and the like).",
    },
    "ghenai_classification": {
        "accuracy": "A random forest labels reviews as useful, funny or cool more accurately (95%) than always "
        "naming the largest class (88%).",
        "forest": "With all features, the random forest is more accurate than naive Bayes.",
        "subset": "Naive Bayes is more accurate on its best few features than on all of them.",
        "rare_classes": "The rare classes are recognised worse than the largest.",
        "recommendation": "Sorting by the forest's confidence finds reviews of each rare class better than chance.",
    },
}


class Outcome(StrEnum):
    REPLICATES = "Replicates"
    FAILS = "Does not replicate"
    INCONCLUSIVE = "Inconclusive"
    UNTESTED = "Not testable here"


class Verdict(NamedTuple):
    outcome: Outcome
    evidence: str


def decide_condition(is_met: bool, evidence: str) -> Verdict:
    """For a claim about a ranking, which has no interval."""
    return Verdict(Outcome.REPLICATES if is_met else Outcome.FAILS, evidence)


def format_difference(difference: Estimate) -> str:
    high = difference.interval[1]
    return f"{difference.value:+.3f}" + ("" if high is None else f" ± {high - difference.value:.3f}")


def _decide_difference(difference: Estimate) -> Outcome:
    low, high = difference.interval
    if low is None or high is None:
        return Outcome.INCONCLUSIVE
    if low > 0:
        return Outcome.REPLICATES
    return Outcome.FAILS if high < MIN_EFFECT else Outcome.INCONCLUSIVE


def select_weakest_verdict(verdicts: list[Verdict]) -> Verdict:
    """The verdict of a claim that needs all of `verdicts` to hold. Ties go to the first."""
    order = [Outcome.FAILS, Outcome.INCONCLUSIVE, Outcome.REPLICATES]
    untested = Verdict(Outcome.UNTESTED, "The data lacks what the claim compares.")
    return min(verdicts, key=lambda verdict: order.index(verdict.outcome), default=untested)


def decide_superiority(metric: str, estimate: Estimate, baselines: Mapping[str, Estimate | float]) -> Verdict:
    """Whether `estimate` exceeds every baseline, by the 95% intervals of the paired differences.

    The estimates must share their clusters. The evidence names the baseline that decides the outcome.
    """
    verdicts = []
    values = {name: value.value if isinstance(value, Estimate) else value for name, value in baselines.items()}
    for name in sorted(values, key=values.__getitem__, reverse=True):
        baseline = baselines[name]
        difference = (
            estimate - baseline
            if isinstance(baseline, Estimate)
            else replace(estimate, value=estimate.value - baseline)
        )
        evidence = (
            f"{metric} {estimate.value:.3f}, against {values[name]:.3f} for {name} ({format_difference(difference)})."
        )
        verdicts.append(Verdict(_decide_difference(difference), evidence))
    return select_weakest_verdict(verdicts)
