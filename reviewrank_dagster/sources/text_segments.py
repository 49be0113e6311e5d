"""Writes the text segments of `reviews`. An update links those that it does not change."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from reviewrank_dagster.core import table_files
from reviewrank_dagster.core.database import Connection, fetch_frame, load_sql, scan_parquet
from reviewrank_dagster.core.links import link_file
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.core.schemas import TEXT_KEY
from reviewrank_dagster.core.text_reader import TextReader, concatenate_texts
from reviewrank_dagster.sources.staged_views import POSITION_SHIFT

# Identifies a review with its text. The hashes are compared within this process only.
VERSION_KEY = {"id_hash": pl.col("review_id").hash(), "text_hash": pl.col(TEXT_KEY).fill_null(0)}


def _match_stored_rows(rows: pl.DataFrame, previous_path: Path, paths: list[Path]) -> pl.DataFrame | None:
    """Returns each stored row's segment `number`, and its `position` in `rows` if any. None if a file is damaged."""
    try:
        sizes = [pq.read_metadata(path).num_rows for path in paths]
        keys = scan_parquet(previous_path).select(**VERSION_KEY)
        stored = keys.join(rows.lazy(), list(VERSION_KEY), "left", maintain_order="left").select("position").collect()
        return stored.with_columns(number=np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))
    except OSError, pa.ArrowInvalid, pl.exceptions.PolarsError:
        return None


def _link_segments(stored: pl.DataFrame, paths: list[Path], output_path: Path) -> tuple[pl.Series, int]:
    """Links the reusable segments. Returns the `position` of each of their rows, and the number of segments."""
    kept_numbers = table_files.select_reusable_segments(stored.with_columns(is_used=pl.col("position").is_not_null()))
    for number, previous_number in enumerate(kept_numbers):
        link_file(paths[previous_number], table_files.get_segment_path(output_path, number))
    return stored["position"].filter(stored["number"].is_in(kept_numbers.implode())), len(kept_numbers)


def _group_into_segments(parts: list[pl.DataFrame]) -> Iterator[list[pl.DataFrame]]:
    """Joins consecutive parts, so that only the last segment is small."""
    segment, row_count = list[pl.DataFrame](), 0
    for part in parts:
        segment.append(part)
        if (row_count := row_count + len(part)) >= table_files.MIN_SEGMENT_ROWS:
            yield segment
            segment, row_count = [], 0
    if segment:
        yield segment


def _add_row_indices(rows: pl.DataFrame, file_starts: np.ndarray) -> pl.DataFrame:
    """Converts each `position` to a `row_index` into the staged files, followed by the compacted file."""
    positions = rows["position"].to_numpy()
    file_indices, offsets = np.divmod(positions, 1 << POSITION_SHIFT)
    staged_indices = file_starts[file_indices] + offsets
    return rows.with_columns(row_index=np.where(positions < 0, file_starts[-2] - 1 - positions, staged_indices))


def write_text_segments(
    db: Connection, compacted_paths: list[Path], output_path: Path, previous_path: Path | None
) -> pl.Series:
    """Writes the segments of the table at `output_path`. Returns the `position` of each of their rows, in order."""
    rows = fetch_frame(db, load_sql("staging/review_texts")).select("position", TEXT_KEY, **VERSION_KEY)
    positions, first_number = rows["position"].clear(), 0
    if previous_path:
        previous_segments = table_files.list_segment_paths(previous_path)
        if (stored := _match_stored_rows(rows, previous_path, previous_segments)) is not None:
            positions, first_number = _link_segments(stored, previous_segments, output_path)
    staged_files = db.execute("select path from staged_files order by first_position").fetchall()
    reader = TextReader([*(Path(path) for (path,) in staged_files), *compacted_paths])
    pending = rows.select("position", TEXT_KEY).join(positions.to_frame(), "position", "anti")
    pending = _add_row_indices(pending, reader.file_starts).sort("row_index")

    def write_segment(numbered_parts: tuple[int, list[pl.DataFrame]]) -> None:
        number, parts = numbered_parts
        keys = pa.chunked_array([part[TEXT_KEY].to_arrow() for part in parts], pa.uint64())
        texts = concatenate_texts(map(reader.read_group, parts))
        # Several steps read a new text. Compression would save a third of its size, in twice the time.
        pq.write_table(
            pa.table({TEXT_KEY: keys, "text": texts}),
            table_files.get_segment_path(output_path, number),
            compression="none",
            use_dictionary=False,
            write_statistics=False,
        )

    # A table without rows has one empty segment, which declares the column.
    segments = _group_into_segments(reader.split_rows(pending)) if len(rows) else [[]]
    list(map_in_threads(write_segment, enumerate(segments, first_number)))
    return pl.concat([positions, pending["position"]])
