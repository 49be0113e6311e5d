"""The terms of a batch of texts: every content word, and every pair of adjacent content words."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from reviewrank_dagster.core.array_segments import expand_offsets
from reviewrank_dagster.ranking.topics.lexicon import WordClass, classify_words, has_class
from reviewrank_dagster.ranking.topics.tokenizer import Tokens, tokenize_texts

MIN_WORD_BYTES = 3
# About half of the words of an English text are function words; other languages share a few short ones.
MIN_ENGLISH_FUNCTION_SHARE = 0.25
# A negation applies to an opinion word up to this many words after it. Alone it counts as this much of a complaint.
NEGATION_SCOPE, NEGATION_WEIGHT = 4, 0.5
TERM_MULTIPLIER = np.uint32(0x9E3779B1)


@dataclass(frozen=True)
class Mentions:
    tokens: Tokens
    # Per token: its `WordClass` bits.
    classes: np.ndarray
    # Per mention: the term's hash, the index of its first token, and of its text. Single words precede phrases.
    terms: np.ndarray
    token_indices: np.ndarray
    text_indices: np.ndarray
    word_mention_count: int

    def find_english_texts(self) -> np.ndarray:
        function_counts = self._count_tokens(WordClass.FUNCTION)
        is_typical = function_counts >= MIN_ENGLISH_FUNCTION_SHARE * np.diff(self.tokens.text_offsets)
        return is_typical | (function_counts >= self._count_tokens(WordClass.FOREIGN_FUNCTION))

    def find_negated(self, token_indices: np.ndarray, sentence_starts: np.ndarray) -> np.ndarray:
        """Whether a negation precedes each token within `NEGATION_SCOPE` words of its sentence."""
        negations = np.append(-1, np.flatnonzero(has_class(self.classes, WordClass.NEGATION)))
        previous = np.repeat(negations, np.diff(negations, append=len(self.classes))).take(token_indices)
        return previous >= np.maximum(token_indices - NEGATION_SCOPE, sentence_starts)

    def _count_tokens(self, word_class: WordClass) -> np.ndarray:
        return np.diff(np.searchsorted(np.flatnonzero(has_class(self.classes, word_class)), self.tokens.text_offsets))


def extract_mentions(texts: pl.Series) -> Mentions:
    tokens = tokenize_texts(texts)
    classes = classify_words(tokens.words)
    is_content = ~has_class(classes, WordClass.FUNCTION) & (tokens.heads >= 2 ** (8 * (MIN_WORD_BYTES - 1)))
    is_topical = is_content & ~has_class(classes, WordClass.GENERIC)
    words = np.flatnonzero(is_content)
    phrases = np.flatnonzero(is_topical[:-1] & (is_topical[1:] | has_class(classes[1:], WordClass.PARTICLE)))
    phrases = phrases[tokens.are_adjacent(phrases + 1)]
    phrase_terms = (tokens.words.take(phrases) * TERM_MULTIPLIER + tokens.words.take(phrases + 1)) * TERM_MULTIPLIER
    text_indices = [expand_offsets(np.searchsorted(indices, tokens.text_offsets)) for indices in (words, phrases)]
    return Mentions(
        tokens=tokens,
        classes=classes,
        terms=np.concatenate([tokens.words.take(words), phrase_terms]),
        token_indices=np.concatenate([words, phrases]),
        text_indices=np.concatenate(text_indices),
        word_mention_count=len(words),
    )


def score_opinion_words(classes: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the index and the value of each opinion word. A negation in its segment reverses the value."""
    indices = np.flatnonzero(has_class(classes, WordClass.PRAISE | WordClass.COMPLAINT | WordClass.NEGATION))
    segments = np.searchsorted(offsets, indices, "right") - 1
    is_negation = has_class(classes[indices], WordClass.NEGATION)
    values = np.where(has_class(classes[indices], WordClass.PRAISE), 1.0, -1.0)
    values[is_negation] = -NEGATION_WEIGHT
    is_negated = np.zeros(len(indices), bool)
    is_negated[1:] = is_negation[:-1] & (np.diff(indices) <= NEGATION_SCOPE) & (np.diff(segments) == 0)
    return indices, np.where(is_negated, -values, values)


def slice_by_bytes(rows: pl.DataFrame, max_bytes: int) -> list[pl.DataFrame]:
    """Splits `rows` into consecutive slices with about `max_bytes` of `text` each, which bounds the token arrays."""
    slice_indices = rows["text"].str.len_bytes().cast(pl.Int64).cum_sum() // max_bytes
    lengths = slice_indices.rle().struct.field("len")
    return [rows.slice(end - length, length) for end, length in zip(lengths.cum_sum(), lengths, strict=True)]
