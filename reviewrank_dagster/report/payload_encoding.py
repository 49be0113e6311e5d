"""Encodes JSON for embedding in the page. The output is base64, so no review can close its script element."""

import base64
import zlib

import polars as pl

# Higher levels take twice the time for a few percent of the size.
COMPRESSION_LEVEL = 4


def encode_json_array(rows: pl.DataFrame) -> str:
    """Returns `rows` as a JSON array of objects, in zlib format, in base64."""
    return base64.b64encode(zlib.compress(rows.write_json().encode(), COMPRESSION_LEVEL)).decode()
