"""Ghenai's experiments on a generated dataset in Yelp's layout, whose rare labels have known causes."""

import base64

import polars as pl
import pytest
from study_support import (
    PLANTED_FEATURES,
    collect_metrics,
    get_metric,
    open_feature_reader,
    reduce_search,
    run_experiments,
    write_yelp,
)

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.study import report, splits
from reviewrank_dagster.study.claims import Outcome
from reviewrank_dagster.study.selection import SELECTION_METHODS

HOLDOUT = "ghenai:leak-free:holdout"
SHOPPING = Partition("yelp", category="Shopping")


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    directory = tmp_path_factory.mktemp("yelp")
    write_yelp(directory / "input")
    return open_feature_reader(directory)


@pytest.fixture(scope="module")
def results(reader, tmp_path_factory):
    with pytest.MonkeyPatch.context() as monkeypatch:
        reduce_search(monkeypatch)
        return run_experiments(reader, tmp_path_factory.mktemp("shopping"), partition=SHOPPING)


@pytest.fixture
def metrics(results):
    return collect_metrics(results)


def test_two_classes_are_rare(metrics):
    counts = {label: get_metric(metrics, metric=f"reviews:{label}") for label in ("useful", "funny", "cool")}
    assert all(0.02 < counts[label] / sum(counts.values()) < 0.12 for label in ("funny", "cool"))
    assert not metrics.select("split", "ranker", "metric", "side").is_duplicated().any()


def test_each_method_ranks_the_partition_s_planted_features_first(reader, metrics, tmp_path, monkeypatch):
    monkeypatch.setattr(splits, "FOLD_COUNT", 2)
    names, partition = ["ghenai_dataset", "ghenai_selection"], Partition("yelp", category="Restaurants")
    restaurants = collect_metrics(run_experiments(reader, tmp_path, names, partition))

    def get_ranking(category_metrics, protocol, method):
        ranked = category_metrics.filter(split=f"ghenai:{protocol}", ranker=method).sort("value")
        return [metric.removeprefix("rank:") for metric in ranked["metric"]]

    for category, category_metrics in (("Shopping", metrics), ("Restaurants", restaurants)):
        for method in SELECTION_METHODS:
            assert set(get_ranking(category_metrics, "leak-free", method)[:2]) == {*PLANTED_FEATURES[category].values()}
    literal = get_ranking(restaurants, "literal", "Information gain")
    assert len(literal) == 9 and {f"author_{kind}_votes_mean" for kind in ("helpful", "funny", "cool")} <= {
        *literal[:5]
    }


def test_macro_f1_tells_the_forest_from_the_majority_class(metrics):
    majority = {"split": HOLDOUT, "ranker": "Majority class"}
    useful_share = get_metric(metrics, split=HOLDOUT, ranker="Random", side="useful")
    assert get_metric(metrics, **majority, metric="accuracy:no features") == pytest.approx(useful_share)
    assert get_metric(metrics, **majority, metric="macro_f1:no features") < 0.33
    assert get_metric(metrics, split=HOLDOUT, ranker="Random forest", metric="macro_f1:best subset") > 0.7


def test_confusion_matrices_count_every_held_out_review(metrics):
    forest = metrics.filter(split=HOLDOUT, ranker="Random forest")
    cells = forest.filter(pl.col("metric").str.contains("^called_.*:all features"))
    correct = cells.filter(pl.col("metric") == "called_" + pl.col("side") + ":all features")
    accuracy, test_count = forest.filter(metric="accuracy:all features").select("value", "n").row(0)
    assert len(cells) == 9 and cells["value"].sum() == test_count
    assert correct["value"].sum() / test_count == pytest.approx(accuracy)


@pytest.mark.parametrize("label", ["funny", "cool"])
def test_recommending_by_confidence_beats_random(metrics, label):
    forest = get_metric(metrics, split=HOLDOUT, ranker="Random forest", metric="top_precision:best subset", side=label)
    assert forest > 4 * get_metric(metrics, split=HOLDOUT, ranker="Random", side=label)


def test_the_open_questions_are_answered(metrics):
    def get_macro_f1(ranker, variant):
        return get_metric(metrics, split=HOLDOUT, ranker=ranker, metric=f"macro_f1:{variant}")

    for method in ("oversampling", "class weights"):
        assert get_macro_f1("LightGBM", method) > get_macro_f1("LightGBM", "no remedy")
    # The words give away the funny reviews, and nothing about the cool ones.
    assert 0.5 < get_macro_f1("Logistic regression", "n-grams") < get_macro_f1("Logistic regression", "both")


def test_verdicts_follow_the_planted_features(results):
    verdicts = results["ghenai_selection"].verdicts | results["ghenai_classification"].verdicts
    for claim in ("author_features", "accuracy", "rare_classes", "recommendation"):
        assert verdicts[claim]["leak-free"].outcome == Outcome.REPLICATES, claim
    # The star rating causes funny votes in Shopping, and the paper counts it as a business feature.
    assert verdicts["item_features"]["leak-free"].outcome == Outcome.FAILS


def test_categories_stay_text_and_synthetic_data_gets_no_headline(results):
    page = report.render_study(SHOPPING, results, is_synthetic=True, version="1.0")
    assert "&lt;img" in page and "<img" not in page and "\x1b" not in page
    assert report.SYNTHETIC_WARNING in page and "leak-free accuracy is" not in page
    assert "leak-free accuracy is" in report.render_study(SHOPPING, results, is_synthetic=False, version="1.0")
    metadata = {name: result.to_markdown() for name, result in results.items()}
    chart = base64.b64decode(metadata["ghenai_dataset"]["Figure 2: the top categories, by items"].split(",")[1][:-1])
    assert b"Shopping: 40" in chart and b"<img" not in chart
    assert "<img" not in str(metadata) and "goose" not in str(metadata)
