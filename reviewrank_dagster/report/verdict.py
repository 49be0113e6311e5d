"""Compares the served picks with a sort by votes and with newest-first, on helpfulness, age and coverage."""

from dataclasses import dataclass, replace

import polars as pl

from reviewrank_dagster.evaluation.metrics import ALL_SIDES
from reviewrank_dagster.report.comparison import MetricComparison, MetricDifference, compare_rankers
from reviewrank_dagster.report.metric_labels import (
    DAYS,
    LABEL_DESCRIPTIONS,
    LABEL_SCALES,
    MULTIPLE,
    POINTS,
    SHARE,
    YEARS,
    Measure,
    format_duration,
)

BASELINES = {"votes": "a sort by votes", "newest": "newest-first"}
LIFT, AGE, COVERAGE = "served_lift", "served_age_days", "served_coverage"
# An unclear difference is described as "about as" if its interval excludes a loss of more than this margin.
NONINFERIORITY_MARGINS = {LIFT: 0.03, AGE: 90, COVERAGE: 0.03}
PHRASES = {
    LIFT: {
        "better": "more helpful",
        "worse": "less helpful",
        "equivalent": "about as helpful",
        "unclear": "not clearly more or less helpful",
    },
    AGE: {
        "better": "{} newer",
        "worse": "{} older",
        "equivalent": "about as recent",
        "unclear": "not clearly newer or older",
    },
    COVERAGE: {
        "better": "cover more of what reviewers talk about",
        "worse": "cover less of what reviewers talk about",
        "equivalent": "cover about as much of what reviewers talk about",
        "unclear": "cover neither clearly more nor less of what reviewers talk about",
    },
}


@dataclass(frozen=True)
class Verdict:
    # By baseline, in the order of BASELINES.
    sentences: dict[str, str]
    comparisons: list[MetricComparison]
    # The same and two further measures, on each side.
    details: list[MetricComparison]


def _define_measures(label_type: str, max_age_days: float) -> list[Measure]:
    lift_description, lift_scale = {
        "share": (
            "The share of voters who found the picks helpful, above that of an average review with the same stars.",
            POINTS,
        ),
        "count": ("The picks' helpful votes, as a multiple of a typical review's with the same stars.", MULTIPLE),
    }[label_type]
    age_description = "How much older the picks are than their item's newest review. Lower is better."
    coverage_description = "Of the topics that an item's reviews mention, how much its picks mention too."
    helpfulness = LABEL_DESCRIPTIONS[label_type]
    return [
        Measure(LIFT, ALL_SIDES, "Helpfulness", lift_description, "picks", lift_scale),
        Measure(AGE, ALL_SIDES, "Age", age_description, "picks", YEARS if max_age_days > 365 else DAYS, True),
        Measure(COVERAGE, ALL_SIDES, "Coverage", coverage_description, "lists", SHARE),
        Measure("served_helpfulness", ALL_SIDES, "Helpful votes", helpfulness, "picks", LABEL_SCALES[label_type]),
        Measure("served_stale", ALL_SIDES, "Over two years old", "", "picks", SHARE, True),
    ]


def _describe_difference(metric: str, difference: MetricDifference) -> str:
    max_loss = difference.high if difference.is_lower_better else -difference.low
    is_equivalent = max_loss <= NONINFERIORITY_MARGINS[metric]
    outcome = "equivalent" if difference.outcome == "unclear" and is_equivalent else difference.outcome
    return PHRASES[metric][outcome].format(format_duration(difference.value))


def _format_sentence(comparisons: list[MetricComparison], baseline: str) -> str:
    phrases = {
        comparison.measure.metric: _describe_difference(comparison.measure.metric, comparison.differences[baseline])
        for comparison in comparisons
        if baseline in comparison.differences
    }
    # A leading "not clearly" would read as negating both adjectives.
    order = (AGE, LIFT) if phrases.get(LIFT) == PHRASES[LIFT]["unclear"] else (LIFT, AGE)
    outcomes = {
        comparison.differences[baseline].outcome
        for comparison in comparisons
        if comparison.measure.metric in order and baseline in comparison.differences
    }
    conjunction = " but " if outcomes == {"better", "worse"} else " and "
    adjectives = conjunction.join(phrases[metric] for metric in order if metric in phrases)
    predicate = ", and ".join(filter(None, [adjectives and f"are {adjectives}", phrases.get(COVERAGE)]))
    return f"Compared with {BASELINES[baseline]}, these picks {predicate}."


def build_verdict(metrics: pl.DataFrame, label_type: str) -> Verdict | None:
    """Returns None if `metrics` has no `votes` split, or too few picks were evaluated in it."""
    rows = metrics.filter(split="votes")
    measures = _define_measures(label_type, rows.filter(metric=AGE).select(pl.max("value")).item() or 0)
    comparisons = [
        comparison
        for measure in measures
        if measure.metric in PHRASES and (comparison := compare_rankers(rows, measure, BASELINES))
    ]
    if not comparisons:
        return None
    baselines = [name for name in BASELINES if any(name in comparison.differences for comparison in comparisons)]
    details = [
        comparison
        for measure in measures
        for side in (ALL_SIDES, "favourable", "critical")
        if (comparison := compare_rankers(rows, replace(measure, side=side), BASELINES))
    ]
    return Verdict({name: _format_sentence(comparisons, name) for name in baselines}, comparisons, details)
