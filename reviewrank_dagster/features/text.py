"""Structure, style and readability of each text."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from reviewrank_dagster.core.database import scan_parquet, write_table
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.core.schemas import TEXT_KEY
from reviewrank_dagster.core.table_files import list_text_paths
from reviewrank_dagster.core.text_reader import TextReader
from reviewrank_dagster.features import tokens
from reviewrank_dagster.features.terms import TERM_IDS, TITLE_TERM_IDS, pack_terms
from reviewrank_dagster.features.text_store import ADDRESS, CONTENT_KEY, SEGMENT_STRIDE, TextStore
from reviewrank_dagster.features.tokenizer import Tokenized, Vocabulary
from reviewrank_dagster.features.words import WORD_IDS, pack_words

BATCH_BYTES = 6_000_000
# Added to each row's size, which limits a batch to 60,000 rows.
MIN_ROW_BYTES = 100


def count_sentences(text: Tokenized) -> np.ndarray:
    """As textstat counts them: the segments between stops that have three words or more, and at least one."""
    is_end = text.flags & tokens.HAS_STOP > 0
    last_tokens = text.starts[1:] - 1
    is_end[last_tokens] = True
    ends = np.flatnonzero(is_end)
    flags = text.flags[ends]
    words = np.add.reduceat(text.flags & tokens.IS_WORD > 0, np.concatenate([[0], ends[:-1] + 1]), dtype=np.int32)
    # "good...but" adds a word to the segment on either side of the stop.
    words += (flags & tokens.WORD_BEFORE_STOP > 0).astype(np.int32) - (flags & tokens.IS_WORD > 0)
    last_segments = np.searchsorted(ends, last_tokens)
    has_trailing_word = flags & tokens.WORD_AFTER_STOP > 0
    has_trailing_word[last_segments] = False
    words[1:] += has_trailing_word[:-1]
    return np.maximum(1, np.diff(np.cumsum(words >= 3)[last_segments], prepend=0))


def _compute_features(counts: dict[str, np.ndarray]) -> list[pl.Series]:
    """In NumPy, as planning this many Polars expressions would dominate the scoring of one review. NaN becomes null."""
    length, sentences = np.where(counts["length"] > 0, counts["length"], np.nan), counts["sentences"]
    words = np.where(counts["words"] > 0, counts["words"], np.nan)
    # The readability formulas apply only to text that is mostly in Latin script.
    latin_mask = np.where((words > 0) & (2 * counts["latin"] > counts["letters"]), 1, np.nan)
    per_sentence, per_word = latin_mask * words / sentences, latin_mask * counts["syllables"] / words
    cased = counts["upper"] + counts["lower"]
    structure = {
        "word_count": counts["words"],
        "character_count": length,
        "sentence_count": sentences,
        "distinct_word_count": counts["distinct_words"],
        "complex_word_count": latin_mask * counts["complex"],
        "letters_to_other_ratio": cased / np.maximum(length - cased, 1),
        "upper_to_lower_ratio": counts["upper"] / np.maximum(counts["lower"], 1),
        "cased_share": cased / length,
        "uppercase_share": counts["upper"] / length,
        "letter_share": counts["letters"] / np.maximum(counts["characters"], 1),
        "symbol_share": (counts["characters"] - counts["letters"] - counts["digits"]) / length,
        "line_count": counts["breaks"] + 1,
        "paragraph_count": counts["blank_lines"] + 1,
        "starts_with_capital": counts["starts_with_capital"],
        "ends_with_stop": counts["ends_with_stop"],
        "breaks_and_urls_per_character": (counts["breaks"] + counts["urls"]) / length,
        **{f"{name}_per_word": counts[name] / words for name in ("digits", *tokens.MARKS, *tokens.WORD_CLASSES)},
    }
    readability = {
        "syllables_per_word": per_word,
        "words_per_sentence": per_sentence,
        "flesch_reading_ease": 206.835 - 1.015 * per_sentence - 84.6 * per_word,
        "flesch_kincaid_grade": 0.39 * per_sentence + 11.8 * per_word - 15.59,
        "gunning_fog": 0.4 * (per_sentence + 100 * counts["difficult"] / words),
        "smog_index": latin_mask * 1.043 * np.sqrt(30 * counts["complex"] / sentences) + 3.1291,
        "automated_readability_index": 4.71 * counts["characters"] / np.maximum(counts["tokens"], 1)
        + 0.5 * per_sentence
        - 21.43,
    }
    return [
        pl.Series(name, np.where(length > 0, values, np.nan).astype(dtype), nan_to_null=True)
        for features, dtype in ((structure, np.float32), (readability, np.float64))
        for name, values in features.items()
    ]


def measure_texts(
    texts: pl.Series, titles: pl.Series | None = None, vocabulary: Vocabulary | None = None
) -> pl.DataFrame:
    """One row per text, of one batch. A null text gives nulls."""
    if texts.is_empty():
        return measure_texts(pl.Series([""]), None, vocabulary).clear()
    row_count, texts = len(texts), texts.fill_null("")
    titles = texts.clear(row_count) if titles is None else titles
    tokenized = (vocabulary or Vocabulary()).tokenize(pl.concat([texts, titles]))
    text, title = tokenized.slice_texts(0, row_count), tokenized.slice_texts(row_count, 2 * row_count)
    ones = np.ones(len(text.ids), np.float32)
    occurrences = sparse.csr_array((ones, text.ids, text.starts), (row_count, len(text.counts)))
    counts = dict(zip(tokens.COUNTS, (occurrences @ text.counts).T.astype(np.float64, order="C"), strict=True))
    word_ids, strings = pack_words(text), pl.col("text").str
    string_counts = pl.DataFrame({"text": texts, WORD_IDS: word_ids}).select(
        length=strings.len_chars(),
        breaks=strings.count_matches("\n", literal=True),
        blank_lines=strings.count_matches("\n\n", literal=True),
        starts_with_capital=strings.head(1).str.contains(r"\p{Lu}"),
        ends_with_stop=strings.tail(1).str.contains("[.!?]"),
        distinct_words=pl.col(WORD_IDS).bin.size() // 2,
    )
    counts |= {column.name: column.to_numpy().astype(np.float64) for column in string_counts}
    features = _compute_features(counts | {"sentences": count_sentences(text)})
    return pl.DataFrame([*features, word_ids, pack_terms(text, TERM_IDS), pack_terms(title, TITLE_TERM_IDS)])


def compute_content_key() -> pl.Expr:
    """Identifies a text with its title. Only caches use it, so a change to Polars' hash costs one recomputation."""
    return (pl.col(TEXT_KEY).fill_null(0) ^ pl.col("title").fill_null("").hash()).alias(CONTENT_KEY)


