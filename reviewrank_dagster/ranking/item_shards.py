"""Splits a table into ranges of whole items, so that a step holds only one range in memory."""

import polars as pl

SHARD_ROWS = 750_000
# Each shard is one pass over the table, so this keeps the total time linear. Beyond it the shards grow.
MAX_SHARD_COUNT = 16


def list_shard_filters(rows: pl.LazyFrame) -> list[pl.Expr]:
    """Returns at least one predicate on `item_id`, in ascending order. Each row of `rows` matches exactly one."""
    col = pl.col
    shard_count = (col("len").sum() // SHARD_ROWS + 1).clip(upper_bound=MAX_SHARD_COUNT)
    shard_index = (col("len").cum_sum() - col("len")).cast(pl.Int64) * shard_count // col("len").sum()
    items = rows.group_by("item_id").len().sort("item_id")
    bounds = items.group_by(shard_index, maintain_order=True).agg(first=pl.first("item_id"), last=pl.last("item_id"))
    ranges = bounds.select("first", "last").collect().rows()
    return [col("item_id").is_between(pl.lit(first), pl.lit(last)) for first, last in ranges] or [pl.lit(True)]
