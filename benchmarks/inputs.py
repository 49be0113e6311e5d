"""Reviews to time: generated, or the user's own, repeated up to any size."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.features.tokens import load_easy_words

PART = 50_000
SHAPES = ("even", "big-item", "big-author", "one-each", "long-review")


def _build_vocabulary(rng: np.random.Generator) -> pl.Series:
    """Everyday words first, then a long tail of compounds that no dictionary has."""
    common = pl.Series(sorted(load_easy_words(), key=len))
    first, second = (common.gather(rng.integers(len(common), size=400_000)) for _ in range(2))
    return pl.concat([common, first + second])


def generate_reviews(seed: int = 0) -> pl.DataFrame:
    """Word salad with Zipf's frequencies and the length of hotel reviews. Fit for timing only."""
    rng = np.random.default_rng(seed)
    vocabulary = _build_vocabulary(rng)
    lengths = rng.lognormal(5, 0.7, PART).astype(int) + 3
    ends = pl.Series(["", ",", "."]).gather(rng.choice(3, lengths.sum(), p=[0.88, 0.05, 0.07]))
    words = vocabulary.gather((rng.zipf(1.35, lengths.sum()) - 1) % len(vocabulary)) + ends
    texts = pl.DataFrame({"review": np.repeat(np.arange(PART), lengths), "text": words})
    item, stars, total = rng.integers(400, size=PART), rng.integers(1, 6, PART), rng.geometric(0.15, PART) - 1
    return pl.DataFrame(
        {
            "item_id": item.astype(str),
            "user_id": rng.integers(PART // 3, size=PART).astype(str),
            "city": np.char.add("City ", (item % 10).astype(str)),
            "date": np.datetime64("2015-01-01") + rng.integers(3000, size=PART),
            "stars": stars,
            "text": texts.group_by("review", maintain_order=True).agg(pl.col("text").str.join(" "))["text"],
            "helpful_votes": rng.binomial(total, 1 / (1 + np.exp(5 - 0.3 * stars - np.log(lengths)))),
            "total_votes": total,
        }
    )


def _reshape_reviews(part: pl.DataFrame, shape: str) -> pl.DataFrame:
    number = pl.col("review_id").cast(pl.Int64)
    changes = {
        "big-item": pl.when(number < 200_000).then(pl.lit("big")).otherwise("item_id").alias("item_id"),
        "big-author": pl.when(number < 50_000).then(pl.lit("big")).otherwise("user_id").alias("user_id"),
        "one-each": pl.col("review_id").alias("item_id"),
        "long-review": pl.when(number == 0)
        .then(pl.col("text").str.join(" ").str.head(1_000_000))
        .otherwise("text")
        .alias("text"),
    }
    return part if shape == "even" else part.with_columns(changes[shape])


def _iterate_parts(source: pl.DataFrame, start: int, stop: int) -> Iterator[pl.DataFrame]:
    """Each repeat has its own items and authors, and a new word in every text."""
    columns = ("item_id", "user_id", "city", "date", "stars", "text", "helpful_votes", "total_votes")
    for first in range(start, stop, PART):
        numbers = np.arange(first, min(first + PART, stop))
        repeat = pl.Series(numbers // len(source)).cast(pl.String)
        new_word = pl.Series(numbers).cast(pl.String).str.replace_many(list("0123456789"), list("aeioutnrsl"))
        yield source.select(columns)[numbers % len(source)].with_columns(
            pl.col("item_id", "user_id") + "-" + repeat,
            pl.col("date").dt.strftime("%Y-%m-%d"),
            pl.col("text") + " " + new_word,
            review_id=pl.Series(numbers).cast(pl.String),
        )


def write(source: pl.DataFrame, start: int, stop: int, shape: str, path: Path) -> Path:
    with path.open("wb") as file:
        for part in _iterate_parts(source, start, stop):
            _reshape_reviews(part, shape).write_ndjson(file)
    return path
