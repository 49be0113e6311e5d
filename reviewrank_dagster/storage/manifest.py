"""A manifest lists a finished directory's files, so that a deleted or truncated one is detected."""

import zlib
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

MANIFEST_FILE = "manifest.json"
# Larger files are checked by size only, as every run would otherwise read the whole cache.
MAX_CHECKSUM_BYTES = 2 * 2**20


@lru_cache(maxsize=4096)
def _compute_checksum(path: Path, version: tuple[int, ...]) -> int:
    """Each step checks all of its inputs, so a file is read again only once `version` has changed."""
    return zlib.crc32(path.read_bytes())


class FileEntry(BaseModel):
    size: int
    crc32: int | None = None

    @classmethod
    def from_file(cls, path: Path) -> FileEntry:
        stat = path.stat()
        version = (stat.st_ino, stat.st_size, stat.st_ctime_ns)
        return cls(
            size=stat.st_size, crc32=_compute_checksum(path, version) if stat.st_size <= MAX_CHECKSUM_BYTES else None
        )

    def matches(self, path: Path) -> bool:
        return path.is_file() and FileEntry.from_file(path) == self


class Manifest(BaseModel):
    files: dict[str, FileEntry]


def format_manifest(directory: Path) -> str:
    """Subdirectories are not listed: their owners may change them."""
    paths = sorted(path for path in directory.iterdir() if path.is_file() and path.name != MANIFEST_FILE)
    return Manifest(files={path.name: FileEntry.from_file(path) for path in paths}).model_dump_json()


def write_manifest(directory: Path) -> None:
    # The directory may hold a hard link to another directory's manifest.
    (directory / MANIFEST_FILE).unlink(missing_ok=True)
    (directory / MANIFEST_FILE).write_text(format_manifest(directory), encoding="utf-8")


def find_damaged_file(directory: Path, *, require_manifest: bool = True) -> Path | None:
    """The first file that is missing or differs from the manifest. Stored format 1 has no manifests."""
    try:
        manifest = Manifest.model_validate_json((directory / MANIFEST_FILE).read_bytes())
    except FileNotFoundError:
        return directory / MANIFEST_FILE if require_manifest or not directory.is_dir() else None
    except ValidationError:
        return directory / MANIFEST_FILE
    return next(
        (directory / name for name, entry in manifest.files.items() if not entry.matches(directory / name)), None
    )
