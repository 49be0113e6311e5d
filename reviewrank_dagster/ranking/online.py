"""Scores and ranks new reviews against a release's stored reviews, with the code that scored those."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.array_segments import find_equal_indices
from reviewrank_dagster.core.resource_limits import map_in_threads, release_free_memory
from reviewrank_dagster.core.schemas import SCORES, TEXT_KEY
from reviewrank_dagster.core.table_files import list_text_paths, scan_whole_table
from reviewrank_dagster.core.text_reader import TextReader
from reviewrank_dagster.features.online import OnlineFeatureBuilder
from reviewrank_dagster.features.text import TextMeasurer, write_text_features
from reviewrank_dagster.features.text_store import ADDRESS, TextStore
from reviewrank_dagster.models.labels import get_targets
from reviewrank_dagster.models.routing import ModelRouter
from reviewrank_dagster.ranking import scores
from reviewrank_dagster.ranking.disclosure import detect_disclosures
from reviewrank_dagster.ranking.new_review import InvalidReviewError, NewReview, build_reviews_frame
from reviewrank_dagster.ranking.posterior import Prior
from reviewrank_dagster.ranking.state import load_calibration, rank_new_reviews, scan_ranking_state
from reviewrank_dagster.sources.cleaning import install_functions

# Columns of `reviews` that ranking needs besides the features.
RANKING_COLUMNS = ("review_id", "stars", "date", "incentivized")


class OnlineScorer:
    """Thread-safe. Reads the release's files only in the constructor, so they may be deleted afterwards."""

    def __init__(self, release_directory: Path, router: ModelRouter, priors: Mapping[str, Mapping[str, float]]) -> None:
        self._router = router
        self._priors = {target: Prior(**prior) for target, prior in priors.items()}
        self._schema = {
            **scan_whole_table(release_directory / "reviews.parquet").collect_schema(),
            TEXT_KEY: pl.UInt64(),
        }
        self._resources = ExitStack()
        self._features = OnlineFeatureBuilder(release_directory)
        self._resources.callback(self._features.close)
        self._text_measurer = TextMeasurer()
        self._targets = get_targets(self._features.statistics)
        self._feature_columns = [*router.input_columns, *scores.PASSTHROUGH_COLUMNS, *scores.JUNK_INPUTS, "stars"]
        self._calibration = load_calibration(release_directory)
        # Hashes take a fraction of the ids' memory.
        self._state = (
            scan_ranking_state(release_directory)
            .select(
                pl.col("item_id", "review_id").hash(), "side", "tier", "merit", "date", pl.col("rank").cast(pl.Int32)
            )
            .collect(engine="streaming")
            .sort("item_id")
            .rechunk()
        )
        self._db = self._resources.enter_context(database.open_connection(None))
        install_functions(self._db)

    def close(self) -> None:
        self._resources.close()

    def score_reviews(self, reviews: Sequence[NewReview]) -> pl.DataFrame:
        """Returns one row of `scores` per review, in order."""
        table = build_reviews_frame(reviews, self._schema)
        with self._db.cursor() as db:
            cells = [*table["title"], *table["text"]]
            cleaned = database.fetch_frame(db, database.load_sql("marts/cleaned_texts"), {"cells": cells})
        table = table.with_columns(*cleaned.tail(len(table)), title=cleaned["text"].head(len(table)))
        if table["text"].has_nulls():
            raise InvalidReviewError(f"reviews[{table['text'].is_null().arg_max()}].text", "is empty without markup")
        measured = self._text_measurer.measure_reviews(table)
        features = self._features.build(self._db.cursor, table, measured["word_count"], None, self._feature_columns)
        batches = features.hstack([*measured, table["text"]]).iter_slices()
        return self._build_scores(table, map_in_threads(self._predict_batch, batches))

    def score_file(self, reviews_path: Path, users: pl.DataFrame) -> pl.DataFrame:
        """Returns `scores` for an ingested `reviews` table, in its order.

        Texts and their measurements are held in batches, and otherwise in files beside `reviews_path`.
        """
        reviews = database.scan_parquet(reviews_path).collect()
        if reviews.is_empty():
            return pl.DataFrame(schema=SCORES.schema)
        reviews = pl.concat([pl.DataFrame(schema=self._schema), reviews], how="diagonal_relaxed")
        store = TextStore(reviews_path.with_stem("text_features"))
        write_text_features(reviews_path, store.index_path)
        release_free_memory()
        word_counts = store.scan_columns(["word_count"]).collect().to_series()
        # A database per query can spill, and returns its memory when it closes.
        connect = partial(database.open_connection, reviews_path.parent)
        features = self._features.build(connect, reviews, word_counts, users, self._feature_columns)
        release_free_memory()
        features = features.hstack(database.scan_parquet(store.index_path).collect()).with_row_index("row_index")
        reader = TextReader(list_text_paths(reviews_path))

        def predict_group(rows: pl.DataFrame) -> pl.DataFrame:
            measured = store.take_rows(store.schema.names, rows[ADDRESS])
            return self._predict_batch(rows.hstack([*measured, pl.Series("text", reader.read_group(rows))]))

        return self._build_scores(reviews, map_in_threads(predict_group, reader.split_rows(features)))

    def _predict_batch(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the predictions of the `rows` that have a `text`, and what ranking needs of it."""
        texts = rows["text"].drop_nulls()
        return scores.predict_rows(rows, self._router, self._targets).with_columns(
            has_disclosure=detect_disclosures(texts), text_bytes=texts.str.len_bytes()
        )

    def _build_scores(self, reviews: pl.DataFrame, predictions: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """A review with a stored id is ranked in place of the stored one."""
        new = scores.add_scores(pl.concat(predictions), self._targets, self._priors)
        new = new.with_columns(*reviews.select(RANKING_COLUMNS)[new["position"]])
        hashed = new.with_columns(new["item_id"].hash())
        stored = self._state[find_equal_indices(self._state["item_id"].to_numpy(), hashed["item_id"].to_numpy())]
        stored = stored.filter(~stored["review_id"].is_in(reviews["review_id"].hash().implode()))
        ranks = rank_new_reviews(hashed, stored, self._calibration)
        return scores.build_scores_table(new.with_columns(rank=ranks), self._router)
