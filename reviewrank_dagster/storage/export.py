"""Writes published tables and pages to the user's files or to a stream."""

import io
import shutil
from pathlib import Path
from typing import BinaryIO

import polars as pl
import polars.selectors as cs

from reviewrank_dagster.core import schemas
from reviewrank_dagster.core.table_files import scan_whole_table
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.files import write_atomically
from reviewrank_dagster.storage.releases import Release

TABLE_SUFFIXES = (".parquet", ".csv", ".jsonl")
PAGE_SUFFIXES = (".html", ".htm")
# Releases of stored format 1 have no file for these.
OPTIONAL_TABLES = {table.name: table for table in (schemas.TOPICS, schemas.CHANGES)}
# What a product page shows of a review. The author's id is left out.
REVIEW_DISPLAY_COLUMNS = ("stars", "date", "title", "text", "helpful_votes", "total_votes", "verified", "incentivized")
# Valid in a JSON string, but a terminal executes the C1 controls, and some line readers split at the others.
UNSAFE_JSON_CHARACTERS = [chr(code) for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)]


def scan_table(release: Release, name: str) -> pl.LazyFrame:
    """With every column. An optional table that the release lacks is empty."""
    if name in OPTIONAL_TABLES and not release.get_path(name).exists():
        # Raises if the whole release was deleted meanwhile.
        release.get_path("scores").stat()
        return pl.LazyFrame(schema=OPTIONAL_TABLES[name].schema)
    return scan_whole_table(release.get_path(name)).drop(schemas.TEXT_KEY, strict=False)


def validate_output_path(path: Path, suffixes: tuple[str, ...] = TABLE_SUFFIXES) -> None:
    if path.suffix.lower() not in suffixes:
        raise ReviewrankError(f"{path}: unsupported output suffix {path.suffix!r}; expected {' or '.join(suffixes)}.")
    if path.is_dir():
        raise ReviewrankError(f"{path}: the output path is a directory; expected a file.")
    root = DataDirectory.locate().root
    # A dataset's directory, or a file in it, may be a symbolic link.
    protected_paths = [
        *(root / name for name in ("raw", "cache", "models", "published")),
        *root.glob("raw/*"),
        *root.glob("raw/*/*"),
    ]
    target = path.parent.resolve() / path.name
    for protected_path in protected_paths:
        if target.is_relative_to(protected_path.resolve()):
            raise ReviewrankError(
                f"{path}: nothing is written into {protected_path}, which holds a dataset. Choose another path."
            )


def escape_for_spreadsheets(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Lists become `;`-separated text, and text that a spreadsheet would run as a formula gets a leading `'`."""
    flat_rows = rows.with_columns(cs.list().list.join(";"))
    escaped_columns = []
    for name in cs.expand_selector(flat_rows, cs.string()):
        cell = pl.col(name)
        is_formula = cell.str.contains(r"^(\s*[=+\-@＝＋－＠]|[\t\r])")
        if name.endswith("_id"):
            is_formula &= ~cell.str.contains(r"^[A-Za-z0-9_-]+$")
        escaped_columns.append(pl.when(is_formula).then("'" + cell).otherwise(cell).alias(name))
    return flat_rows.with_columns(escaped_columns)


def encode_json_lines(rows: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    rows.write_ndjson(buffer)
    return buffer.getvalue()


def stream_json_lines(rows: pl.LazyFrame, stream: BinaryIO) -> None:
    """Writes UTF-8, one batch at a time."""
    escapes = [f"\\u{ord(character):04x}" for character in UNSAFE_JSON_CHARACTERS]
    for batch in rows.collect_batches(chunk_size=10_000):
        lines = pl.Series([batch.write_ndjson()]).str.replace_many(UNSAFE_JSON_CHARACTERS, escapes)
        stream.write(lines.item().encode())
    stream.flush()


def write_table(rows: pl.LazyFrame, path: Path) -> None:
    validate_output_path(path)
    with write_atomically(path) as temp_path:
        match path.suffix.lower():
            case ".parquet":
                rows.sink_parquet(temp_path)
            case ".jsonl":
                rows.sink_ndjson(temp_path)
            case _:
                # Quoting all text keeps it in one cell where the spreadsheet expects semicolons.
                escape_for_spreadsheets(rows).sink_csv(
                    temp_path, quote_style="non_numeric", datetime_format="%Y-%m-%dT%H:%M:%S%.fZ"
                )


def write_page(page: Path, path: Path) -> None:
    validate_output_path(path, PAGE_SUFFIXES)
    with write_atomically(path) as temp_path:
        shutil.copyfile(page, temp_path)