def _split_batches(reviews: pl.DataFrame) -> list[pl.DataFrame]:
    sizes = reviews.select(pl.sum_horizontal(pl.col("text", "title").str.len_bytes().cast(pl.Int64), MIN_ROW_BYTES))
    ends = np.flatnonzero(np.diff(sizes.to_series().to_numpy().cumsum() // BATCH_BYTES)) + 1
    return [reviews[start:end] for start, end in pairwise([0, *ends, len(reviews)])]


class TextMeasurer:
    """Measures frames of `text` and `title` in bounded batches that share a vocabulary. Thread-safe."""

    def __init__(self) -> None:
        self._vocabulary = Vocabulary()

    def measure_frames(self, frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Yields the measurements of each frame. Workers take batches, so that even one frame occupies them all."""

        def measure_batch(numbered_batch: tuple[int, pl.DataFrame]) -> tuple[int, pl.DataFrame]:
            frame_index, batch = numbered_batch
            return frame_index, measure_texts(batch["text"], batch["title"], self._vocabulary)

        batches = ((index, batch) for index, frame in enumerate(frames) for batch in _split_batches(frame))
        for _, results in groupby(map_in_threads(measure_batch, batches), itemgetter(0)):
            yield pl.concat(measurements for _, measurements in results)

    def measure_reviews(self, reviews: pl.DataFrame) -> pl.DataFrame:
        (measurements,) = self.measure_frames([reviews])
        return measurements


def _read_group(reviews: Path, reader: TextReader, rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the `title` and `text` of `rows`, a part that `reader` split off."""
    first, last = rows["row_index"][0], rows["row_index"][-1]
    titles = scan_parquet(reviews).select("title").slice(first, last + 1 - first).collect()[rows["row_index"] - first]
    return titles.hstack([pl.Series("text", reader.read_group(rows))])


def write_text_features(reviews: Path, output_path: Path, previous_path: Path | None = None) -> int:
    """Writes a `TextStore` that shares what it can with the previous one. Returns the number of texts measured."""
    rows = scan_parquet(reviews).select(compute_content_key(), has_text=pl.col(TEXT_KEY).is_not_null()).collect()
    store, addresses = TextStore(output_path), pl.DataFrame(schema={CONTENT_KEY: pl.UInt64, ADDRESS: pl.Int64})
    if previous_path:
        addresses = store.inherit_rows(TextStore(previous_path), rows[CONTENT_KEY])
    is_known = pl.col(CONTENT_KEY).is_in(addresses[CONTENT_KEY].implode())
    new_rows = rows.with_row_index("row_index").filter(~is_known).filter(pl.col(CONTENT_KEY).is_first_distinct())
    first_number = addresses[ADDRESS].to_numpy().max(initial=-1) // SEGMENT_STRIDE + 1
    reader = TextReader(list_text_paths(reviews))
    groups = reader.split_rows(new_rows)
    measured = TextMeasurer().measure_frames(_read_group(reviews, reader, group) for group in groups)
    new_addresses = (
        store.write_segment(number, group[CONTENT_KEY], measurements)
        for number, (group, measurements) in enumerate(zip(groups, measured, strict=True), first_number)
    )
    addresses = pl.concat([addresses, *new_addresses])
    index = rows.select(CONTENT_KEY).join(addresses, CONTENT_KEY, "left", maintain_order="left")
    write_table(index, output_path)
    return int(new_rows["has_text"].sum())
