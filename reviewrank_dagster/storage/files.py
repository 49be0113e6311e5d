"""Atomic, durable writes, and locks that are released when their process exits."""

import fcntl
import hashlib
import json
import os
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

SYNC_THREAD_COUNT = 16
SYNC_INTERVAL_SECONDS = 0.5
MIN_EARLY_SYNC_BYTES = 8 * 2**20


def compute_fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def read_json(path: Path, default: Any = None) -> Any:
    """`default` if the file is missing or is not valid JSON."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return default


def write_json(path: Path, value: object) -> None:
    text = value.model_dump_json(indent=1) if isinstance(value, BaseModel) else json.dumps(value, indent=1)
    path.write_text(text, encoding="utf-8")


def read_record[Record: BaseModel](path: Path, record_type: type[Record]) -> Record | None:
    """None if the file is missing or invalid."""
    try:
        return record_type.model_validate_json(path.read_bytes())
    except FileNotFoundError, ValidationError:
        return None


@contextmanager
def acquire_lock(path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock was acquired, which is always true with `wait`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
            is_acquired = True
        except BlockingIOError:
            is_acquired = False
        yield is_acquired


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_tree(path: Path) -> None:
    """Syncs a file, or a directory with all that it holds. The file system commits concurrent calls together."""
    with ThreadPoolExecutor(SYNC_THREAD_COUNT) as pool:
        list(pool.map(sync_path, (*path.rglob("*"), path)))


@contextmanager
def sync_while_writing(directory: Path) -> Iterator[None]:
    """Syncs the large files under `directory` as they grow, so that a later `sync_tree` has little to wait for."""
    is_finished = threading.Event()

    def sync_large_files() -> None:
        while not is_finished.wait(SYNC_INTERVAL_SECONDS):
            for path in directory.rglob("*"):
                with suppress(FileNotFoundError):
                    if path.stat().st_size >= MIN_EARLY_SYNC_BYTES:
                        sync_path(path)

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(sync_large_files)
        try:
            yield
        finally:
            is_finished.set()
    # The kernel reports a failed write to one fsync only.
    future.result()


def rename_durably(source: Path, target: Path) -> None:
    """Syncs `source` first, so that a power failure cannot leave `target` with truncated files."""
    if not source.is_symlink():
        sync_tree(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
    sync_path(target.parent)


@contextmanager
def write_atomically(path: Path, temp_directory: Path | None = None) -> Iterator[Path]:
    """Yields a temporary path to write. On success it replaces `path` atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temp_path = (temp_directory or path.parent) / f".{uuid.uuid4().hex}{path.suffix}"
    try:
        yield temp_path
        rename_durably(temp_path, path)
    finally:
        temp_path.unlink(missing_ok=True)
