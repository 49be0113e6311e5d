"""Splits a batch of texts into hashed words and sentences, with array operations on its UTF-8 bytes."""

import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from reviewrank_dagster.core.array_kernels import find_nonzero

# Code point ranges of scripts without spaces between words. Their characters are separators, so they yield no words.
UNSPACED_RANGES = ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x2E80, 0xA4CF), (0xF900, 0xFAFF), (0xFF00, 0xFFFF))
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
LOW_BITS, HIGH_BITS = np.uint64(0x0101010101010101), np.uint64(0x8080808080808080)
# A word's hash covers this many bytes at most, in blocks of 8.
MAX_WORD_BYTES = 32
# Spaces around a batch, so that reads at fixed offsets from a byte of text stay in bounds.
PADDING = 8
SPACE, NEWLINE, HYPHEN, PERIOD, LOWERCASE_S = b" \n-.s"


@dataclass(frozen=True)
class Tokens:
    """Text `i` has the tokens `text_offsets[i]:text_offsets[i + 1]`."""

    # The batch's bytes, and which of them belong to letters.
    data: np.ndarray
    is_letter: np.ndarray
    # Per token: its offset in `data`, its first 8 lowercase bytes, and a 32-bit hash that ignores a plural "s".
    starts: np.ndarray
    heads: np.ndarray
    words: np.ndarray
    text_offsets: np.ndarray
    text_byte_offsets: np.ndarray

    def are_capitalized(self, indices: np.ndarray) -> np.ndarray:
        """True for "Room" and for an acronym of up to four letters, but not for "ROOMS"."""
        starts = self.starts.take(indices)
        is_emphasis = _is_uppercase(self.data.take(starts + 1)) & (self.heads.take(indices) >= 2**24)
        is_emphasis &= self.is_letter.take(starts + 4)
        return _is_uppercase(self.data.take(starts)) & ~is_emphasis

    def count_capitals(self, byte_offsets: np.ndarray) -> np.ndarray:
        return np.diff(np.searchsorted(np.flatnonzero(_is_uppercase(self.data)), byte_offsets))

    def are_adjacent(self, indices: np.ndarray) -> np.ndarray:
        """Whether only one space or hyphen separates each token from the previous one."""
        starts = self.starts.take(indices)
        separators = self.data.take(starts - 1)
        return ((separators == SPACE) | (separators == HYPHEN)) & self.is_letter.take(starts - 2)

    def follow_hyphen(self, indices: np.ndarray) -> np.ndarray:
        """Whether a hyphen joins each token to the previous one."""
        return self.are_adjacent(indices) & (self.data.take(self.starts.take(indices) - 1) == HYPHEN)

    def find_ends(self, indices: np.ndarray) -> np.ndarray:
        """Returns the byte offset after each token."""
        ends = self.starts[indices]
        while (is_inside := self.is_letter[ends]).any():
            ends += is_inside
        return ends

    def find_sentence_byte_offsets(self) -> np.ndarray:
        """Sentence `i` is the bytes from offset `i` to offset `i + 1`. A newline always ends one."""
        data = self.data
        marks = np.flatnonzero((data == PERIOD) | (data == ord("!")) | (data == ord("?")) | (data == NEWLINE))
        third_last, second_last, last, mark, following = (data.take(marks + offset) for offset in range(-3, 2))
        is_closed = ((following == ord('"')) | (following == ord(")"))) & (mark != NEWLINE)
        # "Dr. Smith", "J. Smith" and "9 a.m. sharp".
        is_abbreviation = (mark == PERIOD) & (
            ((third_last == SPACE) & _is_uppercase(second_last) & (last >= ord("a")))
            | ((second_last == SPACE) & _is_uppercase(last))
            | ((second_last == PERIOD) & (last >= ord("A")))
        )
        is_end = ((following == SPACE) | is_closed | _is_uppercase(following)) & ~is_abbreviation
        return np.append(PADDING, (marks + 1 + is_closed)[is_end | (mark == NEWLINE)])

    def decode_ranges(self, starts: np.ndarray, ends: np.ndarray) -> pl.Series:
        view, ranges = self.data.data, zip(starts.tolist(), ends.tolist(), strict=True)
        return pl.Series([str(view[start:end], "utf-8") for start, end in ranges], dtype=pl.String)


