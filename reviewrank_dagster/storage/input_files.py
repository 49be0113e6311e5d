"""Lists input files, and hashes those in a dataset's raw directory."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from reviewrank_dagster.core.settings.section import SETTINGS_FILE
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import read_json

INCOMPLETE_SUFFIXES = (".part", ".partial", ".crdownload", ".tmp", ".filepart")
HASH_CACHE_FILE = "digests.json"
HASH_BLOCK_BYTES = 8 * 2**20


def _walk_directory(directory: Path, real_path: Path, prefix: str, visited: set[Path]) -> Iterator[tuple[str, Path]]:
    """Follows symbolic links, and enters each real directory once. Only a link costs a system call of its own."""
    visited.add(real_path)
    for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
        if entry.name.startswith((".", "~$")):
            continue
        path, is_link = directory / entry.name, entry.is_symlink()
        if path.is_dir() if is_link else entry.is_dir():
            if (target := path.resolve() if is_link else real_path / entry.name) not in visited:
                yield from _walk_directory(path, target, f"{prefix}{entry.name}/", visited)
        elif not entry.name.endswith(INCOMPLETE_SUFFIXES) and (is_link or entry.is_file()):
            yield prefix + entry.name, path


def list_files_with_settings(directory: Path) -> dict[str, Path]:
    """The files and broken links under `directory` by relative name, except hidden files and incomplete downloads."""
    real_path = directory.resolve()
    # A link to an ancestor would otherwise pull in every sibling of `directory`.
    return dict(_walk_directory(directory, real_path, "", set(real_path.parents))) if directory.is_dir() else {}


def list_files(path: Path) -> dict[str, Path]:
    """The input files at `path`, a file or a directory, by relative name."""
    if path.is_file():
        return {path.name: path}
    if not path.is_dir():
        raise ReviewrankError(f"{path}: no such file or directory.")
    files = {name: file for name, file in list_files_with_settings(path).items() if file.name != SETTINGS_FILE}
    for file in files.values():
        if not file.is_file():
            raise ReviewrankError(f"{file}: the symbolic link does not point to a file or directory.")
    return files


def get_settings_directory(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def get_file_stat(path: Path) -> list[int]:
    """Changes whenever the file does. The change time catches copies that preserve the modification time."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def hash_file(path: Path) -> str:
    """`hashlib.file_digest` reads small blocks, and waits for the GIL after each while another thread imports."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(HASH_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def read_hash_cache(dataset: Dataset) -> dict[str, dict]:
    """Maps a path relative to the raw directory to its `stamp` (see get_file_stat) and `sha256`."""
    return read_json(dataset.cache / HASH_CACHE_FILE, {})


def hash_raw_files(dataset: Dataset, new_records: Mapping[str, dict] | None = None) -> dict[str, str]:
    """The SHA-256 of each input file, by relative path. A file is hashed again only when its stat changes."""
    cached_records = read_hash_cache(dataset)
    known_records, records = {**cached_records, **(new_records or {})}, {}
    for name, path in list_files(dataset.raw).items():
        stat = get_file_stat(path)
        is_current = name in known_records and known_records[name]["stamp"] == stat
        records[name] = known_records[name] if is_current else {"stamp": stat, "sha256": hash_file(path)}
    if records != cached_records:
        dataset.data_directory.save_json(dataset.cache / HASH_CACHE_FILE, records)
    return {name: str(record["sha256"]) for name, record in records.items()}
