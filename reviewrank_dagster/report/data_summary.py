"""Statistics of the data itself: its items, its votes and its input problems."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from reviewrank_dagster.core.database import select_matching
from reviewrank_dagster.core.schemas import TEXT_KEY
from reviewrank_dagster.report.charts import Bar
from reviewrank_dagster.report.context import ReportContext
from reviewrank_dagster.report.excerpts import MAX_NAME_LENGTH, VOTE_COUNT, truncate_text

MAX_PROBLEM_KINDS = 20
RECENT_PERIOD = timedelta(days=365)
# Each of the two periods of a rating trend needs this many ratings.
MIN_TREND_RATINGS = 10
VOTED_BANDS = {
    "20 or more votes": VOTE_COUNT.ge(20),
    "5 to 19 votes": VOTE_COUNT.is_between(5, 19),
    "1 to 4 votes": VOTE_COUNT.is_between(1, 4),
}
VOTE_BANDS = {**VOTED_BANDS, "No votes": VOTE_COUNT.eq(0), "Votes unknown": VOTE_COUNT.is_null()}
HAS_TEXT = pl.col(TEXT_KEY).is_not_null()


@dataclass(frozen=True)
class DataSummary:
    item_count: int
    review_count: int
    voted_count: int
    mean_stars: float | None
    last_date: datetime | None
    # Review counts by the keys of VOTE_BANDS.
    vote_bands: dict[str, int]

    @property
    def vote_bars(self) -> list[Bar]:
        return [
            Bar(band, count / self.review_count, muted=band not in VOTED_BANDS)
            for band, count in self.vote_bands.items()
            if count
        ]


def load_review_attributes(context: ReportContext) -> pl.DataFrame:
    """Returns the partition's reviews without their text. `position` is the row index in `reviews`."""
    columns = ("review_id", "item_id", "date", "stars", "helpful_votes", "total_votes")
    reviews = context.scan_table("reviews").with_row_index("position").select("position", *columns, has_text=HAS_TEXT)
    if not context.partition.is_dataset_level:
        reviews = select_matching(reviews, context.feature_reader.read_item_ids(context.partition))
    return reviews.collect()


def summarize_items(context: ReportContext, reviews: pl.DataFrame) -> pl.DataFrame:
    """Returns one row per item that has a review with text, in descending order of `review_count`.

    `recent_stars` and `earlier_stars` are the mean ratings inside and before RECENT_PERIOD, which ends at `last_date`.
    """
    is_recent = pl.col("date") > pl.max("date").over("item_id") - RECENT_PERIOD
    periods = {"recent_stars": is_recent, "earlier_stars": ~is_recent}
    statistics = (
        reviews.lazy()
        .with_columns(
            **{name: pl.when(condition).then("stars") for name, condition in periods.items()},
            **{name: condition & pl.col("has_text") for name, condition in VOTE_BANDS.items()},
        )
        .group_by("item_id")
        .agg(
            pl.sum(*VOTE_BANDS),
            pl.mean(*periods),
            review_count=pl.sum("has_text"),
            rating_count=pl.count("stars"),
            mean_stars=pl.mean("stars"),
            first_date=pl.min("date"),
            last_date=pl.max("date"),
            has_trend=pl.min_horizontal(pl.count(name) for name in periods) >= MIN_TREND_RATINGS,
        )
        .with_columns(trend=pl.when("has_trend").then(pl.col("recent_stars") - pl.col("earlier_stars")))
        .filter(pl.col("review_count") > 0)
    )
    items = context.scan_table("items").select("item_id", "item_name", "city", "categories")
    return items.join(statistics, on="item_id").sort("review_count", "item_id", descending=[True, False]).collect()


def summarize_data(items: pl.DataFrame) -> DataSummary:
    """`items` has the columns of `summarize_items`."""
    bands = items.select(*VOTE_BANDS).sum().row(0, named=True)
    mean_stars = (pl.col("mean_stars") * pl.col("rating_count")).sum() / pl.sum("rating_count")
    return DataSummary(
        len(items),
        sum(bands.values()),
        sum(bands[name] for name in VOTED_BANDS),
        items.select(mean_stars.fill_nan(None)).item(),
        items.select(pl.max("last_date")).item(),
        bands,
    )


def summarize_problems(problems: pl.LazyFrame) -> tuple[int, list[dict]]:
    """Returns the problem count and the most frequent kinds. Cell values are omitted because they may be private."""
    kinds = (
        problems.group_by("reason", "column", "action")
        .agg(pl.first("file", "row"), count=pl.len())
        .sort("count", "reason", "column", "action", descending=[True, False, False, False])
        .collect()
    )
    most_frequent = kinds.head(MAX_PROBLEM_KINDS).with_columns(
        truncate_text(pl.col(name), MAX_NAME_LENGTH).alias(name) for name in ("reason", "column", "file")
    )
    return int(kinds["count"].sum()), most_frequent.to_dicts()
