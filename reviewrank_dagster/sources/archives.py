"""Extracts archives and compressed files into plain files."""

import bz2
import gzip
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.formats.workbook import WORKBOOK_SUFFIXES, is_workbook
from reviewrank_dagster.sources.source_file import (
    CHUNK_BYTES,
    SourceFile,
    create_temp_path,
    detect_content,
    sanitize_file_name,
)

# By content, because browsers decompress downloads without renaming them, and Yelp's .tar is gzipped.
DECOMPRESSORS: dict[str | None, Callable[..., Any]] = {
    "application/gzip": gzip.open,
    "application/x-bzip2": bz2.open,
    "application/x-xz": lzma.open,
    "application/zstd": zstd.open,
}
TAR_TYPE, ZIP_TYPE = "application/x-tar", "application/zip"
TAR_SUFFIX = re.compile(r"\.(tar(\.(gz|bz2|xz|zst))?|tgz)$", re.IGNORECASE)
COMPRESSION_SUFFIX = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
# A tar has no index. At this member, the rest are counted before any more is extracted.
TAR_PRECOUNT_INDEX = 2000
CORRUPTION_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    zstd.ZstdError,
    EOFError,
    OSError,
)

type Members = Iterator[tuple[str, IO[bytes]]]


def has_archive_suffix(file: SourceFile) -> bool:
    return file.suffix == ".zip" or bool(TAR_SUFFIX.search(file.name) or COMPRESSION_SUFFIX.search(file.name))


def _is_archive(file: SourceFile) -> bool:
    if is_workbook(file) or (file.mime_type == ZIP_TYPE and file.suffix in WORKBOOK_SUFFIXES):
        return False
    return has_archive_suffix(file) or file.mime_type in (TAR_TYPE, ZIP_TYPE, *DECOMPRESSORS)


def _open_decompressed(file: SourceFile) -> IO[bytes]:
    return DECOMPRESSORS.get(file.mime_type, open)(file.path, "rb")


def _is_tar(file: SourceFile) -> bool:
    with _open_decompressed(file) as stream:
        return bool(TAR_SUFFIX.search(file.name)) or detect_content(stream.read(tarfile.RECORDSIZE))[0] == TAR_TYPE


def _count_tar_members(file: SourceFile) -> int:
    """Counts regular files up to just past the limit. It reads two header fields, where tarfile parses them all."""
    count, max_offset = 0, limits.compute_unpacked_limit(file.path.stat().st_size)
    with _open_decompressed(file) as stream, suppress(ValueError):
        while (
            count <= limits.ARCHIVE_MEMBERS
            and stream.tell() < max_offset
            and (header := stream.read(tarfile.BLOCKSIZE))
        ):
            size = int(header[124:136].strip(b"\0 "), 8)
            count += header[156:157] in (tarfile.REGTYPE, tarfile.AREGTYPE)
            stream.seek(min(size + -size % tarfile.BLOCKSIZE, max_offset), os.SEEK_CUR)
    return count


def _is_hidden(name: str) -> bool:
    """macOS and Excel write such files beside a file, with the same suffix."""
    return PurePosixPath(name).name.startswith((".", "~$"))


