"""The user's own `features` columns in `NewReview.other`."""

import polars as pl
import pytest

from reviewrank_dagster.core.schemas import REVIEWS
from reviewrank_dagster.ranking.new_review import InvalidReviewError, NewReview, build_reviews_frame

SCHEMA = REVIEWS.schema | {
    "feature_has_photo": pl.Boolean(),
    "feature_skin_type": pl.String(),
    "feature_age": pl.Float64(),
}


def test_feature_is_accepted_by_its_setting_name_or_its_stored_name():
    reviews = [
        NewReview("a", "Fine.", other={"has_photo": True, "Skin Type": "dry", "feature_age": 31}),
        NewReview("a", "Good."),
    ]
    assert build_reviews_frame(reviews, SCHEMA).select("^feature_.*$").rows() == [
        (True, "dry", 31.0),
        (None, None, None),
    ]


@pytest.mark.parametrize(
    ("other", "message"),
    [({"age": "31"}, r"other\.age must be a number"), ({"photo": True}, r"other\.photo is not.*feature_has_photo")],
)
def test_invalid_feature_is_refused_by_name(other, message):
    with pytest.raises(InvalidReviewError, match=message):
        build_reviews_frame([NewReview("a", "Fine.", other=other)], SCHEMA)
