"""Excel and OpenDocument workbooks: a table a visible sheet."""

import re
import zipfile
from functools import partial, reduce
from pathlib import Path

import polars as pl

from reviewrank_dagster.core.settings.reader import FileSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.formats.table import (
    RawTable,
    Scan,
    label_rows,
    number_columns,
    rank_header,
    select_sample_indices,
)
from reviewrank_dagster.sources.source_file import SourceFile, create_temp_path

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
FILLED_CELL = re.compile(rb'c r="([A-Z]+)(\d+)"[^>/]*>')


def is_workbook(file: SourceFile) -> bool:
    return "spreadsheet" in (file.mime_type or "")


def _count_spanned_cells(archive: zipfile.ZipFile, sheet: str) -> int:
    """The reader allocates the whole rectangle, and aborts the process if one stray cell makes that too large."""
    columns: set[bytes] = set()
    last_row = 0
    with archive.open(sheet) as xml:
        for chunk in iter(partial(xml.read, 2**24), b""):
            if cells := FILLED_CELL.findall(chunk):
                columns.update(letters for letters, _ in cells)
                last_row = int(cells[-1][1])
    numbers = (reduce(lambda number, letter: 26 * number + letter - 64, letters, 0) for letters in columns)
    return last_row * max(numbers, default=0)


def _check_extent(file: SourceFile) -> None:
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        if any(_count_spanned_cells(archive, sheet) > limits.SHEET_CELLS for sheet in sheets):
            raise ReviewrankError(
                f"{file.name}: a sheet spans more than {limits.SHEET_CELLS:,} cells. "
                "Clear any stray cell far from the table, or save it as CSV."
            )


def _check_size(file: SourceFile) -> None:
    size = file.path.stat().st_size
    if zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
        max_bytes = min(limits.WORKBOOK_UNPACKED_BYTES, limits.compute_unpacked_limit(size))
    else:
        unpacked_bytes, max_bytes = size, limits.WHOLE_FILE_BYTES
    if unpacked_bytes > max_bytes:
        raise ReviewrankError(f"{file.name}: the workbook holds more than {max_bytes // 2**20:,} MB. Save it as CSV.")


def _read_sheets(file: SourceFile) -> dict[str, pl.DataFrame]:
    import fastexcel

    try:
        _check_size(file)
        _check_extent(file)
        workbook = fastexcel.read_excel(file.path.read_bytes())
        sheets = [workbook.load_sheet(name, header_row=None, dtypes="string") for name in workbook.sheet_names]
        return {sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible" and sheet.height}
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0]
        raise ReviewrankError(f"{file.name}: not a workbook, or damaged or locked ({cause}).") from error


def open_tables(file: SourceFile, settings: FileSettings, temp_directory: Path) -> list[RawTable]:
    sheets, tables = _read_sheets(file), []
    for name, cells in sheets.items():
        first_rows = cells.head(limits.HEADER_ROWS).fill_null("").rows()
        header = max(first_rows, key=lambda row: rank_header(row, settings.columns.values()))
        cells.columns = [f"c{index}" for index in range(cells.width)]
        rows, path = cells.slice(first_rows.index(header) + 1), create_temp_path(temp_directory)
        rows.write_parquet(path, compression="lz4")
        sample = label_rows(header, rows[select_sample_indices(len(rows))].rows() if len(rows) else [])
        part = name if len(sheets) > 1 else ""
        tables.append(
            RawTable(file, path, Scan("parquet", header), number_columns(header), partial(list, sample), part)
        )
    return tables
