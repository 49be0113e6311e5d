"""Accuracy, which a rare class hardly moves, and the F-scores that show it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.metrics import confusion_matrix, f1_score

from reviewrank_dagster.evaluation.confidence_intervals import Estimate
from reviewrank_dagster.report.charts import Bar, build_bar_chart
from reviewrank_dagster.study import learners
from reviewrank_dagster.study.experiments import LEAK_FREE, PROTOCOLS
from reviewrank_dagster.study.ghenai.dataset import Task, format_split_name
from reviewrank_dagster.study.instances import Fold
from reviewrank_dagster.study.results import ExperimentResult, group_headings

MAJORITY = "Majority class"
SCORE_HEADER = group_headings(PROTOCOLS, "Accuracy", "Macro F1")


def build_learners(forest_size: int) -> dict[str, learners.Learner]:
    return {
        learners.NAIVE_BAYES: learners.fit_naive_bayes,
        learners.FOREST: learners.build_forest_learner(forest_size),
        learners.LIGHTGBM: learners.fit_lightgbm,
    }


@dataclass(frozen=True)
class Score:
    accuracy: Estimate
    actual: np.ndarray
    predicted: np.ndarray
    class_count: int

    @classmethod
    def evaluate(cls, task: Task, test_indices: np.ndarray, predicted: np.ndarray) -> Score:
        actual = task.instances.labels[test_indices]
        accuracy = task.instances.estimate_mean(predicted == actual, test_indices)
        return cls(accuracy, actual, predicted, len(task.classes))

    @classmethod
    def evaluate_majority_class(cls, task: Task, folds: list[Fold]) -> Score:
        predicted = [np.full(len(fold.test), np.bincount(fold.y).argmax()) for fold in folds]
        return cls.evaluate(task, np.concatenate([fold.test for fold in folds]), np.concatenate(predicted))

    @cached_property
    def confusion(self) -> np.ndarray:
        """Rows are actual classes, and columns predicted classes."""
        return confusion_matrix(self.actual, self.predicted, labels=range(self.class_count))

    @cached_property
    def f_scores(self) -> list[float]:
        """Zero for a class that is never predicted."""
        labels = range(self.class_count)
        return f1_score(self.actual, self.predicted, labels=labels, average=None, zero_division=0).tolist()

    @property
    def macro_f1(self) -> float:
        return float(np.mean(self.f_scores))

    @property
    def cells(self) -> tuple[Estimate, float]:
        return self.accuracy, self.macro_f1

    def add_metrics(self, result: ExperimentResult, split: str, ranker: str, variant: str) -> None:
        result.add_metric(split, ranker, f"accuracy:{variant}", self.accuracy)
        result.add_metric(split, ranker, f"macro_f1:{variant}", self.macro_f1, self.accuracy.n)


# By learner and variant, then by protocol.
ScoreTable = dict[tuple[str, str], dict[str, Score]]


def add_comparison(
    result: ExperimentResult, caption: str, variant_heading: str, scores: ScoreTable, classes: list[str]
) -> None:
    """Adds holdout scores as metrics, a chart and a table. The first entry of `scores` is the majority class."""
    rows = []
    for (name, variant), by_protocol in scores.items():
        for protocol, score in by_protocol.items():
            score.add_metrics(result, format_split_name(protocol, "holdout"), name, variant)
        cells = (cell for score in by_protocol.values() for cell in score.cells)
        rows.append((name, variant, *cells, *by_protocol[LEAK_FREE].f_scores))
    majority, *bars = (Bar(", ".join(key), by_protocol[LEAK_FREE].macro_f1) for key, by_protocol in scores.items())
    chart = build_bar_chart(caption, bars, axis_title="Macro F1", chance=majority.value, chance_label=MAJORITY)
    result.add_chart(f"{caption}: leak-free macro F1", chart)
    f_scores = group_headings(["leak-free F-score"], *map(str.capitalize, classes))
    result.add_table(caption, ["Learner", variant_heading, *SCORE_HEADER, *f_scores], rows)
