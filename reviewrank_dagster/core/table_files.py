"""The files of a stored table. `reviews` keeps its `text` in segments, which successive outputs share by hard link.

The segments, in the order of their names, are aligned by row with the table's own file. Stored format 1 has none: its
`text` is in that file.
"""

from pathlib import Path

import polars as pl

from reviewrank_dagster.core.database import ROW_GROUP_SIZE, scan_parquet

MIN_SEGMENT_ROWS = ROW_GROUP_SIZE // 2
# Each update adds a segment. Once this many have fewer than MIN_SEGMENT_ROWS, they are merged.
MAX_SMALL_SEGMENTS = 16
SEGMENT_SUFFIX_PATTERN = "-text-*.parquet"


def get_segment_path(table_path: Path, number: int) -> Path:
    return table_path.with_name(table_path.stem + SEGMENT_SUFFIX_PATTERN.replace("*", f"{number:06d}"))


def list_segment_paths(table_path: Path) -> list[Path]:
    return sorted(table_path.parent.glob(table_path.stem + SEGMENT_SUFFIX_PATTERN))


def list_text_paths(table_path: Path) -> list[Path]:
    return list_segment_paths(table_path) or [table_path]


def scan_whole_table(table_path: Path) -> pl.LazyFrame:
    """With `text`, which follows `title`. `scan_parquet` gives the other columns faster."""
    rows = scan_parquet(table_path)
    if not (paths := list_segment_paths(table_path)):
        return rows
    names = rows.collect_schema().names()
    names.insert(names.index("title") + 1, "text")
    texts = pl.scan_parquet(paths, glob=False, hive_partitioning=False).select("text")
    return pl.concat([rows, texts], how="horizontal").select(pl.selectors.by_name(names))


def select_reusable_segments(rows: pl.DataFrame) -> pl.Series:
    """Returns the ascending numbers of the segments to keep. `rows` has each stored row's `number` and `is_used`.

    A segment with an unused row is not kept, so that nothing remains of a withdrawn text.
    """
    is_small = pl.col("len") < MIN_SEGMENT_ROWS
    segments = rows.group_by("number").agg(pl.len(), pl.col("is_used").all())
    return segments.filter("is_used", ~is_small | (is_small.sum() < MAX_SMALL_SEGMENTS))["number"].sort()
