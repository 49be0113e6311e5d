"""Converts a text file to what DuckDB reads: UTF-8 with line feeds."""

import codecs
import io
from array import array
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from reviewrank_dagster.core.settings.reader import FileSettings
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources.source_file import CHUNK_BYTES, SourceFile, create_temp_path, read_head

BYTE_ORDER_MARK, REPLACEMENT_CHARACTER = "\ufeff", "\ufffd"
# Smaller files are always copied: they may share a query, in which every path must be distinct.
MIN_UNCOPIED_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Notice:
    """A row of `problems` that concerns a whole file or column."""

    reason: str
    action: str
    column: str | None = None


def get_encoding(file: SourceFile, settings: FileSettings) -> str:
    if encoding := settings.encoding or file.detected_encoding:
        return encoding
    raise ReviewrankError(f"{file.name}: the content is {file.mime_type}, not text. If it is text, set encoding.")


def decode_head(file: SourceFile, settings: FileSettings, size: int) -> str:
    stream = io.TextIOWrapper(io.BytesIO(read_head(file.path, size)), get_encoding(file, settings), errors="replace")
    try:
        return stream.read().removeprefix(BYTE_ORDER_MARK)
    except UnicodeError as error:
        # The UTF-16 and UTF-32 decoders reject a missing byte order mark even with errors="replace".
        raise _create_decode_error(file, stream.encoding) from error


def _create_decode_error(file: SourceFile, encoding: str) -> ReviewrankError:
    return ReviewrankError(
        f"{file.name}: it is not text in {encoding} throughout. Save it as UTF-8, or name its encoding in "
        'dataset.toml, such as encoding = "cp1252"; bytes that do not decode are then replaced.'
    )


def _is_normalized(path: Path) -> bool:
    """Whether the file is valid UTF-8 without a byte order mark or carriage returns. Much quicker than decoding."""
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES) + file.readline(CHUNK_BYTES):
            if b"\r" in chunk or chunk.startswith(codecs.BOM_UTF8):
                return False
            try:
                pa.Array.from_buffers(
                    pa.string(), 1, [None, pa.py_buffer(array("i", [0, len(chunk)])), pa.py_buffer(chunk)]
                ).validate(full=True)
            except pa.ArrowInvalid:
                return False
    return True


def transcode_file(file: SourceFile, settings: FileSettings, temp_directory: Path) -> tuple[Path, list[Notice]]:
    """Returns the text as UTF-8. Undecodable bytes are replaced if `settings.encoding` is set, and else refused."""
    encoding, path = get_encoding(file, settings), create_temp_path(temp_directory)
    is_large_utf8 = encoding == "utf-8" and file.path.stat().st_size >= MIN_UNCOPIED_BYTES
    if is_large_utf8 and _is_normalized(file.path):
        return file.path, []
    replaced_count, first_line_number = 0, 1
    try:
        with (
            file.path.open(encoding=encoding, errors="replace" if settings.encoding else "strict") as source,
            path.open("w", encoding="utf-8", newline="") as target,
        ):
            while chunk := source.read(CHUNK_BYTES):
                if settings.encoding:
                    if not replaced_count:
                        first_line_number += chunk.partition(REPLACEMENT_CHARACTER)[0].count("\n")
                    replaced_count += chunk.count(REPLACEMENT_CHARACTER)
                target.write(chunk if target.tell() else chunk.removeprefix(BYTE_ORDER_MARK))
    except UnicodeError as error:
        raise _create_decode_error(file, encoding) from error
    if replaced_count:
        reason = (
            f"{replaced_count:,} byte sequence(s) are not valid {encoding}, the first on line {first_line_number:,}"
        )
        return path, [Notice(reason, "bytes replaced")]
    if not settings.encoding and not encoding.startswith("utf"):
        return path, [Notice("not UTF-8; if letters look wrong, set encoding in dataset.toml", f"read as {encoding}")]
    return path, []
