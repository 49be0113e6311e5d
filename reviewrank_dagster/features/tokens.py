"""Analyzes tokens: their counts, flags and hashes. The counting rules are textstat's."""

import importlib.util
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import textstat_rs
from scipy import sparse

HASH_BUCKET_COUNT = 2**16
STEM_LENGTH = 5
# Python's \w, which differs from Polars' over accents, emoji modifiers and fractions.
WORD_CHARACTER = r"\p{L}\p{N}_"
CHARACTER_CLASSES = {
    "upper": r"\p{Lu}",
    "lower": r"\p{Ll}",
    "letters": r"\p{L}",
    "latin": r"\p{Latin}",
    "digits": r"\d",
}
MARKS = {"exclamations": "!", "questions": "?", "commas": ","}
WORD_CLASSES = {
    "we": ["we", "our", "us"],
    "i": ["i", "my", "me"],
    "you": ["you", "your"],
    "negations": ["no", "not", "never", "don't", "didn't", "wasn't", "isn't", "won't", "wouldn't", "couldn't"],
}
SIZES = ("tokens", "characters", "words", "syllables", "complex", "difficult", "urls")
COUNTS = (*SIZES, *CHARACTER_CLASSES, *MARKS, *WORD_CLASSES)
# Bit flags. A stop is any of ".!?", and the last two say whether the token has a word character before or after it.
IS_WORD, HAS_STOP, WORD_BEFORE_STOP, WORD_AFTER_STOP = 1, 2, 4, 8


@cache
def load_easy_words() -> list[str]:
    """The Dale-Chall list. Importing textstat to get it would load NLTK, which takes a second."""
    spec = importlib.util.find_spec("textstat")
    assert spec and spec.origin
    return (Path(spec.origin).parent / "resources/en/easy_words.txt").read_text(encoding="utf-8").split()


@cache
def _build_token_expressions() -> list[pl.Expr]:
    token, word, syllables = pl.col("token"), pl.col("word"), pl.col("syllables")
    is_word = word != ""
    counts = {
        "tokens": token != "",
        "characters": token.str.len_chars(),
        "words": is_word,
        "syllables": syllables,
        "complex": syllables >= 3,
        "difficult": (syllables >= 3) & ~word.is_in(load_easy_words()),
        "urls": token.str.contains(r"https?://|www\."),
        **{name: pl.col(name) for name in CHARACTER_CLASSES},
        **{name: token.str.count_matches(mark, literal=True) for name, mark in MARKS.items()},
        **{name: word.is_in(members) for name, members in WORD_CLASSES.items()},
    }
    flags = (
        IS_WORD * is_word
        + HAS_STOP * token.str.contains("[.!?]")
        + WORD_BEFORE_STOP * token.str.contains(f"^[^.!?]*[{WORD_CHARACTER}]")
        + WORD_AFTER_STOP * token.str.contains(f"[{WORD_CHARACTER}][^.!?]*$")
    )
    return [*(counts[name].cast(pl.UInt32).alias(name) for name in COUNTS), flags.cast(pl.UInt8).alias("flags")]


def _hash_strings(strings: pl.Series) -> np.ndarray:
    """The low 16 bits of CRC-32, which is the same in every process and library version. The empty string gives 0."""
    return np.fromiter(map(zlib.crc32, strings.cast(pl.Binary).to_list()), np.uint32, len(strings)).astype(np.uint16)


def _count_character_classes(tokens: pl.Series) -> dict[str, np.ndarray]:
    """Matches each distinct character once, which is ten times as fast as a pattern per token."""
    encoded = pa.array(np.frombuffer(tokens.str.join().item().encode("utf-32-le"), np.uint32)).dictionary_encode()
    characters = pl.Series(list(map(chr, encoded.dictionary.to_pylist())), dtype=pl.String)
    starts = np.cumsum(np.insert(tokens.str.len_chars().to_numpy(), 0, 0), dtype=np.int32)
    ids = encoded.indices.to_numpy()
    occurrences = sparse.csr_array((np.ones(len(ids), np.int32), ids, starts), (len(tokens), len(characters)))
    return {
        name: occurrences @ characters.str.contains(pattern).to_numpy() for name, pattern in CHARACTER_CLASSES.items()
    }


def analyze_tokens(tokens: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each token's COUNTS, its flags, and the hashes of its word, its stem and its last punctuation mark."""
    # An apostrophe is kept only in a contraction.
    words = tokens.str.replace_all(f"('(?:[tsd]|ve|ll|re))|[^{WORD_CHARACTER}]", "${1}").str.to_lowercase()
    marks = tokens.str.replace_all(f"[{WORD_CHARACTER}']+", "").str.tail(1)
    # Hyphenation is quadratic in a word's length, and no real word has 200 characters.
    count_syllables = textstat_rs.syllable_count
    syllables = pl.Series(
        [count_syllables(word, lang="en_US") for word in words.str.head(200).to_list()], dtype=pl.Int32
    )
    hashes = [_hash_strings(strings) for strings in (words, words.str.head(STEM_LENGTH), marks)]
    columns = {"token": tokens, "word": words, "syllables": syllables, **_count_character_classes(tokens)}
    counts = pl.DataFrame(columns).select(_build_token_expressions())
    return counts.drop("flags").to_numpy(), counts["flags"].to_numpy(), np.column_stack(hashes)
