"""Stores the measurements of each distinct text once, in immutable segments that successive outputs share.

The index file has one row per review: its CONTENT_KEY and the ADDRESS of its measurements. The segments are
uncompressed Arrow files beside it, so reading a few rows costs only those rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from reviewrank_dagster.core.database import ROW_GROUP_SIZE, scan_parquet
from reviewrank_dagster.core.links import link_file
from reviewrank_dagster.core.table_files import select_reusable_segments

CONTENT_KEY, ADDRESS = "content_key", "text_address"
# An address is a segment's number times this, plus the row's offset in the segment.
SEGMENT_STRIDE = 2**32


@dataclass(frozen=True)
class TextStore:
    index_path: Path

    def _get_segment_path(self, number: int) -> Path:
        return self.index_path.with_name(f"{self.index_path.stem}-{number}.arrow")

    def _map_segment(self, number: int) -> pa.Table:
        with pa.memory_map(str(self._get_segment_path(number))) as file:
            return pa.ipc.open_file(file).read_all()

    @cached_property
    def schema(self) -> pa.Schema:
        address = scan_parquet(self.index_path).select(ADDRESS).head(1).collect().item()
        return self._map_segment(address // SEGMENT_STRIDE).schema

    def take_rows(self, columns: Sequence[str], addresses: pl.Series) -> pl.DataFrame:
        order = np.argsort(addresses.to_numpy(), kind="stable")
        numbers, offsets = np.divmod(addresses.to_numpy()[order], SEGMENT_STRIDE)
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        parts = [
            self._map_segment(number).select(columns).take(segment_offsets)
            for number, segment_offsets in zip(numbers[starts], np.split(offsets, starts)[1:], strict=True)
        ]
        rows = pl.DataFrame(pa.concat_tables(parts or [self.schema.empty_table().select(columns)]))
        return rows[np.argsort(order, kind="stable")]

    def scan_columns(self, columns: Sequence[str]) -> pl.LazyFrame:
        """One row per review, read in batches."""
        rows = pl.col(ADDRESS).map_batches(
            lambda addresses: self.take_rows(columns, addresses).to_struct(),
            pl.Struct(pl.DataFrame(self.schema.empty_table().select(columns)).schema),
            is_elementwise=True,
        )
        return scan_parquet(self.index_path).select(rows.struct.unnest())

    def write_segment(self, number: int, keys: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the CONTENT_KEY and the ADDRESS of each of `rows`."""
        table = rows.to_arrow(compat_level=pl.CompatLevel.oldest())
        with pa.ipc.new_file(str(self._get_segment_path(number)), table.schema) as file:
            file.write_table(table)
        return pl.DataFrame({CONTENT_KEY: keys, ADDRESS: number * SEGMENT_STRIDE + np.arange(len(rows))})

    def inherit_rows(self, previous: TextStore, keys: pl.Series) -> pl.DataFrame:
        """Takes over the rows of `previous` that have one of `keys`, and returns their CONTENT_KEY and ADDRESS."""
        col = pl.col
        rows = (
            scan_parquet(previous.index_path)
            .sort(ADDRESS)
            .filter(col(ADDRESS).diff().ne_missing(0))
            .with_columns(number=col(ADDRESS) // SEGMENT_STRIDE, is_used=col(CONTENT_KEY).is_in(keys.implode()))
            .collect()
        )
        linked_numbers = select_reusable_segments(rows)
        for number in linked_numbers:
            link_file(previous._get_segment_path(number), self._get_segment_path(number))
        is_linked = col("number").is_in(linked_numbers.implode())
        copied_batches = rows.filter("is_used", ~is_linked).iter_slices(ROW_GROUP_SIZE)
        copies = (
            self.write_segment(number, batch[CONTENT_KEY], previous.take_rows(previous.schema.names, batch[ADDRESS]))
            for number, batch in enumerate(copied_batches, start=max(linked_numbers, default=-1) + 1)
        )
        return pl.concat([rows.filter(is_linked).select(CONTENT_KEY, ADDRESS), *copies])
