"""Regroups the reviews' texts on disk, so that the reviews of a list can be read together."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow as pa
from pyarrow import feather

from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.core.table_files import list_text_paths
from reviewrank_dagster.core.text_reader import TextReader


class FileSlice(NamedTuple):
    path: Path
    offset: int
    length: int


ShardFiles = dict[int, list[FileSlice]]


def write_shards(reviews_path: Path, pending: pl.DataFrame, directory: Path) -> tuple[ShardFiles, pl.DataFrame]:
    """Writes `pending` with its texts. Returns where each `shard` is, and the rows marked `is_background`.

    Each row group becomes one file, sorted by shard. A file per shard and row group would grow quadratically in number.
    """
    reader = TextReader(list_text_paths(reviews_path))

    def write_row_group(rows: pl.DataFrame) -> tuple[dict[int, FileSlice], pl.DataFrame]:
        path = directory / f"{rows['row_index'][0]}.arrow"
        rows = rows.sort("shard", maintain_order=True)
        table = rows.to_arrow(compat_level=pl.CompatLevel.oldest()).append_column("text", reader.read_group(rows))
        feather.write_feather(table, path, "uncompressed")
        runs = rows.with_row_index().group_by("shard").agg(pl.min("index"), pl.len())
        texts = pl.Series("text", table["text"].filter(table["is_background"]))
        sample = rows.filter("is_background").select("text_key", "side").hstack([texts])
        return {shard: FileSlice(path, offset, length) for shard, offset, length in runs.rows()}, sample

    shards, samples = defaultdict(list), []
    for slices, sample in map_in_threads(write_row_group, reader.split_rows(pending)):
        samples.append(sample)
        for shard, file_slice in slices.items():
            shards[shard].append(file_slice)
    return dict(sorted(shards.items())), pl.concat(samples)


def read_shard(slices: list[FileSlice]) -> pl.DataFrame:
    tables = [feather.read_table(path, memory_map=True, use_threads=False).slice(*bounds) for path, *bounds in slices]
    return pl.DataFrame(pa.concat_tables(tables).combine_chunks())
