"""RIPPER, from the wittgenstein library, adapted to numeric thresholds and to return probabilities as JRip does."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from wittgenstein import RIPPER

from reviewrank_dagster.study.experiments import SEED
from reviewrank_dagster.study.learners import Predictor

# wittgenstein is pure Python.
MAX_ROWS = 3000
MAX_THRESHOLDS, MAX_RULES = 11, 12
# Its pruning prefers rules with near-zero coverage unless their length is limited.
MAX_CONDITIONS = 3
MISSING_VALUE = -1e9


class Condition(NamedTuple):
    feature: int
    threshold: float
    # Otherwise at most the threshold, or missing.
    above: bool

    @property
    def is_presence_test(self) -> bool:
        return self.threshold < MISSING_VALUE / 4

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        return (x[:, self.feature] > self.threshold) == self.above


Rule = list[Condition]


def _compute_coverage(rules: list[Rule], x: np.ndarray) -> np.ndarray:
    coverage = np.ones((len(x), len(rules)), bool)
    for rule_index, rule in enumerate(rules):
        for condition in rule:
            coverage[:, rule_index] &= condition.evaluate(x)
    return coverage


def _find_thresholds(x: np.ndarray, y: np.ndarray) -> list[Condition]:
    """wittgenstein only tests for equality, so it gets the splits of a small entropy tree as boolean features."""
    tree = DecisionTreeClassifier(
        criterion="entropy", max_leaf_nodes=MAX_THRESHOLDS + 1, min_samples_leaf=0.02, random_state=SEED
    )
    nodes = tree.fit(np.nan_to_num(x, nan=MISSING_VALUE), y).tree_
    splits = zip(nodes.feature.tolist(), nodes.threshold.tolist(), strict=True)
    return sorted({Condition(feature, threshold, True) for feature, threshold in splits if feature >= 0})


def _simplify_rule(rule: Rule) -> Rule:
    """Removes the conditions that another on the same feature implies."""
    loosest_first = sorted(rule, key=lambda condition: condition.threshold if condition.above else -condition.threshold)
    return sorted({(condition.feature, condition.above): condition for condition in loosest_first}.values())


def _grow_rules(x: np.ndarray, y: np.ndarray) -> list[Rule]:
    candidates = _find_thresholds(x, y)
    x, y = x[:MAX_ROWS], y[:MAX_ROWS]
    if not candidates:
        return []
    model = RIPPER(k=1, n_discretize_bins=None, max_rules=MAX_RULES, max_rule_conds=MAX_CONDITIONS, random_state=SEED)
    # wittgenstein calls showwarning directly for an empty rule set, which only recording suppresses.
    with warnings.catch_warnings(record=True, action="ignore"):
        model.fit(_compute_coverage([[condition] for condition in candidates], x).astype(int), y, pos_class=1)
    return [
        _simplify_rule([candidates[condition.feature]._replace(above=bool(condition.val)) for condition in rule.conds])
        for rule in model.ruleset_.rules
    ]


@dataclass(frozen=True)
class RuleList:
    """An ordered list in which the first matching rule applies. The last has no conditions."""

    rules: list[Rule]
    # By rule, the training rows that it matched first, and those of them in class 1.
    row_counts: np.ndarray
    positive_counts: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray) -> RuleList:
        """The rows must be in random order: rules grow on the first MAX_ROWS, and are calibrated on all."""
        rules = _grow_rules(x, y)
        coverage = _compute_coverage(rules, x)
        precision = (coverage[y == 1].sum(axis=0) + 1) / (coverage.sum(axis=0) + 2)
        rules = [*(rules[index] for index in np.argsort(-precision, kind="stable")), []]
        first_match = _compute_coverage(rules, x).argmax(axis=1)
        row_counts, positive_counts = (
            np.bincount(rule_indices, minlength=len(rules)) for rule_indices in (first_match, first_match[y == 1])
        )
        kept_indices = [index for index, rule in enumerate(rules) if row_counts[index] or not rule]
        return cls([rules[index] for index in kept_indices], row_counts[kept_indices], positive_counts[kept_indices])

    def predict_probabilities(self, x: np.ndarray) -> np.ndarray:
        probability = ((self.positive_counts + 1) / (self.row_counts + 2))[
            _compute_coverage(self.rules, x).argmax(axis=1)
        ]
        return np.column_stack([1 - probability, probability])


def fit_ripper(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Predictor:
    assert weights is None, "wittgenstein takes no weights"
    return RuleList.fit(x, y).predict_probabilities
