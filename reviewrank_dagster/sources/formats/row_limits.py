"""Finds an overlong line without reading the whole file."""

import mmap
from pathlib import Path

from reviewrank_dagster.errors import ReviewrankError


def create_row_limit_error(file_name: str, limit_bytes: int) -> ReviewrankError:
    return ReviewrankError(f"{file_name}: a row is longer than the limit of {limit_bytes // 2**20} MB.")


def has_line_over(path: Path, limit_bytes: int) -> bool:
    """Measures the line at each multiple of `limit_bytes`, because a longer line must span one."""
    size = path.stat().st_size
    if size <= limit_bytes:
        return False
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for offset in range(limit_bytes, size, limit_bytes):
            start = data.rfind(b"\n", offset - limit_bytes, offset) + 1 or offset - limit_bytes
            if start + limit_bytes < size and data.find(b"\n", offset, start + limit_bytes + 1) < 0:
                return True
    return False
