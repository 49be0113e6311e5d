"""Reads the `text` of given rows from Parquet files, and skips the row groups that hold none of them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from reviewrank_dagster.core.database import scan_parquet, select_matching
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.core.table_files import list_text_paths


class TextReader:
    """Thread-safe. A `row_index` counts the rows of all `paths`, in that order."""

    def __init__(self, paths: Sequence[Path]) -> None:
        files = [(path, pq.read_metadata(path)) for path in paths]
        self._groups = [(path, metadata, index) for path, metadata in files for index in range(metadata.num_row_groups)]
        self._starts = np.cumsum([0, *(metadata.row_group(index).num_rows for _, metadata, index in self._groups)])
        self.file_starts = np.cumsum([0, *(metadata.num_rows for _, metadata in files)])

    def split_rows(self, rows: pl.DataFrame) -> list[pl.DataFrame]:
        """Returns one non-empty part of `rows` per row group. `rows` is sorted by `row_index`."""
        bounds = np.searchsorted(rows["row_index"].to_numpy(), self._starts).tolist()
        return [rows[start:end] for start, end in pairwise(bounds) if start < end]

    def read_group(self, rows: pl.DataFrame) -> pa.ChunkedArray:
        """`rows` is a part that `split_rows` returned, in any order."""
        indices = rows["row_index"].to_numpy()
        group_index = np.searchsorted(self._starts, indices[0], "right") - 1
        path, metadata, index = self._groups[group_index]
        # A memory map saves a copy of the row group, which is most of the time of reading it.
        with pq.ParquetFile(
            path, metadata=metadata, memory_map=True, pre_buffer=False, binary_type=pa.large_binary()
        ) as file:
            texts = file.read_row_group(index, ["text"], use_threads=False)["text"].cast(pa.large_string())
        offsets = indices - self._starts[group_index]
        return texts if np.array_equal(offsets, np.arange(len(texts))) else texts.take(offsets)


def concatenate_texts(groups: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for group in groups for chunk in group.chunks], pa.large_string())


def read_texts(reviews_path: Path, row_indices: pl.Series) -> pl.Series:
    """The `text` of these rows of a `reviews` table, in the order of `row_indices`."""
    reader, order = TextReader(list_text_paths(reviews_path)), row_indices.arg_sort()
    groups = map_in_threads(reader.read_group, reader.split_rows(row_indices.gather(order).to_frame("row_index")))
    return pl.Series("text", concatenate_texts(groups)).gather(order.arg_sort())


def read_reviews(reviews_path: Path, review_ids: pl.Series, columns: Sequence[str]) -> pl.DataFrame:
    """`review_id` and `columns`, which include `text`, of the reviews with these ids."""
    rows = scan_parquet(reviews_path).with_row_index("row_index")
    rows = rows.select("row_index", "review_id", *(name for name in columns if name != "text"))
    found = select_matching(rows, review_ids.alias("review_id")).collect()
    return found.hstack([read_texts(reviews_path, found["row_index"])]).select("review_id", *columns)
