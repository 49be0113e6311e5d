import numpy as np
import polars as pl
import pytest
from support import read_published_table, run_assets, write_dataset

from reviewrank_dagster import sample
from reviewrank_dagster.api import NewReview, Ranker
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.models.leakage import reject_leaking_features

RANDOM = np.random.default_rng(0)
TOTAL_VOTES = RANDOM.geometric(0.15, 2000)
VOTES = pl.DataFrame(
    {"helpful_votes": RANDOM.binomial(TOTAL_VOTES, RANDOM.beta(3, 1, 2000)), "total_votes": TOTAL_VOTES}
)
NOISE = pl.lit(pl.Series(RANDOM.normal(size=2000)))
SHARE = pl.col("helpful_votes") / pl.col("total_votes")
LEAKS = {
    "noisy share": SHARE + 0.05 * NOISE,
    "flag": SHARE >= 0.75,
    "category": pl.when(SHARE > 0.8).then(pl.lit("b")).when(SHARE > 0.4).then(pl.lit("c")).otherwise(pl.lit("a")),
    "down votes": pl.col("total_votes") - pl.col("helpful_votes"),
    "rank by votes": pl.col("helpful_votes").rank(descending=True),
    "null pattern": pl.when(pl.col("helpful_votes") > 3).then(NOISE),
}
VALID_FEATURES = {
    "strong signal": SHARE + 0.3 * NOISE,
    "unique id": pl.int_range(pl.len()).cast(pl.String),
    "rare flag": pl.col("helpful_votes").rank("ordinal", descending=True) <= 3,
    "null": pl.lit(None, pl.String),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_derived_from_the_votes_is_rejected(name):
    with pytest.raises(ReviewrankError, match="The feature rating is a leak"):
        reject_leaking_features(VOTES.with_columns(feature_rating=LEAKS[name]), [Target("helpful", "share")])


@pytest.mark.parametrize("name", VALID_FEATURES)
def test_another_column_is_accepted(name):
    rows = VOTES.with_columns(feature_rating=VALID_FEATURES[name])
    assert reject_leaking_features(rows, [Target("helpful", "share")]) is None


def test_custom_columns_reach_batch_and_online_scores(data_directory):
    random = np.random.default_rng(0)
    has_photo, skin_type = random.random(900) < 0.5, random.choice(["dry", "oily", "normal"], 900)
    votes = random.binomial(6, 0.4 + 0.2 * has_photo + 0.2 * (skin_type == "oily"))
    reviews = sample.generate(900).with_columns(
        has_photo=has_photo, skin_type=skin_type, helpful_votes=votes, total_votes=6
    )
    dataset = write_dataset(data_directory, reviews, settings='features = ["has_photo", "skin_type"]\ntrees = 30')
    run_assets(dataset)
    scores = read_published_table(dataset, "scores").join(read_published_table(dataset, "features"), "review_id")
    assert scores.select(pl.corr("predicted", pl.col("feature_has_photo").cast(pl.Int8))).item() > 0.5
    ranker = Ranker(dataset.name, data_directory.root)
    low, photo, both, _ = (
        ranker.score(NewReview("place-0", "A quiet room.", 4, other=other)).predicted
        for other in (
            {"feature_has_photo": False, "feature_skin_type": "dry"},
            {"feature_has_photo": True, "feature_skin_type": "dry"},
            {"feature_has_photo": True, "feature_skin_type": "oily"},
            {},
        )
    )
    ranker.close()
    assert low + 0.08 < photo < both - 0.08
