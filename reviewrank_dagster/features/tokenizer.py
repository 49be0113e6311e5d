"""Splits texts at whitespace, and analyzes each distinct token once."""

import threading
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import pyarrow as pa

from reviewrank_dagster.core.array_kernels import find_nonzero, gather
from reviewrank_dagster.features.tokens import COUNTS, analyze_tokens

SPACE = ord(" ")
# U+3000 is the last whitespace character.
WHITESPACE = [character.encode() for character in map(chr, range(0x3001)) if character.isspace()]
WHITESPACE_CODES = {width: [int.from_bytes(code) for code in WHITESPACE if len(code) == width] for width in (1, 2, 3)}
# The vocabulary holds SET_COUNT * SET_SIZE tokens, in 64 MB.
SET_COUNT, SET_SIZE = 2**19, 4
VOCABULARY_ENTRY = np.dtype([("hashes", "u2", 3), ("flags", "u1"), ("counts", "u1", len(COUNTS))])


@dataclass(frozen=True)
class Tokenized:
    """Text i is the tokens `ids[starts[i]:starts[i + 1]]`, with their `flags`. The other arrays are indexed by id."""

    ids: np.ndarray
    starts: np.ndarray
    flags: np.ndarray
    counts: np.ndarray
    word_ids: np.ndarray
    # Two columns: the stem and the punctuation mark.
    term_ids: np.ndarray

    def slice_texts(self, start: int, stop: int) -> Tokenized:
        tokens = slice(self.starts[start], self.starts[stop])
        starts = self.starts[start : stop + 1] - self.starts[start]
        return replace(self, ids=self.ids[tokens], starts=starts, flags=self.flags[tokens])


def _replace_whitespace(data: np.ndarray) -> None:
    """Overwrites each byte of each whitespace character in the UTF-8 `data` with a space."""
    # Unsigned subtraction wraps, so this finds the control characters and the lead bytes.
    candidates = np.flatnonzero(data - np.uint8(SPACE) >= 0xC0 - SPACE)
    codes = np.zeros(len(candidates), np.uint32)
    for width, whitespace_codes in WHITESPACE_CODES.items():
        codes = codes << 8 | data.take(candidates + width - 1, mode="clip")
        starts = candidates[np.isin(codes, whitespace_codes, kind="sort")]
        data[starts[:, None] + np.arange(width)] = SPACE


def _split_tokens(texts: pl.Series) -> tuple[pa.Array, np.ndarray]:
    """Returns all tokens, each with the space that follows it, and each text's first token. No text is empty."""
    _, offset_buffer, text_buffer = texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()
    text_offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1)
    data = np.frombuffer(text_buffer, np.uint8, text_offsets[-1]).copy()
    _replace_whitespace(data)
    is_boundary = np.empty(len(data) + 1, bool)
    np.equal(data, SPACE, out=is_boundary[1:])
    is_boundary[text_offsets] = True
    offsets = find_nonzero(is_boundary)
    tokens = pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, [None, *map(pa.py_buffer, (offsets, data))])
    return tokens, np.searchsorted(offsets, text_offsets).astype(np.int32)


class Vocabulary:
    """A set-associative cache of analyzed tokens, so its memory is fixed. Thread-safe."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._keys = np.zeros((SET_COUNT, SET_SIZE), np.uint64)
        self._entries = np.zeros(SET_COUNT * SET_SIZE, VOCABULARY_ENTRY)
        self._next_ways = np.zeros(SET_COUNT, np.uint8)

    def _look_up_tokens(self, tokens: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        keys = tokens.hash().to_numpy()
        sets = (keys % SET_COUNT).astype(np.intp)
        with self._lock:
            slots = sets * SET_SIZE + (self._keys.take(sets, axis=0) == keys[:, None]).argmax(axis=1)
            entries, missing = self._entries.take(slots), np.flatnonzero(self._keys.take(slots) != keys)
        new_counts, entries["flags"][missing], entries["hashes"][missing] = analyze_tokens(tokens.gather(missing))
        counts = entries["counts"].astype(np.float32)
        entries["counts"][missing] = counts[missing] = new_counts
        cacheable = missing[new_counts.max(axis=1) <= np.iinfo(np.uint8).max]
        with self._lock:
            slots = sets[cacheable] * SET_SIZE + self._next_ways[sets[cacheable]] % SET_SIZE
            self._next_ways[sets[cacheable]] += 1
            self._keys.put(slots, keys[cacheable])
            self._entries.put(slots, entries.take(cacheable))
        return counts, entries["flags"].copy(), entries["hashes"]

    def tokenize(self, texts: pl.Series) -> Tokenized:
        tokens, starts = _split_tokens(texts.fill_null("").replace("", " "))
        encoded = tokens.dictionary_encode()
        counts, flags, hashes = self._look_up_tokens(pl.Series(encoded.dictionary).str.strip_suffix(" "))
        ids = encoded.indices.to_numpy()
        return Tokenized(ids, starts, gather(flags, ids), counts, hashes[:, 0].copy(), hashes[:, 1:].copy())
