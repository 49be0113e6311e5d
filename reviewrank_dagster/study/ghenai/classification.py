"""The held-out 20%: Tables 4 and 5, and recommending by confidence."""

from collections.abc import Sequence

import numpy as np

from reviewrank_dagster.evaluation.confidence_intervals import Estimate
from reviewrank_dagster.study.claims import decide_condition, decide_superiority, select_weakest_verdict
from reviewrank_dagster.study.experiments import LEAK_FREE, LITERAL, PROTOCOLS, ExperimentContext
from reviewrank_dagster.study.ghenai import published
from reviewrank_dagster.study.ghenai.dataset import Task, format_split_name
from reviewrank_dagster.study.ghenai.scoring import MAJORITY, SCORE_HEADER, Score, build_learners
from reviewrank_dagster.study.ghenai.validation import ALL_FEATURES, BEST_SUBSET, NO_FEATURES
from reviewrank_dagster.study.instances import Fold
from reviewrank_dagster.study.learners import FOREST, NAIVE_BAYES, predict_probabilities
from reviewrank_dagster.study.results import ExperimentResult, Heading, group_headings
from reviewrank_dagster.study.selection import format_method_name

RECOMMENDATION_COUNT = 50
PAPER_GROUP = "paper, Shopping"
RANDOM = ("Random", NO_FEATURES)


def select_recommendations(confidence: np.ndarray, relevant_count: int) -> np.ndarray:
    """The indices of the highest confidences: RECOMMENDATION_COUNT of them, or `relevant_count` if that is less."""
    return np.argsort(-confidence, kind="stable")[: min(RECOMMENDATION_COUNT, relevant_count)]


def _estimate_precision(task: Task, fold: Fold, class_index: int, confidence: np.ndarray) -> Estimate | None:
    """None if the test rows lack the class."""
    is_relevant = task.instances.labels[fold.test] == class_index
    indices = select_recommendations(confidence, int(is_relevant.sum()))
    return task.instances.estimate_mean(is_relevant[indices], fold.test[indices]) if len(indices) else None


class HoldoutEvaluation:
    """One protocol's learners, trained on the 80% and tested on the rest. Keys are a learner and its features."""

    def __init__(self, task: Task, protocol: str, rankings: dict[str, list[int]], hyperparameters: dict) -> None:
        holdout, classes = task.build_holdout(protocol), range(len(task.classes))
        actual = task.instances.labels[holdout.test]
        self.subsets = {
            name: f"top {size} by {format_method_name(method)}"
            for name, (method, size) in hyperparameters["best"].items()
        }
        self.scores = {(MAJORITY, NO_FEATURES): Score.evaluate_majority_class(task, [holdout])}
        self.class_shares = [float((actual == class_index).mean()) for class_index in classes]
        self.precisions: dict[tuple[str, str], Sequence[Estimate | float | None]] = {RANDOM: self.class_shares}
        for name, learner in build_learners(hyperparameters["forest_size"]).items():
            method, size = hyperparameters["best"][name]
            for variant, fold in (
                (ALL_FEATURES, holdout),
                (BEST_SUBSET, holdout.select_features(rankings[method][:size])),
            ):
                probabilities = predict_probabilities(learner, fold, len(classes))
                self.scores[name, variant] = Score.evaluate(task, fold.test, probabilities.argmax(axis=1))
                self.precisions[name, variant] = [
                    _estimate_precision(task, fold, class_index, probabilities[:, class_index])
                    for class_index in classes
                ]
        self.test_size = len(actual)


def _add_metrics(result: ExperimentResult, protocol: str, evaluation: HoldoutEvaluation, classes: list[str]) -> None:
    split = format_split_name(protocol, "holdout")
    for (name, variant), score in evaluation.scores.items():
        score.add_metrics(result, split, name, variant)
        for label, f_score, row in zip(classes, score.f_scores, score.confusion, strict=True):
            result.add_metric(split, name, f"f1:{variant}", f_score, int(row.sum()), label)
            for predicted_label, count in zip(classes, row, strict=True):
                result.add_metric(split, name, f"called_{predicted_label}:{variant}", count, int(row.sum()), label)
    for (name, variant), precisions in evaluation.precisions.items():
        for label, precision in zip(classes, precisions, strict=True):
            result.add_metric(split, name, f"top_precision:{variant}", precision, evaluation.test_size, label)


def _add_verdicts(result: ExperimentResult, protocol: str, evaluation: HoldoutEvaluation, classes: list[str]) -> None:
    accuracies = {key: score.accuracy for key, score in evaluation.scores.items()}
    majority = accuracies[MAJORITY, NO_FEATURES]
    for claim, key, baselines in (
        ("accuracy", (FOREST, BEST_SUBSET), {"the largest class": majority}),
        ("forest", (FOREST, ALL_FEATURES), {"naive Bayes": accuracies[NAIVE_BAYES, ALL_FEATURES]}),
        ("subset", (NAIVE_BAYES, BEST_SUBSET), {"all features": accuracies[NAIVE_BAYES, ALL_FEATURES]}),
    ):
        verdict = decide_superiority("Accuracy", accuracies[key], baselines)
        if claim != "accuracy":
            verdict = verdict._replace(evidence=f"{verdict.evidence} The largest class gets {majority.value:.3f}.")
        result.add_verdict(claim, protocol, verdict)
    shares, f_scores = evaluation.class_shares, evaluation.scores[FOREST, BEST_SUBSET].f_scores
    largest = int(np.argmax(shares))
    if not (rare := [index for index, share in enumerate(shares) if share and index != largest]):
        return
    evidence = f"F-scores: {', '.join(f'{classes[index]} {f_scores[index]:.2f}' for index in (largest, *rare))}."
    is_met = all(f_scores[index] < f_scores[largest] for index in rare)
    result.add_verdict("rare_classes", protocol, decide_condition(is_met, evidence))
    verdicts = [
        decide_superiority(f"Precision for {classes[index]}", precision, {"random order": shares[index]})
        for index in rare
        if isinstance(precision := evaluation.precisions[FOREST, BEST_SUBSET][index], Estimate)
    ]
    result.add_verdict("recommendation", protocol, select_weakest_verdict(verdicts))


