from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from support import read_published_table

from reviewrank_dagster.api import NewReview, Ranker, Score
from reviewrank_dagster.cli.inspect import ingest_temporarily
from reviewrank_dagster.core.table_files import list_text_paths
from reviewrank_dagster.errors import ReviewrankError


@pytest.fixture(scope="module")
def ranker(published_sample):
    return Ranker(published_sample.name, published_sample.data_directory.root)


def test_scoring_stored_reviews_again_gives_their_published_scores(sample_copy, sample_reviews, cli, tmp_path):
    sample_reviews.sample(40, seed=0).write_csv(tmp_path / "again.csv")
    cli("score", sample_copy.name, tmp_path / "again.csv", "-o", tmp_path / "scores.parquet")
    again = pl.read_parquet(tmp_path / "scores.parquet")
    assert len(again) == 40
    # `rank` also depends on the item's topics, which are not recomputed for new reviews.
    expected = read_published_table(sample_copy, "scores").join(again, "review_id", "semi")
    assert_frame_equal(again.drop("rank"), expected.drop("rank"), check_row_order=False)
    ranks = again.join(expected, "review_id")
    assert ranks.select(pl.corr("rank", "rank_right", method="spearman")).item() > 0.9


def test_a_file_of_many_row_groups_gets_the_scores_of_one_call(ranker, sample_reviews, tmp_path):
    col, rows = pl.col, sample_reviews.sample(600, seed=0, shuffle=True).with_row_index()
    rows = rows.select(
        # A third replace stored reviews. All copy a stored text, under another item and author.
        review_id=pl.when(col("index") % 3 == 0).then("review_id").otherwise("new-" + col("review_id")),
        item_id=col("item_id").reverse(),
        user_id=col("user_id").gather(col("index") % 20),
        **{name: name for name in ("text", "stars", "date", "helpful_votes", "total_votes")},
    )
    # One item has only ratings, enough to fill a row group.
    ratings = pl.select(review_id=pl.format("rating-{}", pl.int_range(150)), item_id=pl.lit("z-unwritten"), stars=4)
    pl.concat([rows, ratings], how="diagonal_relaxed").write_parquet(tmp_path / "new.parquet")
    with ingest_temporarily(tmp_path / "new.parquet", None) as (_, directory):
        (text_path,) = list_text_paths(directory / "reviews.parquet")
        pq.write_table(pq.read_table(text_path), text_path, row_group_size=70)
        from_file = ranker.score_ingested(directory)
    votes = ["helpful_votes", "total_votes"]
    reviews = [NewReview(**row) for row in rows.select(pl.exclude(votes), other=pl.struct(votes)).iter_rows(named=True)]
    assert [Score(**row) for row in from_file.iter_rows(named=True)] == ranker.score_many(reviews)


def test_a_rating_without_text_gets_no_score(ranker, tmp_path):
    (tmp_path / "new.csv").write_text("review_id,item_id,stars,text\n1,place-0,4,\n2,place-1,2,Loud and dirty.\n")
    with ingest_temporarily(tmp_path / "new.csv", None) as (_, directory):
        assert ranker.score_ingested(directory)["review_id"].to_list() == ["2"]


def test_a_file_whose_reviews_are_all_rejected_gets_no_scores(ranker, tmp_path):
    (tmp_path / "new.csv").write_text("review_id,item_id,stars,text,approved\n1,place-0,4,Quiet and clean.,false\n")
    with ingest_temporarily(tmp_path / "new.csv", None) as (_, directory):
        assert ranker.score_ingested(directory).is_empty()


def test_a_detailed_new_review_outranks_a_bare_one(ranker, sample_reviews):
    detailed = max(sample_reviews["text"], key=len) + " Lovely."
    good, bare = ranker.score_many(
        [NewReview("place-3", text, 5, "author-1") for text in (detailed, "Fine, I guess so.")]
    )
    assert good.predicted == good.score > bare.predicted
    assert good.rank < bare.rank
    assert good.model == "synthetic-sample v1"


def test_a_new_item_and_author_are_scored_and_markup_is_cleaned_as_in_training(ranker):
    plain = NewReview("new-place", "Fish & chips\nwere good.", other={"subscore_food": 4, "city": "Lisbon"})
    marked = NewReview("new-place", " Fish &amp; chips<br>were good. ", date=plain.date, other=plain.other)
    assert ranker.score(plain).rank == 1
    assert ranker.score(plain).predicted == ranker.score(marked).predicted


def test_threads_that_share_a_ranker_get_the_same_answers(ranker, sample_reviews):
    reviews = [NewReview(item, text, 4) for item, text in sample_reviews.select("item_id", "text").head(24).rows()]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ranker.score, reviews)) == [ranker.score(review) for review in reviews]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"text": " "}, "^text is empty"),
        ({"text": "<br>"}, r"^reviews\[0\].text is empty"),
        ({"text": "\ud800"}, "^text holds an unpaired surrogate"),
        ({"item_id": None}, "^item_id is empty"),
        ({"stars": 9}, "^stars must be from 1 to 5"),
        ({"stars": float("nan")}, "^stars must be from 1 to 5"),
        ({"stars": "4"}, "^stars must be a number"),
        ({"date": "2024-01-01"}, "^date must be a datetime"),
        ({"date": datetime.min}, "^date must be in the years"),
        ({"other": None}, "^other must be a mapping"),
        ({"other": {"colour": 1}}, "other.colour is not a column"),
        ({"other": {"feature_colour": 1}}, "other.feature_colour is not a column"),
        ({"other": {"stars": 1}}, "^other.stars is a field"),
        ({"other": {"verified": "yes"}}, "^other.verified must be true or false"),
        ({"other": {"categories": "tents"}}, "^other.categories must be a list"),
        ({"other": {"total_votes": 10**400}}, "^other.total_votes must be from 0"),
        ({"other": {"helpful_votes": 1.5}}, "^other.helpful_votes must be an integer"),
        ({"other": {"helpful_votes": 100, "total_votes": 2}}, "^other.helpful_votes is 100, more than total_votes"),
    ],
)
def test_invalid_review_raises_an_error_that_names_the_field(ranker, fields, message):
    with pytest.raises(ReviewrankError, match=message):
        ranker.score(NewReview(**{"item_id": "place-3", "text": "Fine.", **fields}))


def test_invalid_batch_raises_an_error_that_names_the_index(ranker, tmp_path):
    review = NewReview("place-3", "Fine.")
    for reviews, message in [([review, review], r"reviews\[1\].review_id"), ([{}], r"reviews\[0\]"), (3, "reviews")]:
        with pytest.raises(ReviewrankError, match=message):
            ranker.score_many(reviews)
    with pytest.raises(ReviewrankError):
        ranker.score_ingested(tmp_path)


def test_values_from_a_database_driver_or_numpy_equal_the_builtin_types(ranker):
    text = "The room was clean, but the lift was broken."
    builtin = NewReview("place-3", text, 4.0, "7", None, "8", datetime(2024, 1, 2), {"helpful_votes": 3})
    converted = NewReview("place-3", text, Decimal(4), 7, "", np.int64(8), date(2024, 1, 2), {"helpful_votes": 3.0})
    assert ranker.score(converted) == ranker.score(builtin)


def test_a_new_review_that_discloses_an_incentive_ranks_lower(ranker, sample_reviews):
    text = max(sample_reviews["text"], key=len)
    paid, gifted = (
        ranker.score(NewReview("place-3", f"{text} {ending}", 5))
        for ending in ("I paid for this product myself.", "I received this product for free.")
    )
    assert gifted.rank > paid.rank + 10
