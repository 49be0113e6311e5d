"""Literal features contain the label, and leak-free ones and the shipped model's predictions do not."""

import numpy as np
import polars as pl
import pytest
from study_support import open_feature_reader, run_experiments

from reviewrank_dagster.core import database
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.study import splits
from reviewrank_dagster.study.experiments import LEAK_FREE, LITERAL, ExperimentContext
from reviewrank_dagster.study.instances import Instances
from reviewrank_dagster.study.learners import fit_naive_bayes
from reviewrank_dagster.study.omahony import recommendation
from reviewrank_dagster.study.omahony.classification import select_feature_group
from reviewrank_dagster.study.omahony.dataset import FEATURE_TITLES
from reviewrank_dagster.study.omahony.recommendation import split_by_item
from reviewrank_dagster.study.omahony.shipped_model import predict_with_shipped_model

CHANGED_ITEM = "place-0"


@pytest.fixture(scope="module")
def reviews(sample_reviews):
    return sample_reviews.head(2000)


@pytest.fixture(scope="module")
def prepare(tmp_path_factory):
    """Returns a function from reviews to their experiment context and instances."""

    def prepare_reviews(reviews):
        directory = tmp_path_factory.mktemp("protocols")
        reader = open_feature_reader(directory, reviews)
        run_experiments(reader, directory, ["omahony_dataset"])
        context = ExperimentContext(reader, Partition("shop"), Settings(trees=10), db, {}, directory)
        return context, Instances(directory / "omahony_dataset", FEATURE_TITLES)

    with database.open_connection(None) as db:
        yield prepare_reviews


@pytest.fixture(scope="module")
def prepared(prepare, reviews):
    return prepare(reviews)


@pytest.fixture(scope="module")
def changed(prepare, reviews):
    """With CHANGED_ITEM's helpful shares moved to 0 or 1. No label changes, so the same reviews are sampled."""
    is_helpful = pl.col("helpful_votes") >= 0.75 * pl.col("total_votes")
    votes = pl.when(item_id=CHANGED_ITEM).then(pl.col("total_votes") * is_helpful).otherwise("helpful_votes")
    return prepare(reviews.with_columns(helpful_votes=votes))


@pytest.fixture
def instances(prepared):
    return prepared[1]


def test_literal_reputation_is_over_all_reviews_and_leak_free_over_earlier_ones(instances, reviews):
    column = instances.features.index("author_helpfulness_mean")
    literal, leak_free = (instances.build_full_fold(protocol).x[:, column] for protocol in (LITERAL, LEAK_FREE))
    voted = reviews.filter(pl.col("total_votes") > 0)
    voted = voted.with_columns(share=pl.col("helpful_votes") / pl.col("total_votes"))
    assert not np.isnan(leak_free[:40]).all()
    for index, (author, date) in enumerate(instances.rows.select("user_id", "date").head(40).rows()):
        authored = voted.filter(user_id=author)
        earlier = authored.filter(pl.col("date").dt.replace_time_zone(None) < date.replace(tzinfo=None))["share"].mean()
        assert literal[index] == pytest.approx(authored["share"].mean(), abs=1e-6)
        assert leak_free[index] == pytest.approx(np.nan if earlier is None else earlier, abs=1e-6, nan_ok=True)


def test_held_out_votes_change_literal_training_but_not_leak_free(instances, changed):
    is_held_out = (instances.rows["item_id"] == CHANGED_ITEM).to_numpy()
    train, test, changed_instances = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out), changed[1]
    assert instances.rows["text_key"].equals(changed_instances.rows["text_key"])
    for protocol, is_equal in ((LEAK_FREE, True), (LITERAL, False)):
        before, after = (variant.build_fold(protocol, train, test).x for variant in (instances, changed_instances))
        assert np.array_equal(before, after, equal_nan=True) == is_equal


def test_the_shipped_model_s_prediction_ignores_the_item_s_own_votes(prepared, changed, reviews):
    context, instances = prepared
    changed_context, _ = changed
    row_indices = instances.rows["position"].to_numpy()
    (before, is_starter), (after, _) = (
        predict_with_shipped_model(variant, row_indices) for variant in (context, changed_context)
    )
    # An author's earlier review of the same item is a legitimate input, so such authors are excluded.
    repeat_authors = reviews.filter(item_id=CHANGED_ITEM).filter(pl.col("user_id").is_duplicated())["user_id"].implode()
    is_own = instances.rows.select((pl.col("item_id") == CHANGED_ITEM) & ~pl.col("user_id").is_in(repeat_authors))
    is_own = is_own.to_series().to_numpy()
    assert not is_starter and is_own.any() and not np.array_equal(before, after)
    assert np.array_equal(before[is_own], after[is_own])


def test_only_leak_free_folds_hold_items_out_whole(instances, monkeypatch):
    monkeypatch.setattr(splits, "FOLD_COUNT", 2)
    for protocol, is_disjoint in ((LEAK_FREE, True), (LITERAL, False)):
        fold = instances.build_folds(protocol)[0]
        assert set(instances.items[fold.train]).isdisjoint(instances.items[fold.test]) == is_disjoint


def test_leak_free_selection_sees_only_the_training_fold(instances):
    fold = instances.build_fold(LEAK_FREE, np.arange(300), np.arange(300, 400))
    # The label, copied into this fold's training rows and nowhere else.
    fold.x[:, -1] = fold.y
    for protocol, is_selected in ((LEAK_FREE, True), (LITERAL, False)):
        (selected,) = select_feature_group("IG", instances, protocol, [fold])
        assert selected.x.shape[1] == 9 and np.array_equal(selected.x[:, 0], fold.y) == is_selected


def test_items_are_held_out_one_at_a_time_on_request(prepare, sample_reviews, tmp_path, monkeypatch):
    monkeypatch.setattr(recommendation, "LEARNERS", {"RIPPER": fit_naive_bayes})
    context, instances = prepare(
        sample_reviews.filter(pl.col("item_id").is_in([f"place-{index}" for index in range(4)]))
    )
    item_splits = split_by_item(instances, np.array([1, 3]), one_at_a_time=True)
    assert [(set(instances.items[train]), set(instances.items[test])) for train, test in item_splits] == [
        ({2, 3, 4}, {1}),
        ({1, 2, 4}, {3}),
    ]
    names = ["omahony_dataset", "omahony_recommendation"]
    result = run_experiments(context.feature_reader, tmp_path, names, leave_one_item_out=True)[names[1]]
    assert "one at a time" in result.blocks[0].text and result.metric_rows


def test_only_the_study_reads_the_literal_features():
    modules = database.PACKAGE_DIRECTORY.rglob("*.py")
    assert [path.name for path in modules if "literal_reputation" in path.read_text()] == ["instances.py"]
