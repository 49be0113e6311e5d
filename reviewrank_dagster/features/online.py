"""Features of new reviews, from the training code and a release's stored reviews."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.array_segments import find_equal_indices
from reviewrank_dagster.core.database import Connect
from reviewrank_dagster.core.schemas import ITEM_ATTRIBUTES, TEXT_KEY, VOTE_COLUMNS
from reviewrank_dagster.features import relational
from reviewrank_dagster.features.catalog import FEATURE_NAMES, select_custom_columns
from reviewrank_dagster.features.history import HISTORY_INPUTS, compute_history_features
from reviewrank_dagster.features.reputation import AuthorHistory

PROFILE_KEYS = {"users": "user_id", "items": "item_id"}
BAND_KEY = ("fold", "age_band", "size_band")
QUERY_THREAD_COUNT = 4
# A larger query uses every core by itself, and concurrent ones would only add up their memory.
MAX_CONCURRENT_ROWS = 100_000
# What a review contributes to the features of other reviews.
CONTEXT_COLUMNS = ("review_id", TEXT_KEY, *HISTORY_INPUTS, *VOTE_COLUMNS)


class HashIndex:
    """Finds a frame's row indices by the values of one column, without scanning it."""

    def __init__(self, column: pl.Series) -> None:
        hashes = column.hash().to_numpy()
        self._order = np.argsort(hashes).astype(np.uint32)
        self._hashes = hashes[self._order]

    def find_rows(self, values: pl.Series) -> np.ndarray:
        return self._order[find_equal_indices(self._hashes, values.drop_nulls().hash().to_numpy())]


def _hash_user_id() -> pl.Expr:
    return pl.when(pl.col("user_id").is_not_null()).then(pl.col("user_id").hash())


def _load_compactly(table: pl.LazyFrame, name: str) -> pl.Series:
    """One column in its smallest lossless type. A column of nulls takes no memory."""
    column = table.select(_hash_user_id() if name == "user_id" else name).collect().to_series()
    if column.null_count() == len(column):
        return pl.Series(name, dtype=pl.Null).clear(len(column))
    if name in ("item_id", "language"):
        return column.cast(pl.Categorical(pl.Categories.random())).rechunk()
    return (column.shrink_dtype() if name in VOTE_COLUMNS else column).rechunk()


