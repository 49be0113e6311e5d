"""Fits models to a training set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.features.catalog import REPUTATION, TRAINABLE_FEATURES, get_feature, select_custom_columns
from reviewrank_dagster.features.relational import FOLDS
from reviewrank_dagster.models.boosting import Booster, Phase
from reviewrank_dagster.models.labels import Target, get_masked_column
from reviewrank_dagster.models.leakage import reject_leaking_features
from reviewrank_dagster.models.model import Model, TargetModel, compute_out_of_fold_mean, select_trained_texts
from reviewrank_dagster.models.random_effects import assign_audience_groups, remove_group_effects
from reviewrank_dagster.models.text_model import fit_term_weights

# Voted reviews that each fold's boosters need for training.
MIN_VOTED = 150
MAX_CATEGORY_COUNT = 1000
LOCAL_TREES = 25
# Of the trees in the setting `trees`, the share that calibration adds.
CALIBRATION_TREE_SHARE = 0.2
# Trees approximate a linear effect poorly, so the margins start from this multiple of the text score. A share's slope
# also converts it to log odds.
TEXT_SLOPES = {"share": 4.5, "count": 0.6}


@dataclass(frozen=True)
class FoldData:
    """The training data of one hidden fold."""

    hidden_fold: int
    target: Target
    rows: pl.DataFrame
    matrix: np.ndarray
    categorical: list[int]
    labels: np.ndarray
    weights: np.ndarray

    def compute_gradients(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the cross-entropy for a share, and of the squared error for a count."""
        if self.target.kind == "count":
            return self.weights * (margins - self.labels), self.weights
        predictions = 1 / (1 + np.exp(-margins))
        return self.weights * (predictions - self.labels), self.weights * predictions * (1 - predictions)


def get_booster_parameters(row_count: int, tree_count: int) -> dict[str, Any]:
    """Small datasets get smaller trees and a lower learning rate."""
    return {
        "learning_rate": min(0.2, float(np.interp(row_count, [2000, 12_000], [4, 9])) / tree_count),
        "num_leaves": int(np.interp(row_count, [500, 35_000], [6, 24])),
        "max_depth": 6,
        "min_data_in_leaf": int(np.interp(row_count, [200, 5000], [15, 50])),
        "feature_fraction": 0.35,
        "lambda_l2": 50,
        "cat_smooth": 50,
        "cat_l2": 50,
        "max_bin": 63,
        "bin_construct_sample_cnt": 10_000,
    }


def has_enough_labels(table: pl.DataFrame, target: Target, fold_count: int = FOLDS) -> bool:
    """Whether each fold's boosters would have MIN_VOTED voted reviews, with more than one distinct label."""
    voted = table.filter(target.is_voted).select("fold", label=target.label)
    labels_by_fold = [voted.filter(pl.col("fold") != fold)["label"] for fold in range(fold_count)]
    return all(len(labels) >= MIN_VOTED and labels.n_unique() > 1 for labels in labels_by_fold)


def _fit_folds(
    rows: pl.DataFrame, target: Target, model: TargetModel, fold_count: int, fit_fold: Callable[[FoldData], Booster]
) -> list[Booster]:
    """The booster of each hidden fold. No label, feature or term weight that it sees depends on that fold's votes."""
    text_scores = np.concatenate(list(map_in_threads(model.compute_text_scores, rows.iter_slices())))
    folds, (labels, weights) = rows["fold"].to_numpy(), target.get_labels_and_weights(rows)
    categorical = [index for index, name in enumerate(model.features) if name in model.categories]

    def fit_without_fold(fold: int) -> Booster:
        is_visible = folds != fold
        masked = rows.with_columns(pl.col(get_masked_column(name, fold)).alias(name) for name in REPUTATION)
        visible = masked.select(*dict.fromkeys([*model.features, "item_id", "stars", "date", "tiebreak"]))
        visible = visible.filter(is_visible)
        matrix = model.build_matrix(visible)
        matrix[:, len(model.features) :] = compute_out_of_fold_mean(text_scores[is_visible], folds[is_visible], fold)
        return fit_fold(FoldData(fold, target, visible, matrix, categorical, labels[is_visible], weights[is_visible]))

    return list(map_in_threads(fit_without_fold, range(fold_count)))


