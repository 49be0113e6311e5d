"""JSON lines, a JSON array, or records wrapped in an object as an API returns them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from reviewrank_dagster.core.database import quote_literal
from reviewrank_dagster.core.settings.reader import FileSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.decoding import get_encoding, transcode_file
from reviewrank_dagster.sources.formats.json_nesting import (
    WRAPPER_SAMPLE_SIZE,
    Record,
    RecordFinder,
    exceeds_depth,
    flatten_record,
    iterate_fields,
)
from reviewrank_dagster.sources.formats.row_limits import create_row_limit_error, has_line_over
from reviewrank_dagster.sources.formats.table import RawTable, Scan, sample_text_file, select_sample_indices
from reviewrank_dagster.sources.source_file import SourceFile, create_temp_path, read_head

HEAD_RECORD_COUNT = 100
HEAD_BYTES = 2**20
VALUE_SEPARATOR = re.compile(r"[\s,]*")
FIELD_REFERENCE = re.compile(r"fields\[('(?:[^']|'')*')\]")
ERROR_KEY = re.compile(r"(has.?)?errors?(.?(code|message|msg|description))?|fault", re.IGNORECASE)


class InvalidJsonError(ReviewrankError):
    """The file does not parse as JSON."""


class ErrorResponseError(ReviewrankError):
    """The file is an API's error response."""


def format_field_sql(path: Sequence[str]) -> str:
    """Returns the SQL that selects the value at `path` as text. `resolve_fields` makes it executable."""
    first, *nested = (f"/{key.replace('~', '~0').replace('/', '~1')}" for key in path)
    field = f"fields[{quote_literal(first)}]"
    return f"extract_json_text({field}, {quote_literal(''.join(nested))})" if nested else field


def resolve_fields(expressions: Iterable[str]) -> tuple[list[str], list[str]]:
    """Returns `expressions` with indices into the list `fields`, and that list's JSON pointers as SQL literals."""
    indices: dict[str, int] = {}

    def format_index(match: re.Match[str]) -> str:
        return f"fields[{indices.setdefault(match[1], len(indices) + 1)}]"

    return [FIELD_REFERENCE.sub(format_index, sql, count=1) for sql in expressions], list(indices)


def _create_table(
    file: SourceFile, path: Path, scan_format: str, head: list[Record], read_records: Callable[[], list[Any]]
) -> RawTable:
    """The columns are the fields of `head`. Staging adds the top-level keys that only later records have."""
    if scan_format == "json_lines" and has_line_over(path, limits.JSON_RECORD_BYTES):
        # DuckDB does not enforce maximum_object_size exactly.
        raise create_row_limit_error(file.name, limits.JSON_RECORD_BYTES)
    paths = dict.fromkeys(field_path for record in head for field_path, _ in iterate_fields(record))
    columns = {".".join(field_path): format_field_sql(field_path) for field_path in paths}
    read_sample = cache(lambda: [flatten_record(record) for record in read_records() if isinstance(record, dict)])
    array_bytes = path.stat().st_size if scan_format == "json_array" else 0
    return RawTable(file, path, Scan(scan_format), columns, read_sample, indivisible_bytes=array_bytes)


def _iterate_values(text: str, start: int = 0) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    while (separator := VALUE_SEPARATOR.match(text, start)) and separator.end() < len(text):
        value, start = decoder.raw_decode(text, separator.end())
        yield value


def _read_array_head(path: Path) -> list[Any]:
    text, values = read_head(path, HEAD_BYTES).decode(errors="replace"), []
    with suppress(ValueError):
        for value in _iterate_values(text, text.index("[") + 1):
            values.append(value)
    return values


def _parse_lines(text: str, is_start: bool = True) -> Iterator[Record]:
    for line in text.split("\n"):
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(line), dict):
                yield value


def _read_lines_head(path: Path) -> list[Record]:
    """Returns no records unless at least half of the first lines are records."""
    lines: list[bytes] = []
    with path.open("rb") as stream:
        while len(lines) < HEAD_RECORD_COUNT and stream.tell() < HEAD_BYTES:
            if not (line := stream.readline(limits.JSON_RECORD_BYTES)):
                break
            lines += [line] if line.strip() else []
    records = list(_parse_lines(b"".join(lines).decode(errors="replace")))
    return records if 2 * len(records) >= len(lines) else []


