"""CSV and its relatives. DuckDB's sniffer is not used: it guesses quotes and types from the first rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

from reviewrank_dagster.core.settings.reader import FileSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.decoding import decode_head, transcode_file
from reviewrank_dagster.sources.formats.row_limits import create_row_limit_error, has_line_over
from reviewrank_dagster.sources.formats.table import (
    RawTable,
    Sample,
    Scan,
    label_rows,
    number_columns,
    rank_header,
    sample_text_file,
)
from reviewrank_dagster.sources.layout_matching import find_declared_layout
from reviewrank_dagster.sources.source_file import SourceFile, read_head

SEPARATORS = ",;\t|"
# Below the csv module's field size limit.
HEADER_BYTES = 100_000
QUOTED_CELL = re.compile(r'(?<![^\t\n])"[^"]*+(?:""[^"]*+)*+"(?![^\t\n])')


def _parse_rows(text: str, separator: str, is_quoted: bool = True) -> Iterator[list[str]]:
    return csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, quotechar='"' if is_quoted else None
    )


def _find_header(head: str, settings: FileSettings) -> Scan | None:
    readers = {separator: _parse_rows(head, separator) for separator in SEPARATORS}
    best_scan, best_rank = None, (0, 0)
    for index in range(limits.HEADER_ROWS):
        for separator, reader in readers.items():
            cells = next(reader, [])
            if (rank := rank_header(cells, settings.columns.values())) > best_rank:
                best_scan, best_rank = Scan("csv", tuple(cells), separator, skipped_row_count=index), rank
        known_count, cell_count = best_rank
        if known_count > max(2, cell_count / 2):
            break
    return best_scan


def _is_table(head: str, scan: Scan, settings: FileSettings) -> bool:
    """Whether a text file of unknown kind has a header with known names, followed by rows of the same width."""
    start = scan.skipped_row_count + 1
    parses = (islice(_parse_rows(head, scan.separator, is_quoted), start, start + 50) for is_quoted in (True, False))
    width_matches = ([len(row) == len(scan.header) for row in rows if row] for rows in parses)
    has_known_names = rank_header(scan.header, settings.columns.values())[0] >= 2
    return has_known_names and any(2 * sum(matches) > len(matches) for matches in width_matches)


def _is_quoted(scan: Scan, path: Path) -> bool:
    """Tab-separated files are often written without quoting, and a quote in them is then the author's."""
    if scan.separator != "\t":
        return True
    head, layout = read_head(path).decode(errors="ignore"), find_declared_layout(scan.header, "reviews")
    quoted_cells, stray_quotes = QUOTED_CELL.findall(head), re.findall(r'"[^\t\n]*', QUOTED_CELL.sub("", head))
    if layout and not layout.quoted and not head.startswith('"'):
        # "Great" may be what the author typed. Only a doubled quote shows that the file was saved again.
        return sum('""' in cell for cell in quoted_cells) > len(stray_quotes)
    return len(quoted_cells) >= len(stray_quotes)


def _read_sample(path: Path, scan: Scan) -> Sample:
    def parse_block(text: str, is_start: bool) -> Iterator[list[str]]:
        # A later block may begin inside a quoted cell, so its first row is unreliable.
        rows = islice(_parse_rows(text, scan.separator, scan.is_quoted), is_start * scan.skipped_row_count + 1, None)
        return (row for row in rows if any(row))

    return label_rows(scan.header, sample_text_file(path, parse_block))


def open_tables(file: SourceFile, settings: FileSettings, temp_directory: Path, is_required: bool) -> list[RawTable]:
    """Without `is_required`, a file that does not look like a table gives no tables."""
    head = decode_head(file, settings, HEADER_BYTES)
    scan = _find_header(head, settings)
    if not is_required and not (scan and (settings.table or _is_table(head, scan, settings))):
        return []
    if not scan:
        raise ReviewrankError(
            f"{file.name}: the file is empty, or has no header in its first {limits.HEADER_ROWS} rows."
        )
    path, notices = transcode_file(file, settings, temp_directory)
    if has_line_over(path, 2 * limits.CSV_ROW_BYTES):
        # DuckDB drops a row that exceeds its buffer without reporting it.
        raise create_row_limit_error(file.name, limits.CSV_ROW_BYTES)
    scan = replace(scan, is_quoted=_is_quoted(scan, path))
    read_sample = cache(partial(_read_sample, path, scan))
    return [RawTable(file, path, scan, number_columns(scan.header), read_sample, notices=notices)]
