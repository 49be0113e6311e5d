"""A review's distinct words, hashed to 16 bits and packed into one binary cell."""

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from reviewrank_dagster.core.array_kernels import gather
from reviewrank_dagster.features.tokenizer import Tokenized
from reviewrank_dagster.features.tokens import HASH_BUCKET_COUNT, IS_WORD

WORD_IDS = "word_ids"


def pack_ids(name: str, ids: np.ndarray, starts: np.ndarray) -> pl.Series:
    """A binary column whose row i holds `ids[starts[i]:starts[i + 1]]` as little-endian uint16."""
    buffers = [None, pa.py_buffer(2 * starts.astype(np.int64)), pa.py_buffer(ids.astype("<u2", copy=False))]
    return pl.Series(name, pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers))


def unpack_ids(packed: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `pack_ids`. A null cell has no ids."""
    if packed.is_empty():
        return np.zeros(0, np.uint16), np.zeros(1, np.int32)
    _, offsets, data = packed.fill_null(b"").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()
    starts = (np.frombuffer(offsets, np.int64)[: len(packed) + 1] // 2).astype(np.int32)
    return np.frombuffer(data or b"", "<u2")[: starts[-1]], starts


def pack_words(text: Tokenized) -> pl.Series:
    text_count = len(text.starts) - 1
    assert text_count < HASH_BUCKET_COUNT, "the text index and the word id share one uint32"
    prefixes = np.arange(text_count + 1, dtype=np.uint32) << 16
    keys = (np.repeat(prefixes[:-1], np.diff(text.starts)) | gather(text.word_ids, text.ids))[text.flags & IS_WORD > 0]
    keys.sort()
    is_distinct = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_distinct[1:])
    keys = keys.compress(is_distinct)
    return pack_ids(WORD_IDS, keys, np.searchsorted(keys, prefixes))


def build_word_matrix(packed: pl.Series) -> sparse.csr_array:
    """One row per review, with a 1 for each of its words."""
    ids, starts = unpack_ids(packed)
    ones = np.ones(len(ids), np.float32)
    return sparse.csr_array((ones, ids.astype(np.int32), starts), shape=(len(packed), HASH_BUCKET_COUNT))
