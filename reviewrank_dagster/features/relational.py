"""Runs sql/features. The tables with a row per review are in the order of `reviews`, so they align without joins."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import duckdb
import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.database import Connection, load_sql
from reviewrank_dagster.core.schemas import REVIEWS
from reviewrank_dagster.features.text_store import TextStore

FOLDS = 4
NO_FOLD = -1
FROM_VOTES = ("votes", "exposure_bands", "exposure")
WITHOUT_VOTES = ("review_features", "author_features", "item_features")
FEATURE_TABLES = (*WITHOUT_VOTES, "reputation_features", "history_features")
EXCLUDED_COLUMNS = ("title", "text", "liked", "disliked", "item_name", "city", "categories", "item_price")
PARAMETERS: dict[str, dict[str, object]] = {
    "dataset_facts": {"folds": FOLDS},
    "votes": {"folds": FOLDS},
}


def select_review_attributes(reviews: pl.LazyFrame, word_counts: pl.Series) -> pl.LazyFrame:
    """The columns that the SQL reads: no text, and the form's optional fields aggregated."""
    names = reviews.collect_schema().names()

    def count_filled(prefix: str) -> pl.Expr:
        filled = [pl.col(name).is_not_null() for name in names if name.startswith(prefix)]
        return pl.sum_horizontal(filled).cast(pl.Int32) if filled else pl.lit(None, pl.Int32)

    subscores = sorted(name for name in names if name.startswith("subscore_"))
    return reviews.select(
        *(name for name in REVIEWS.schema if name not in EXCLUDED_COLUMNS),
        "text_key",
        position=pl.int_range(pl.len()),
        title_length=pl.col("title").str.len_chars(),
        liked_disliked_parts=pl.sum_horizontal(pl.col("liked", "disliked").is_not_null()),
        detail_count=count_filled("detail_"),
        answer_count=count_filled("answer_"),
        subscores=pl.concat_list(subscores).list.drop_nulls() if subscores else pl.lit(None, pl.List(pl.Float64)),
        word_count=word_counts,
    )


@cache
def list_query_inputs(name: str) -> list[str]:
    """The tables that sql/features/NAME.sql reads."""
    # get_table_names accepts no parameters.
    return sorted(duckdb.get_table_names(re.sub(r"\$\w+", "0", load_sql(f"features/{name}"))))


def run_feature_query(db: Connection, name: str) -> pl.DataFrame:
    return database.fetch_frame(db, load_sql(f"features/{name}"), PARAMETERS.get(name))


def write_review_attributes(reviews: Path, text_features: Path, output_path: Path) -> None:
    word_counts = TextStore(text_features).scan_columns(["word_count"]).collect().to_series()
    database.write_table(select_review_attributes(database.scan_parquet(reviews), word_counts), output_path)


def write_feature_query(db: Connection, name: str, input_paths: Mapping[str, Path], output_path: Path) -> None:
    """Runs sql/features/NAME.sql on the Parquet files of `input_paths`, by table name."""
    for table, path in input_paths.items():
        db.execute(f"create or replace view {table} as from {database.format_parquet_source(path)}")
    database.write_query(db, load_sql(f"features/{name}"), output_path, PARAMETERS.get(name))
