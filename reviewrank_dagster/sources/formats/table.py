"""The common form in which every file format is opened."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reviewrank_dagster.sources.column_aliases import count_known_columns
from reviewrank_dagster.sources.decoding import Notice
from reviewrank_dagster.sources.source_file import SourceFile

# A sample is blocks of consecutive rows from across the file, because exports are often sorted by item or status.
SAMPLE_BLOCK_COUNT = 5
SAMPLE_BLOCK_ROWS = 40
SAMPLE_BLOCK_BYTES = 2**16

type Sample = Sequence[Mapping[str, str | None]]


@dataclass(frozen=True)
class Scan:
    """The variables of sql/staging/templates/scan.sql.jinja. Tables with equal scans can share a query."""

    format: str
    # Delimited files and sheets: the cells of the header row.
    header: tuple[str, ...] = ()
    # Delimited files.
    separator: str = ""
    is_quoted: bool = True
    skipped_row_count: int = 0
    # Parquet: files in one query are cast to the first one's types, so only equal schemas may share it.
    schema: str = ""


@dataclass(frozen=True)
class RawTable:
    file: SourceFile
    # What DuckDB reads: the file, or a converted copy.
    path: Path
    scan: Scan
    # Each column's name in the file, and the SQL that selects it as text.
    columns: dict[str, str]
    # Returns a bounded sample of rows, keyed by column name. It is cached.
    read_sample: Callable[[], Sample]
    # The sheet or JSON path, where a file holds several tables.
    part: str = ""
    # The dotted path to the records, in JSON that wraps them.
    records_path: str = ""
    notices: list[Notice] = field(default_factory=list)
    # The largest part that DuckDB cannot divide among threads: a row group, or a JSON array.
    indivisible_bytes: int = 0

    @property
    def name(self) -> str:
        return f"{self.file.name}/{self.part}" if self.part else self.file.name

    @property
    def is_json(self) -> bool:
        """JSON has no header, so a later record may add a column."""
        return self.scan.format.startswith("json")


def rank_header(cells: Sequence[str], configured_names: Iterable[str]) -> tuple[int, int]:
    """The header is the row with the most known names, then the one with the most filled cells, then the first."""
    return count_known_columns(cells, configured_names), sum(bool(cell.strip()) for cell in cells)


def number_columns(header: Sequence[str]) -> dict[str, str]:
    """Maps the header's names to c0, c1 and so on. A repeated name gets a number, so that settings can select it."""
    columns: dict[str, str] = {}
    for index, cell in enumerate(header):
        if name := cell.strip():
            columns[f"{name} ({index + 1})" if name in columns else name] = f"c{index}"
    return columns


def label_rows(header: Sequence[str], rows: Iterable[Sequence[str | None]]) -> Sample:
    """Drops rows of another width, and repeats of the header."""
    indices = {name: int(alias[1:]) for name, alias in number_columns(header).items()}
    valid_rows = (row for row in rows if len(row) == len(header) and any(row) and tuple(row) != tuple(header))
    return [{name: row[index] for name, index in indices.items()} for row in valid_rows]


def select_sample_indices(row_count: int) -> list[int]:
    if row_count <= SAMPLE_BLOCK_COUNT * SAMPLE_BLOCK_ROWS:
        return list(range(row_count))
    starts = (block * row_count // SAMPLE_BLOCK_COUNT for block in range(SAMPLE_BLOCK_COUNT))
    return [index for start in starts for index in range(start, start + SAMPLE_BLOCK_ROWS)]


def sample_text_file[Row](path: Path, parse_block: Callable[[str, bool], Iterator[Row]]) -> list[Row]:
    """`parse_block` gets whole lines of UTF-8 text, and whether they are the start of the file."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if size <= 2 * SAMPLE_BLOCK_BYTES:
            rows = list(parse_block(file.read().decode(errors="replace"), True))
            return [rows[index] for index in select_sample_indices(len(rows))]
        rows = []
        for block in range(SAMPLE_BLOCK_COUNT):
            file.seek(block * size // SAMPLE_BLOCK_COUNT)
            text = file.read(min(SAMPLE_BLOCK_BYTES, size // SAMPLE_BLOCK_COUNT)).decode(errors="replace")
            lines = text[text.find("\n") + 1 if block else 0 : text.rfind("\n") + 1]
            rows += [row for _, row in zip(range(SAMPLE_BLOCK_ROWS), parse_block(lines, not block), strict=False)]
        return rows
