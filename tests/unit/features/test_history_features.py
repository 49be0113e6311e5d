from contextlib import closing
from datetime import UTC, datetime

import polars as pl
import pytest
from feature_support import build_features, build_online_features, complete_reviews
from polars.testing import assert_frame_equal

from reviewrank_dagster import sample
from reviewrank_dagster.features.catalog import FEATURE_NAMES, TRAINABLE_FEATURES
from reviewrank_dagster.features.history import compute_history_features
from reviewrank_dagster.features.online import OnlineFeatureBuilder
from reviewrank_dagster.features.terms import TERM_IDS, TITLE_TERM_IDS

REVIEWS = sample.generate(600).sort("date")
IS_OLD = REVIEWS["date"] <= REVIEWS["date"][400]
MODEL_COLUMNS = [*TRAINABLE_FEATURES, TERM_IDS, TITLE_TERM_IDS]


@pytest.fixture(scope="module")
def all_features(tmp_path_factory):
    return build_features(REVIEWS, tmp_path_factory.mktemp("all")).read([*FEATURE_NAMES, *MODEL_COLUMNS])


@pytest.fixture(scope="module")
def old_reader(tmp_path_factory):
    return build_features(REVIEWS.filter(IS_OLD), tmp_path_factory.mktemp("old"))


@pytest.fixture(scope="module")
def builder(old_reader):
    builder = OnlineFeatureBuilder(old_reader.items.parent)
    yield builder
    builder.close()


def test_running_statistics_on_a_worked_example():
    dates = [datetime(2020, 1, day, tzinfo=UTC) for day in (9, 1, 5, 2)]
    reviews = pl.DataFrame(
        {
            "item_id": ["x", "x", "x", "y", "x"],
            "user_id": ["ann", "ann", None, "ann", None],
            "date": [*dates, None],
            "stars": [1.0, 5.0, None, 3.0, 3.0],
            "word_count": [63, 3, 15, 1, None],
            "language": ["en", "en", "de", "en", None],
        }
    ).with_columns(hours_used=None, tiebreak=0)
    expected = {
        "item_stars_mean_to_date": [3, 4, 4, 3, 3],
        "same_stars_share_to_date": [1 / 4, 1 / 2, None, 1, 1],
        "same_language_share_to_date": [2 / 4, 1 / 2, 1 / 3, 1, None],
        "relative_length_to_date": [4, 1, 2, 1, None],
        "earlier_reviews": [2, 0, 1, 0, None],
        "days_since_previous": [4, None, 4, None, None],
        "days_since_first": [8, 0, 4, 0, None],
        "author_review_count_to_date": [3, 1, None, 2, None],
        "author_stars_std_to_date": [(8 / 3) ** 0.5, 0, None, 1, None],
        "author_days_since_previous": [7, None, None, 1, None],
    }
    features = compute_history_features(reviews)
    for name, values in expected.items():
        assert features[name].to_list() == pytest.approx(values, abs=1e-5), name


def test_later_reviews_change_no_input_of_a_new_model(all_features, old_reader):
    assert_frame_equal(old_reader.read(MODEL_COLUMNS), all_features.filter(IS_OLD)[MODEL_COLUMNS], check_exact=True)
    assert not old_reader.read(["later_reviews"]).equals(all_features.filter(IS_OLD).select("later_reviews"))


def test_online_features_equal_those_of_training(all_features, builder):
    online = build_online_features(builder, REVIEWS.filter(~IS_OLD))
    # The dataset's means are those of the release.
    columns = [name for name in all_features.columns if not name.startswith("all_")]
    assert_frame_equal(online[columns], all_features.filter(~IS_OLD)[columns])


@pytest.mark.parametrize("user_id", [REVIEWS["user_id"].mode().min(), "unknown", None])
def test_one_online_review_has_its_training_features(user_id, builder, tmp_path):
    review = REVIEWS.tail(1).with_columns(user_id=pl.lit(user_id, pl.String), helpful_votes=None, total_votes=None)
    expected = build_features(pl.concat([REVIEWS.filter(IS_OLD), review], how="vertical_relaxed"), tmp_path)
    online = build_online_features(builder, review, columns=[*MODEL_COLUMNS, "feature_absent"])
    assert_frame_equal(online[MODEL_COLUMNS], expected.read(MODEL_COLUMNS).tail(1))
    assert online["feature_absent"].to_list() == [None]


def test_a_stored_review_with_a_vote_count_has_its_training_exposure(tmp_path):
    reviews = REVIEWS.with_columns(total_votes=None, item_id=pl.format("item-{}", pl.int_range(pl.len()) % 200))
    expected = build_features(reviews, tmp_path).read(["helpful_exposure"])
    index = reviews["helpful_votes"].arg_max()
    with closing(OnlineFeatureBuilder(tmp_path)) as builder:
        online = build_online_features(builder, reviews[index])
    assert online["helpful_exposure"].item() == expected.item(index, 0) > 0


def test_a_voted_copy_of_a_stored_text_gets_its_fold(builder, old_reader):
    stored = old_reader.read(["fold"]).hstack(REVIEWS.filter(IS_OLD)).filter(pl.col("text").is_unique())
    stored = stored.unique("fold", keep="first")
    copies = stored.drop("fold").with_columns(
        review_id="copy-" + pl.col("review_id"), item_id=pl.lit("new"), user_id=None, date=REVIEWS["date"].max()
    )
    assert len(copies) > 1
    assert build_online_features(builder, copies)["fold"].equals(stored["fold"])


def test_the_batch_size_changes_nothing(sample_reviews, monkeypatch):
    reviews = complete_reviews(sample_reviews.head(600)).with_columns(
        word_count=pl.col("text").str.len_chars(), tiebreak=pl.int_range(pl.len())
    )
    expected = compute_history_features(reviews)
    monkeypatch.setattr("reviewrank_dagster.features.history.BATCH_ROWS", 7)
    assert_frame_equal(compute_history_features(reviews), expected, check_exact=True)
