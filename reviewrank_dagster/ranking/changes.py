"""Lists the picks that differ from the previous release, each with its cause."""

from pathlib import Path

import polars as pl

from reviewrank_dagster.core.database import scan_parquet, select_matching
from reviewrank_dagster.core.schemas import CHANGES, VOTE_COLUMNS
from reviewrank_dagster.ranking.merit import Tier
from reviewrank_dagster.ranking.sides import LIST_KEY, SIDES
from reviewrank_dagster.ranking.state import CALIBRATION_FILE, load_calibration, scan_ranking_state

# A change gets the first cause that applies to it.
CAUSES = {
    "removed": "The previous pick is no longer among the item's reviews.",
    "rules": "A `[picks]` rule or `picks_per_side` changed which reviews may be picked.",
    "edited": "The text, rating, date or incentive of one of the two reviews changed.",
    "new_review": "The pick was not in the previous release.",
    "upgrade": "The previous release was ranked by an earlier version of the selection.",
    "moved": "A pick above it in the list changed.",
    "votes": "The votes on one of the two reviews changed.",
    "model": "Another model scores the item.",
    "other_reviews": "The item's other reviews changed its topics, its recent ratings or the age of its picks.",
}
CONTENT_COLUMNS = ("text_key", "stars", "date", "incentivized")


def _read_review_states(review_ids: pl.Series, reviews_path: Path, scores_directory: Path, prefix: str) -> pl.DataFrame:
    """Returns, for each of `review_ids`, the values whose change can explain a changed pick. Null if it is absent."""
    col = pl.col
    reviews = scan_parquet(reviews_path).select(
        "review_id", content=pl.struct(CONTENT_COLUMNS), votes=pl.struct(VOTE_COLUMNS)
    )
    scores = scan_parquet(scores_directory / "scores.parquet").select("review_id", "item_id", "model")
    state = scan_ranking_state(scores_directory).select(
        "review_id", rule=pl.struct("side", pinned=col("tier") == Tier.PINNED, excluded=col("tier") == Tier.EXCLUDED)
    )
    rows = review_ids.to_frame("review_id").lazy()
    for table in (reviews, scores, state):
        requested = select_matching(table, review_ids.alias("review_id"))
        rows = rows.join(requested, on="review_id", how="left", maintain_order="left")
    return rows.select(pl.exclude("review_id").name.prefix(prefix)).collect()


def find_changes(
    recommendations: pl.DataFrame, reviews_path: Path, scores_directory: Path, previous_release: Path | None
) -> pl.DataFrame:
    """Returns the `changes` table, which is empty without a `previous_release` directory."""
    col = pl.col
    if previous_release is None:
        return pl.DataFrame(schema=CHANGES.schema)
    key = CHANGES.key
    previous_picks = scan_parquet(previous_release / "recommendations.parquet").select(*key, "review_id").collect()
    changes = (
        previous_picks.rename({"review_id": "previous_review_id"})
        .join(recommendations.select(*key, "review_id"), on=key, how="full", coalesce=True)
        .filter(col("review_id").ne_missing(col("previous_review_id")))
        .sort("item_id", col("side").cast(SIDES), "rank")
    )
    # "outgoing" is the review that held the rank and "incoming" the one that holds it, each before and after.
    review_ids = pl.concat([changes["previous_review_id"], changes["review_id"]])
    states = _read_review_states(review_ids, previous_release / "reviews.parquet", previous_release, "before_").hstack(
        _read_review_states(review_ids, reviews_path, scores_directory, "after_")
    )
    rows = changes.with_columns(
        *states.head(len(changes)).select(pl.all().name.prefix("outgoing_")),
        *states.tail(len(changes)).select(pl.all().name.prefix("incoming_")),
    )

    def has_changed(name: str) -> pl.Expr:
        return pl.any_horizontal(
            col(f"{role}_before_{name}").is_not_null()
            & col(f"{role}_before_{name}").ne_missing(col(f"{role}_after_{name}"))
            for role in ("outgoing", "incoming")
        )

    before, after = (load_calibration(directory) for directory in (previous_release, scores_directory))
    is_upgrade = not (previous_release / CALIBRATION_FILE).exists()
    is_beyond_limit = col("rank") > min(before.pick_count, after.pick_count)
    conditions = {
        "removed": col("previous_review_id").is_not_null() & col("outgoing_after_item_id").ne_missing(col("item_id")),
        "rules": (has_changed("rule") & ~has_changed("content")) | (is_beyond_limit & (not is_upgrade)),
        "edited": has_changed("content"),
        "new_review": col("review_id").is_not_null() & col("incoming_before_item_id").ne_missing(col("item_id")),
        "upgrade": pl.lit(is_upgrade),
        "moved": (col("rank") > col("rank").min().over(LIST_KEY)) & ~has_changed("votes"),
        "votes": has_changed("votes"),
        "model": has_changed("model"),
        "other_reviews": pl.lit(True),
    }
    cause = pl.coalesce(pl.when(conditions[name]).then(pl.lit(name)) for name in CAUSES)
    return rows.with_columns(cause=cause).select(*CHANGES.schema)
