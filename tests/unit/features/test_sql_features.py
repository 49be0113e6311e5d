"""Given rows and expected rows."""

from datetime import UTC, datetime

import polars as pl
import pytest
from feature_support import build_features

from reviewrank_dagster.features.catalog import FEATURE_NAMES, FEATURES


def test_the_papers_features_on_a_worked_example(tmp_path):
    reviews = pl.DataFrame(
        {
            "review_id": ["a", "b", "c", "d"],
            "item_id": ["x", "y", "x", "x"],
            "user_id": ["ann", "ann", "ann", "bo"],
            "date": [datetime(2020, 1, day, tzinfo=UTC) for day in (1, 2, 5, 9)],
            "stars": [5, 1, 3, 1],
            "text": ["One.", "Two.", "Three.", None],
            "helpful_votes": [6, 1, 0, 0],
            "total_votes": [6, 2, 0, 0],
            "funny_votes": [0, 4, 0, 0],
            "subscore_rooms": [None, None, 2, None],
            "subscore_value": [None, None, 4, None],
            "liked": [None, None, "the view", None],
            "detail_age": [None, None, "30", None],
        }
    )
    features = build_features(reviews, tmp_path).read(["review_id", *FEATURE_NAMES])
    row = features.filter(review_id="c").row(0, named=True)
    omahony = {"R1": 0.75, "R2": 0.25, "R3": 0.5, "SL1": 3, "SL2": 2, "SL3": 1, "SL4": 3, "SL5": 2, "SL6": 1}
    omahony |= {"ST1": 3, "ST2": 2, "ST3": 3, "ST4": 1, "ST5": 3, "ST6": 1.63299, "ST7": 3, "ST8": 1.63299}
    omahony |= {"C1": 1, "C2": 5, "C3": 0.25, "C4": 1, "C5": 1, "C6": None}
    assert {f.omahony: row[f.name] for f in FEATURES if f.omahony} == pytest.approx(omahony, abs=1e-5)
    ghenai = {id_: row[f.name] for f in FEATURES for id_ in f.ghenai}
    assert len(ghenai) == 32
    expected = {"U1": 3.5, "U2": 2.5, "U3": 2, "U4": 2, "U5": None, "U7": None, "U13": 0.5, "B2": None, "B4": 3}
    assert {id_: ghenai[id_] for id_ in expected} == expected
    assert (row["earlier_reviews"], row["days_since_previous"], row["days_to_next"]) == (1, 4, 4)
