"""A review's votes are in neither its own features nor the labels of the model that predicts it."""

from datetime import UTC, datetime

import polars as pl
import pytest
from feature_support import build_features, select_training_rows, train_model
from polars.testing import assert_frame_equal

from reviewrank_dagster import sample
from reviewrank_dagster.features.catalog import FEATURE_NAMES, REPUTATION

BASE = sample.generate(900).with_row_index()
# Every tenth review is posted again, with its votes, under another item and a day later.
COPIES = BASE.gather_every(10).with_columns(
    review_id=pl.col("review_id") + "-copy",
    item_id=pl.col("item_id").shift(1).backward_fill(),
    date=pl.col("date").dt.offset_by("1d"),
)
SHARES = pl.concat([BASE, COPIES]).drop("item_name", "city", "categories")
SITES = {
    "share": SHARES,
    "count": SHARES.drop("total_votes").with_columns(funny_votes=pl.col("helpful_votes") // 2),
    "one item": SHARES.drop("total_votes").with_columns(item_id=pl.lit("app")),
}


def compute_features_and_margins(reviews, directory):
    reader = build_features(reviews, directory)
    model = train_model(reader)
    rows = reader.read(["review_id", *FEATURE_NAMES, *model.input_columns])
    margins = {target: model.predict_margins(rows, target) for target in model.targets}
    return rows.with_columns(**margins).drop("helpful_votes").sort("review_id")


@pytest.mark.parametrize("site", SITES)
def test_changing_a_reviews_votes_changes_neither_its_features_nor_its_prediction(site, tmp_path):
    reviews = SITES[site]
    before = compute_features_and_margins(reviews, tmp_path)
    # The review with index 120 has a copy under another item.
    for index in (120, 453):
        is_changed = pl.col("index") == index
        changed = reviews.with_columns(
            pl.when(is_changed).then(77).otherwise(name).alias(name) for name in reviews.columns if "votes" in name
        )
        after = compute_features_and_margins(changed, tmp_path)
        is_own = pl.col("review_id").is_in(reviews.filter(is_changed)["review_id"].implode())
        assert_frame_equal(before.filter(is_own), after.filter(is_own), check_exact=True)
        assert not before["helpful"].equals(after["helpful"]), "the votes should reach the other folds' models"


def test_reputation_comes_only_from_the_authors_strictly_earlier_reviews(tmp_path):
    def build_review(name, day, helpful, text=None, user="ann"):
        date = day and datetime(2020, 1, day, tzinfo=UTC)
        return {"review_id": name, "item_id": name, "user_id": user, "date": date, "text": text or name} | {
            "helpful_votes": helpful,
            "total_votes": 10,
        }

    rows = [
        build_review("first", 1, 2),
        build_review("same-day-a", 2, 4),
        build_review("same-day-b", 2, 9),
        build_review("repost", 3, 2, text="first"),
        build_review("last", 4, 10),
        build_review("undated", None, 10),
        build_review("anonymous-1", 1, 10, user=None),
        build_review("anonymous-2", 2, 10, user=None),
    ]
    features = build_features(pl.DataFrame(rows), tmp_path).read(["review_id", *REPUTATION])
    assert dict(features.select("review_id", "author_helpfulness_mean").drop_nulls().iter_rows()) == pytest.approx(
        {"same-day-a": 0.2, "same-day-b": 0.2, "last": 0.5}
    )


def test_only_reputation_features_depend_on_any_votes(tmp_path):
    unvoted = SHARES.with_columns(helpful_votes=None, total_votes=None)
    tables = [build_features(reviews, tmp_path).read(FEATURE_NAMES).drop(REPUTATION) for reviews in (SHARES, unvoted)]
    assert_frame_equal(*tables, check_exact=True)


def test_a_text_under_several_items_is_never_on_both_sides_of_a_split(tmp_path):
    reader = build_features(SHARES, tmp_path)
    votes = reader.read(["is_cross_fold_duplicate", "text_key", "fold"])
    assert votes["is_cross_fold_duplicate"].any()
    assert votes.group_by("text_key").agg(pl.col("fold").n_unique())["fold"].max() == 1
    assert select_training_rows(reader).group_by("item_id").agg(pl.col("fold").n_unique())["fold"].max() == 1


@pytest.mark.parametrize("site", ["share", "count"])
def test_row_order_and_thread_count_do_not_change_the_results(tmp_path, monkeypatch, site):
    results = []
    for seed in (1, 2):
        monkeypatch.setenv("REVIEWRANK_THREADS", str(seed))
        results.append(compute_features_and_margins(SITES[site].sample(fraction=1, shuffle=True, seed=seed), tmp_path))
    assert_frame_equal(*results, check_exact=True)
