"""Formats reviews for display, in the report and in the terminal."""

from pathlib import Path

import polars as pl

from reviewrank_dagster.core.schemas import VOTE_COLUMNS
from reviewrank_dagster.core.text_reader import read_reviews

MAX_NAME_LENGTH = 200
VOTE_COUNT = pl.coalesce("total_votes", "helpful_votes")


def truncate_text(text: pl.Expr, max_length: int | pl.Expr) -> pl.Expr:
    prefix = text.str.head(max_length).str.replace(r"\s+\S{0,20}$", "")
    return pl.when(text.str.len_chars() > max_length).then(prefix + " […]").otherwise(text)


def format_date(date: pl.Expr) -> pl.Expr:
    return date.dt.strftime("%-d %b %Y")


def _format_votes() -> pl.Expr:
    helpful = (
        pl.when(VOTE_COUNT.eq(0))
        .then(pl.lit("no helpful votes yet"))
        .when(pl.col("total_votes").is_not_null())
        .then(pl.format("{} of {} found it helpful", "helpful_votes", "total_votes"))
        .otherwise(pl.format("{} found it helpful", "helpful_votes"))
    )
    others = (
        pl.when(pl.col(f"{kind}_votes") > 0).then(pl.format(f"{{}} {kind}", f"{kind}_votes"))
        for kind in ("funny", "cool")
    )
    return pl.concat_str(helpful, *others, separator=", ", ignore_nulls=True).replace("", None)


def read_excerpts(reviews_path: Path, review_ids: pl.Series, max_length: int | None) -> pl.DataFrame:
    """Returns `review_id`, `stars`, `date`, `day`, `votes`, `title`, and `text` cut to `max_length` characters."""
    text = pl.col("text")
    return read_reviews(reviews_path, review_ids, ("stars", "date", *VOTE_COLUMNS, "title", "text")).select(
        "review_id",
        "stars",
        format_date(pl.col("date")),
        day=pl.col("date").dt.epoch("d"),
        votes=_format_votes(),
        title=truncate_text(pl.col("title"), MAX_NAME_LENGTH),
        text=truncate_text(text, max_length) if max_length else text,
    )
