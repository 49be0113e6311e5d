"""The inputs of one partition's report."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.features.reader import FeatureReader


@dataclass(frozen=True)
class ReportContext:
    partition: Partition
    # Holds TABLE.parquet for reviews, items, problems, scores, recommendations, topics and changes.
    release_directory: Path
    feature_reader: FeatureReader
    # The model in service, as `choose_models` returns it.
    model: dict[str, Any]
    # The `metrics` table stored with that model. None unless it was trained on this dataset.
    metrics: pl.DataFrame | None
    # Whether the dataset's latest candidate model was rejected, as opposed to never trained.
    is_rejected: bool
    is_synthetic: bool
    # The cities and categories to compare.
    segments: list[Partition]
    pick_rules: PickRules

    def scan_table(self, name: str) -> pl.LazyFrame:
        return scan_parquet(self.release_directory / f"{name}.parquet")
