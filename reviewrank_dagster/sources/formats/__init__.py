"""Opens a file as tables whose columns are all text. One module per format."""

import mimetypes
import re
from functools import cache
from pathlib import Path

from reviewrank_dagster.core.settings.reader import FileSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources.decoding import decode_head
from reviewrank_dagster.sources.formats import delimited, json_records, parquet, tagged_lines, workbook
from reviewrank_dagster.sources.formats.table import RawTable
from reviewrank_dagster.sources.source_file import SourceFile

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonlines", ".jl")
# A file with one of these must be a table. Any other file is skipped unless its content shows that it is one.
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", *JSON_SUFFIXES, *workbook.WORKBOOK_SUFFIXES, ".parquet")
GENERIC_SUFFIXES = (".txt", ".text", ".dat", ".bin")
BACKUP_SUFFIXES = (".bak", ".old", ".orig", ".log", ".swp")
JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')
SNIFF_BYTES = 2**16


@cache
def _get_registered_suffixes() -> set[str]:
    """From Python's own table, which does not vary by machine."""
    return set(mimetypes.MimeTypes().types_map[True])


def may_hold_table(file: SourceFile) -> bool:
    """False if the suffix names another kind of file, such as .pdf or .md."""
    is_other_type = file.suffix in _get_registered_suffixes() or file.suffix in BACKUP_SUFFIXES
    return file.suffix in (*TABLE_SUFFIXES, *GENERIC_SUFFIXES) or not is_other_type


def _open_text_tables(
    file: SourceFile, settings: FileSettings, temp_directory: Path, is_required: bool
) -> list[RawTable]:
    head = decode_head(file, settings, SNIFF_BYTES)
    if file.suffix in JSON_SUFFIXES or JSON_START.match(head):
        try:
            return json_records.open_tables(file, settings, temp_directory)
        except json_records.InvalidJsonError:
            # A CSV file may be named .json.
            tables = delimited.open_tables(file, settings, temp_directory, is_required=False)
            if tables and not JSON_START.match(head):
                return tables
            if is_required:
                raise
            return []
    if not is_required and "\n<Author>" in "\n" + head:
        return tagged_lines.open_tables(file, settings, temp_directory)
    return delimited.open_tables(file, settings, temp_directory, is_required)


def open_tables(file: SourceFile, settings: FileSettings, temp_directory: Path) -> list[RawTable]:
    """Returns no tables for a file of another kind. The content decides the format before the suffix does."""
    is_required = file.suffix in TABLE_SUFFIXES
    if not file.path.stat().st_size:
        if is_required:
            raise ReviewrankError(f"{file.name}: the file is empty.")
        return []
    is_text = file.detected_encoding is not None
    if file.mime_type == parquet.MIME_TYPE or (file.suffix == ".parquet" and not is_text):
        return parquet.open_tables(file, settings, temp_directory)
    if workbook.is_workbook(file) or (file.suffix in workbook.WORKBOOK_SUFFIXES and not is_text):
        return workbook.open_tables(file, settings, temp_directory)
    return _open_text_tables(file, settings, temp_directory, is_required) if is_text or is_required else []
