"""The targets, their labels, and the training set."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.core.schemas import VOTE_COLUMNS
from reviewrank_dagster.features.catalog import REPUTATION, TRAINABLE_FEATURES
from reviewrank_dagster.features.reader import FeatureReader
from reviewrank_dagster.features.relational import FOLDS
from reviewrank_dagster.features.reputation import REPUTATION_INPUTS, AuthorHistory
from reviewrank_dagster.features.terms import TERM_IDS, TITLE_TERM_IDS

# share: up and down votes. count: helpful votes only.
LabelType = Literal["share", "count"]
OUTCOMES = (*VOTE_COLUMNS, "helpful_exposure", "funny_exposure", "cool_exposure")
HISTORY = ("position", *REPUTATION_INPUTS)
# Reviews differ in ways that no feature shows, so votes beyond about this many add little evidence.
SATURATING_VOTES = 20


@dataclass(frozen=True)
class Target:
    name: str  # helpful, funny or cool
    kind: LabelType

    @property
    def votes(self) -> pl.Expr:
        return pl.col(f"{self.name}_votes")

    @property
    def exposure(self) -> pl.Expr:
        return pl.col(f"{self.name}_exposure")

    @property
    def label(self) -> pl.Expr:
        """The share of helpful votes, or the log of the votes over those of a typical review with the same exposure."""
        if self.kind == "share":
            return pl.when(pl.col("total_votes") > 0).then(self.votes / pl.col("total_votes"))
        return self.votes.log1p() - self.exposure

    @property
    def weight(self) -> pl.Expr:
        if self.kind == "share":
            return pl.col("total_votes") / (1 + pl.col("total_votes") / SATURATING_VOTES)
        return self.votes.is_not_null().cast(pl.Float64)

    def get_labels_and_weights(self, rows: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        labels, weights = rows.select(label=self.label.cast(pl.Float64), weight=self.weight)
        return labels.to_numpy(), weights.to_numpy()

    @property
    def is_voted(self) -> pl.Expr:
        return self.label.is_not_null() & (pl.col("total_votes") > 0 if self.kind == "share" else self.votes > 0)

    @property
    def is_usable(self) -> pl.Expr:
        return self.label.is_not_null() & pl.col("text_key").is_not_null() & ~pl.col("is_cross_fold_duplicate")


def get_targets(statistics: dict) -> list[Target]:
    """Helpfulness first. A dataset without votes gets the share scale."""
    helpful = Target("helpful", "count" if statistics["vote_kind"] == "count" else "share")
    return [helpful, *(Target(name, "count") for name in ("funny", "cool") if statistics[f"has_{name}"])]


def read_targets(statistics_path: Path) -> list[Target]:
    return get_targets(scan_parquet(statistics_path).collect().row(0, named=True))


def get_masked_column(feature: str, fold: int) -> str:
    return f"{feature}_without_fold_{fold}"


def select_model_columns(reader: FeatureReader) -> list[str]:
    """The feature columns that a newly trained model may use."""
    return [*TRAINABLE_FEATURES, *reader.custom_columns, TERM_IDS, TITLE_TERM_IDS]


def read_author_history(reader: FeatureReader, rows: pl.DataFrame) -> pl.DataFrame:
    """The HISTORY columns of the reviews that the reputation features of `rows` depend on."""
    last_dates = rows.group_by("user_id").agg(last_date=pl.max("date"))
    is_earlier = pl.col("date") <= pl.col("last_date")
    return pl.concat(
        reader.map(lambda batch: batch.join(last_dates, "user_id", maintain_order="left").filter(is_earlier), HISTORY)
    )


def build_training_set(reader: FeatureReader, partition: Partition, max_row_count: int) -> pl.DataFrame:
    """Labelled reviews with their features. Each reputation feature has a column per fold, with its votes hidden."""
    target = get_targets(reader.statistics)[0]
    rows = reader.read_partition(
        partition, ["position", "tiebreak", "fold", *target.weight.meta.root_names()], target.is_usable
    )
    # A sample weighted by evidence (Efraimidis and Spirakis), drawn per fold so that folds stay independent.
    priority = -((pl.col("tiebreak") + 1.0) / 2.0**64).log() / target.weight
    rows = rows.filter(priority.rank("ordinal").over("fold") <= max_row_count // FOLDS).sort("tiebreak")
    columns = [*HISTORY, *OUTCOMES, "is_cross_fold_duplicate", "item_id", *select_model_columns(reader)]
    rows = reader.take([name for name in columns if name not in REPUTATION], rows["position"].to_numpy())
    history = read_author_history(reader, rows)
    indices = rows.select("position").join(
        history.select("position").with_row_index(), "position", "left", maintain_order="left"
    )["index"]
    for fold, reputation in enumerate(map_in_threads(AuthorHistory(history).compute_reputation, range(FOLDS))):
        reputation = reputation.select(pl.all().gather(indices))
        rows = rows.hstack(reputation.rename({name: get_masked_column(name, fold) for name in REPUTATION}))
    return rows
