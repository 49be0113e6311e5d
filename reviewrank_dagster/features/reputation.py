"""How an author's strictly earlier reviews were voted on. These are the only features that are made from votes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import scan_parquet, write_table
from reviewrank_dagster.core.schemas import TEXT_KEY, VOTE_COLUMNS
from reviewrank_dagster.features.relational import NO_FOLD

REPUTATION_INPUTS = ("user_id", "date", TEXT_KEY, "tiebreak", "fold", *VOTE_COLUMNS)
# Sums use integers up to this value, so that no author's votes affect the rounding of another's features.
MAX_INTEGER = 2**20
MIN_WELL_VOTED, MIN_POPULAR = 5, 6


def _date_copies(posts: pl.DataFrame) -> pl.DataFrame:
    """An author's copies of a text share their votes: all date from the first, and `is_copy` marks the others."""
    key = ("user_id", TEXT_KEY)
    copies = (
        posts.select(*key, "date", "tiebreak", index=pl.int_range(pl.len()))
        .filter(pl.col(TEXT_KEY).is_duplicated(), pl.col(TEXT_KEY).is_not_null())
        .sort("date", "tiebreak")
        .select("index", pl.col("date").first().over(key), is_copy=~pl.struct(key).is_first_distinct())
        .filter("is_copy")
    )
    return posts.with_columns(
        posts["date"].clone().scatter(copies["index"], copies["date"]),
        is_copy=pl.repeat(False, len(posts), eager=True).scatter(copies["index"], True),
    )


class AuthorHistory:
    """Sorts the rows of `votes`, which has REPUTATION_INPUTS, once for any number of hidden folds."""

    def __init__(self, votes: pl.DataFrame) -> None:
        self._row_count = len(votes)
        posts = _date_copies(
            votes.select(REPUTATION_INPUTS).with_row_index("row_index").drop_nulls(["user_id", "date"])
        )
        # A hash sorts faster than an id, and the order of the authors does not matter.
        posts = posts.with_columns(pl.col("user_id").hash()).drop(TEXT_KEY, "tiebreak")
        self._posts = posts[posts.select(pl.arg_sort_by("user_id", "date")).to_series()]
        users, dates = self._posts["user_id"].to_numpy(), self._posts["date"].to_physical().to_numpy()
        is_new_user = users != np.roll(users, 1)
        starts, ends = (
            np.maximum.accumulate(np.arange(len(users)) * is_first)
            for is_first in (is_new_user, is_new_user | (dates != np.roll(dates, 1)))
        )
        # The sorted posts from `start` up to `end` are the history of the row `row_index`.
        has_history = starts < ends
        self._starts, self._ends = starts[has_history], ends[has_history]
        self._row_indices = self._posts["row_index"].to_numpy()[has_history].astype(np.intp)

    def _sum_history(self, values: np.ndarray) -> np.ndarray:
        totals = np.concatenate([[0], np.cumsum(values)])
        return totals.take(self._ends) - totals.take(self._starts)

    def _compute_moments(self, outcomes: pl.Series, scale: int) -> Iterator[np.ndarray]:
        """Yields the mean and then the standard deviation of the non-null `outcomes` in each row's history."""
        counts = self._sum_history(outcomes.is_not_null().to_numpy())
        counts = np.where(counts > 0, counts, np.nan)
        integers = (
            np.nan_to_num(outcomes.cast(pl.Float64).to_numpy() * scale).round().clip(0, MAX_INTEGER).astype(np.int64)
        )
        means = self._sum_history(integers) / counts
        yield means / scale
        yield np.sqrt(np.maximum(self._sum_history(integers**2) / counts - means**2, 0)) / scale

    def compute_reputation(self, hidden_fold: int = NO_FOLD) -> pl.DataFrame:
        """One row per row of `votes`, as if the reviews in `hidden_fold` had never been voted on."""
        helpful, total, funny, cool = (pl.col(name).cast(pl.Int64) for name in VOTE_COLUMNS)
        reactions = helpful + funny.fill_null(0) + cool.fill_null(0)
        # By the names of the mean and of the standard deviation: the outcome, and its scale.
        definitions = {
            ("helpfulness_mean", "helpfulness_std"): (pl.when(total > 0).then(helpful / total), MAX_INTEGER),
            ("well_voted_share",): (total >= MIN_WELL_VOTED, 1),
            ("helpful_votes_mean", "helpful_votes_std"): (helpful, 1),
            ("funny_votes_mean", "funny_votes_std"): (funny, 1),
            ("cool_votes_mean", "cool_votes_std"): (cool, 1),
            ("popular_share",): (pl.when(reactions > 0).then(reactions >= MIN_POPULAR), 1),
        }
        is_counted, columns = ~pl.col("is_copy") & (pl.col("fold") != hidden_fold), []
        for names, (outcome, scale) in definitions.items():
            outcomes = (
                self._posts.select(pl.when(is_counted).then(outcome)).to_series() if len(self._ends) else pl.Series()
            )
            moments = self._compute_moments(outcomes, scale)
            for name in names:
                values = np.full(self._row_count, np.nan, np.float32)
                if outcomes.count():
                    values[self._row_indices] = next(moments)
                columns.append(pl.Series(f"author_{name}", values, nan_to_null=True))
        return pl.DataFrame(columns)


def write_reputation_features(votes: Path, output_path: Path) -> None:
    rows = scan_parquet(votes).select(REPUTATION_INPUTS).collect()
    write_table(AuthorHistory(rows).compute_reputation(), output_path)
