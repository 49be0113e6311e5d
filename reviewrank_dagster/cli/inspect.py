"""`reviewrank inspect`."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewrank_dagster.cli.console import print_message
from reviewrank_dagster.errors import ReviewrankError

if TYPE_CHECKING:
    import polars as pl

    from reviewrank_dagster.core.settings.reader import ReaderSettings
    from reviewrank_dagster.sources.ingest import IngestionSummary
    from reviewrank_dagster.sources.staging_cache import SourceTable

MAX_LISTED_FILE_COUNT = 5
MAX_EXAMPLE_LENGTH = 28


def _load_input_settings(path: Path, dataset_settings: ReaderSettings | None) -> ReaderSettings:
    """The dataset.toml beside `path` overrides the format settings in `dataset_settings`."""
    from reviewrank_dagster.core.settings.loading import load_settings
    from reviewrank_dagster.core.settings.reader import FormatSettings
    from reviewrank_dagster.storage.input_files import get_settings_directory

    settings = load_settings(get_settings_directory(path))
    if not dataset_settings:
        return settings
    values = {name: getattr(settings, name) for name in settings.model_fields_set & set(FormatSettings.model_fields)}
    values |= {"columns": dataset_settings.columns | settings.columns, "files": settings.files + dataset_settings.files}
    return dataset_settings.model_copy(update=values)


@contextmanager
def ingest_temporarily(
    path: Path,
    output: Path | None,
    dataset_settings: ReaderSettings | None = None,
    feature_types: Mapping[str, pl.DataType] | None = None,
) -> Iterator[tuple[IngestionSummary, Path]]:
    """Reads `path` into a temporary directory of canonical tables, outside any dataset.

    `dataset_settings` and `feature_types` are those of the dataset that the reviews will be scored for.
    """
    from reviewrank_dagster.core import database
    from reviewrank_dagster.sources.ingest import ingest_files
    from reviewrank_dagster.storage.export import validate_output_path
    from reviewrank_dagster.storage.input_files import list_files

    files = list_files(path)
    if output:
        validate_output_path(output)
        if output.exists() and any(output.samefile(file) for file in files.values()):
            raise ReviewrankError(f"{output}: that is an input file. Choose another name for the output.")
    settings = _load_input_settings(path, dataset_settings)
    with tempfile.TemporaryDirectory(prefix="reviewrank-") as name:
        directory = Path(name)
        with database.open_connection(directory) as db:
            summary = ingest_files(
                db, files, settings, directory, directory, dataset_settings is not None, feature_types=feature_types
            )
        yield summary, directory


def _format_examples(table: SourceTable, column: str) -> str:
    """Returns the first three distinct sampled values of the input behind `column`."""
    names = table.input_columns[column]
    if not names:
        return table.path_item_id if column == "item_id" and table.layout_name == "plain table" else ""
    rows = table.raw_table.read_sample() if table.raw_table else []
    values = dict.fromkeys(" ".join(value.split()) for row in rows for name in names if (value := row.get(name)))
    return " | ".join(
        value if len(value) <= MAX_EXAMPLE_LENGTH else value[: MAX_EXAMPLE_LENGTH - 3] + "..."
        for value in list(values)[:3]
    )


def _format_mappings(tables: list[SourceTable]) -> Iterator[str]:
    """Yields a block for each distinct mapping, with the files that have it."""
    from reviewrank_dagster.sources.ambiguity import format_column_names
    from reviewrank_dagster.sources.columns import SCHEMAS

    groups = defaultdict(list)
    for table in tables:
        groups[table.layout_name, tuple(sorted(table.columns.items()))].append(table)
    for (layout_name, _), group in groups.items():
        first, names = group[0], [table.name for table in group]
        omitted_count = len(names[MAX_LISTED_FILE_COUNT:])
        yield f"Layout: {layout_name}, {len(group):,} file(s)"
        yield (
            "  " + ", ".join(names[:MAX_LISTED_FILE_COUNT]) + (f" and {omitted_count:,} more" if omitted_count else "")
        )
        columns = first.columns
        order = dict.fromkeys([*SCHEMAS[first.table_type], *columns])
        for column in filter(columns.__contains__, order):
            examples = _format_examples(first, column)
            yield f"    {column:<20} {columns[column]:<28} {examples}".rstrip()
        used_names = {name for input_names in first.input_columns.values() for name in input_names}
        header = dict.fromkeys(name for table in group for name in table.header)
        object_names = {name.rpartition(".")[0] for name in header}
        if unused_names := [name for name in header if name not in used_names | object_names]:
            yield f"    Not used: {format_column_names(unused_names)}"


def _format_problems(problems_path: Path) -> Iterator[str]:
    """Yields a line for each kind of problem, with its first occurrence."""
    import polars as pl

    from reviewrank_dagster.core.database import scan_parquet

    groups = (
        scan_parquet(problems_path)
        .group_by("action", "reason", "column")
        .agg(pl.len(), pl.col("file", "row", "value").first())
    )
    for group in groups.sort("action", "reason", "column").collect().iter_rows(named=True):
        column = f"{group['column']}: " if group["column"] else ""
        location = group["file"] + (f", row {group['row']:,}" if group["row"] else "")
        example = " ".join((location + (f": {group['value']}" if group["value"] else "")).split())
        prefix = "first in " if group["len"] > 1 else ""
        yield f"  {group['len']:>9,}  {group['action']}: {column}{group['reason']} ({prefix}{example})"


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Write the reviews table to this file.")
def inspect(path: Path, output: Path | None) -> None:
    """Show how PATH would be read, and change nothing.

    \b
    Example:
      reviewrank inspect export.csv -o reviews.parquet
    """
    from reviewrank_dagster.core.schemas import TEXT_KEY
    from reviewrank_dagster.core.table_files import scan_whole_table
    from reviewrank_dagster.storage.export import write_table

    with ingest_temporarily(path, output) as (summary, directory):
        for line in _format_mappings(summary.tables):
            print_message(line)
        excluded_count = summary.rows - summary.reviews - summary.earlier_versions
        versions = f" Other versions of these: {summary.earlier_versions:,}." if summary.earlier_versions else ""
        print_message(
            f"Rows read: {summary.rows:,}. Reviews: {summary.reviews:,}.{versions} Left out: {excluded_count:,}."
        )
        for line in _format_problems(directory / "problems.parquet"):
            print_message(line)
        if output:
            write_table(scan_whole_table(directory / "reviews.parquet").drop(TEXT_KEY), output)
