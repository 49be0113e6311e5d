"""Searches stored files for a text."""

from pathlib import Path

import polars as pl


def find_files_containing(directory, text):
    """Decodes Parquet files, whatever their suffix, and searches the bytes of the others."""
    paths = []
    for path in filter(Path.is_file, directory.rglob("*")):
        content = path.read_bytes()
        if content.startswith(b"PAR1"):
            content = repr(pl.read_parquet(content).rows()).encode()
        if text.encode() in content:
            paths.append(path)
    return paths
