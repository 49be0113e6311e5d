"""Routes each item to the model that serves it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.records import ModelSelection
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.models.model import Model
from reviewrank_dagster.models.scorer import HeuristicScorer, Scorer, predict_target


@dataclass(frozen=True)
class ModelRouter:
    """The first scorer serves every item that `local_items` does not give to another."""

    names: list[str]
    scorers: list[Scorer]
    local_items: dict[str, int] = field(default_factory=dict)

    @classmethod
    def load(cls, selection: ModelSelection, model_directories: Sequence[Path], items: pl.LazyFrame) -> ModelRouter:
        """`model_directories` has the selected model, then one per `selection.local`. Empty for the starter."""
        router = cls(
            [selection.name], [Model.load(directory) for directory in model_directories] or [HeuristicScorer()]
        )
        # An item in several winning partitions goes to the one with the largest gain, which is listed first.
        for index, scope in enumerate(selection.local, start=1):
            partition = Partition(str(selection.dataset), scope.city, scope.category)
            for item_id in items.filter(partition.build_filter()).select("item_id").collect().to_series():
                router.local_items.setdefault(item_id, index)
            router.names.append(f"{selection.name} for {partition.title}")
        return router

    @property
    def input_columns(self) -> list[str]:
        """The columns that determine a row's predictions."""
        return list(dict.fromkeys(["item_id", *(name for scorer in self.scorers for name in scorer.input_columns)]))

    def has_target(self, target: Target) -> bool:
        return self.scorers[0].get_label_type(target.name) is not None

    def get_model_indices(self, item_ids: pl.Series) -> np.ndarray:
        if not self.local_items:
            return np.zeros(len(item_ids), np.uint16)
        return item_ids.replace_strict(self.local_items, default=0, return_dtype=pl.UInt16).to_numpy()

    def predict(self, rows: pl.DataFrame, target: Target) -> np.ndarray:
        model_indices, predicted = self.get_model_indices(rows["item_id"]), np.zeros(len(rows))
        for index in np.unique(model_indices):
            mask = model_indices == index
            predicted[mask] = predict_target(self.scorers[index], rows.filter(mask), target)
        return predicted
