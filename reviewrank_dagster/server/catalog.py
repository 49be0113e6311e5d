"""Keeps each dataset's current release loaded."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from reviewrank_dagster.api import Ranker
from reviewrank_dagster.errors import ReviewrankError, describe_error
from reviewrank_dagster.server.release_index import ReleaseIndex
from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.data_directory import DATASET_NAME, DataDirectory, Dataset

POLL_INTERVAL_SECONDS = 0.25
RETRY_INTERVAL_SECONDS = 30

logger = logging.getLogger("reviewrank.server")


@dataclass(frozen=True)
class LoadedRelease:
    """Immutable: a request that holds it sees one release, and its last reference frees it."""

    name: str
    # Differs between releases, even if a dataset is deleted and its numbering restarts.
    version: tuple[int, int]
    index: ReleaseIndex
    # None if the model cannot be loaded; the picks are still served.
    ranker: Ranker | None


class ReleaseCatalog:
    def __init__(self, data_directory: DataDirectory) -> None:
        self._data_directory = data_directory
        self._releases: dict[str, LoadedRelease] = {}
        # By dataset: the version that could not be loaded, and when to retry it.
        self._failures: dict[str, tuple[tuple[int, int], float]] = {}
        # One load at a time bounds the peak memory.
        self._load_lock = threading.Lock()

    def find_release(self, name: str) -> LoadedRelease | None:
        return self._releases.get(name)

    def is_published(self, name: str) -> bool:
        return self._get_current_version(name) is not None

    def list_failed_names(self) -> list[str]:
        return list(self._failures)

    def refresh_all(self) -> None:
        published_names = {path.name for path in (self._data_directory.root / "published").glob("*")}
        for name in sorted(published_names | set(self._releases) | set(self._failures)):
            self.refresh_dataset(name)

    def refresh_dataset(self, name: str) -> None:
        """Loads the current release if it is new. If that fails, the previous one keeps serving."""
        with self._load_lock:
            version, loaded = self._get_current_version(name), self._releases.get(name)
            if version is None:
                self._releases.pop(name, None)
                self._failures.pop(name, None)
                return
            failed_version, retry_time = self._failures.get(name, (None, 0.0))
            if version == failed_version:
                if time.monotonic() < retry_time:
                    return
            elif loaded and loaded.version == version:
                return
            try:
                self._releases[name] = loaded = _load_release(self._data_directory.get_dataset(name), version)
                logger.info("%s: serving release %s.", name, loaded.name)
                is_complete = loaded.ranker is not None
            except Exception as error:
                logger.error("%s: the current release could not be loaded: %s", name, describe_error(error))
                is_complete = False
            if is_complete:
                self._failures.pop(name, None)
            else:
                self._failures[name] = (version, time.monotonic() + RETRY_INTERVAL_SECONDS)

    @contextmanager
    def watch_releases(self) -> Iterator[None]:
        """Refreshes the datasets in a background thread."""
        stop_event = threading.Event()

        def poll_releases() -> None:
            while not stop_event.wait(POLL_INTERVAL_SECONDS):
                self.refresh_all()

        thread = threading.Thread(target=poll_releases, name="reviewrank-releases", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()

    def _get_current_version(self, name: str) -> tuple[int, int] | None:
        if not DATASET_NAME.fullmatch(name):
            return None
        try:
            status = (self._data_directory.get_dataset(name).published / "current" / "release.json").stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns


def _load_release(dataset: Dataset, version: tuple[int, int]) -> LoadedRelease:
    release = releases.get_current_release(dataset)
    with dataset.data_directory.create_temp_directory() as temp_directory:
        index = ReleaseIndex(release, temp_directory)
    try:
        ranker = Ranker.from_release(dataset, release)
    except ReviewrankError as error:
        if not release.path.exists():
            raise
        logger.error("%s: new reviews cannot be scored: %s", dataset.name, error)
        ranker = None
    return LoadedRelease(release.path.name, version, index, ranker)
