"""The splits, labels, learners and statistics, on arrays small enough to check by hand."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from reviewrank_dagster.study import selection, splits
from reviewrank_dagster.study.ghenai import dataset as ghenai
from reviewrank_dagster.study.ghenai.classification import select_recommendations
from reviewrank_dagster.study.ghenai.scoring import Score, build_learners
from reviewrank_dagster.study.instances import Fold
from reviewrank_dagster.study.learners import predict_probabilities
from reviewrank_dagster.study.omahony import dataset as omahony
from reviewrank_dagster.study.omahony.classification import LEARNERS
from reviewrank_dagster.study.omahony.recommendation import (
    compute_baseline_scores,
    compute_p_values,
    select_top_reviews,
)
from reviewrank_dagster.study.ripper import RuleList

ALL_LEARNERS = LEARNERS | build_learners(9)


def build_fold(x, y):
    rows = np.arange(len(x))
    train, test = rows[: len(x) // 2], rows[len(x) // 2 :]
    return Fold(train, test, x[train], y[train], x[test])


@pytest.fixture
def rule_data():
    """Class 1 is where column 1 is high and column 3 is low. Column 0 has missing values."""
    x = np.random.default_rng(1).random((1200, 6))
    x[::5, 0] = np.nan
    return x, ((x[:, 1] > 0.3) & (x[:, 3] < 0.7)).astype(int)


def test_folds_test_every_row_once_and_keep_items_whole():
    rng = np.random.default_rng(0)
    labels, items, indices = rng.integers(0, 2, 500), rng.integers(0, 40, 500), np.arange(100, 500)
    for groups in (items, None):
        folds = splits.split_k_fold(indices, labels, groups)
        assert len(folds) == 10 and sorted(np.concatenate([test for _, test in folds])) == list(indices)
        assert all(sorted([*train, *test]) == list(indices) for train, test in folds)
    assert not any(set(items[train]) & set(items[test]) for train, test in splits.split_k_fold(indices, labels, items))
    assert np.ptp([labels[test].sum() for _, test in splits.split_k_fold(indices, labels, None)]) <= 1


def test_resampling_balances_the_classes():
    labels = np.repeat([0, 1, 2], [20, 3, 5])
    undersampled, oversampled = splits.undersample(labels), splits.oversample(labels)
    assert list(np.bincount(labels[undersampled])) == [3, 3, 3] and len(set(undersampled)) == 9
    assert list(np.bincount(labels[oversampled])) == [20, 20, 20] and len(set(oversampled)) == 28


def test_helpful_is_three_quarters_of_five_votes_or_more():
    votes = [(6, 8)] * 40 + [(5, 7)] * 30 + [(4, 4)] * 50
    reviews = pl.DataFrame(votes, ["helpful_votes", "total_votes"], orient="row").with_row_index("tiebreak")
    sampled = omahony.sample_balanced_classes(reviews.with_columns(text_key="tiebreak"))
    assert sorted(sampled.group_by("total_votes", "label").len().rows()) == [(7, False, 30), (8, True, 30)]


def test_the_label_is_the_kind_with_most_votes_and_a_tie_for_most_has_none():
    votes = [(3, 1, 1), (0, 2, 1), (0, 0, 1), (2, 2, 0), (1, 1, 1), (4, None, 0)]
    labelled = ghenai.add_labels(
        pl.DataFrame(votes, list(ghenai.VOTE_COLUMNS_BY_CLASS.values()), orient="row"),
        list(ghenai.VOTE_COLUMNS_BY_CLASS),
    )
    assert labelled.select("label", "votes").rows() == [(0, 5), (1, 3), (2, 1), (None, 4), (None, 3)]


@pytest.mark.parametrize("name", ALL_LEARNERS)
def test_a_learner_learns_a_simple_rule_deterministically(name, rule_data):
    fold = build_fold(*rule_data)
    actual = predict_probabilities(ALL_LEARNERS[name], fold, 2)
    assert roc_auc_score(rule_data[1][fold.test], actual[:, 1]) > 0.95
    assert np.allclose(actual.sum(axis=1), 1) and np.array_equal(
        actual, predict_probabilities(ALL_LEARNERS[name], fold, 2)
    )


@pytest.mark.parametrize("name", ALL_LEARNERS)
def test_a_learner_predicts_the_prior_when_no_feature_is_known_or_varies(name):
    x, y = np.tile([np.nan, 1.0], (80, 1)), np.arange(80) % 2
    assert np.allclose(predict_probabilities(ALL_LEARNERS[name], build_fold(x, y), 2), 0.5, atol=0.15)


def test_a_class_that_training_lacks_gets_no_confidence(rule_data):
    x, y = rule_data
    actual = predict_probabilities(ALL_LEARNERS["Naive Bayes"], build_fold(x, 2 * y), 3)
    assert not actual[:, 1].any() and set(actual.argmax(axis=1)) == {0, 2}


def test_ripper_recovers_the_rule(rule_data):
    rule_list = RuleList.fit(*rule_data)
    rule = [(condition.feature, round(condition.threshold, 1), condition.above) for condition in rule_list.rules[0]]
    assert rule == [(1, 0.3, True), (3, 0.7, False)]
    assert rule_list.row_counts.sum() == 1200 and rule_list.positive_counts.sum() == rule_data[1].sum()


@pytest.mark.parametrize("method", selection.SELECTION_METHODS)
def test_a_selection_method_ranks_the_informative_features_first(method, rule_data):
    ranked = selection.SELECTION_METHODS[method](*rule_data)
    assert set(ranked[:2]) == {1, 3} and sorted(ranked) == list(range(6))


def test_information_gain_is_in_bits():
    y = np.arange(100) % 2
    assert selection.compute_information_gains(np.column_stack([y, np.ones(100)]), y) == pytest.approx([1, 0])


def test_macro_f1_shows_what_accuracy_hides():
    always_useful = Score(None, np.repeat([0, 1, 2], [98, 1, 1]), np.zeros(100, int), 3)
    assert always_useful.confusion.tolist() == [[98, 0, 0], [1, 0, 0], [1, 0, 0]]
    assert always_useful.f_scores == pytest.approx([196 / 198, 0, 0])
    assert always_useful.macro_f1 == pytest.approx(0.33, abs=0.001)


def test_recommendations_are_the_most_confident():
    assert list(select_recommendations(np.array([0.9, 0.1, 0.8, 0.2]), relevant_count=2)) == [0, 2]
    assert len(select_recommendations(np.arange(200.0), relevant_count=100)) == 50
    candidates = pl.DataFrame({"item_number": [2, 2, 1, 1], "helpfulness": [0.1, 0.2, 0.3, 0.4]}).with_row_index()
    assert list(select_top_reviews(candidates, np.array([0, 1, 5, 5]))) == [0.3, 0.2]


def test_stars_then_longest_breaks_ties_by_word_count():
    rows = pl.DataFrame({"stars": [5, 4, 5, None], "word_count": [10, 900, 20, 1000]})
    scores = compute_baseline_scores(rows.with_columns(date=pl.lit(None, pl.Datetime)))
    assert list(np.argsort(-scores["Stars, then longest"])) == [2, 0, 1, 3] and "Date" not in scores


def test_tukey_tells_which_baseline_differs():
    helpfulness = np.linspace(0.6, 1, 30)
    actual = compute_p_values(helpfulness, {"Date": helpfulness[::-1], "Random": helpfulness - 0.3})
    assert actual["tukey_p:date"] > 0.9 and actual["tukey_p:random"] < 0.001
    assert actual["anova_p"] == pytest.approx(stats.f_oneway(helpfulness, helpfulness, helpfulness - 0.3).pvalue)
    assert compute_p_values(np.ones(5), {"Random": np.ones(5)}) == {}