def _add_accuracy_table(result: ExperimentResult, evaluations: dict[str, HoldoutEvaluation]) -> None:
    leak_free, literal = evaluations[LEAK_FREE], evaluations[LITERAL]
    rows = []
    for key in leak_free.scores:
        name, variant = key
        subsets = f" ({leak_free.subsets[name]}; literal: {literal.subsets[name]})" if variant == BEST_SUBSET else ""
        cells = (*leak_free.scores[key].cells, *literal.scores[key].cells)
        rows.append((name, variant + subsets, *cells, published.ACCURACY.get(key)))
    header: list[str | Heading] = ["Learner", "Features", *SCORE_HEADER, Heading("Accuracy", PAPER_GROUP)]
    result.add_table("Table 4: all features against the best subset", header, rows)
    forest, majority, literal_forest = (
        leak_free.scores[FOREST, ALL_FEATURES],
        leak_free.scores[MAJORITY, NO_FEATURES],
        literal.scores[FOREST, ALL_FEATURES],
    )
    result.headline = (
        f"With all features, the random forest's leak-free accuracy is {forest.accuracy.value:.1%} (macro F1 "
        f"{forest.macro_f1:.2f}), and always naming the largest class gets {majority.accuracy.value:.1%} "
        f"({majority.macro_f1:.2f}). Read literally, the forest gets {literal_forest.accuracy.value:.1%} "
        f"({literal_forest.macro_f1:.2f}). The paper reports 92.8% on Shopping, other data, where the largest class "
        "is 88.4%."
    )


def _add_confusion_tables(
    result: ExperimentResult, evaluations: dict[str, HoldoutEvaluation], classes: list[str]
) -> None:
    predicted_headings = [f"Predicted {label}" for label in classes]
    header = [Heading("Actual"), *group_headings(evaluations, *predicted_headings, "F-score")]
    for name, variant in list(evaluations[LEAK_FREE].scores)[1:]:
        scores = [evaluation.scores[name, variant] for evaluation in evaluations.values()]
        paper = published.F_SCORES if (name, variant) == (FOREST, BEST_SUBSET) else {}
        rows = [
            (
                label,
                *(
                    cell
                    for score in scores
                    for cell in (*score.confusion[class_index].tolist(), score.f_scores[class_index])
                ),
                paper.get(label),
            )
            for class_index, label in enumerate(classes)
        ]
        headings = [*header, Heading("F-score", PAPER_GROUP)] if paper else header
        result.add_table(f"Table 5: confusion of {name}, {variant}", headings, [row[: len(headings)] for row in rows])


def _add_recommendation_table(
    result: ExperimentResult, evaluations: dict[str, HoldoutEvaluation], classes: list[str]
) -> None:
    result.add_text(
        f"To recommend, the held-out reviews are sorted by confidence in a class. The table gives the share of the top "
        f"{RECOMMENDATION_COUNT} that have that label, or of fewer where the class is smaller. The paper's own measure "
        "is the accuracy of Table 4: 95.35% against 35% for random labels, which here would get "
        f"{1 / len(classes):.0%}."
    )
    header = [Heading("Ranker"), Heading("Features"), *group_headings(evaluations, *map(str.capitalize, classes))]
    keys = evaluations[LEAK_FREE].precisions
    rows = [
        (*key, *(share for evaluation in evaluations.values() for share in evaluation.precisions[key])) for key in keys
    ]
    result.add_table("Recommending by confidence, against random", header, rows)


def evaluate_holdout(context: ExperimentContext) -> ExperimentResult:
    task, result = Task.load(context), ExperimentResult()
    rankings = context.load_result("ghenai_selection").outputs["overall"]
    hyperparameters = context.load_result("ghenai_cross_validation").outputs
    evaluations = {
        protocol: HoldoutEvaluation(task, protocol, rankings[protocol], hyperparameters[protocol])
        for protocol in PROTOCOLS
    }
    for protocol, evaluation in evaluations.items():
        _add_metrics(result, protocol, evaluation, task.classes)
        _add_verdicts(result, protocol, evaluation, task.classes)
    test_sizes = (f"{evaluation.test_size:,} reviews {protocol}" for protocol, evaluation in evaluations.items())
    result.add_text(
        f"The learners train on all of the 80%, and are tested on the rest: {' and '.join(test_sizes)}. "
        "The paper used Java-ML. Here naive Bayes and the forest are scikit-learn's: the first counts in ten bins, and "
        "the second averages its trees' probabilities."
    )
    _add_accuracy_table(result, evaluations)
    with result.collapse("Table 5: confusion matrices"):
        _add_confusion_tables(result, evaluations, task.classes)
    _add_recommendation_table(result, evaluations, task.classes)
    return result
