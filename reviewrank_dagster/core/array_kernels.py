"""Faster equivalents of NumPy functions, for arrays with an element per byte or per word of a batch of texts."""

from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

BLOCK_SIZE = 2**20


@cache
def _build_block_indices() -> pl.Series:
    return pl.int_range(BLOCK_SIZE, dtype=pl.UInt32, eager=True)


def find_nonzero(mask: np.ndarray) -> np.ndarray:
    """`np.flatnonzero` of a Boolean array. It visits only the set bits, which is three times as fast at a fifth set."""
    bitmap = pa.py_buffer(np.packbits(mask, bitorder="little"))
    bits = pl.Series(pa.Array.from_buffers(pa.bool_(), len(mask), [None, bitmap]))
    indices, end = np.empty(np.count_nonzero(mask), np.intp), 0
    for offset in range(0, len(mask), BLOCK_SIZE):
        block = bits.slice(offset, BLOCK_SIZE)
        block_indices = _build_block_indices().slice(0, len(block)).filter(block).to_numpy()
        start, end = end, end + len(block_indices)
        np.add(block_indices, np.intp(offset), out=indices[start:end])
    return indices


def gather(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """A read-only `values.take(indices)` of numbers, without a 64-bit copy of `indices`, which are not negative."""
    return pc.take(pa.array(values), pa.array(indices)).to_numpy()
