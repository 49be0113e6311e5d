"""One release, indexed by item."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pyarrow.parquet as pq

from reviewrank_dagster.core.schemas import SCORES, TOPICS
from reviewrank_dagster.core.table_files import list_text_paths
from reviewrank_dagster.ranking.state import build_topic_filter, scan_ranking_state
from reviewrank_dagster.server.row_store import RowStore
from reviewrank_dagster.storage.export import REVIEW_DISPLAY_COLUMNS, scan_table
from reviewrank_dagster.storage.releases import Release

BATCH_ROW_COUNT = 5_000

type Row = dict[str, Any]


@dataclass(frozen=True)
class _ItemRows:
    """Row indices sorted by item. `offsets` has each item's first row, and then the row count."""

    rows: pl.DataFrame
    offsets: np.ndarray

    def get_rows(self, item_index: int) -> pl.DataFrame:
        start, end = self.offsets[item_index : item_index + 2].tolist()
        return self.rows.slice(start, end - start)


class ReleaseIndex:
    """Reads the release's files only in the constructor, so they may be deleted afterwards. Thread-safe."""

    def __init__(self, release: Release, temp_directory: Path) -> None:
        item_ids = release.scan_table("items").select("item_id").collect().to_series()
        self._item_indices = {item_id: index for index, item_id in enumerate(item_ids)}
        path, attributes = release.get_path("reviews"), [name for name in REVIEW_DISPLAY_COLUMNS if name != "text"]
        self._reviews = RowStore(_read_batches(path, attributes), temp_directory)
        texts = (batch for text_path in list_text_paths(path) for batch in _read_batches(text_path, ["text"]))
        self._texts = RowStore(texts, temp_directory)
        self._scores = RowStore(_read_batches(release.get_path("scores"), list(SCORES.schema)), temp_directory)
        self._picks = RowStore(_read_batches(release.get_path("recommendations")), temp_directory)
        topics = scan_table(release, "topics")
        self._topics = RowStore(topics.collect_batches(chunk_size=BATCH_ROW_COUNT), temp_directory)
        items = item_ids.hash().to_frame().with_row_index("item_index")
        whole_stars = (pl.col("stars") + 0.5).floor().cast(pl.UInt8)
        reviews = _read_keys(release.scan_table("reviews"), "review_id", whole_stars).rename(
            {"row_index": "review_index"}
        )

        def sort_by_item(rows: pl.DataFrame, order: str) -> _ItemRows:
            rows = rows.join(items, "item_id").drop("item_id").sort("item_index", order)
            offsets = np.searchsorted(rows["item_index"].to_numpy(), np.arange(len(items) + 1))
            return _ItemRows(rows.drop("item_index", "rank", strict=False).rechunk(), offsets)

        picks = _read_keys(release.scan_table("recommendations"), "item_id", "review_id")
        self._item_picks = sort_by_item(picks.join(reviews, "review_id").drop("review_id"), "row_index")
        self._item_topics = sort_by_item(_read_keys(topics, "item_id"), "row_index")
        ranked = _read_keys(release.scan_table("scores"), "item_id", "review_id", pl.col("rank").cast(pl.UInt32))
        ranked = ranked.join(reviews, "review_id")
        # For a release without topics, the state would have to be derived, which takes much memory.
        if len(self._item_topics.rows):
            state = _read_keys(scan_ranking_state(release.path), "review_id", "side", "topic_mask")
            ranked = ranked.join(state.drop("row_index"), "review_id")
        self._item_reviews = sort_by_item(ranked.drop("review_id"), "rank")
        pa.default_memory_pool().release_unused()

    def find_item_index(self, item_id: str) -> int | None:
        return self._item_indices.get(item_id)

    def list_recommendations(self, item_index: int) -> list[Row]:
        return self._read_with_reviews(self._picks, self._item_picks.get_rows(item_index))

    def list_topics(self, item_index: int) -> list[Row]:
        return self._topics.read_rows(self._item_topics.get_rows(item_index)["row_index"])

    def list_reviews(
        self, item_index: int, *, limit: int, offset: int, stars: int | None, topic: str | None
    ) -> tuple[list[Row], int]:
        """Returns a page of the matching reviews in `rank` order, and how many match."""
        rows = self._item_reviews.get_rows(item_index)
        if stars is not None:
            rows = rows.filter(rows["stars"] == stars)
        if topic is not None:
            rows = rows.filter(build_topic_filter(pl.DataFrame(self.list_topics(item_index), TOPICS.schema), topic))
        return self._read_with_reviews(self._scores, rows.slice(min(offset, len(rows)), limit)), len(rows)

    def _read_with_reviews(self, store: RowStore, indices: pl.DataFrame) -> list[Row]:
        rows = store.read_rows(indices["row_index"])
        reviews, texts = (part.read_rows(indices["review_index"]) for part in (self._reviews, self._texts))
        return [row | review | text for row, review, text in zip(rows, reviews, texts, strict=True)]


def _read_keys(table: pl.LazyFrame, *columns: str | pl.Expr) -> pl.DataFrame:
    """Returns `row_index` and `columns`, with 64-bit hashes for the ids, which take a fraction of their memory."""
    rows = table.select(columns).with_columns(cs.ends_with("_id").hash())
    return rows.collect(engine="streaming").with_row_index("row_index")


def _read_batches(path: Path, columns: list[str] | None = None) -> Iterator[pl.DataFrame]:
    """Holds one batch at a time, where Polars reads several row groups ahead."""
    with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        yield from map(pl.DataFrame, file.iter_batches(BATCH_ROW_COUNT, columns=columns, use_threads=False))
