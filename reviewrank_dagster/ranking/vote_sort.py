"""The sort by votes that a shop would use without a model."""

import polars as pl

Z_95 = 1.96


def build_vote_sort_key(helpful_votes: pl.Expr, total_votes: pl.Expr) -> pl.Expr:
    """The lower bound of the helpful share's 95% Wilson interval, or `helpful_votes` where `total_votes` is null.

    Higher is better. A review without votes gets 0.
    """
    helpful, total = helpful_votes.cast(pl.Float64), total_votes.cast(pl.Float64)
    margin = Z_95 * (helpful * (total - helpful) / total + Z_95**2 / 4).sqrt()
    lower_bound = pl.when(helpful > 0).then((helpful + Z_95**2 / 2 - margin) / (total + Z_95**2))
    return pl.when(total.is_null()).then(helpful).otherwise(lower_bound).fill_null(0)
