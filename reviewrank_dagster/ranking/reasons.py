"""States why each pick was chosen. Every clause is a fact about the review that the published tables can confirm."""

import polars as pl

from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.merit import Tier
from reviewrank_dagster.ranking.sides import LIST_KEY
from reviewrank_dagster.ranking.topics.discovery import TOPIC_COUNT

# A pick names two topics only if at least this many other reviews mention both.
MIN_SHARED_PAIR_COUNT = 3
DETAILED_LENGTH_RATIO = 1.25
RECENT_AGE_DAYS = 180


def _format_count(count: pl.Expr, noun: pl.Expr | str) -> pl.Expr:
    noun = pl.lit(noun) if isinstance(noun, str) else noun
    return pl.concat_str(count, pl.lit(" "), noun, pl.when(count == 1).then(pl.lit("")).otherwise(pl.lit("s")))


def _describe_votes(target: Target) -> pl.Expr:
    if target.kind == "share":
        voters = _format_count(pl.col("total_votes"), "voter")
        return pl.when(target.is_voted).then(pl.format("{} of {} found it helpful", target.votes, voters))
    return pl.when(target.votes > 0).then(
        pl.format(f"{{}} found it {target.name}", _format_count(target.votes, "reader"))
    )


def _describe_topics(rows: pl.DataFrame, topics: pl.DataFrame) -> pl.DataFrame:
    """Returns the `coverage` clause for each list and combination of `topic_bits` that occurs in `rows`."""
    col = pl.col
    names = topics.lazy().select(
        "item_id",
        col("side").replace("overall", "unrated").cast(rows.schema["side"]),
        "topic",
        bit=pl.lit(2, pl.UInt32).pow(col("rank") - 1).cast(pl.UInt32),
    )
    combinations = rows.lazy().filter(col("topic_bits") > 0).group_by(*LIST_KEY, "topic_bits").len()
    # A combination's first two topics, and the number of the list's reviews that mention the first, and both.
    mentioned = (
        combinations.join(rows.lazy().filter("is_pick"), on=[*LIST_KEY, "topic_bits"], how="semi")
        .join(names, on=LIST_KEY)
        .filter((col("topic_bits") & col("bit")) > 0)
        .group_by(*LIST_KEY, "topic_bits")
        .agg(
            first_topic=col("topic").sort_by("bit").first(),
            last_topic=col("topic").sort_by("bit").head(2).last(),
            first_bit=col("bit").min(),
            pair_bits=col("bit").sort().head(2).sum().cast(pl.UInt32),
        )
    )
    other_bits = col("topic_bits_other")
    counted = (
        mentioned.join(combinations, on=LIST_KEY, suffix="_other")
        .group_by(*LIST_KEY, "topic_bits")
        .agg(
            col("first_topic", "last_topic").first(),
            first_count=(col("len") * ((other_bits & col("first_bit")) > 0)).sum() - 1,
            pair_count=(col("len") * ((other_bits & col("pair_bits")) == col("pair_bits"))).sum() - 1,
        )
    )
    names_pair = (col("first_topic") != col("last_topic")) & (col("pair_count") >= MIN_SHARED_PAIR_COUNT)
    subject = pl.when(names_pair).then(pl.format("“{}” and “{}”", "first_topic", "last_topic"))
    noun = (
        pl.when(col("side") == "unrated").then(pl.lit("other review")).otherwise(pl.format("other {} review", "side"))
    )
    others = _format_count(pl.when(names_pair).then("pair_count").otherwise("first_count"), noun)
    coverage = pl.format("covers {}, like {}", subject.otherwise(pl.format("“{}”", "first_topic")), others)
    return counted.select(*LIST_KEY, "topic_bits", coverage=coverage).collect()


def add_reasons(picks: pl.DataFrame, rows: pl.DataFrame, topics: pl.DataFrame, targets: list[Target]) -> pl.DataFrame:
    """Adds `reasons` to `picks`. `rows` has every review's state, votes, `word_count`, `verified` and `hours_used`."""
    col = pl.col
    rows = rows.with_columns(
        topic_bits=col("topic_mask") & (2**TOPIC_COUNT - 1),
        is_pick=col("review_id").is_in(picks["review_id"].implode()),
        median_word_count=col("word_count").median().over("item_id"),
        item_age_days=col("age_days").median().over("item_id"),
    )
    picked_rows = rows.filter("is_pick").join(_describe_topics(rows, topics), on=[*LIST_KEY, "topic_bits"], how="left")
    is_detailed = col("word_count") >= DETAILED_LENGTH_RATIO * col("median_word_count") + 5
    is_recent = (col("age_days") <= RECENT_AGE_DAYS) & (2 * col("age_days") < col("item_age_days"))
    clauses = (
        pl.when(col("tier") == Tier.PINNED).then(pl.lit("pinned")),
        col("coverage"),
        *(pl.when(col("side") == target.name).then(_describe_votes(target)) for target in targets[1:]),
        pl.when(~col("side").cast(pl.String).is_in(["funny", "cool"])).then(_describe_votes(targets[0])),
        pl.when(is_detailed).then(pl.lit("more detailed than most")),
        pl.when(is_recent).then(pl.lit("among the item's newer reviews")),
        pl.when(col("hours_used") >= 10)
        .then(
            pl.format("written by someone with {} hours of use", col("hours_used").floor().cast(pl.Int64, strict=False))
        )
        .when("verified")
        .then(pl.lit("from a verified purchase")),
        pl.when("is_incentivized").then(pl.lit("incentivized review")),
    )
    reasons = pl.concat_str(clauses, separator="; ", ignore_nulls=True).replace(
        "", "among the best available for this item"
    )
    explained = picks.join(picked_rows.drop(*LIST_KEY, "rank"), on="review_id", how="left", maintain_order="left")
    return picks.with_columns(explained.select(reasons=reasons))
