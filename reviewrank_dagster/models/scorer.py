"""The interface of every model, and the built-in starter."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from reviewrank_dagster.models.labels import LabelType, Target

# A typical review's margin: three quarters of its votes are helpful, or it has the typical count.
TYPICAL_MARGIN = {"share": float(np.log(3)), "count": 0.0}


class Scorer(Protocol):
    @property
    def input_columns(self) -> list[str]:
        """The columns that `rows` must have."""

    def get_label_type(self, target: str) -> LabelType | None:
        """The scale of the margins, or None where the model does not predict this target."""

    def predict_margins(self, rows: pl.DataFrame, target: str) -> np.ndarray:
        """Log odds of a helpful vote, or the log of the votes over a typical review's."""


def predict_target(scorer: Scorer, rows: pl.DataFrame, target: Target) -> np.ndarray:
    """On the target's own scale, even when the model comes from another kind of site."""
    kind = scorer.get_label_type(target.name)
    assert kind
    margins = scorer.predict_margins(rows, target.name) - TYPICAL_MARGIN[kind] + TYPICAL_MARGIN[target.kind]
    return 1 / (1 + np.exp(-margins)) if target.kind == "share" else np.exp(margins)


@dataclass(frozen=True)
class HeuristicScorer:
    """For datasets without enough votes. The coefficients are set by hand; docs/model-card.md gives the reasons."""

    per_star: float = 0.35
    per_log_length: float = 0.3
    typical_stars: float = 4.0
    typical_characters: float = 400.0
    max_characters: int = 6000

    @property
    def input_columns(self) -> list[str]:
        return ["stars", "character_count"]

    def get_label_type(self, target: str) -> LabelType | None:
        return "share" if target == "helpful" else None

    def predict_margins(self, rows: pl.DataFrame, target: str) -> np.ndarray:
        length = pl.col("character_count").cast(pl.Float64).clip(1, self.max_characters) / self.typical_characters
        effects = pl.sum_horizontal(
            self.per_star * (pl.col("stars").cast(pl.Float64) - self.typical_stars), self.per_log_length * length.log()
        )
        return TYPICAL_MARGIN["share"] + rows.select(effects).to_series().to_numpy()
