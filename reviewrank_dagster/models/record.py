"""The schema of model.json, and the checks on reading a stored model."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import polars as pl
from pydantic import BaseModel, Field

from reviewrank_dagster.errors import DamagedFileError, ReviewrankError
from reviewrank_dagster.features.catalog import SENTIMENT_SCORE, WORD_SCORE, get_feature
from reviewrank_dagster.features.relational import FOLDS
from reviewrank_dagster.models.labels import LabelType

RETRAIN_HINT = "Train a new model with `reviewrank run --retrain`."


class IncompatibleModelError(ReviewrankError):
    """A stored model was trained on a feature version that this release does not compute."""


class TargetRecord(BaseModel, frozen=True):
    """The defaults describe the models that were stored before these fields existed."""

    kind: LabelType
    features: list[str]
    text_feature: str = WORD_SCORE.name
    has_sentiment_score: bool = False
    text_slope: float = 0
    # A feature without an entry has version 1.
    feature_versions: dict[str, int] = {}
    categories: dict[str, list[str]]
    # The number of boosters of each fold.
    boosters: Annotated[list[int], Field(min_length=FOLDS, max_length=FOLDS)]

    @property
    def text_features(self) -> tuple[str, ...]:
        return (*[SENTIMENT_SCORE.name] * self.has_sentiment_score, self.text_feature)


class ModelRecord(BaseModel, frozen=True):
    targets: dict[str, TargetRecord]


def read_model_file[Content](path: Path, read: Callable[[Path], Content]) -> Content:
    try:
        return read(path)
    except (FileNotFoundError, EOFError, ValueError, pl.exceptions.PolarsError) as error:
        raise DamagedFileError(f"{path}: the model file is missing, truncated or invalid. {RETRAIN_HINT}") from error


def read_model_record(path: Path) -> ModelRecord:
    record = read_model_file(path, lambda path: ModelRecord.model_validate_json(path.read_bytes()))
    for target in record.targets.values():
        for name in (*target.features, *target.text_features):
            stored_version = target.feature_versions.get(name, 1)
            try:
                current_version = get_feature(name).version
            except KeyError:
                current_version = None
            if stored_version != current_version:
                computed = f"version {current_version}" if current_version else "no such feature"
                raise IncompatibleModelError(
                    f"{path}: the model needs version {stored_version} of the feature {name}, but this release of "
                    f"reviewrank computes {computed}. {RETRAIN_HINT}"
                )
    return record