def view_blocks(data: np.ndarray) -> np.ndarray:
    """Returns a view whose element `i` is the 8 bytes from offset `i`."""
    return np.ndarray((len(data) - 7,), "<u8", data, strides=(1,))


@cache
def _build_letter_table() -> np.ndarray:
    """Maps a code point of the basic plane to its lowercase UTF-8 bytes, or to zeros if it is not a letter."""
    table = np.zeros((0x10000, 3), np.uint8)
    is_spaced = np.ones(len(table), bool)
    for first, last in UNSPACED_RANGES:
        is_spaced[first : last + 1] = False
    characters = [c for c in map(chr, np.flatnonzero(is_spaced).tolist()) if unicodedata.category(c)[0] in "LM"]
    encoded = [lower if len(lower := c.lower().encode()) == len(own := c.encode()) else own for c in characters]
    table[list(map(ord, characters))] = np.array(encoded, "S3").view(np.uint8).reshape(-1, 3)
    table[0xFE00:0xFE10] = 0  # Emoji variation selectors are marks too.
    return table


def _fold_case(data: np.ndarray) -> np.ndarray:
    """Returns `data` in lowercase, with 0 for every byte that is not part of a letter. Byte offsets are preserved."""
    lowercase = data | np.uint8(0x20)
    folded = lowercase * (lowercase - np.uint8(ord("a")) < 26).view(np.uint8)
    if len(leads := np.flatnonzero(data - np.uint8(0xC0) < 0x30)):
        first, second, third = (data[leads + offset].astype(np.int32) for offset in range(3))
        has_three_bytes = first >= 0xE0
        code_points = (first & 0x1F) << 6 | second & 0x3F
        letters = _build_letter_table()[np.where(has_three_bytes, code_points << 6 | third & 0x3F, code_points)]
        folded[leads], folded[leads + 1] = letters[:, 0], letters[:, 1]
        folded[leads[has_three_bytes] + 2] = letters[has_three_bytes, 2]
    return folded


def _is_uppercase(values: np.ndarray) -> np.ndarray:
    return values - np.uint8(ord("A")) < 26


def _read_word_blocks(folded: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Returns the 8 bytes at each offset, with zeros from the first zero byte on."""
    blocks = view_blocks(folded)[offsets]
    # The lowest set bit of `zero_flags` is the high bit of the first zero byte.
    zero_flags = blocks - LOW_BITS
    zero_flags &= ~blocks
    zero_flags &= HIGH_BITS
    zero_flags ^= zero_flags - np.uint64(1)
    blocks &= zero_flags
    return blocks


def tokenize_texts(texts: pl.Series) -> Tokens:
    """`texts` is not empty and has no nulls. A word is a run of letters, so "don't" is two words."""
    _, offset_buffer, text_buffer = (texts + "\n").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(texts) + 1)
    padding = np.full(PADDING, SPACE, np.uint8)
    data = np.concatenate([padding, np.frombuffer(text_buffer, np.uint8, offsets[-1]), padding])
    folded = _fold_case(data)
    is_letter = folded != 0
    starts = find_nonzero(is_letter[1:] > is_letter[:-1])
    starts += 1
    # Removes a final "s" that follows three letters, the last of them not an "s".
    is_s = folded == LOWERCASE_S
    is_plural = (is_s[3:-1] > is_s[2:-2]) & (is_letter[2:-2] > is_letter[4:]) & is_letter[1:-3] & is_letter[:-4]
    folded[3:-1] -= is_plural.view(np.uint8) * np.uint8(LOWERCASE_S)

    heads = _read_word_blocks(folded, starts)
    hashes = heads * HASH_MULTIPLIER
    long_words = np.flatnonzero(heads >= 2**56)
    for offset in range(8, MAX_WORD_BYTES, 8):
        blocks, partial = _read_word_blocks(folded, starts[long_words] + offset), hashes[long_words]
        hashes[long_words] = (partial ^ partial >> np.uint64(29) ^ blocks) * HASH_MULTIPLIER
        long_words = long_words[blocks >= 2**56]
    words = hashes.view(np.uint32)[1::2].copy()
    text_byte_offsets = offsets + PADDING
    return Tokens(data, is_letter, starts, heads, words, np.searchsorted(starts, text_byte_offsets), text_byte_offsets)
