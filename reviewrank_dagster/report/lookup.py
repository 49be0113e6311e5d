"""Resolves a user's query to one item."""

import polars as pl
from rapidfuzz import fuzz, process

from reviewrank_dagster.errors import ReviewrankError

MAX_LISTED_ITEMS = 8
MAX_SUGGESTIONS = 5
MAX_QUERY_LENGTH = 200
# On rapidfuzz's scale of 0 to 100.
MIN_SIMILARITY = 65


def _normalize_text(text: pl.Expr) -> pl.Expr:
    return text.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()


def _format_items(items: pl.DataFrame) -> str:
    line = pl.concat_str("item_id", "item_name", "city", separator="  ", ignore_nulls=True)
    lines = items.head(MAX_LISTED_ITEMS).select("  " + line.str.replace_all(r"\s", " ").str.head(160)).to_series()
    omitted_count = len(items) - len(lines)
    return "\n".join([*lines, *([f"  and {omitted_count:,} more"] if omitted_count else [])])


def _find_similar_items(items: pl.DataFrame, query: str) -> pl.DataFrame:
    matches = process.extract(
        query[:MAX_QUERY_LENGTH],
        items["search_text"].to_list(),
        scorer=fuzz.partial_ratio,
        score_cutoff=MIN_SIMILARITY,
        limit=MAX_SUGGESTIONS,
    )
    return items.select(pl.all().gather(pl.Series([index for _, _, index in matches], dtype=pl.UInt32)))


def find_item(items: pl.LazyFrame, query: str, dataset: str) -> dict:
    """Matches by id, else by name, else by part of the name, else by all words of `query`. Ignores case and accents."""
    items = items.select("item_id", "item_name", "city")
    if len(exact_matches := items.filter(item_id=query).collect()):
        return exact_matches.row(0, named=True)
    normalized_query = pl.select(_normalize_text(pl.lit(" ".join(query.split())))).item()
    item_id, name = _normalize_text(pl.col("item_id")), _normalize_text(pl.coalesce("item_name", "item_id"))
    search_text = pl.concat_str(name, item_id, _normalize_text(pl.col("city")), separator=" ", ignore_nulls=True)
    candidates = items.with_columns(id=item_id, name=name, search_text=search_text).collect()
    for condition in (
        (pl.col("id") == normalized_query) | (pl.col("name") == normalized_query),
        pl.col("name").str.contains(normalized_query, literal=True),
        pl.all_horizontal(
            pl.col("search_text").str.contains(word, literal=True) for word in normalized_query.split(" ")
        ),
    ):
        matches = candidates.filter(condition)
        if len(matches) == 1:
            return matches.row(0, named=True)
        if len(matches):
            raise ReviewrankError(
                f"{query!r} matches {len(matches):,} items of {dataset!r}. Give an id, or more of the name:\n"
                + _format_items(matches)
            )
    if len(similar_items := _find_similar_items(candidates, normalized_query)):
        suggestion = f"Did you mean:\n{_format_items(similar_items)}"
    else:
        suggestion = f"Its items include:\n{_format_items(candidates)}"
    raise ReviewrankError(f"{dataset!r} has no item {query!r}. {suggestion}")
