"""Fetches a dataset's `[[sources]]` into its input log. It does not import Dagster.

The state is saved after the log, and counts only while the log has the files that it names. So a kill, a rolled-back
add or a deleted copy causes a repeated fetch, never a missed one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reviewrank_dagster.connectors.failures import call_connector
from reviewrank_dagster.connectors.fetch_state import FetchedObject, FetchedQuery, FetchState
from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.settings.connectors import SourceSettings
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.core.settings.section import SETTINGS_FILE
from reviewrank_dagster.storage import input_log
from reviewrank_dagster.storage.additions import SourceListing, add_listings
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import compute_fingerprint, read_json, read_record
from reviewrank_dagster.storage.input_files import INCOMPLETE_SUFFIXES, hash_file

if TYPE_CHECKING:
    from reviewrank_dagster.connectors.object_storage import ObjectPrefix, StoredObject

STATE_DIRECTORY = ".sources"
# Spark and Hadoop mark their bookkeeping files, such as _SUCCESS, with an underscore.
SKIPPED_SEGMENT_PREFIXES = (".", "_", "~$")


@dataclass
class FetchSummary:
    fetched_object_count: int = 0
    fetched_row_count: int = 0


def get_state_path(dataset: Dataset) -> Path:
    return dataset.raw / STATE_DIRECTORY / "state.json"


def compute_fetch_version(dataset: Dataset) -> str:
    return compute_fingerprint(read_json(get_state_path(dataset)))


def load_fetch_state(dataset: Dataset) -> FetchState:
    path = get_state_path(dataset)
    state = read_record(path, FetchState) or FetchState()
    logged_files = {(entry.source_id, entry.sha256) for entry in input_log.read_log(dataset).entries}

    def is_logged(name: str, file_hashes: list[str]) -> bool:
        source_id = input_log.get_source_id(name)
        return all((source_id, file_hash) in logged_files for file_hash in file_hashes)

    return FetchState(
        objects={name: value for name, value in state.objects.items() if is_logged(name, [value.file_hash])},
        queries={
            name: value
            for name, value in state.queries.items()
            if is_logged(name, value.file_hashes) and path.with_name(value.hashes_file).exists()
        },
    )


def iterate_sources(settings: Settings) -> Iterator[tuple[str, str, SourceSettings]]:
    """Yields each source with its label for messages and, for a query, its name in the input log."""
    query_count = 0
    for index, source in enumerate(settings.sources):
        query_count += source.query is not None
        yield f"sources[{index}] ({source.label})", f"query-{query_count}", source


def has_source_changed(state: FetchState, query_name: str, source: SourceSettings, timeout_seconds: float) -> bool:
    if source.query is None:
        from reviewrank_dagster.connectors.object_storage import ObjectPrefix

        return bool(_list_new_objects(state, ObjectPrefix(source)))
    from reviewrank_dagster.connectors.postgres_source import has_changed

    previous = _find_previous_query(state, query_name, source)
    return previous is None or has_changed(source, previous.state, timeout_seconds)


def fetch_sources(dataset: Dataset, settings: Settings) -> FetchSummary:
    """Adds what is new in all of the sources, or in none. The caller holds the dataset's run lock."""
    if not settings.sources:
        return FetchSummary()
    state_path = get_state_path(dataset)
    with dataset.data_directory.create_temp_directory() as temp_directory:
        fetch = _Fetch(dataset, settings, load_fetch_state(dataset), temp_directory)
        for label, query_name, source in iterate_sources(settings):
            function = fetch.fetch_objects if source.query is None else partial(fetch.fetch_query, query_name)
            call_connector(label, partial(function, source))
        if fetch.listings:
            # Ingestion rolls back files that it cannot read, so that correcting the source repairs the dataset.
            add_listings(dataset, fetch.listings, is_provisional=True)
    dataset.data_directory.save_json(state_path, fetch.state)
    current_files = {query.hashes_file for query in fetch.state.queries.values()}
    for path in state_path.parent.glob("*.parquet"):
        if path.name not in current_files:
            path.unlink()
    return fetch.summary


def _find_previous_query(state: FetchState, name: str, source: SourceSettings) -> FetchedQuery | None:
    previous = state.queries.get(name)
    return previous if previous and previous.settings == compute_fingerprint(source.model_dump()) else None


def _is_input_name(name: str) -> bool:
    segments = name.split("/")
    return (
        all(segment and not segment.startswith(SKIPPED_SEGMENT_PREFIXES) for segment in segments)
        and segments[-1] != SETTINGS_FILE
        and not name.endswith(INCOMPLETE_SUFFIXES)
    )


def _list_new_objects(state: FetchState, prefix: ObjectPrefix) -> list[StoredObject]:
    etags = {url: fetched.etag for url, fetched in state.objects.items()}
    objects = (entry for entry in prefix.list_objects() if _is_input_name(entry.name))
    return [entry for entry in objects if etags.get(entry.url) != entry.etag]


@dataclass
class _Fetch:
    """Collects the downloaded files and the state that follows from them."""

    dataset: Dataset
    settings: Settings
    state: FetchState
    temp_directory: Path
    listings: list[SourceListing] = field(default_factory=list)
    summary: FetchSummary = field(default_factory=FetchSummary)

    def fetch_objects(self, source: SourceSettings) -> None:
        from reviewrank_dagster.connectors.object_storage import ObjectPrefix

        prefix, mode = ObjectPrefix(source), "replace" if self.settings.snapshots else self.settings.update_mode
        objects = _list_new_objects(self.state, prefix)
        # A key never becomes a local path here.
        paths = [self.temp_directory / f"object-{len(self.listings) + index}" for index in range(len(objects))]
        for stored_object, path, etag in zip(objects, paths, prefix.download_objects(objects, paths), strict=True):
            self.state.objects[stored_object.url] = FetchedObject(etag=etag, file_hash=hash_file(path))
            self.listings.append(SourceListing(stored_object.url, {stored_object.name: path}, mode))
            self.summary.fetched_object_count += 1

    def fetch_query(self, name: str, source: SourceSettings) -> None:
        from reviewrank_dagster.connectors.postgres_source import fetch_query

        path, state_path = self.temp_directory / f"{name}.parquet", get_state_path(self.dataset)
        previous = _find_previous_query(self.state, name, source)
        result = fetch_query(
            source,
            previous.state if previous else None,
            scan_parquet(state_path.with_name(previous.hashes_file)) if previous else None,
            path,
            detect_deletes=self.settings.update_mode != "append",
        )
        if result is None:
            return
        file_hashes = previous.file_hashes if previous and not result.is_snapshot else []
        if result.row_count or result.is_snapshot:
            file_hashes = [*file_hashes, hash_file(path)]
            self.listings.append(SourceListing(name, {path.name: path}, "replace" if result.is_snapshot else "append"))
        fingerprint = compute_fingerprint(source.model_dump())
        hashes_file = f"{compute_fingerprint(fingerprint, result.state.model_dump())}.parquet"
        with self.dataset.data_directory.write_atomically(state_path.with_name(hashes_file)) as temp_path:
            result.hashes.write_parquet(temp_path)
        self.state.queries[name] = FetchedQuery(
            settings=fingerprint, state=result.state, hashes_file=hashes_file, file_hashes=file_hashes
        )
        self.summary.fetched_row_count += result.row_count
