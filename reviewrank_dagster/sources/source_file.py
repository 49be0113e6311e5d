"""An input file or archive member, with its detected type and encoding."""

import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import chardet

CHUNK_BYTES = 2**20


def detect_content(head: bytes) -> tuple[str | None, str | None]:
    """Returns the MIME type and, for text, the encoding. ASCII is reported as UTF-8."""
    result = chardet.detect(
        head, max_bytes=CHUNK_BYTES, encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False
    )
    return result["mime_type"], "utf-8" if result["encoding"] == "ascii" else result["encoding"]


def read_head(path: Path, size: int = CHUNK_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


@dataclass(frozen=True)
class SourceFile:
    # As the user knows it: hotels.tar.gz/hotels/hotel_1.dat
    name: str
    path: Path

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @cached_property
    def _content(self) -> tuple[str | None, str | None]:
        return detect_content(read_head(self.path))

    @property
    def mime_type(self) -> str | None:
        return self._content[0]

    @property
    def detected_encoding(self) -> str | None:
        return self._content[1]


def sanitize_file_name(name: str) -> str:
    """A file name need not be valid Unicode, but a table's text must."""
    return name.encode(errors="replace").decode().replace("\0", "?")


def create_temp_path(temp_directory: Path) -> Path:
    """No name from the input is used as a path, so none can escape `temp_directory`."""
    return temp_directory / uuid.uuid4().hex
