"""The schema of each table that users see. It gives the casts, the check before publishing and Dagster's docs."""

import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.table_files import scan_whole_table
from reviewrank_dagster.errors import ReviewrankError

TEXT, COUNT, NUMBER, FLAG = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
TIME, TEXT_LIST = pl.Datetime("us", "UTC"), pl.List(pl.String)


@dataclass(frozen=True)
class Column:
    name: str
    dtype: pl.DataType
    description: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    description: str
    columns: tuple[Column, ...] = ()
    key: tuple[str, ...] = ()

    @property
    def schema(self) -> dict[str, pl.DataType]:
        return {column.name: column.dtype for column in self.columns}

    def validate(self, path: Path) -> None:
        """Refuses a file that lacks a column, has one of another type, or repeats or omits a key."""
        actual_schema = scan_whole_table(path).collect_schema()
        if wrong := [name for name, dtype in self.schema.items() if actual_schema.get(name) != dtype]:
            raise ReviewrankError(f"{self.name} was not published: missing or mistyped columns: {', '.join(wrong)}.")
        if self.key:
            keys = scan_parquet(path).select(self.key).collect()
            # Counting distinct hashes is five times as fast, and almost always decides it.
            has_duplicates = keys.hash_rows().n_unique() < len(keys) and keys.n_unique() < len(keys)
            if has_duplicates or any(keys.null_count().row(0)):
                faulty = keys.filter(keys.is_duplicated() | pl.any_horizontal(pl.all().is_null())).head(5).rows()
                raise ReviewrankError(f"{self.name} was not published: repeated or missing keys: {faulty}.")


REVIEW_ID = Column("review_id", TEXT, "As given, or derived from the review without its votes.")
ITEM_ID = Column("item_id", TEXT, "The hotel, business or product.")
USER_ID = Column("user_id", TEXT, "The author. Null when anonymous.")
ITEM_ATTRIBUTES = (
    Column("item_name", TEXT),
    Column("city", TEXT),
    Column("categories", TEXT_LIST),
    Column("item_price", NUMBER, "In the source's own currency."),
)
SCORE = Column("score", NUMBER, "`predicted`, updated by the votes that the review has.")
VOTE_COLUMNS = ("helpful_votes", "total_votes", "funny_votes", "cool_votes")
# A review form's optional parts: any number of columns may start with each of these.
FORM_PREFIXES = {"subscore_": NUMBER, "detail_": TEXT, "answer_": TEXT}
# Each input column named in `features` is stored under this prefix, as Float64, Boolean or String.
FEATURE_PREFIX = "feature_"
# Every column of `reviews` that is not in `REVIEWS` starts with one of these.
OPTIONAL_PREFIXES = (*FORM_PREFIXES, FEATURE_PREFIX)
# Stored beside the reviews' own columns, and left out of exports.
TEXT_KEY = "text_key"

REVIEWS = Table(
    "reviews",
    "One row per review, cleaned and without repeats.",
    (
        REVIEW_ID,
        ITEM_ID,
        USER_ID,
        Column("date", TIME),
        Column("stars", NUMBER, "1 to 5. Null when unrated."),
        Column("title", TEXT),
        Column("text", TEXT, "Without markup. Null when empty."),
        Column("helpful_votes", COUNT, "Null is unknown; 0 is known to have none."),
        Column("total_votes", COUNT, "Up plus down. Null on sites without down votes."),
        Column("funny_votes", COUNT),
        Column("cool_votes", COUNT),
        *ITEM_ATTRIBUTES,
        Column("liked", TEXT),
        Column("disliked", TEXT),
        Column("language", TEXT, "As the site names it."),
        Column("verified", FLAG, "The site confirmed the purchase."),
        Column("incentivized", FLAG, "The author got the item for free."),
        Column("hours_used", NUMBER, "How long the author has used the item."),
        Column("user_review_count", COUNT, "The author's reviews on the whole site."),
        Column("user_items_owned", COUNT),
    ),
    key=("review_id",),
)
USERS = Table(
    "users",
    "One row per author, with the profile's counts where the source has them.",
    (USER_ID, *(Column(name, COUNT) for name in ("friends", "fans", "compliments", "review_count"))),
    key=("user_id",),
)
ITEMS = Table(
    "items",
    "One row per hotel, business or product.",
    (ITEM_ID, *ITEM_ATTRIBUTES, Column("attributes", COUNT, "How many the listing states."), Column("checkins", COUNT)),
    key=("item_id",),
)
PROBLEMS = Table(
    "problems",
    "Every value that was dropped and every row or file that was left out, with the reason.",
    (
        Column("file", TEXT),
        Column("row", COUNT, "Counted from the file's first record. Null for a whole file."),
        *(Column(name, TEXT) for name in ("column", "value", "reason", "action")),
    ),
)
SCORES = Table(
    "scores",
    "One row per review with text.",
    (
        REVIEW_ID,
        ITEM_ID,
        Column("predicted", NUMBER, "Helpfulness expected by a model that never had this review's votes."),
        SCORE,
        Column("rank", COUNT, "1 is the first review to show for its item."),
        Column("predicted_funny", NUMBER, "Where the site has such votes."),
        Column("predicted_cool", NUMBER, "Where the site has such votes."),
        Column("model", TEXT, "The model and version behind the row."),
    ),
    key=("review_id",),
)
RECOMMENDATIONS = Table(
    "recommendations",
    "Each item's most helpful favourable and critical reviews.",
    (
        ITEM_ID,
        Column("side", TEXT, "favourable, critical, overall, funny or cool."),
        Column("rank", COUNT),
        REVIEW_ID,
        SCORE,
        Column("reasons", TEXT, "Why it was picked, in plain words, separated by semicolons."),
    ),
    key=("item_id", "side", "rank"),
)
TOPICS = Table(
    "topics",
    "What each side of each item is about.",
    (
        ITEM_ID,
        Column("side", TEXT, "favourable or critical."),
        Column("rank", COUNT),
        Column("topic", TEXT),
        Column("review_count", COUNT, "Reviews of this item and side that mention the topic."),
        REVIEW_ID,
        Column("quote", TEXT, "A sentence of that review, as written."),
    ),
    key=("item_id", "side", "rank"),
)
CHANGES = Table(
    "changes",
    "The picks that differ from the previous release.",
    (
        ITEM_ID,
        Column("side", TEXT),
        Column("rank", COUNT),
        Column("previous_review_id", TEXT, "Null where the previous release had no pick at this rank."),
        Column("review_id", TEXT, "Null where this release has no pick at this rank."),
        Column("cause", TEXT),
    ),
    key=("item_id", "side", "rank"),
)
METRICS = Table(
    "metrics",
    "How well the model and the simple sorts do on votes that they never saw.",
    (
        *(Column(name, TEXT) for name in ("partition", "split", "ranker", "metric", "side")),
        Column("value", NUMBER),
        Column("low", NUMBER, "The 95% interval's lower end."),
        Column("high", NUMBER, "The 95% interval's upper end."),
        Column("n", COUNT, "Reviews, pairs or picks behind the figure."),
    ),
)


def normalize_identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name.strip().casefold())


def get_feature_column(name: str) -> str:
    """Returns the column of `reviews` that stores the entry `name` of `features`: Skin Type is feature_skin_type."""
    return FEATURE_PREFIX + normalize_identifier(name)
