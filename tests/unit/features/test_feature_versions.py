"""A feature whose values change must get a new version, or stored models would be fed values of another definition."""

import json
import random
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from feature_support import build_features

from reviewrank_dagster.features.catalog import BY_NAME, FEATURE_NAMES
from reviewrank_dagster.features.terms import TERM_IDS, TITLE_TERM_IDS
from reviewrank_dagster.features.words import WORD_IDS
from reviewrank_dagster.models.text_model import WEIGHT_COUNTS, compute_text_scores

GOLDEN_PATH = Path(__file__).with_name("feature_checksums.json")
TOKENS = [
    "We",
    "didn't",
    "LOVE",
    "the",
    "beautiful,",
    "café.",
    "you",
    "no",
    "my",
    "3.5",
    "ok!",
    "why?",
    "www.a.b",
    "\n\n",
]


def generate_reviews():
    # Only `random()` is guaranteed to give the same sequence in every Python version.
    generator = random.Random(0)

    def choose(*values):
        return values[int(generator.random() * len(values))]

    def generate_text(max_length):
        return " ".join(choose(*TOKENS) for _ in range(choose(*range(1, max_length))))

    return pl.DataFrame(
        {
            "review_id": str(index),
            "item_id": (item := choose("a", "b", "c")),
            "user_id": choose("ann", "bo", "cy", None),
            "date": choose(None, *(datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=99 * n) for n in range(30))),
            "stars": choose(1.0, 2.0, 3.5, 5.0, None),
            "title": choose(generate_text(4), None),
            "text": generate_text(40),
            "city": item.upper(),
            "categories": [item * 2],
            "item_price": float(ord(item)),
            "total_votes": choose(4, 9),
            "language": choose("EN", "de", None),
            **{name: choose(0, 1, 4) for name in ("helpful_votes", "funny_votes", "cool_votes")},
            **{name: choose(1, 3, 4, None) for name in ("subscore_a", "subscore_b", "hours_used")},
            **{name: choose(1, 20, None) for name in ("user_review_count", "user_items_owned")},
            **{name: choose("yes", None) for name in ("liked", "disliked", "detail_a", "answer_a")},
            **{name: choose(True, False, None) for name in ("verified", "incentivized")},
        }
        for index in range(80)
    )


def compute_checksum(column):
    """A weighted sum, so that rounding differences between processors stay within a tolerance."""
    if column.dtype == pl.String:
        column = pl.Series([value and zlib.crc32(value.encode()) % 100 for value in column])
    return float((column.cast(pl.Float64).fill_null(-7).to_numpy() * np.sqrt(np.arange(1, len(column) + 1))).sum())


def compute_checksums(directory):
    rows = build_features(generate_reviews(), directory).read([*FEATURE_NAMES, WORD_IDS, TERM_IDS, TITLE_TERM_IDS])
    for name, count in WEIGHT_COUNTS.items():
        weights = (np.arange(count, dtype=np.float32) % 1009)[:, None]
        rows = rows.with_columns(pl.Series(name, compute_text_scores(name, rows, weights)[:, 0]))
    # The same function computes both, from other weights.
    rows = rows.with_columns(sentiment_score="term_score")
    return {f"{name} v{feature.version}": compute_checksum(rows[name]) for name, feature in BY_NAME.items()}


def test_each_feature_version_keeps_its_values(tmp_path):
    """Add an entry to feature_checksums.json for a new feature or version. Never edit an existing entry."""
    expected, actual = json.loads(GOLDEN_PATH.read_text()), compute_checksums(tmp_path)
    assert actual == pytest.approx({key: expected.get(key) for key in actual}, rel=1e-6, abs=1e-4)