def _run_query(connect: Connect, name: str, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Uses its own connection, whose registered tables are invisible to other threads."""
    with connect() as db:
        for table in relational.list_query_inputs(name):
            db.register(table, tables[table].to_arrow())
        return relational.run_feature_query(db, name)


class OnlineFeatureBuilder:
    """Holds a release's CONTEXT_COLUMNS and profiles in memory. Thread-safe."""

    def __init__(self, release_directory: Path) -> None:
        def scan_table(name: str) -> pl.LazyFrame:
            return database.scan_parquet(release_directory / f"{name}.parquet")

        stored = scan_table("narrow_reviews")
        self._reviews = pl.DataFrame([_load_compactly(stored, name) for name in CONTEXT_COLUMNS])
        self._review_indexes = {
            key: HashIndex(stored.select(key).collect().to_series())
            for key in ("review_id", TEXT_KEY, *PROFILE_KEYS.values())
        }
        self._profiles = {
            "items": scan_table("items").collect().rechunk(),
            # Most sources have no profiles, and a row of nulls is the same as no row.
            "users": scan_table("users").filter(pl.any_horizontal(pl.exclude("user_id").is_not_null())).collect(),
        }
        self._profile_indexes = {name: HashIndex(self._profiles[name][key]) for name, key in PROFILE_KEYS.items()}
        self._statistics = scan_table("dataset_facts").collect()
        self.statistics = self._statistics.row(0, named=True)
        self._pool = ThreadPoolExecutor(QUERY_THREAD_COUNT)
        tables = {"reviews": stored.head(0).collect(), "dataset_facts": self._statistics, **self._profiles}
        self._empty_results: dict[str, pl.DataFrame] = {}
        with database.open_connection(None) as db:
            for name in (*relational.FROM_VOTES, *relational.WITHOUT_VOTES):
                self._empty_results[name] = tables[name] = _run_query(db.cursor, name, tables)
        # A release of stored format 1 has none.
        has_bands = (release_directory / "exposure_bands.parquet").exists()
        self._bands = scan_table("exposure_bands").collect() if has_bands else self._empty_results["exposure_bands"]

    def close(self) -> None:
        self._pool.shutdown()

    def _select_profiles(self, reviews: pl.DataFrame, name: str, new_profiles: pl.DataFrame | None) -> pl.DataFrame:
        """The stored profiles of `reviews`, and those of `new_profiles` that are not stored."""
        key = PROFILE_KEYS[name]
        profiles = self._profiles[name][self._profile_indexes[name].find_rows(reviews[key])]
        if new_profiles is None:
            return profiles
        return pl.concat([profiles, new_profiles], how="diagonal").unique(key, keep="first")

    def _select_context(self, attributes: pl.DataFrame, has_votes: bool) -> pl.DataFrame:
        """The new reviews, followed by the stored reviews of their items and authors that they do not replace.

        With `has_votes`, also the stored copies of their texts, which decide their folds.
        """
        keys = [*PROFILE_KEYS.values(), TEXT_KEY] if has_votes else PROFILE_KEYS.values()
        replaced = self._review_indexes["review_id"].find_rows(attributes["review_id"])
        related = [self._review_indexes[key].find_rows(attributes[key]) for key in keys]
        indices = pl.Series(np.concatenate(related)).unique().sort()
        stored = self._reviews[indices.filter(~indices.is_in(pl.Series(replaced).implode()))]
        new = attributes.select(_hash_user_id() if name == "user_id" else name for name in CONTEXT_COLUMNS)
        return pl.concat([new, stored.cast(new.schema)]).with_columns(position=pl.int_range(pl.len()))

    def _build_votes(self, connect: Connect, context: pl.DataFrame, has_votes: bool) -> pl.DataFrame:
        """The `votes` table. A fold only hides a review's own votes, so without `has_votes` it is not computed."""
        if has_votes:
            return _run_query(connect, "votes", {"reviews": context, "dataset_facts": self._statistics})
        tiebreaks = _run_query(connect, "tiebreaks", {"reviews": context.select("review_id")})
        votes = context.with_columns(*tiebreaks, fold=pl.lit(0, pl.Int8), is_cross_fold_duplicate=False)
        return votes.select(name for name in self._empty_results["votes"].columns if name in votes)

    def _compute_exposure(self, connect: Connect, votes: pl.DataFrame) -> pl.DataFrame:
        """Uses the release's bands, which cover all its reviews, and those of `votes` only where it lacks one."""
        bands = _run_query(connect, "exposure_bands", {"votes": votes, "dataset_facts": self._statistics})
        if bands.is_empty():
            return self._empty_results["exposure"].clear(len(votes))
        bands = pl.concat([self._bands, bands]).unique(BAND_KEY, keep="first")
        return _run_query(connect, "exposure", {"votes": votes, "exposure_bands": bands})

    def build(
        self,
        connect: Connect,
        reviews: pl.DataFrame,
        word_counts: pl.Series,
        users: pl.DataFrame | None = None,
        columns: Collection[str] = tuple(FEATURE_NAMES),
    ) -> pl.DataFrame:
        """One row per row of `reviews`: its votes, and at least those of `columns` that are not text features.

        Planning dominates a query on a few rows, so queries run concurrently, and are skipped where their result would
        be null.
        """
        row_count = len(reviews)
        attributes = relational.select_review_attributes(reviews.lazy(), word_counts).collect()
        items = reviews.select("item_id", *(column.name for column in ITEM_ATTRIBUTES))
        tables = {
            "dataset_facts": self._statistics,
            "items": self._select_profiles(reviews, "items", items),
            "users": self._select_profiles(reviews, "users", users),
        }
        has_votes = any(reviews[name].null_count() < row_count for name in VOTE_COLUMNS)
        context, futures = self._select_context(attributes, has_votes), []

        def submit_query(name: str, **inputs: pl.DataFrame) -> None:
            futures.append(self._pool.submit(_run_query, connect, name, tables | inputs))
            if len(context) > MAX_CONCURRENT_ROWS:
                wait(futures)

        submit_query("review_features", reviews=attributes)
        for name in ("author_features", "item_features"):
            if any(column in columns for column in self._empty_results[name].columns):
                submit_query(name, reviews=context)
        votes = self._build_votes(connect, context, has_votes)
        parts = [
            votes.drop("user_id"),
            AuthorHistory(votes).compute_reputation(),
            compute_history_features(context.hstack([votes["tiebreak"]])),
            *(future.result() for future in futures),
            self._compute_exposure(connect, votes) if has_votes else self._empty_results["exposure"].clear(row_count),
        ]
        custom = [
            reviews.get_column(name, default=pl.Series(name, dtype=pl.Float32).clear(row_count))
            for name in select_custom_columns({*columns, *reviews.columns})
        ]
        return pl.DataFrame([*(column for part in parts for column in part.head(row_count)), *custom])
