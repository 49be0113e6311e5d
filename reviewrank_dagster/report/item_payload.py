"""Encodes the items of a report within a size limit, in chunks that the browser decompresses on demand."""

from dataclasses import dataclass

import polars as pl

from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.report.excerpts import MAX_NAME_LENGTH, truncate_text
from reviewrank_dagster.report.item_details import SORT_PREFIX
from reviewrank_dagster.report.payload_encoding import encode_json_array

CHUNK_SIZE = 25
# A pick is truncated to the largest of these lengths at which all items fit; a first pick to a multiple of it.
TEXT_LENGTHS = (2000, 1000, 600, 350)
FIRST_PICK_FACTOR = 3
MAX_TEXT_LENGTH = FIRST_PICK_FACTOR * TEXT_LENGTHS[0]
# A review that is only on a sort's first page is truncated to this share of the length.
SORTED_REVIEW_FACTOR = 0.4
# More reviews than this do not fit the limit, so their text is not read.
MAX_REVIEWS, TYPICAL_REVIEWS_PER_ITEM = 24_000, 18


@dataclass(frozen=True)
class ItemPayload:
    # One summary row per included item. Row N has its details in chunk N // CHUNK_SIZE.
    index: str
    chunks: list[str]
    item_count: int


def limit_items(items: pl.DataFrame) -> pl.DataFrame:
    """Returns the first rows of `items` whose reviews could fit into a report."""
    return items.filter(pl.col("review_count").clip(upper_bound=TYPICAL_REVIEWS_PER_ITEM).cum_sum() <= MAX_REVIEWS)


def _build_index(items: pl.DataFrame) -> pl.DataFrame:
    return items.select(
        "item_id",
        "review_count",
        "doubtful_count",
        pl.col("mean_stars", "recent_stars", "earlier_stars", "trend").round(2),
        name=truncate_text(pl.coalesce("item_name", "item_id"), MAX_NAME_LENGTH),
        city=truncate_text(pl.col("city"), MAX_NAME_LENGTH),
        categories=pl.col("categories").list.head(5).list.eval(pl.element().str.head(MAX_NAME_LENGTH)),
        last_day=pl.col("last_date").dt.epoch("d"),
    )


def _add_reviews(details: pl.DataFrame, reviews: pl.DataFrame, text_length: int) -> pl.DataFrame:
    text = truncate_text(pl.col("text"), (pl.col("length_factor") * text_length).cast(pl.Int64))
    grouped = (
        reviews.filter(pl.col("item_id").is_in(details["item_id"].implode()))
        .select("item_id", reviews=pl.struct("review_id", "stars", "date", "day", "votes", "title", "lists", text=text))
        .group_by("item_id")
        .agg("reviews")
    )
    return details.join(grouped, "item_id", "left", maintain_order="left").drop("item_id")


def _choose_text_length(details: pl.DataFrame, reviews: pl.DataFrame, max_bytes: int) -> int:
    """Estimates the encoded size at each length from a systematic sample of the items."""
    sample = details.gather_every(max(len(details) // CHUNK_SIZE, 1))
    for text_length in TEXT_LENGTHS[:-1]:
        sample_bytes = len(encode_json_array(_add_reviews(sample, reviews, text_length)))
        if 1.1 * sample_bytes * len(details) <= max_bytes * len(sample):
            return text_length
    return TEXT_LENGTHS[-1]


def encode_items(items: pl.DataFrame, entries: pl.DataFrame, excerpts: pl.DataFrame, max_bytes: int) -> ItemPayload:
    """Includes the first rows of `items` that fit `max_bytes`. `items` has the lists `topics` and `timeline`."""
    is_pick = ~pl.col("list").str.starts_with(SORT_PREFIX)
    length_factor = (
        pl.when(is_pick & (pl.col("rank") == 1))
        .then(FIRST_PICK_FACTOR)
        .when(is_pick)
        .then(1)
        .otherwise(SORTED_REVIEW_FACTOR)
    )
    reviews = (
        entries.with_columns(length_factor=length_factor, lists=pl.struct("list", "rank", "reasons", "doubts"))
        .group_by("item_id", "review_id", maintain_order=True)
        .agg("lists", pl.max("length_factor"))
        .join(excerpts, "review_id", maintain_order="left")
    )
    index, details = _build_index(items), items.select("item_id", "topics", "timeline")
    while len(encoded_index := encode_json_array(index)) > max_bytes // 4 and len(index):
        index = index.head(len(index) // 2)
    available_bytes, details = max_bytes - len(encoded_index), details.head(len(index))
    details = _add_reviews(details, reviews, _choose_text_length(details, reviews, available_bytes))
    chunks = []
    for chunk in map_in_threads(encode_json_array, details.iter_slices(CHUNK_SIZE)):
        # Each chunk is also quoted, and followed by a comma.
        available_bytes -= len(chunk) + 3
        if available_bytes < 0:
            break
        chunks.append(chunk)
    index = index.head(len(chunks) * CHUNK_SIZE)
    return ItemPayload(encode_json_array(index), chunks, len(index))
