"""Reads test input at three depths: mapped only, parsed, and merged as `reviewrank inspect` does."""

import csv
import io
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest

from reviewrank_dagster.cli.inspect import ingest_temporarily
from reviewrank_dagster.core import database
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.core.table_files import scan_whole_table
from reviewrank_dagster.errors import ReviewrankError, format_for_terminal
from reviewrank_dagster.sources.discovery import discover_tables
from reviewrank_dagster.sources.ingest import IngestionSummary
from reviewrank_dagster.sources.reading import InputFile, read_files
from reviewrank_dagster.sources.source_file import SourceFile

SAMPLES = Path(__file__).parent / "samples"


@dataclass
class IngestionResult:
    summary: IngestionSummary
    reviews: pl.DataFrame
    users: pl.DataFrame
    items: pl.DataFrame
    problems: pl.DataFrame

    def get_column(self, name):
        """In review_id order."""
        return self.reviews[name].to_list()

    def list_problems(self, *columns):
        return self.problems.select(columns).rows()


def ingest_input(path):
    with ingest_temporarily(path, None) as (summary, directory):
        names = ("reviews", "users", "items", "problems")
        reviews, *others = (scan_whole_table(directory / f"{name}.parquet").collect() for name in names)
    return IngestionResult(summary, reviews.sort("review_id"), *others)


def get_ingestion_error(path):
    """Returns the message as the terminal prints it."""
    with pytest.raises(ReviewrankError) as exception_info:
        ingest_input(path)
    return format_for_terminal(exception_info.value)


def list_input_files(directory):
    """Each file gets the dataset.toml in `directory`, if there is one."""
    settings_path = next(directory.glob("dataset.toml"), None)
    paths = sorted(path for path in directory.rglob("*") if path.is_file() and path != settings_path)
    return [InputFile(path.relative_to(directory).as_posix(), path, None, settings_path) for path in paths]


def parse_files(files, settings=None, **options):
    """Returns the parsed rows before the merge, with `file` and `file_index`. One call costs half an ingestion."""
    with tempfile.TemporaryDirectory() as name, database.open_connection(Path(name)) as db:
        read_files(db, files, ReaderSettings(**settings or {}), Path(name), **options)
        query = (
            "select r.*, file, file_index from derived_columns r join sources using (source) order by source, position"
        )
        return database.fetch_frame(db, query)


def discover_file(directory, name, content, **settings):
    """Maps one file without a database."""
    path = write_input(directory, {name: content}) / name
    return discover_tables(SourceFile(name, path), ReaderSettings(**settings), None, directory)


def get_mapped_names(table):
    return {column: ", ".join(expression.names) for column, expression in table.mapping.expressions.items()}


def write_input(parent_directory, files, settings=None):
    """Writes each name's text or bytes into a new directory, and returns that."""
    directory = parent_directory / f"input-{len(list(parent_directory.iterdir()))}"
    for name, content in (files | ({"dataset.toml": settings} if settings else {})).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def format_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in rows for name in row)), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def format_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def format_column_csv(column, values):
    """Returns a CSV file with a review for each value, whose ids sort in the order given."""
    return format_csv([{"review_id": f"{n:03}", "text": "Fine.", column: value} for n, value in enumerate(values)])
