"""Runs the serving functions on hand-built reviews with given predictions, without Dagster or a model."""

import hashlib
import random
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from reviewrank_dagster.core.schemas import ITEMS, REVIEWS
from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.changes import find_changes
from reviewrank_dagster.ranking.outputs import build_recommendations, write_scores
from reviewrank_dagster.ranking.topics.build import write_topics

TARGETS = [Target("helpful", "share")]
TODAY = datetime(2026, 1, 1, tzinfo=UTC)
EXTRA_DEFAULTS = {"predicted": 0.7, "is_junk": False, "model": "shop v1"}


def compute_hash(text):
    return int.from_bytes(hashlib.md5(text.encode()).digest()[:8])


def generate_filler(seed):
    """A sentence of pseudo-words that no other seed shares."""
    generator = random.Random(seed)
    return "It is " + " and ".join("".join(generator.choices("bcdfghklmnpr", k=7)) for _ in range(12)) + "."


def make_review(review_id, text="", age_days=0, **columns):
    """`text` is followed by filler, so that reviews are not near-duplicates; `exact_text` is used as it is."""
    text = columns.pop("exact_text", f"{text} {generate_filler(review_id)}".strip())
    date = None if age_days is None else TODAY - timedelta(days=age_days)
    return {"review_id": review_id, "item_id": "a", "stars": 5, "text": text, "date": date, **EXTRA_DEFAULTS, **columns}


def make_reviews(prefix, count, text="", **columns):
    return [make_review(f"{prefix}{index}", text, **columns) for index in range(count)]


@dataclass(frozen=True)
class Release:
    directory: Path
    metadata: dict

    def read_table(self, name):
        return pl.read_parquet(self.directory / f"{name}.parquet")

    def list_picks(self, side="favourable", item_id="a"):
        return self.read_table("recommendations").filter(side=side, item_id=item_id)["review_id"].to_list()

    def count_topics(self, side="critical", item_id="a"):
        return dict(self.read_table("topics").filter(side=side, item_id=item_id).select("topic", "review_count").rows())

    def get_reasons(self, review_id):
        return self.read_table("recommendations").filter(review_id=review_id)["reasons"][0].split("; ")

    def list_changes(self, side="favourable"):
        return self.read_table("changes").filter(side=side).drop("item_id", "side").rows()


def build_release(parent_directory, reviews, previous=None, pick_count=3, **rules):
    directory = parent_directory / f"release-{len(list(parent_directory.glob('release-*')))}"
    directory.mkdir()
    rows = pl.DataFrame(reviews, {**REVIEWS.schema, "predicted": pl.Float64, "is_junk": pl.Boolean, "model": pl.String})
    rows = rows.with_columns(
        text_key=pl.Series([text and compute_hash(text) for text in rows["text"]], dtype=pl.UInt64),
        tiebreak=pl.Series(map(compute_hash, rows["review_id"]), dtype=pl.UInt64),
    )
    reviews_path, items_path = directory / "reviews.parquet", directory / "items.parquet"
    rows.select(*REVIEWS.schema, "text_key").write_parquet(reviews_path, row_group_size=50)
    rows.select(name for name in ITEMS.schema if name in rows).unique("item_id").write_parquet(items_path)
    rows.with_row_index("position").drop_nulls("text").select(
        *("review_id", "item_id", "position", "text_key", "tiebreak", *EXTRA_DEFAULTS),
        pl.col("^.*_votes$"),
        word_count=pl.col("text").str.count_matches(r"\S+"),
        input_hash=0,
    ).write_parquet(directory / "predictions.parquet")

    rules, previous_directory = PickRules(**rules), previous and previous.directory
    with tempfile.TemporaryDirectory() as temp_directory:
        metadata = write_topics(reviews_path, items_path, rules, directory, Path(temp_directory), previous_directory)
    metadata |= write_scores(
        directory, directory, reviews_path, TARGETS, rules, pick_count, directory, previous_directory
    )
    recommendations = build_recommendations(directory, directory, TARGETS)
    recommendations.write_parquet(directory / "recommendations.parquet")
    find_changes(recommendations, reviews_path, directory, previous_directory).write_parquet(
        directory / "changes.parquet"
    )
    return Release(directory, metadata)
