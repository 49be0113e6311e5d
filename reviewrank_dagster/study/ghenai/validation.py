"""Ten-fold cross-validation within the 80%: the forest's size, and Figures 3 and 4."""

from functools import cache

import numpy as np

from reviewrank_dagster.report.charts import build_line_chart
from reviewrank_dagster.study import learners
from reviewrank_dagster.study.experiments import LEAK_FREE, LITERAL, PROTOCOLS, ExperimentContext
from reviewrank_dagster.study.ghenai.dataset import Task, format_split_name
from reviewrank_dagster.study.ghenai.scoring import MAJORITY, SCORE_HEADER, Score, build_learners
from reviewrank_dagster.study.results import ExperimentResult
from reviewrank_dagster.study.selection import SELECTION_METHODS

# The paper settles on 9 and 14.
FOREST_SIZES = (5, 9, 14, 20, 30)
# Each learner is fitted over 500 times.
MAX_TRAINING_ROWS = 2000
ALL_FEATURES, BEST_SUBSET, NO_FEATURES = "all features", "best subset", "no features"


class CrossValidation:
    """One protocol's folds, with every score that is measured on them."""

    def __init__(self, task: Task, protocol: str, rankings: list[dict[str, list[int]]]) -> None:
        self._task, folds = task, task.build_folds(protocol)
        self.is_sampled = any(len(fold.y) > MAX_TRAINING_ROWS for fold in folds)
        self._folds = [fold.select_training_rows(slice(MAX_TRAINING_ROWS)) for fold in folds]
        # The methods often agree on a subset.
        self._predict_cached = cache(self._predict_fold)
        self.majority = Score.evaluate_majority_class(task, folds)
        all_columns = [list(range(len(task.instances.features)))] * len(folds)
        self.scores_by_forest_size = {
            size: self._evaluate_subsets(learners.build_forest_learner(size), all_columns) for size in FOREST_SIZES
        }
        self.forest_size = max(FOREST_SIZES, key=lambda size: self.scores_by_forest_size[size].accuracy.value)
        self.all_feature_scores: dict[str, Score] = {}
        self.curves: dict[str, dict[tuple[str, int], Score]] = {}
        for name, learner in build_learners(self.forest_size).items():
            self.all_feature_scores[name] = self._evaluate_subsets(learner, all_columns)
            self.curves[name] = {
                (method, size): self._evaluate_subsets(learner, [ranking[method][:size] for ranking in rankings])
                for method in SELECTION_METHODS
                for size in range(1, len(rankings[0][method]) + 1)
            }

    def _predict_fold(self, learner: learners.Learner, fold_index: int, columns: tuple[int, ...]) -> np.ndarray:
        fold = self._folds[fold_index].select_features(list(columns))
        return learners.predict_probabilities(learner, fold, len(self._task.classes)).argmax(axis=1)

    def _evaluate_subsets(self, learner: learners.Learner, subsets: list[list[int]]) -> Score:
        predicted = [
            self._predict_cached(learner, fold_index, tuple(sorted(subset)))
            for fold_index, subset in enumerate(subsets)
        ]
        return Score.evaluate(
            self._task, np.concatenate([fold.test for fold in self._folds]), np.concatenate(predicted)
        )

    def find_best_subset(self, learner: str) -> tuple[str, int]:
        """The most accurate method and size, as in the paper. Ties go to macro F1, and then to fewer features."""
        curves = self.curves[learner]
        return max(curves, key=lambda key: (curves[key].accuracy.value, curves[key].macro_f1, -key[1]))

    def collect_scores(self) -> dict[tuple[str, str], Score]:
        scores = {(MAJORITY, NO_FEATURES): self.majority}
        for name, curves in self.curves.items():
            scores |= {
                (name, ALL_FEATURES): self.all_feature_scores[name],
                (name, BEST_SUBSET): curves[self.find_best_subset(name)],
            }
        return scores


def _add_metrics(result: ExperimentResult, protocol: str, validation: CrossValidation) -> None:
    split = format_split_name(protocol, "folds")
    for (name, variant), score in validation.collect_scores().items():
        score.add_metrics(result, split, name, variant)
    for size, score in validation.scores_by_forest_size.items():
        score.add_metrics(result, split, learners.FOREST, f"{size} trees")
    for name, curves in validation.curves.items():
        for (method, size), score in curves.items():
            score.add_metrics(result, split, name, f"top {size} by {method}")


def _add_charts(result: ExperimentResult, protocol: str, validation: CrossValidation, learner: str) -> None:
    for metric_title, get_value in (
        ("Accuracy", lambda score: score.accuracy.value),
        ("Macro F1", lambda score: score.macro_f1),
    ):
        lines: dict[str, list[tuple[float, float]]] = {method: [] for method in SELECTION_METHODS}
        for (method, size), score in validation.curves[learner].items():
            lines[method].append((size, get_value(score)))
        lines[MAJORITY] = [(size, get_value(validation.majority)) for size, _ in lines[method]]
        chart = build_line_chart(
            f"{learner}, {protocol}", lines, "Number of features", metric_title, "{:.3f}", "{:g}", reference=MAJORITY
        )
        result.add_chart(f"Figures 3 and 4: {metric_title} of {learner}, {protocol}", chart)


def cross_validate(context: ExperimentContext) -> ExperimentResult:
    """Its outputs are, by protocol, the `forest_size` and each learner's `best` method and number of features."""
    task, rankings = Task.load(context), context.load_result("ghenai_selection").outputs["by_fold"]
    validations = {protocol: CrossValidation(task, protocol, rankings[protocol]) for protocol in PROTOCOLS}
    result = ExperimentResult()
    for protocol, validation in validations.items():
        result.outputs[protocol] = {
            "forest_size": validation.forest_size,
            "best": {name: validation.find_best_subset(name) for name in validation.curves},
        }
        _add_metrics(result, protocol, validation)
    forest_sizes = (f"{validation.forest_size} trees {protocol}" for protocol, validation in validations.items())
    result.add_text(
        "Ten-fold cross-validation within the training 80%. "
        f"The most accurate forest has {' and '.join(forest_sizes)}; the "
        "paper's have 14 for Shopping and 9 for Restaurants. The best subset is chosen on these same figures, which "
        "flatters it: the held-out 20% is its fair test. As in the paper, best means most accurate, so where "
        "nothing beats the majority class, the best subset is one that always names it."
    )
    if any(validation.is_sampled for validation in validations.values()):
        result.add_caveat(f"In cross-validation, each model learns from a sample of {MAX_TRAINING_ROWS:,} reviews.")
    for learner in validations[LEAK_FREE].curves:
        _add_charts(result, LEAK_FREE, validations[LEAK_FREE], learner)
    with result.collapse("Figures 3 and 4, read literally"):
        for learner in validations[LITERAL].curves:
            _add_charts(result, LITERAL, validations[LITERAL], learner)
    summaries = [validation.collect_scores() for validation in validations.values()]
    rows = [(*key, *(cell for summary in summaries for cell in summary[key].cells)) for key in summaries[0]]
    sizes = [
        (size, *(cell for validation in validations.values() for cell in validation.scores_by_forest_size[size].cells))
        for size in FOREST_SIZES
    ]
    majority = (MAJORITY, *(cell for validation in validations.values() for cell in validation.majority.cells))
    with result.collapse("Cross-validated scores, and the forest's size"):
        result.add_table("Table 4, cross-validated", ["Learner", "Features", *SCORE_HEADER], rows)
        result.add_table("The random forest by its size", ["Trees", *SCORE_HEADER], [*sizes, majority])
    return result
