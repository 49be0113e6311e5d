import polars as pl
import pytest

from reviewrank_dagster.core.schemas import METRICS
from reviewrank_dagster.report.metric_labels import format_duration
from reviewrank_dagster.report.model_comparison import compare_model, format_model_headline
from reviewrank_dagster.report.verdict import build_verdict


def build_metrics(metric, gains, *, half_width=0.02, sample_size=500, side="overall", split="votes"):
    """`gains` maps a baseline to the difference of reviewrank minus that baseline."""
    values = [("reviewrank", metric, 0.8)]
    for ranker, gain in gains.items():
        values += [(ranker, metric, 0.8 - gain), (ranker, f"{metric}_gain", gain)]
    rows = [
        ("shop", split, ranker, name, side, value, value - half_width, value + half_width, sample_size)
        for ranker, name, value in values
    ]
    return pl.DataFrame(rows, METRICS.schema, orient="row")


def test_the_verdict_states_helpfulness_age_and_coverage_against_each_sort():
    metrics = pl.concat(
        [
            build_metrics("served_lift", {"votes": 0.004, "newest": 0.1}),
            build_metrics("served_age_days", {"votes": -730, "newest": 122}, half_width=30),
            build_metrics("served_coverage", {"votes": 0.1, "newest": -0.1}),
        ]
    )
    assert list(build_verdict(metrics, "share").sentences.values()) == [
        "Compared with a sort by votes, these picks are about as helpful and 2.0 years newer, "
        "and cover more of what reviewers talk about.",
        "Compared with newest-first, these picks are more helpful but 4 months older, "
        "and cover less of what reviewers talk about.",
    ]


@pytest.mark.parametrize(
    ("gain", "half_width", "expected"),
    [(-0.05, 0.02, "less helpful"), (0.01, 0.2, "not clearly more or less helpful"), (0.0, 0.01, "about as helpful")],
)
def test_the_verdict_follows_the_interval_and_omits_missing_measures(gain, half_width, expected):
    verdict = build_verdict(build_metrics("served_lift", {"votes": gain}, half_width=half_width), "share")
    assert verdict.sentences == {"votes": f"Compared with a sort by votes, these picks are {expected}."}


def test_an_unclear_helpfulness_follows_a_clear_age():
    metrics = pl.concat(
        [
            build_metrics("served_lift", {"votes": -0.02}, half_width=0.1),
            build_metrics("served_age_days", {"votes": -92}),
        ]
    )
    assert (
        "are 3 months newer and not clearly more or less helpful." in build_verdict(metrics, "share").sentences["votes"]
    )


def test_there_is_no_verdict_from_a_small_sample_or_without_the_votes_split():
    assert build_verdict(build_metrics("served_lift", {"votes": 0.3}, sample_size=12), "share") is None
    assert build_verdict(build_metrics("auc", {"newest": 0.3}, split="items"), "share") is None


def test_durations_use_the_nearest_unit():
    assert list(map(format_duration, (1, -45, 365, 1100))) == ["1 day", "45 days", "12 months", "3.0 years"]


def get_model_headline(*frames):
    return format_model_headline(compare_model(pl.concat(frames), "share"))


@pytest.mark.parametrize(
    ("newest", "longest", "expected"),
    [
        (0.3, 0.1, "is better than both"),
        (0.3, 0.01, "better than newest-first, but not clearly better or worse than the best"),
        (0.3, -0.05, "better than newest-first, but worse than the best"),
        (0.01, 0.3, "is not clearly better or worse than either newest-first or"),
    ],
)
def test_the_model_headline_follows_the_intervals(newest, longest, expected):
    assert expected in get_model_headline(build_metrics("auc", {"newest": newest, "longest": longest}))


def test_a_small_sample_gives_no_model_headline():
    assert "too few votes to tell" in get_model_headline(build_metrics("auc", {"newest": 0.3}, sample_size=12))


def test_the_model_headline_reports_a_loss_on_one_side():
    ordering = build_metrics("auc", {"newest": 0.3, "longest": 0.1})
    top_review = build_metrics("pick_helpfulness", {"newest": 0.1, "longest": -0.1}, side="critical")
    assert get_model_headline(ordering, top_review).endswith("A simple sort finds a better top critical review.")
