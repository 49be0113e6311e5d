"""Features from the timelines of a review's item and author.

Except for those of `_generate_look_ahead_features`, a later review never changes them, so a review has the same values
when it is new as in training.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.compute as pc

from reviewrank_dagster.core.database import scan_parquet, write_table
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.features.windows import RunningWindow

HISTORY_INPUTS = ("item_id", "user_id", "date", "stars", "word_count", "hours_used", "language")
RECENT_REVIEW_COUNT = 10
LOOK_AHEAD_COUNT = 5
BATCH_ROWS = 250_000
MICROSECONDS_PER_SECOND, SECONDS_PER_DAY = 1e6, 86_400
# One feature at a time, which bounds the number of float64 arrays in memory.
Features = Iterator[tuple[str, np.ndarray]]


def _encode_groups(column: pl.Series) -> np.ndarray:
    """One small integer per distinct value, null included."""
    return pc.dictionary_encode(column.rechunk().to_arrow(), null_encoding="encode").indices.to_numpy()


def _compute_days(reviews: pl.DataFrame) -> np.ndarray:
    return reviews["date"].dt.epoch("us").to_numpy() / MICROSECONDS_PER_SECOND / SECONDS_PER_DAY


def _generate_item_features(reviews: pl.DataFrame, time_order: np.ndarray) -> Features:
    stars, word_count, hours_used = (reviews[name].cast(pl.Float64) for name in ("stars", "word_count", "hours_used"))
    items, day = reviews["item_id"].to_numpy(), _compute_days(reviews)
    item = RunningWindow(items, time_order)

    def compute_share(column: str) -> np.ndarray:
        if reviews[column].null_count() == len(reviews):
            return np.full(len(reviews), np.nan)
        groups = _encode_groups(pl.Series(items.astype(np.int64) << 32 | _encode_groups(reviews[column])))
        shares = (RunningWindow(groups, time_order).count_preceding() + 1) / (item.count_preceding() + 1)
        return np.where(reviews[column].is_null().to_numpy(), np.nan, shares)

    values = stars.to_numpy()
    mean, std = item.compute_mean_and_std(values)
    yield "item_stars_mean_to_date", mean
    yield "item_stars_std_to_date", std
    yield "stars_gap_to_date", values - mean
    yield "recent_stars_gap_to_date", values - item.compute_mean(values, RECENT_REVIEW_COUNT - 1)
    yield "same_stars_share_to_date", compute_share("stars")
    yield "same_language_share_to_date", compute_share("language")
    yield "item_anonymous_share_to_date", item.compute_mean(reviews["user_id"].is_null().to_numpy().astype(float))

    values = word_count.log1p().to_numpy()
    mean = item.compute_mean(values)
    yield "item_word_count_to_date", np.exp(mean)
    yield "relative_length_to_date", np.exp(values - mean)
    yield "recent_relative_length", np.exp(values - item.compute_mean(values, RECENT_REVIEW_COUNT - 1))
    values = hours_used.log1p().to_numpy()
    yield "relative_hours_used_to_date", np.exp(values - item.compute_mean(values))

    # The timeline excludes undated reviews.
    is_undated = np.isnan(day)
    timeline = RunningWindow(np.where(is_undated, 0, items + 1), time_order) if is_undated.any() else item
    yield from _generate_timing_features(timeline, day)
    yield from _generate_look_ahead_features(timeline, day, stars.to_numpy(), items)


def _generate_timing_features(timeline: RunningWindow, day: np.ndarray) -> Features:
    preceding_count = np.where(np.isnan(day), np.nan, timeline.count_preceding())
    yield "earlier_reviews", preceding_count
    yield "days_since_previous", np.where(preceding_count > 0, day - timeline.get_neighbour(day, -1), np.nan)
    yield "days_since_tenth_previous", day - timeline.get_neighbour(day, -RECENT_REVIEW_COUNT)
    yield "days_since_first", day - timeline.get_neighbour(day, -len(day))


def _generate_look_ahead_features(
    timeline: RunningWindow, day: np.ndarray, stars: np.ndarray, items: np.ndarray
) -> Features:
    preceding_count = np.where(np.isnan(day), np.nan, timeline.count_preceding())
    item_sizes, following_count = np.bincount(items).take(items), timeline.count_following()
    yield "later_reviews", item_sizes - preceding_count - 1
    yield "timeline_position", preceding_count / item_sizes
    for name, offset in (("days_to_next", 1), ("days_to_fifth_next", LOOK_AHEAD_COUNT)):
        yield name, np.where(following_count >= offset, timeline.get_neighbour(day, offset) - day, np.nan)
    stars = np.where(np.isnan(day), np.nan, stars)
    yield "recent_stars_gap", stars - timeline.compute_mean(stars, LOOK_AHEAD_COUNT, LOOK_AHEAD_COUNT)


def _generate_author_features(reviews: pl.DataFrame, time_order: np.ndarray) -> Features:
    day, stars = _compute_days(reviews), reviews["stars"].cast(pl.Float64).to_numpy()
    author = RunningWindow(reviews["user_id"].fill_null(0).to_numpy(), time_order)
    is_anonymous = reviews["user_id"].is_null().to_numpy()
    preceding_count = np.where(is_anonymous, np.nan, author.count_preceding())
    mean, std = author.compute_mean_and_std(np.where(is_anonymous, np.nan, stars))
    yield "author_review_count_to_date", preceding_count + 1
    yield "author_stars_mean_to_date", mean
    yield "author_stars_std_to_date", std
    yield "author_days_since_previous", np.where(preceding_count > 0, day - author.get_neighbour(day, -1), np.nan)


def _compute_by_group(
    reviews: pl.DataFrame, key: str, generate: Callable[[pl.DataFrame, np.ndarray], Features]
) -> list[pl.Series]:
    """Calls `generate` on batches of whole groups, which bounds the memory of its arrays."""
    batch_count, columns = len(reviews) // BATCH_ROWS + 1, dict[str, np.ndarray]()
    batch_indices = reviews[key].fill_null(0).to_numpy() % batch_count

    def fill_batch(batch_index: int) -> None:
        indices = np.flatnonzero(batch_indices == batch_index)
        batch = reviews[indices]
        for name, values in generate(batch, batch.select(pl.arg_sort_by("date", "tiebreak")).to_series().to_numpy()):
            columns.setdefault(name, np.empty(len(reviews), np.float32))[indices] = values

    list(map_in_threads(fill_batch, range(batch_count)))
    return [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]


def _encode_ids(reviews: pl.DataFrame) -> pl.DataFrame:
    """Replaces each id with a small integer. Those of authors are above 0, which stands for null in a window."""
    items, authors = map_in_threads(_encode_groups, reviews.select("item_id", "user_id"))
    return reviews.with_columns(
        item_id=items, user_id=pl.when(pl.col("user_id").is_not_null()).then(pl.Series(authors + 1))
    )


def compute_history_features(reviews: pl.DataFrame) -> pl.DataFrame:
    """One row per row of `reviews`, which has HISTORY_INPUTS and `tiebreak`. Undated reviews count as the oldest."""
    reviews = _encode_ids(reviews).rechunk()
    item_columns = _compute_by_group(reviews, "item_id", _generate_item_features)
    return pl.DataFrame([*item_columns, *_compute_by_group(reviews, "user_id", _generate_author_features)])


def write_history_features(review_attributes: Path, votes: Path, output_path: Path) -> None:
    inputs = (scan_parquet(review_attributes).select(HISTORY_INPUTS), scan_parquet(votes).select("tiebreak"))
    write_table(compute_history_features(pl.concat(inputs, how="horizontal").collect()), output_path)
