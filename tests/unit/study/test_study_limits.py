"""What the study does with data that supports only some of its experiments."""

import polars as pl
import pytest
from study_support import (
    add_funny_votes,
    collect_metrics,
    get_metric,
    open_feature_reader,
    reduce_search,
    run_experiments,
)

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.study import report

# By case: the change to the reviews, then the skip reasons of O'Mahony's experiments, Ghenai's, and the n-grams.
UNSUPPORTED = {
    "only text": (
        lambda reviews: reviews.select("text"),
        "need down votes",
        "need funny or cool",
        "needs helpful votes",
    ),
    "tiny": (lambda reviews: add_funny_votes(reviews.head(12)), "need 30 of each", *["need 100 reviews"] * 2),
    "nothing varies": (
        lambda reviews: add_funny_votes(reviews).select(
            "helpful_votes", "total_votes", "funny_votes", text=pl.format("Room {}", pl.int_range(pl.len()) + 100)
        ),
        *["None of the paper"] * 3,
    ),
    "one class": (
        lambda reviews: reviews.with_columns(helpful_votes="total_votes", funny_votes=0),
        "and 0 are not",
        "0 are funny",
        "0 are unhelpful",
    ),
}


@pytest.fixture
def run_study(tmp_path, monkeypatch):
    reduce_search(monkeypatch)
    return lambda reviews: run_experiments(open_feature_reader(tmp_path, reviews), tmp_path / "study")


@pytest.mark.parametrize("case", UNSUPPORTED)
def test_unsupported_experiments_are_skipped_with_the_reason(case, run_study, sample_reviews):
    transform, omahony_reason, ghenai_reason, ngram_reason = UNSUPPORTED[case]
    results = run_study(transform(sample_reviews.head(400)))
    page, summary = (
        report.render_study(Partition("shop"), results, False, version="1.0"),
        " ".join(report.build_summary(results, False)),
    )
    for name, result in results.items():
        expected = ngram_reason if name == "ghenai_ngrams" else ghenai_reason if "ghenai" in name else omahony_reason
        assert expected in result.skipped and expected in page and expected in summary
    assert collect_metrics(results).is_empty() and page.count("Not testable here") == 17


def test_ngrams_run_on_helpful_votes_alone(run_study, sample_reviews):
    is_voted = pl.int_range(pl.len()) % 3 == 0
    # The two words have the same length and syllable count, so only n-grams tell them apart.
    text = pl.col("text") + pl.when(is_voted).then(pl.lit(" goose")).otherwise(pl.lit(" house"))
    results = run_study(sample_reviews.head(600).drop("total_votes").with_columns(text, helpful_votes=is_voted * 6))
    assert [name for name, result in results.items() if not result.skipped] == ["ghenai_ngrams"]
    metrics = collect_metrics(results).filter(split="ghenai:leak-free:holdout")
    assert get_metric(metrics, metric="macro_f1:n-grams") > 0.85 > get_metric(metrics, metric="macro_f1:engineered")
    page = report.render_study(Partition("shop"), results, False, version="1.0")
    assert 'id="ghenai_ngrams"' in page and "need down votes" in page and "200 of 600 reviews" in page


def test_text_and_votes_alone_get_the_experiments_that_they_support(run_study, sample_reviews):
    results = run_study(sample_reviews.head(400).select("text", "helpful_votes", "total_votes"))
    assert "folds are of reviews" in str(report.build_summary(results, False))
    page = report.render_study(Partition("shop"), results, False, version="1.0")
    for reason in (
        "no review has a star rating",
        "folds are of reviews",
        "features: reputation",
        "too little to recommend",
    ):
        assert reason in page
    aucs = {name for name in collect_metrics(results)["metric"] if name.startswith("auc")}
    assert aucs == {"auc:A", "auc:A\\R", "auc:C", "auc:IG"}
    assert "reputation" not in results["omahony_classification"].verdicts


def test_the_minimum_of_votes_can_be_set(sample_reviews, tmp_path):
    reviews = add_funny_votes(sample_reviews.head(700)).unique("text", keep="none")
    reader = open_feature_reader(tmp_path, reviews)
    votes, is_tied = pl.col("helpful_votes") + pl.col("funny_votes"), pl.col("helpful_votes") == pl.col("funny_votes")
    for minimum, settings in ((1, {}), (5, {"study_min_votes": 5})):
        results = run_experiments(reader, tmp_path / str(minimum), ["ghenai_dataset"], **settings)
        assert collect_metrics(results)["value"].sum() == len(reviews.filter(votes >= minimum, ~is_tied))