class _Extractor:
    """Extracts one input file within one size limit and one member limit, however its archives nest."""

    def __init__(self, root: SourceFile, temp_directory: Path, is_needed: Callable[[SourceFile], bool]) -> None:
        self._root, self._temp_directory, self._is_needed = root, temp_directory, is_needed
        self._max_bytes = limits.compute_unpacked_limit(root.path.stat().st_size)
        self._byte_count = self._member_count = 0

    def _check_member_count(self, member_count: int) -> None:
        if member_count > limits.ARCHIVE_MEMBERS:
            raise ReviewrankError(
                f"{self._root.name}: it holds more than the limit of {limits.ARCHIVE_MEMBERS:,} files."
            )

    def _count_extracted(self, byte_count: int, member_count: int = 0) -> None:
        self._byte_count += byte_count
        self._member_count += member_count
        self._check_member_count(self._member_count)
        if self._byte_count > self._max_bytes:
            raise ReviewrankError(
                f"{self._root.name}: it unpacks to more than {self._max_bytes // 2**20:,} MB, the limit for an archive "
                "of its size. If it is genuine, unpack it first."
            )

    def _iterate_tar_members(self, file: SourceFile) -> Members:
        with _open_decompressed(file) as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
            for index, member in enumerate(tar):
                if index == TAR_PRECOUNT_INDEX:
                    self._check_member_count(_count_tar_members(file))
                self._count_extracted(member.size, not member.isdir())
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name.removeprefix("./"), content
            # tarfile treats a truncated or corrupt header as the end. Reading on also verifies the checksum.
            if stream.tell() < tar.offset + tarfile.BLOCKSIZE:
                raise EOFError("it has no end-of-archive marker")
            while trailer := stream.read(CHUNK_BYTES):
                self._count_extracted(len(trailer))
                if trailer.strip(b"\0"):
                    raise tarfile.ReadError("a member's header is unreadable")

    def _iterate_zip_members(self, file: SourceFile) -> Members:
        with zipfile.ZipFile(file.path) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            self._count_extracted(sum(entry.file_size for entry in entries), len(entries))
            for entry in entries:
                if entry.flag_bits & 1:
                    raise ReviewrankError(f"{file.name}: the archive has a password. Unpack it first.")
                with archive.open(entry) as content:
                    yield entry.filename, content

    def _write_member(self, name: str, content: IO[bytes], is_counted: bool) -> SourceFile:
        member = SourceFile(sanitize_file_name(name), create_temp_path(self._temp_directory))
        if self._is_needed(member):
            with member.path.open("wb") as target:
                while chunk := content.read(CHUNK_BYTES):
                    target.write(chunk)
                    self._count_extracted(0 if is_counted else len(chunk))
        return member

    def _extract_members(self, file: SourceFile) -> Iterator[SourceFile]:
        if file.mime_type == ZIP_TYPE or (file.suffix == ".zip" and file.mime_type not in (TAR_TYPE, *DECOMPRESSORS)):
            members = self._iterate_zip_members(file)
        elif _is_tar(file):
            members = self._iterate_tar_members(file)
        else:
            with _open_decompressed(file) as stream:
                yield self._write_member(COMPRESSION_SUFFIX.sub("", file.name), stream, is_counted=False)
            return
        for name, content in members:
            if not _is_hidden(name):
                yield self._write_member(f"{file.name}/{name}", content, is_counted=True)

    def iterate_files(self, file: SourceFile, depth: int = 0) -> Iterator[SourceFile]:
        if not self._is_needed(file) or not _is_archive(file):
            yield file
            return
        if depth == limits.ARCHIVE_DEPTH:
            raise ReviewrankError(f"{file.name}: archives are nested more than {limits.ARCHIVE_DEPTH} deep.")
        try:
            for member in self._extract_members(file):
                yield from self.iterate_files(member, depth + 1)
        except NotImplementedError as error:
            raise ReviewrankError(f"{file.name}: {error}. Unpack it first.") from error
        except CORRUPTION_ERRORS as error:
            # bz2 and gzip report corruption as an OSError without errno. One with errno is about the disk.
            if getattr(error, "errno", None):
                raise
            raise ReviewrankError(f"{file.name}: the archive is damaged or cut off ({error}).") from error
        if depth:
            file.path.unlink()


def extract_files(file: SourceFile, temp_directory: Path, is_needed: Callable[[SourceFile], bool]) -> list[SourceFile]:
    """Returns the plain files in `file`, sorted by name. A member for which `is_needed` is false is not written."""
    return sorted(_Extractor(file, temp_directory, is_needed).iterate_files(file), key=lambda member: member.name)
