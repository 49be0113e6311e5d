"""The data of each item's page: its lists of reviews, its topics and its rating over time."""

import polars as pl

from reviewrank_dagster.core.database import select_matching
from reviewrank_dagster.ranking.vote_sort import build_vote_sort_key
from reviewrank_dagster.report.context import ReportContext
from reviewrank_dagster.report.excerpts import truncate_text

FIRST_PAGE_SIZE = 5
MAX_PICKS = {"favourable": 5, "critical": 5, "overall": 5, "funny": 1, "cool": 1}
MAX_QUOTE_LENGTH = 200
TIMELINE_BIN_COUNT = 12
# The lists of the sorts are named SORT_PREFIX + the sort's name. The other lists are named after a side.
SORT_PREFIX = "sort_"


def _select_first_page(reviews: pl.LazyFrame, name: str, sort_key: pl.Expr) -> pl.LazyFrame:
    """Reviews with equal `sort_key` are ordered newest first."""
    keys = ["sort_key", "date", "position"]
    candidates = reviews.with_columns(sort_key=sort_key)
    # The threshold avoids sorting all reviews.
    threshold = pl.col("sort_key").top_k(FIRST_PAGE_SIZE).min().over("item_id")
    return (
        candidates.filter(pl.col("sort_key") >= threshold)
        .sort(keys, descending=True, nulls_last=True)
        .select(
            "item_id", "review_id", list=pl.lit(SORT_PREFIX + name), rank=pl.int_range(1, pl.len() + 1).over("item_id")
        )
        .filter(pl.col("rank") <= FIRST_PAGE_SIZE)
    )


def select_list_entries(
    context: ReportContext, reviews: pl.DataFrame, picks: pl.DataFrame, item_ids: pl.Series, has_votes: bool
) -> pl.DataFrame:
    """Returns `item_id`, `review_id`, `list`, `rank`, `reasons` and `doubts` of the picks and the first pages."""
    candidates = select_matching(reviews.lazy().filter("has_text"), item_ids)
    sort_keys = {"newest": pl.col("date")}
    if has_votes:
        sort_keys["votes"] = build_vote_sort_key(pl.col("helpful_votes"), pl.col("total_votes"))
    lists = [
        select_matching(picks.lazy(), item_ids)
        .filter(pl.col("rank") <= pl.col("side").replace_strict(MAX_PICKS))
        .select("item_id", "review_id", "rank", "reasons", "doubts", list="side"),
        select_matching(context.scan_table("scores").filter(pl.col("rank") <= FIRST_PAGE_SIZE), item_ids).select(
            "item_id", "review_id", "rank", list=pl.lit(SORT_PREFIX + "reviewrank")
        ),
        *(_select_first_page(candidates, name, sort_key) for name, sort_key in sort_keys.items()),
    ]
    return pl.concat(lists, how="diagonal_relaxed").sort("item_id", "list", "rank").collect()


def _group_topics(topics: pl.LazyFrame, item_ids: pl.Series) -> pl.DataFrame:
    """Returns `item_id` and the list `topics`."""
    quote = truncate_text(pl.col("quote"), MAX_QUOTE_LENGTH)
    return (
        select_matching(topics, item_ids)
        .sort("item_id", "side", "rank")
        .select("item_id", topics=pl.struct("side", "topic", "review_count", quote=quote))
        .group_by("item_id")
        .agg("topics")
        .collect()
    )


def _group_rating_timelines(reviews: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Returns `item_id` and the list `timeline`: the mean day, mean rating and count in bins of equal duration."""
    day, first_day, last_day = (pl.col(name).dt.epoch("d") for name in ("date", "first_date", "last_date"))
    return (
        reviews.lazy()
        .drop_nulls(["date", "stars"])
        .join(items.lazy().select("item_id", "first_date", "last_date"), "item_id")
        .group_by("item_id", bin=(day - first_day) * TIMELINE_BIN_COUNT // (last_day - first_day + 1))
        .agg(day=day.mean().round().cast(pl.Int32), stars=pl.mean("stars").round(2), count=pl.len())
        .sort("item_id", "bin")
        .select("item_id", timeline=pl.struct("day", "stars", "count"))
        .group_by("item_id")
        .agg("timeline")
        .collect()
    )


def add_details(items: pl.DataFrame, reviews: pl.DataFrame, topics: pl.LazyFrame) -> pl.DataFrame:
    """Adds the lists `topics` and `timeline` to `items`."""
    for details in (_group_topics(topics, items["item_id"]), _group_rating_timelines(reviews, items)):
        items = items.join(details, "item_id", "left", maintain_order="left")
    return items
