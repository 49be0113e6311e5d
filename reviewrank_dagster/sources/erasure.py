"""Turns the ids given to `erase` into the values that the input log stores, and finds what they match."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.schemas import REVIEWS
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources.cleaning import install_functions


@dataclass(frozen=True)
class Erasure:
    # "review", "user", or "posting" for the item, author and time of a review.
    kind: str
    given_id: str
    stored_value: str


@dataclass(frozen=True)
class ErasureMatches:
    # The matched review ids of each erasure by review or by user.
    review_ids: dict[Erasure, list[str]]
    # The log entries with a row of one of those reviews.
    entry_ids: set[int]


def build_erasures(review_ids: Sequence[str], user_ids: Sequence[str], reviews_path: Path | None) -> list[Erasure]:
    """Normalizes the ids as the readers do. `reviews_path` is the published reviews table, if there is one."""
    with database.open_connection(None) as db:
        install_functions(db)
        if reviews_path:
            database.create_parquet_view(db, "published_reviews", reviews_path)
        else:
            db.register("published_reviews", pl.DataFrame(schema=REVIEWS.schema))
        parameters = {"reviews": list(review_ids), "users": list(user_ids)}
        rows = db.execute(database.load_sql("staging/erasure_keys"), parameters).fetchall()
    for kind, _, stored_value in rows:
        if stored_value is None:
            raise ReviewrankError(f"--{kind} is empty; expected an id.")
    return [Erasure(*row) for row in dict.fromkeys(rows)]


def find_matches(erasures: Sequence[Erasure], lineage_path: Path) -> ErasureMatches:
    rows = (
        database.scan_parquet(lineage_path)
        .select("review_id", "entry_id", stored_value="erased_values")
        .drop_nulls()
        .explode("stored_value")
        .filter(pl.col("stored_value").is_in([erasure.stored_value for erasure in erasures]))
        .collect()
    )
    matched_ids = dict(rows.group_by("stored_value").agg(pl.col("review_id").unique().sort()).rows())
    review_ids = {e: matched_ids.get(e.stored_value, []) for e in erasures if e.kind != "posting"}
    return ErasureMatches(review_ids, set(rows["entry_id"]))
