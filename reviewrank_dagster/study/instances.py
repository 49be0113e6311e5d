"""The labelled reviews of a paper, and their features under each protocol."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import Connection, fetch_frame, load_sql, scan_parquet
from reviewrank_dagster.evaluation.confidence_intervals import Estimate, estimate_mean
from reviewrank_dagster.features.catalog import FEATURE_NAMES, REPUTATION
from reviewrank_dagster.features.reader import FeatureReader
from reviewrank_dagster.features.reputation import AuthorHistory
from reviewrank_dagster.models.labels import HISTORY
from reviewrank_dagster.study import splits
from reviewrank_dagster.study.experiments import LEAK_FREE, LITERAL
from reviewrank_dagster.study.results import ExperimentResult, InsufficientDataError

# Ordinal-encoded in sorted order, so that every learner accepts them.
ENCODED_ID_COLUMNS = {"user_number": "user_id", "item_number": "item_id"}


def deduplicate_texts(rows: pl.DataFrame) -> pl.DataFrame:
    """Reviews with text, in an order independent of the votes. Duplicate texts would leak across a split."""
    return rows.drop_nulls("text_key").sort("tiebreak").unique("text_key", keep="first", maintain_order=True)


def format_literal_title(title: str) -> str:
    """Under the literal protocol, reputation covers all of the author's reviews."""
    return title.replace("earlier ", "")


def write_instances(db: Connection, feature_reader: FeatureReader, labels: pl.DataFrame, directory: Path) -> None:
    """`labels` has each chosen review's `position` and `label`. Also writes their authors' other reviews."""
    rows = feature_reader.take([*HISTORY, "item_id", *FEATURE_NAMES], labels["position"].to_numpy())
    history = feature_reader.read([*HISTORY, "item_id"]).filter(
        pl.col("user_id").is_in(rows["user_id"].drop_nulls().implode())
    )
    db.register("history", history.to_arrow())
    literal = fetch_frame(db, load_sql("study/literal_reputation"))
    id_codes = {name: pl.col(column).rank("dense") for name, column in ENCODED_ID_COLUMNS.items()}
    rows = rows.with_columns(labels["label"], **id_codes).join(literal, "user_id", "left", maintain_order="left")
    rows.write_parquet(directory / "instances.parquet")
    history.write_parquet(directory / "history.parquet")


@dataclass(frozen=True)
class Fold:
    # Row indices into the instances.
    train: np.ndarray
    test: np.ndarray
    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray

    def select_features(self, columns: Sequence[int]) -> Fold:
        return Fold(self.train, self.test, self.x[:, columns], self.y, self.test_x[:, columns])

    def select_training_rows(self, rows: np.ndarray | slice) -> Fold:
        return Fold(self.train[rows], self.test, self.x[rows], self.y[rows], self.test_x)


def _use_literal_reputation(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col(f"literal_{name}").alias(name) for name in REPUTATION)


class Instances:
    def __init__(self, directory: Path, titles: dict[str, str]) -> None:
        """`titles` names the paper's features, by column. Constant features are excluded."""
        self._history = scan_parquet(directory / "history.parquet").collect()
        self.rows = scan_parquet(directory / "instances.parquet").collect()
        self.labels = self.rows["label"].to_numpy().astype(np.int64)
        self.items = self.rows["item_number"].to_numpy().astype(np.int64)
        variants = (self.rows, _use_literal_reputation(self.rows))
        self.features = [name for name in titles if any(rows[name].n_unique() > 1 for rows in variants)]
        if not self.features:
            raise InsufficientDataError("None of the paper's features differs between the labelled reviews.")
        self._titles = [titles[name] for name in self.features]
        self.unused_titles = [title for name, title in titles.items() if name not in self.features]

    def get_title(self, column: int, protocol: str) -> str:
        return format_literal_title(self._titles[column]) if protocol == LITERAL else self._titles[column]

    @cached_property
    def is_split_by_item(self) -> bool:
        return splits.has_enough_items(self.items)

    def get_groups(self, protocol: str) -> np.ndarray | None:
        """The group of each row for a grouped split, or None for a random split of reviews, as in the papers."""
        return self.items if protocol == LEAK_FREE and self.is_split_by_item else None

    def estimate_mean(self, values: np.ndarray, indices: np.ndarray) -> Estimate:
        """The mean of `values`, one for each row in the non-empty `indices`, with errors clustered by item."""
        estimate = estimate_mean(values.astype(float), self.items[indices], int(self.items.max()) + 1)
        assert estimate, "indices is empty"
        return estimate

    def _build_matrix(self, rows: pl.DataFrame) -> np.ndarray:
        x = rows.select(pl.col(self.features).cast(pl.Float32)).to_numpy()
        return np.where(np.isfinite(x), x, np.nan)

    def _mask_held_out_votes(self, train: np.ndarray) -> pl.DataFrame:
        """The training rows, as if no held-out review or item had ever been voted on."""
        train_rows, held_out_rows = self.rows[train], self.rows[np.setdiff1d(np.arange(len(self.rows)), train)]
        held_out_items = held_out_rows.join(train_rows, "item_id", "anti")["item_id"]
        is_hidden = pl.col("text_key").is_in(held_out_rows["text_key"].implode()) | pl.col("item_id").is_in(
            held_out_items.implode()
        )
        votes = self._history.with_columns(fold=is_hidden.fill_null(False).cast(pl.Int8))
        reputation = AuthorHistory(votes).compute_reputation(hidden_fold=1).with_columns(votes["position"])
        return train_rows.drop(REPUTATION).join(reputation, "position", "left", maintain_order="left")

    def build_fold(self, protocol: str, train: np.ndarray, test: np.ndarray) -> Fold:
        if protocol == LITERAL:
            train_rows, test_rows = _use_literal_reputation(self.rows[train]), _use_literal_reputation(self.rows[test])
        else:
            train_rows, test_rows = self._mask_held_out_votes(train), self.rows[test]
        return Fold(train, test, self._build_matrix(train_rows), self.labels[train], self._build_matrix(test_rows))

    def build_full_fold(self, protocol: str) -> Fold:
        indices = np.arange(len(self.rows))
        return self.build_fold(protocol, indices, indices[:0])

    def build_folds(self, protocol: str, indices: np.ndarray | None = None) -> list[Fold]:
        indices = np.arange(len(self.rows)) if indices is None else indices
        return [
            self.build_fold(protocol, *split)
            for split in splits.split_k_fold(indices, self.labels, self.get_groups(protocol))
        ]

    def add_limitations(self, result: ExperimentResult) -> None:
        """Reports an ungrouped split and any excluded features."""
        if not self.is_split_by_item:
            result.add_caveat(
                "There are too few items, or one is too large, to hold items out. The folds are of reviews, so even "
                "the leak-free learners can recognise an item."
            )
        if self.unused_titles:
            with result.collapse("The paper's features that this data lacks"):
                result.add_text(f"Left out as absent or constant here: {', '.join(self.unused_titles)}.")
