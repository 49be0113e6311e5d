"""Reads a dataset's row-aligned tables as one table, in batches."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import scan_parquet, select_matching
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.core.text_reader import read_texts
from reviewrank_dagster.features.catalog import select_custom_columns
from reviewrank_dagster.features.text_store import ADDRESS, TextStore

BATCH_ROWS = 50_000
EVERY_ROW = pl.lit(True)


@dataclass(frozen=True)
class FeatureReader:
    items: Path
    dataset_facts: Path
    # Each has one row per review, in the same order. A column is read from the first that has it.
    parts: tuple[Path, ...]

    @cached_property
    def _text_store(self) -> TextStore:
        """Holds the columns that no part has. Its index is among the parts."""
        return TextStore(self._paths_by_column[ADDRESS])

    @cached_property
    def _paths_by_column(self) -> dict[str, Path]:
        return {column: path for path in reversed(self.parts) for column in scan_parquet(path).collect_schema()}

    @property
    def custom_columns(self) -> list[str]:
        return select_custom_columns(self._paths_by_column)

    @cached_property
    def size(self) -> int:
        return scan_parquet(self._paths_by_column["review_id"]).select(pl.len()).collect().item()

    @cached_property
    def statistics(self) -> dict:
        return scan_parquet(self.dataset_facts).collect().row(0, named=True)

    def _group_by_path(self, columns: Sequence[str]) -> dict[Path, list[str]]:
        """Those of `columns` that a part has, and ADDRESS if others remain."""
        columns_by_path: dict[Path, list[str]] = {}
        for column in dict.fromkeys(name if name in self._paths_by_column else ADDRESS for name in columns):
            columns_by_path.setdefault(self._paths_by_column[column], []).append(column)
        return columns_by_path

    def _read_parts(self, columns: Sequence[str], start: int, length: int | None) -> pl.DataFrame:
        parts = pl.collect_all(
            [
                scan_parquet(path).select(names).slice(start, length)
                for path, names in self._group_by_path(columns).items()
            ]
        )
        return pl.DataFrame([series for part in parts for series in part])

    def add_columns(self, rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """Adds those of `columns` that `rows` lacks from the text store, by ADDRESS."""
        missing = set(columns) - set(rows.columns)
        # A stored or borrowed model can use a custom column that this dataset lacks.
        absent = select_custom_columns(missing)
        if stored := sorted(missing - set(absent)):
            rows = rows.hstack(self._text_store.take_rows(stored, rows[ADDRESS]))
        return rows.hstack([pl.Series(name, dtype=pl.Float32).clear(len(rows)) for name in absent])

    def read(self, columns: Sequence[str], start: int = 0, length: int | None = None) -> pl.DataFrame:
        return self.add_columns(self._read_parts(columns, start, length), columns)[list(dict.fromkeys(columns))]

    def scan(self, columns: Sequence[str]) -> pl.LazyFrame:
        """Every row, for the streaming engine."""
        parts = [scan_parquet(path).select(names) for path, names in self._group_by_path(columns).items()]
        stored = [name for name in columns if name not in self._paths_by_column]
        return pl.concat([*parts, self._text_store.scan_columns(stored)], how="horizontal").select(columns)

    def _read_batch(self, columns: Sequence[str], start: int, positions: np.ndarray | None) -> pl.DataFrame:
        batch = self._read_parts(columns, start, BATCH_ROWS)
        if positions is not None:
            first, last = np.searchsorted(positions, [start, start + BATCH_ROWS])
            batch = batch[positions[first:last] - start]
        return self.add_columns(batch, columns)[list(dict.fromkeys(columns))]

    def map[Result](
        self, function: Callable[[pl.DataFrame], Result], columns: Sequence[str], positions: np.ndarray | None = None
    ) -> Iterator[Result]:
        """Applies `function` to batches of every row, or of those at the ascending `positions`."""
        starts = (
            range(0, self.size, BATCH_ROWS) if positions is None else np.unique(positions // BATCH_ROWS) * BATCH_ROWS
        )
        return map_in_threads(lambda start: function(self._read_batch(columns, int(start), positions)), starts)

    def take(self, columns: Sequence[str], positions: np.ndarray) -> pl.DataFrame:
        """The rows at the distinct `positions`, in that order."""
        order = np.argsort(positions)
        parts = list(self.map(lambda batch: batch, columns, positions[order])) or [self.read(columns, 0, 0)]
        return pl.concat(parts)[np.argsort(order)]

    def take_texts(self, positions: pl.Series) -> pl.Series:
        """Needs `reviews` among the parts."""
        return read_texts(next(path for path in self.parts if path.stem == "reviews"), positions)

    def read_item_ids(self, partition: Partition) -> pl.Series:
        return scan_parquet(self.items).filter(partition.build_filter()).select("item_id").collect().to_series()

    def read_partition(
        self, partition: Partition, columns: Sequence[str], predicate: pl.Expr = EVERY_ROW
    ) -> pl.DataFrame:
        """`columns` and `item_id` of the partition's rows that match `predicate`. It holds others only in batches."""
        positions = None
        if not partition.is_dataset_level:
            rows = scan_parquet(self._paths_by_column["item_id"]).select("item_id").with_row_index()
            positions = select_matching(rows, self.read_item_ids(partition)).collect()["index"].to_numpy()
        kept = list(dict.fromkeys([*columns, "item_id"]))
        inputs = [*kept, *predicate.meta.root_names()]
        batches = self.map(lambda batch: batch.filter(predicate).select(kept), inputs, positions)
        return pl.concat(list(batches) or [self.read(kept, 0, 0)])