def _is_error_response(documents: list[Any], finder: RecordFinder) -> bool:
    return bool(documents) and all(
        isinstance(document, dict)
        and finder.score_record(document)[0] <= 2
        and any(value and ERROR_KEY.fullmatch(key) for key, value in document.items())
        for document in documents
    )


def _unwrap_tables(
    file: SourceFile, path: Path, finder: RecordFinder, temp_directory: Path
) -> tuple[list[RawTable], list[Any]]:
    """Returns a table per collection of records, and the file's first documents."""
    if path.stat().st_size > limits.WHOLE_FILE_BYTES:
        raise ReviewrankError(
            f"{file.name}: JSON above {limits.WHOLE_FILE_BYTES // 2**20} MB must be one record a line, or one array."
        )
    documents = list(_iterate_values(path.read_text(encoding="utf-8")))
    for document in documents:
        finder.add_document(document, is_only_document=len(documents) == 1)
    tables = []
    for part, records in finder.records.items():
        sample = [records[index] for index in select_sample_indices(len(records)) if isinstance(records[index], dict)]
        if sample and not any(map(ERROR_KEY.fullmatch, part.split("."))):
            lines_path = create_temp_path(temp_directory)
            with lines_path.open("w", encoding="ascii") as target:
                target.writelines(json.dumps(record) + "\n" for record in records)
            table = _create_table(file, lines_path, "json_lines", sample, sample.copy)
            tables.append(replace(table, part=part if len(finder.records) > 1 else "", records_path=part))
    return tables, documents[:WRAPPER_SAMPLE_SIZE]


def _find_tables(file: SourceFile, path: Path, settings: FileSettings, temp_directory: Path) -> list[RawTable]:
    finder = RecordFinder(settings.columns.values(), settings.records)
    is_array = read_head(path, 4096).lstrip().startswith(b"[")
    values = _read_array_head(path) if is_array else _read_lines_head(path)
    documents = [value for value in islice(values, HEAD_RECORD_COUNT) if isinstance(value, dict)]
    is_wrapped = any(map(finder.is_wrapper, documents)) or (len(documents) == 1 and not is_array)
    if not documents or settings.records or (is_wrapped and settings.records is None):
        tables, documents = _unwrap_tables(file, path, finder, temp_directory)
    elif is_array:
        sample = [values[index] for index in select_sample_indices(len(values))]
        tables = [_create_table(file, path, "json_array", documents, sample.copy)]
    else:
        tables = [_create_table(file, path, "json_lines", documents, lambda: sample_text_file(path, _parse_lines))]
    if not any(table.records_path for table in tables) and _is_error_response(documents, finder):
        raise ErrorResponseError("an API error response, so a page of the download may be missing")
    if settings.records and not finder.has_records_path:
        raise ReviewrankError(
            f'{file.name}: dataset.toml has records = "{settings.records}", but no records are there.'
        )
    is_too_deep = any(exceeds_depth(document, limits.JSON_DEPTH) for document in documents[:1])
    if is_too_deep and not any(
        finder.score_record(dict(row))[0] for table in tables for row in table.read_sample()[:1]
    ):
        raise RecursionError
    return tables


def open_tables(file: SourceFile, settings: FileSettings, temp_directory: Path) -> list[RawTable]:
    is_utf8 = not settings.encoding and get_encoding(file, settings) == "utf-8"
    path, notices = (file.path, []) if is_utf8 else transcode_file(file, settings, temp_directory)
    try:
        tables = _find_tables(file, path, settings, temp_directory)
    except RecursionError:
        raise ReviewrankError(
            f"{file.name}: the JSON is nested too deeply: records must be within "
            f"the limit of {limits.JSON_DEPTH} levels."
        ) from None
    except ValueError as error:
        raise InvalidJsonError(f"{file.name}: not valid JSON in UTF-8, or cut off: {error}.") from error
    return [replace(table, notices=notices) for table in tables]
