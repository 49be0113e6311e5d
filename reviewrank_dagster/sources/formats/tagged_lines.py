"""TripAdvisor's .dat files, in which each line starts with a tag such as <Author>."""

from pathlib import Path

from reviewrank_dagster.core.settings.reader import FileSettings
from reviewrank_dagster.sources.decoding import transcode_file
from reviewrank_dagster.sources.formats.table import RawTable, Scan
from reviewrank_dagster.sources.source_file import SourceFile

COLUMNS = (
    *("url", "price", "author", "content", "date", "readers", "helpful", "overall"),
    *("value", "rooms", "location", "cleanliness", "front_desk", "service", "business_service"),
)


def open_tables(file: SourceFile, settings: FileSettings, temp_directory: Path) -> list[RawTable]:
    """The sample is empty, because these columns always match a declared layout."""
    path, notices = transcode_file(file, settings, temp_directory)
    return [RawTable(file, path, Scan("tagged_lines"), {name: name for name in COLUMNS}, list, notices=notices)]
