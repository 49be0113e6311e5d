"""A text as a sequence of 16-bit term ids: each word's stem, followed by its punctuation mark if it has one."""

import numpy as np
import polars as pl
from scipy import sparse

from reviewrank_dagster.core.array_kernels import find_nonzero, gather
from reviewrank_dagster.features.tokenizer import Tokenized
from reviewrank_dagster.features.tokens import HASH_BUCKET_COUNT
from reviewrank_dagster.features.words import pack_ids, unpack_ids

TERM_IDS = "term_ids"
TITLE_TERM_IDS = "title_term_ids"
# Bounds a cell at 2,000 bytes.
MAX_TERM_COUNT = 1000
# Odd, so that the bigrams that share one term never collide.
BIGRAM_MULTIPLIER = np.uint16(40503)


def pack_terms(text: Tokenized, name: str) -> pl.Series:
    # Each token has two slots, and id 0 marks an empty one.
    slots = gather(text.term_ids.view(np.uint32).ravel(), text.ids).view(np.uint16)
    indices = find_nonzero(slots != 0)
    packed = pack_ids(name, gather(slots, indices), np.searchsorted(indices, 2 * text.starts))
    return packed.bin.head(2 * MAX_TERM_COUNT)


def build_ngram_matrices(packed: pl.Series) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Unigram and bigram counts, divided by the square root of the row's term count. Entries are not merged."""
    ids, starts = unpack_ids(packed)
    counts = np.diff(starts)
    previous_ids = np.roll(ids, 1)
    previous_ids[starts[:-1][counts > 0]] = 1
    values = np.repeat(1 / np.sqrt(np.maximum(counts, 1), dtype=np.float32), counts)
    unigrams, bigrams = (
        sparse.csr_array((values, columns.astype(np.int32), starts), (len(packed), HASH_BUCKET_COUNT))
        for columns in (ids, previous_ids * BIGRAM_MULTIPLIER + ids)
    )
    return unigrams, bigrams
