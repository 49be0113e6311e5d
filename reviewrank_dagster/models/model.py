"""A trained model: for each target, one stack of boosters per fold, trained without that fold's votes."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.errors import DamagedFileError
from reviewrank_dagster.features.catalog import SENTIMENT_SCORE, TERM_SCORE, get_feature
from reviewrank_dagster.features.relational import FOLDS, NO_FOLD
from reviewrank_dagster.models.boosting import Booster
from reviewrank_dagster.models.labels import LabelType
from reviewrank_dagster.models.record import ModelRecord, TargetRecord, read_model_file, read_model_record
from reviewrank_dagster.models.text_model import TEXT_INPUTS, WEIGHT_COUNTS, compute_text_scores


def compute_out_of_fold_mean(scores: np.ndarray, own_fold: np.ndarray, hidden_fold: int) -> np.ndarray:
    """Each row's mean over the last axis of `scores`, excluding `hidden_fold` and the row's `own_fold`."""
    folds = np.arange(FOLDS)
    is_included = (folds != hidden_fold) & (folds != own_fold[:, None])
    return np.einsum("ijk,ik->ij", scores, is_included) / is_included.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class TargetModel:
    kind: LabelType
    features: list[str]
    # Each categorical feature's values, in the order of their codes.
    categories: dict[str, list[str]]
    # For each of `text_features`, one column per fold, fitted to that fold alone.
    text_weights: np.ndarray
    # By hidden fold. The margins of a fold's boosters are summed.
    boosters: list[list[Booster]]
    text_features: tuple[str, ...] = (SENTIMENT_SCORE.name, TERM_SCORE.name)
    # The last text score, times this, is added to the boosters' margins.
    text_slope: float = 0

    @property
    def booster_inputs(self) -> list[str]:
        return [*self.features, *self.text_features]

    def compute_text_scores(self, rows: pl.DataFrame) -> np.ndarray:
        """By row, text feature and fold."""
        scores = compute_text_scores(self.text_features[-1], rows, self.text_weights)
        return scores.reshape(len(rows), len(self.text_features), FOLDS)

    def build_matrix(self, rows: pl.DataFrame) -> np.ndarray:
        """Columns in the order of `booster_inputs`. The caller fills those of `text_features`."""

        def encode_feature(name: str) -> pl.Series:
            # A custom column can have another type than in training. Values that do not convert are missing.
            if name in self.categories:
                return rows[name].cast(pl.String).cast(pl.Enum(self.categories[name]), strict=False).to_physical()
            return rows[name]

        matrix = np.zeros((len(rows), len(self.booster_inputs)), np.float32)
        columns = pl.DataFrame([encode_feature(name).cast(pl.Float32, strict=False) for name in self.features])
        matrix[:, : len(self.features)] = columns.to_numpy(order="c")
        return matrix

    def compute_importances(self) -> dict[str, float]:
        gains = np.sum([booster.get_gains() for stack in self.boosters for booster in stack], axis=0)
        return dict(zip(self.booster_inputs, gains / gains.sum(), strict=True))

    def predict_fold_margins(self, matrix: np.ndarray, hidden_fold: int) -> np.ndarray:
        margins = np.sum([booster.predict_margins(matrix) for booster in self.boosters[hidden_fold]], axis=0)
        return margins + self.text_slope * matrix[:, -1].astype(np.float64)

    def predict_margins(self, rows: pl.DataFrame, folds: np.ndarray) -> np.ndarray:
        """Uses the boosters of each row's fold, or the mean of all folds where that is NO_FOLD."""
        matrix, text_scores = self.build_matrix(rows), self.compute_text_scores(rows)
        margins = np.zeros(len(rows))
        for fold in range(len(self.boosters)):
            indices = np.flatnonzero((folds == fold) | (folds == NO_FOLD))
            if len(indices):
                inputs = matrix[indices]
                inputs[:, len(self.features) :] = compute_out_of_fold_mean(text_scores[indices], folds[indices], fold)
                margins[indices] += self.predict_fold_margins(inputs, fold)
        margins[folds == NO_FOLD] /= len(self.boosters)
        return margins


