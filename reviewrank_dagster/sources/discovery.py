"""Finds the tables in one input file and maps their columns, reading only a sample of their rows."""

from dataclasses import dataclass, field
from pathlib import Path

from reviewrank_dagster.core.settings.reader import FileSettings, ReaderSettings
from reviewrank_dagster.sources import formats
from reviewrank_dagster.sources.archives import extract_files, has_archive_suffix
from reviewrank_dagster.sources.formats.json_records import ErrorResponseError
from reviewrank_dagster.sources.formats.table import RawTable
from reviewrank_dagster.sources.mapping import ColumnMapping, choose_mapping
from reviewrank_dagster.sources.source_file import SourceFile
from reviewrank_dagster.sources.table_types import MissingTextColumnError


@dataclass
class MappedTable:
    raw_table: RawTable
    settings: FileSettings
    mapping: ColumnMapping


@dataclass
class DiscoveryResult:
    tables: list[MappedTable] = field(default_factory=list)
    # File or table name to the reason for skipping it.
    skipped: dict[str, str] = field(default_factory=dict)
    missing_text_errors: list[MissingTextColumnError] = field(default_factory=list)


def _map_tables(
    raw_tables: list[RawTable], settings: FileSettings, features: list[str], result: DiscoveryResult
) -> None:
    """Adds the tables of one plain file to `result`."""
    errors, has_reviews = [], False
    for raw_table in raw_tables:
        try:
            mapping = choose_mapping(raw_table, settings, features)
        except MissingTextColumnError as error:
            errors.append((raw_table, error))
            continue
        if mapping.layout.holds == "nothing":
            result.skipped[raw_table.name] = f"{mapping.layout.name} are not reviews"
        else:
            result.tables.append(MappedTable(raw_table, settings, mapping))
            has_reviews |= "text" in mapping.expressions
    for raw_table, missing_text_error in errors:
        # Beside its reviews, an API response has lists of links, topics and rating counts.
        if raw_table.is_json and has_reviews:
            continue
        if missing_text_error.has_review_columns:
            raise missing_text_error
        result.missing_text_errors.append(missing_text_error)
        result.skipped[raw_table.name] = "no column holds review text"


def discover_tables(
    input_file: SourceFile, settings: ReaderSettings, added_settings: ReaderSettings | None, temp_directory: Path
) -> DiscoveryResult:
    """`added_settings` is the dataset.toml that was added with `input_file`."""

    def is_needed(file: SourceFile) -> bool:
        table_setting = settings.resolve_file_settings(file.name, added_settings).table
        return table_setting != "skip" and bool(
            table_setting or has_archive_suffix(file) or formats.may_hold_table(file)
        )

    result = DiscoveryResult()
    for file in extract_files(input_file, temp_directory, is_needed):
        file_settings = settings.resolve_file_settings(file.name, added_settings)
        try:
            raw_tables = formats.open_tables(file, file_settings, temp_directory) if is_needed(file) else []
        except ErrorResponseError as error:
            result.skipped[file.name] = str(error)
            continue
        if not raw_tables:
            is_configured = file_settings.table == "skip"
            result.skipped[file.name] = 'table = "skip" in dataset.toml' if is_configured else "not a table of reviews"
        _map_tables(raw_tables, file_settings, settings.features, result)
    return result