def _select_features(rows: pl.DataFrame, target: Target) -> list[str]:
    """The trainable and custom features that are not constant."""

    def has_variation(name: str) -> bool:
        columns = [get_masked_column(name, fold) for fold in range(FOLDS)] if name in REPUTATION else [name]
        return any(rows[column].ne_missing(rows[column][0]).any() for column in columns)

    names = [*TRAINABLE_FEATURES, *select_custom_columns(rows.columns)]
    return [
        name
        for name in names
        if has_variation(name) and not (get_feature(name).shows_exposure and target.kind == "count")
    ]


def _list_categories(column: pl.Series) -> list[str]:
    counts = column.rename("value").drop_nulls().value_counts().sort("count", "value", descending=[True, False])
    return sorted(counts["value"].head(MAX_CATEGORY_COUNT))


def _fit_booster(data: FoldData, tree_count: int) -> Booster:
    """The first trees fit the differences within audience groups, and the last ones calibrate the margins."""
    kind, groups = data.target.kind, assign_audience_groups(data.rows, data.target)
    text_margins = TEXT_SLOPES[kind] * data.matrix[:, -1].astype(np.float64)
    mean_label, mean_text_margin = (np.average(values, weights=data.weights) for values in (data.labels, text_margins))
    intercept = (np.log(mean_label / (1 - mean_label)) if kind == "share" else mean_label) - mean_text_margin
    initial_margins = intercept + text_margins

    def compute_gradients_within_groups(margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradients, hessians = data.compute_gradients(initial_margins + margins)
        return remove_group_effects(gradients, hessians, groups), hessians

    parameters = get_booster_parameters(len(data.matrix), tree_count)
    calibration = Phase(
        round(CALIBRATION_TREE_SHARE * tree_count),
        lambda margins: data.compute_gradients(initial_margins + margins),
        {"learning_rate": 0.25, "num_leaves": min(12, parameters["num_leaves"])},
    )
    phases = [Phase(tree_count, compute_gradients_within_groups, {}), calibration]
    return Booster.fit_phases(data.matrix, phases, parameters, data.categorical, intercept)


def fit_target(table: pl.DataFrame, target: Target, tree_count: int, fold_count: int = FOLDS) -> TargetModel | None:
    """None where the votes are too few or no split reduces the loss. Only the first `fold_count` folds get boosters."""
    rows = table.filter(target.is_usable)
    if not has_enough_labels(rows, target, fold_count) or not (features := _select_features(rows, target)):
        return None
    # A single booster never reads the term weights of its hidden fold.
    rows = rows.filter(pl.col("fold") > 0) if fold_count == 1 else rows
    fold_weights = map_in_threads(lambda fold: fit_term_weights(rows.filter(fold=fold), target), range(FOLDS))
    weights = np.stack(list(fold_weights), axis=2)
    categories = {name: _list_categories(rows[name]) for name in features if rows.schema.get(name) == pl.String}
    model = TargetModel(
        target.kind, features, categories, weights.reshape(len(weights), -1), [], text_slope=TEXT_SLOPES[target.kind]
    )
    boosters = _fit_folds(rows, target, model, fold_count, lambda data: _fit_booster(data, tree_count))
    return (
        replace(model, boosters=[[booster] for booster in boosters])
        if all(booster.get_gains().any() for booster in boosters)
        else None
    )


def fit_model(table: pl.DataFrame, targets: list[Target], tree_count: int) -> Model | None:
    """None where helpfulness cannot be learned. Raises ReviewrankError if a custom feature leaks the votes."""
    reject_leaking_features(table, targets)
    models = {target.name: model for target in targets if (model := fit_target(table, target, tree_count))}
    return Model(models, select_trained_texts(table)) if "helpful" in models else None


def fit_local(base: Model, table: pl.DataFrame, target: Target) -> Model | None:
    """Adds a small booster per fold, fitted to the residuals of `base` in one city or category."""
    if not has_enough_labels(table, target):
        return None
    model = base.targets["helpful"]

    def fit_fold(data: FoldData) -> Booster:
        parameters = get_booster_parameters(len(data.matrix), LOCAL_TREES) | {"learning_rate": 0.05, "num_leaves": 6}
        base_margins = model.predict_fold_margins(data.matrix, data.hidden_fold)
        phase = Phase(LOCAL_TREES, lambda margins: data.compute_gradients(base_margins + margins), {})
        return Booster.fit_phases(data.matrix, [phase], parameters, data.categorical)

    return base.add_boosters(_fit_folds(table, target, model, FOLDS, fit_fold), table)
