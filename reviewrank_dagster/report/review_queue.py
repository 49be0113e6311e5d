"""Selects the picks that a person should check: those that changed, and the doubtful ones."""

from dataclasses import dataclass

import polars as pl

from reviewrank_dagster.core.database import select_matching
from reviewrank_dagster.ranking.changes import CAUSES
from reviewrank_dagster.ranking.state import scan_ranking_state
from reviewrank_dagster.report.context import ReportContext
from reviewrank_dagster.report.excerpts import MAX_NAME_LENGTH, truncate_text
from reviewrank_dagster.report.payload_encoding import encode_json_array

MAX_ENTRIES_PER_KIND = 100
MAX_TEXT_LENGTH = 500
# The encoded queue never exceeds this, whatever the lengths of ids and titles.
MAX_QUEUE_BYTES = 400_000
RATED_SIDES = ("favourable", "critical")


@dataclass(frozen=True)
class QueueKind:
    label: str
    description: str


CHANGED = "changed"
# By Boolean column of the ranking state, the most serious first.
DOUBTS = {
    "is_rejected": QueueKind("Voted down", "Most of the readers who voted on these picks did not find them helpful."),
    "is_outdated": QueueKind("Ratings shifted since", "The item's ratings have since moved against these picks."),
    "is_incentivized": QueueKind(
        "Incentivized", "The authors got the item for free, by your data or in their own words."
    ),
    "is_praise": QueueKind(
        "May read as praise", "These picks have a critical rating, but their words resemble those of praise."
    ),
    "is_old": QueueKind("Old", "These picks are over two years older than their item's newest review."),
}
QUEUE_KINDS = {CHANGED: QueueKind("Changed", "These picks differ from the previous release."), **DOUBTS}


@dataclass(frozen=True)
class ReviewQueue:
    # `kind`, `item_id`, `item_name`, `side`, `rank`, `review_id`, `previous_review_id`, `cause` and `doubts`.
    entries: pl.DataFrame
    # By key of QUEUE_KINDS, before the MAX_ENTRIES_PER_KIND limit.
    counts: dict[str, int]


def select_displayed_sides(picks: pl.DataFrame, rated_item_ids: pl.Series) -> pl.DataFrame:
    """The `overall` side repeats the rated sides, so it is kept only for items that are not in `rated_item_ids`."""
    return picks.filter((pl.col("side") != "overall") | ~pl.col("item_id").is_in(rated_item_ids.implode()))


def get_rated_item_ids(picks: pl.DataFrame) -> pl.Series:
    return picks.filter(pl.col("side").is_in(RATED_SIDES))["item_id"].unique()


def load_picks(context: ReportContext, items: pl.DataFrame) -> pl.DataFrame:
    """Returns the displayed `recommendations` of `items`, with `doubts`: the list of the DOUBTS that apply."""
    picks = select_matching(context.scan_table("recommendations"), items["item_id"]).collect()
    picks = select_displayed_sides(picks, get_rated_item_ids(picks))
    # A pinned review was checked by the person who pinned it.
    is_checked = pl.col("review_id").is_in(context.pick_rules.pin) | pl.col("side").is_in(["funny", "cool"])
    doubts = pl.concat_list(pl.when(pl.col(name) & ~is_checked).then(pl.lit(name)) for name in DOUBTS).list.drop_nulls()
    state = scan_ranking_state(context.release_directory).select("review_id", *DOUBTS)
    flags = select_matching(state, picks["review_id"]).collect()
    return picks.join(flags, on="review_id", maintain_order="left").with_columns(doubts=doubts).drop(*DOUBTS)


def add_doubtful_counts(items: pl.DataFrame, picks: pl.DataFrame) -> pl.DataFrame:
    counts = picks.group_by("item_id").agg(doubtful_count=(pl.col("doubts").list.len() > 0).sum())
    return items.join(counts, "item_id", "left", maintain_order="left").with_columns(
        pl.col("doubtful_count").fill_null(0)
    )


def build_queue(changes: pl.LazyFrame, picks: pl.DataFrame, items: pl.DataFrame) -> ReviewQueue:
    """Within each kind, first picks come first, in the order of `items`. Picks that only changed rank come last."""
    changed = (
        select_displayed_sides(changes.collect(), get_rated_item_ids(picks))
        .join(picks.select("item_id", "side", "rank", "doubts"), ["item_id", "side", "rank"], "left")
        .with_columns(kind=pl.lit(CHANGED))
    )
    doubtful = picks.filter(pl.col("doubts").list.len() > 0).with_columns(kind="doubts").explode("kind")
    names = items.select("item_id", item_name=truncate_text(pl.coalesce("item_name", "item_id"), MAX_NAME_LENGTH))
    entries = (
        pl.concat([changed, doubtful.drop("score", "reasons")], how="diagonal")
        .join(names.with_row_index("item_index"), "item_id")
        .sort(pl.col("cause").eq_missing("moved"), "rank", "item_index", "side", "kind")
    )
    counts = dict(entries["kind"].value_counts().iter_rows())
    return ReviewQueue(
        entries.filter(pl.int_range(pl.len()).over("kind") < MAX_ENTRIES_PER_KIND)
        .with_columns(pl.col("cause").replace(CAUSES).str.replace_all("`", ""))
        .drop("item_index"),
        {kind: counts.get(kind, 0) for kind in QUEUE_KINDS},
    )


def encode_queue(queue: ReviewQueue, excerpts: pl.DataFrame) -> str:
    entries = queue.entries.join(excerpts, "review_id", "left", maintain_order="left")
    entries = entries.with_columns(text=truncate_text(pl.col("text"), MAX_TEXT_LENGTH))
    while len(encoded := encode_json_array(entries)) > MAX_QUEUE_BYTES:
        entries = entries.head(len(entries) // 2)
    return encoded