@dataclass(frozen=True)
class Model:
    targets: dict[str, TargetModel]
    # `text_key` and `fold` of the training reviews, sorted by key.
    trained_texts: pl.DataFrame = field(repr=False)

    @property
    def input_columns(self) -> list[str]:
        names = (
            name for model in self.targets.values() for name in (*model.features, *TEXT_INPUTS[model.text_features[-1]])
        )
        return list(dict.fromkeys(["text_key", "fold", "helpful_votes", *names]))

    @property
    def uses_later_reviews(self) -> bool:
        return any(get_feature(name).uses_later_reviews for name in self.targets["helpful"].features)

    def get_label_type(self, target: str) -> LabelType | None:
        return self.targets[target].kind if target in self.targets else None

    def assign_folds(self, rows: pl.DataFrame) -> np.ndarray:
        """A text that was trained on keeps its training fold. Another review with unknown votes gets NO_FOLD."""
        keys, trained_keys = rows["text_key"].fill_null(0).to_numpy(), self.trained_texts["text_key"].to_numpy()
        indices = np.searchsorted(trained_keys, keys).clip(max=len(trained_keys) - 1)
        folds = np.where(rows["helpful_votes"].is_null().to_numpy(), NO_FOLD, rows["fold"].to_numpy())
        return np.where(trained_keys[indices] == keys, self.trained_texts["fold"].to_numpy()[indices], folds)

    def predict_margins(self, rows: pl.DataFrame, target: str) -> np.ndarray:
        return self.targets[target].predict_margins(rows, self.assign_folds(rows))

    def add_boosters(self, boosters: list[Booster], training_rows: pl.DataFrame) -> Model:
        """A copy with one more helpfulness booster per fold, trained on `training_rows`."""
        base = self.targets["helpful"]
        stacks = [[*stack, booster] for stack, booster in zip(base.boosters, boosters, strict=True)]
        texts = select_trained_texts(pl.concat([self.trained_texts, select_trained_texts(training_rows)]))
        return Model({**self.targets, "helpful": replace(base, boosters=stacks)}, texts)

    def save(self, directory: Path) -> None:
        records = {}
        for name, model in self.targets.items():
            records[name] = TargetRecord(
                kind=model.kind,
                features=model.features,
                text_feature=model.text_features[-1],
                has_sentiment_score=SENTIMENT_SCORE.name in model.text_features,
                text_slope=model.text_slope,
                feature_versions={feature: get_feature(feature).version for feature in model.booster_inputs},
                categories=model.categories,
                boosters=[len(stack) for stack in model.boosters],
            )
            np.save(directory / f"{name}-words.npy", model.text_weights, allow_pickle=False)
            for fold, stack in enumerate(model.boosters):
                for level, booster in enumerate(stack):
                    (directory / f"{name}-{fold}-{level}.txt").write_text(booster.text, encoding="utf-8")
        self.trained_texts.write_parquet(directory / "trained_texts.parquet")
        (directory / "model.json").write_text(ModelRecord(targets=records).model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def load(cls, directory: Path) -> Model:
        """Raises DamagedFileError for a missing or truncated file, IncompatibleModelError for a changed feature."""
        targets = {}
        for name, record in read_model_record(directory / "model.json").targets.items():
            boosters = [
                [read_model_file(directory / f"{name}-{fold}-{level}.txt", Booster.read) for level in range(count)]
                for fold, count in enumerate(record.boosters)
            ]
            weights = read_model_file(weights_path := directory / f"{name}-words.npy", np.load)
            if weights.shape != (WEIGHT_COUNTS[record.text_feature], len(record.text_features) * FOLDS):
                raise DamagedFileError(f"{weights_path}: the shape {weights.shape} does not match model.json.")
            targets[name] = TargetModel(
                record.kind,
                record.features,
                record.categories,
                weights,
                boosters,
                record.text_features,
                record.text_slope,
            )
        texts = read_model_file(directory / "trained_texts.parquet", lambda path: scan_parquet(path).collect())
        return cls(targets, texts.rechunk())


def select_trained_texts(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select("text_key", "fold").unique("text_key").sort("text_key").rechunk()
