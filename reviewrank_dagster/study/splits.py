"""Seeded folds and resampling. Every function returns row indices."""

import warnings

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedKFold

from reviewrank_dagster.study.experiments import SEED

FOLD_COUNT = 10
# Enough for ten folds after a 20% holdout.
MIN_ITEMS = 15
MAX_ITEM_SHARE = 0.35
Split = tuple[np.ndarray, np.ndarray]


def has_enough_items(items: np.ndarray) -> bool:
    sizes = np.unique(items, return_counts=True)[1]
    return len(sizes) >= MIN_ITEMS and bool(sizes.max() <= MAX_ITEM_SHARE * len(items))


def split_k_fold(
    indices: np.ndarray, labels: np.ndarray, groups: np.ndarray | None, fold_count: int | None = None
) -> list[Split]:
    """Training and test rows among `indices`: grouped by `groups`, or without them shuffled and stratified."""
    fold_count = fold_count or FOLD_COUNT
    if groups is None:
        splitter = StratifiedKFold(fold_count, shuffle=True, random_state=SEED)
    else:
        # Negated, so that groups of equal size are assigned in ascending order, as for the documented figures.
        groups = -groups[indices]
        splitter = GroupKFold(min(fold_count, len(np.unique(groups))))
    # A class with fewer rows than folds is valid here: its F-score shows the shortage.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return [(indices[train], indices[test]) for train, test in splitter.split(indices, labels[indices], groups)]


def _resample(labels: np.ndarray, size: int) -> np.ndarray:
    rng = np.random.default_rng(SEED)
    class_indices = [rng.permutation(np.flatnonzero(labels == label)) for label in np.unique(labels)]
    return rng.permutation(np.concatenate([np.resize(rows, size) for rows in class_indices]))


def undersample(labels: np.ndarray) -> np.ndarray:
    """Samples every class down to the size of the smallest, in random order."""
    return _resample(labels, int(np.unique(labels, return_counts=True)[1].min()))


def oversample(labels: np.ndarray) -> np.ndarray:
    """Repeats every class up to the size of the largest, in random order."""
    return _resample(labels, int(np.bincount(labels).max()))
