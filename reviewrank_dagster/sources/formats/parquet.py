"""Parquet files."""

from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import pyarrow as pa

from reviewrank_dagster.core.database import quote_identifier, scan_parquet
from reviewrank_dagster.core.settings.reader import FileSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources.formats import json_records
from reviewrank_dagster.sources.formats.json_nesting import flatten_record
from reviewrank_dagster.sources.formats.table import SAMPLE_BLOCK_COUNT, SAMPLE_BLOCK_ROWS, RawTable, Sample, Scan
from reviewrank_dagster.sources.name_parsing import parse_column_name
from reviewrank_dagster.sources.source_file import SourceFile, create_temp_path

MIME_TYPE = "application/vnd.apache.parquet"


def _get_text_macro(dtype: pa.DataType) -> str:
    if pa.types.is_nested(dtype):
        return "to_json"
    if pa.types.is_floating(dtype):
        return "format_float"
    return "decode" if pa.types.is_binary(dtype) or pa.types.is_large_binary(dtype) else ""


def _iterate_columns(fields: Iterable[pa.Field], parent_path: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    for field in fields:
        path = (*parent_path, field.name)
        yield ".".join(path), f"{_get_text_macro(field.type)}({'.'.join(map(quote_identifier, path))})::varchar"
        if pa.types.is_struct(field.type):
            yield from _iterate_columns(field.type, path)


def _create_corruption_error(file: SourceFile, error: Exception) -> ReviewrankError:
    return ReviewrankError(f"{file.name}: not a Parquet file, or damaged or cut off.", examples=str(error).strip())


def _read_sample(file: SourceFile) -> Sample:
    """Takes the first rows of evenly spaced row groups."""
    import polars as pl
    import pyarrow.parquet as pq

    try:
        with file.path.open("rb") as stream, pq.ParquetFile(stream, buffer_size=2**16, pre_buffer=False) as reader:
            count = reader.num_row_groups
            groups = sorted({block * count // SAMPLE_BLOCK_COUNT for block in range(SAMPLE_BLOCK_COUNT) if count})
            batch_size = SAMPLE_BLOCK_COUNT * SAMPLE_BLOCK_ROWS // max(len(groups), 1)
            batches = [next(reader.iter_batches(batch_size, [group], use_threads=False), None) for group in groups]
    except (pa.ArrowException, OSError) as error:
        raise _create_corruption_error(file, error) from error
    # Polars converts nanosecond timestamps without pandas.
    return [flatten_record(row) for batch in batches if batch for row in pl.DataFrame(batch).iter_rows(named=True)]


def _is_review_list(field: pa.Field) -> bool:
    is_list = pa.types.is_list(field.type) or pa.types.is_large_list(field.type)
    return (
        is_list and pa.types.is_struct(field.type.value_type) and parse_column_name(field.name).concepts == {"review"}
    )


def open_tables(file: SourceFile, settings: FileSettings, temp_directory: Path) -> list[RawTable]:
    import pyarrow.parquet as pq

    try:
        with file.path.open("rb") as stream, pq.ParquetFile(stream) as reader:
            schema, metadata = reader.schema_arrow, reader.metadata
    except (pa.ArrowException, OSError) as error:
        raise _create_corruption_error(file, error) from error
    if settings.records or any(map(_is_review_list, schema)):
        json_file = SourceFile(file.name, create_temp_path(temp_directory))
        scan_parquet(file.path).sink_ndjson(json_file.path)
        return json_records.open_tables(json_file, settings.model_copy(update={"encoding": None}), temp_directory)
    if "file_index" in map(str.lower, schema.names):
        raise ReviewrankError(f"{file.name}: a Parquet column may not be called file_index. Rename it.")
    scan = Scan("parquet", schema=", ".join(map(str, schema)))
    group_bytes = max((metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)), default=0)
    columns, read_sample = dict(_iterate_columns(schema)), cache(partial(_read_sample, file))
    return [RawTable(file, file.path, scan, columns, read_sample, indivisible_bytes=group_bytes)]
