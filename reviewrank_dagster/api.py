"""Scores new reviews with a dataset's published model and stored history, without training."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.errors import ReviewrankError, describe_error
from reviewrank_dagster.models.routing import ModelRouter
from reviewrank_dagster.ranking.new_review import InvalidReviewError, NewReview
from reviewrank_dagster.ranking.online import OnlineScorer
from reviewrank_dagster.storage import registry, releases
from reviewrank_dagster.storage.data_directory import DataDirectory, Dataset

__all__ = ["InvalidReviewError", "NewReview", "Ranker", "Score"]


@dataclass(frozen=True)
class Score:
    """A row of the `scores` table. `rank` is the review's rank among the item's stored reviews."""

    review_id: str
    item_id: str
    predicted: float
    score: float
    rank: int
    predicted_funny: float | None
    predicted_cool: float | None
    model: str


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Callers catch one exception type; the library's own is kept as the cause."""
    try:
        yield
    except ReviewrankError:
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        raise ReviewrankError(describe_error(error)) from error


class Ranker:
    """A dataset's current release, held in memory. Create another for a later release. Thread-safe."""

    @_translate_errors()
    def __init__(self, name: str, data: str | Path | None = None) -> None:
        dataset = DataDirectory.locate(data).get_existing_dataset(name)
        self._load_release(dataset, releases.get_current_release(dataset))

    @classmethod
    def from_release(cls, dataset: Dataset, release: releases.Release) -> Self:
        ranker = cls.__new__(cls)
        ranker._load_release(dataset, release)
        return ranker

    @_translate_errors()
    def _load_release(self, dataset: Dataset, release: releases.Release) -> None:
        router = ModelRouter.load(
            release.record.model, registry.get_model_paths(dataset, release.record.model), release.scan_table("items")
        )
        self._scorer = OnlineScorer(release.path, router, release.record.priors)
        self._is_closed = False
        # Loads the libraries, trees and dictionary, so that the first call has the usual latency.
        self.score(NewReview(item_id="warm-up", text="Warming up."))

    def close(self) -> None:
        self._is_closed = True
        self._scorer.close()

    def score(self, review: NewReview) -> Score:
        return self.score_many([review])[0]

    @_translate_errors()
    def score_many(self, reviews: Iterable[NewReview]) -> list[Score]:
        """Returns the scores in the order of `reviews`. Each review counts as history for the others."""
        if not isinstance(reviews, Iterable):
            raise InvalidReviewError("reviews", f"must be an iterable of NewReview, not {type(reviews).__name__}")
        if not (review_list := list(reviews)):
            return []
        return [Score(**row) for row in self._get_scorer().score_reviews(review_list).iter_rows(named=True)]

    @_translate_errors()
    def score_ingested(self, directory: Path) -> pl.DataFrame:
        """Returns `scores` for the `reviews` and `users` tables that ingestion wrote into `directory`."""
        users = scan_parquet(directory / "users.parquet").collect()
        return self._get_scorer().score_file(directory / "reviews.parquet", users)

    def _get_scorer(self) -> OnlineScorer:
        if self._is_closed:
            raise ReviewrankError("This Ranker is closed. Create another.")
        return self._scorer
