"""Lists and downloads the objects under a prefix. obstore reads the provider's credential and endpoint variables."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile
from pathlib import Path

from obstore.store import from_url

from reviewrank_dagster.core.settings.connectors import OBJECT_STORAGE_PREFIXES, SourceSettings
from reviewrank_dagster.errors import ReviewrankError

CONNECT_TIMEOUT = timedelta(seconds=5)
READ_TIMEOUT = timedelta(seconds=30)
# obstore's default limits a whole download to 30 seconds.
DOWNLOAD_TIMEOUT = timedelta(hours=6)
MAX_RETRY_COUNT = 2
# A small object's time is the latency of its request.
CONCURRENT_DOWNLOAD_COUNT = 8


@dataclass(frozen=True)
class StoredObject:
    url: str
    key: str
    # The key relative to the prefix.
    name: str
    etag: str


class ObjectPrefix:
    def __init__(self, source: SourceSettings) -> None:
        scheme, _, location = source.resolve_url(OBJECT_STORAGE_PREFIXES).partition("://")
        bucket, _, prefix = location.partition("/")
        if not bucket or set(bucket) & set(":@") or "?" in location:
            raise ReviewrankError(f"the URL must be {scheme}://BUCKET/PREFIX, without credentials or parameters")
        self._bucket_url, self._prefix = f"{scheme}://{bucket}", prefix.strip("/")
        self._store = from_url(
            self._bucket_url,
            client_options={
                # Applies only where the endpoint variable itself says http://.
                "allow_http": True,
                "connect_timeout": CONNECT_TIMEOUT,
                "read_timeout": READ_TIMEOUT,
                "timeout": DOWNLOAD_TIMEOUT,
            },
            retry_config={"max_retries": MAX_RETRY_COUNT, "retry_timeout": READ_TIMEOUT},
        )

    def list_objects(self) -> list[StoredObject]:
        """Returns the objects that are not empty, oldest first. The URL may also name a single object."""
        entries = self._store.list(self._prefix or None).collect()
        prefix_length = len(self._prefix) + 1 if self._prefix else 0
        if not entries and self._prefix:
            try:
                entries, prefix_length = [self._store.head(self._prefix)], self._prefix.rfind("/") + 1
            except FileNotFoundError:
                return []
        return [
            StoredObject(
                f"{self._bucket_url}/{entry['path']}",
                entry["path"],
                entry["path"][prefix_length:],
                entry["e_tag"] or str(entry["last_modified"]),
            )
            for entry in sorted(entries, key=lambda entry: (entry["last_modified"], entry["path"]))
            if entry["size"]
        ]

    def download_objects(self, objects: Sequence[StoredObject], output_paths: Sequence[Path]) -> list[str]:
        """Returns the ETag of each downloaded version, which may be newer than the listed one."""
        is_stopped = threading.Event()

        def download_object(stored_object: StoredObject, output_path: Path) -> str:
            response = self._store.get(stored_object.key)
            etag = response.meta["e_tag"] or stored_object.etag
            with output_path.open("wb") as file:
                file.writelines(takewhile(lambda _: not is_stopped.is_set(), response.stream()))
            return etag

        with ThreadPoolExecutor(CONCURRENT_DOWNLOAD_COUNT) as pool:
            try:
                return list(pool.map(download_object, objects, output_paths))
            finally:
                # After a failure or an interruption, nothing waits for a large download to finish.
                is_stopped.set()
