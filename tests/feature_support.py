"""Builds features and models from a frame of reviews without Dagster, which is several times faster."""

import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.schemas import ITEMS, REVIEWS, USERS
from reviewrank_dagster.features import relational
from reviewrank_dagster.features.history import write_history_features
from reviewrank_dagster.features.reader import FeatureReader
from reviewrank_dagster.features.reputation import write_reputation_features
from reviewrank_dagster.features.text import TextMeasurer, write_text_features
from reviewrank_dagster.models.labels import build_training_set, get_targets
from reviewrank_dagster.models.training import fit_model

DATASET = Partition("shop")


def complete_table(rows, table):
    return pl.concat([pl.DataFrame(schema=table.schema), rows], how="diagonal_relaxed").cast(table.schema)


def complete_reviews(reviews):
    """Adds the missing columns of the `reviews` table, and `text_key`."""
    if reviews.schema.get("categories") == pl.String:
        reviews = reviews.with_columns(pl.col("categories").str.split(","))
    reviews = complete_table(reviews, REVIEWS)
    with database.open_connection(None) as db:
        db.register("reviews", reviews.select("text").to_arrow())
        return reviews.hstack(database.fetch_frame(db, "select md5_number_lower(text) as text_key from reviews"))


def write_feature_tables(directory):
    """Writes NAME.parquet for each table of the features group, from the canonical tables in `directory`."""
    queries = ("dataset_facts", *relational.FROM_VOTES, *relational.WITHOUT_VOTES)
    names = ("reviews", "users", "items", "text", "narrow_reviews", "history_features", "reputation_features", *queries)
    paths = {name: directory / f"{name}.parquet" for name in names}
    write_text_features(paths["reviews"], paths["text"])
    relational.write_review_attributes(paths["reviews"], paths["text"], paths["narrow_reviews"])
    sql_paths = paths | {"reviews": paths["narrow_reviews"]}
    with database.open_connection(None) as db:
        for name in queries:
            input_paths = {table: sql_paths[table] for table in relational.list_query_inputs(name)}
            relational.write_feature_query(db, name, input_paths, paths[name])
    write_history_features(paths["narrow_reviews"], paths["votes"], paths["history_features"])
    write_reputation_features(paths["votes"], paths["reputation_features"])
    parts = ("votes", "exposure", *relational.FEATURE_TABLES, "text", "reviews")
    return FeatureReader(paths["items"], paths["dataset_facts"], tuple(paths[name] for name in parts))


def build_features(reviews, directory):
    directory.mkdir(exist_ok=True)
    reviews = complete_reviews(reviews)
    reviews.write_parquet(directory / "reviews.parquet")
    pl.DataFrame(schema=USERS.schema).write_parquet(directory / "users.parquet")
    items = reviews.select(name for name in ITEMS.schema if name in reviews).unique("item_id", keep="first")
    complete_table(items, ITEMS).write_parquet(directory / "items.parquet")
    return write_feature_tables(directory)


def build_online_features(builder, reviews, **options):
    reviews = complete_reviews(reviews)
    measured = TextMeasurer().measure_reviews(reviews)
    with database.open_connection(None) as db:
        return builder.build(db.cursor, reviews, measured["word_count"], **options).hstack(measured)


def select_training_rows(reader):
    return build_training_set(reader, DATASET, 120_000)


def train_model(reader, tree_count=12):
    return fit_model(select_training_rows(reader), get_targets(reader.statistics), tree_count)
