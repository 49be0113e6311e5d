"""The paper's open question: whether rebalancing the classes helps the rare ones."""

from collections.abc import Iterator

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight

from reviewrank_dagster.study.experiments import PROTOCOLS, ExperimentContext
from reviewrank_dagster.study.ghenai.dataset import Task
from reviewrank_dagster.study.ghenai.scoring import (
    MAJORITY,
    Score,
    ScoreTable,
    add_comparison,
    build_learners,
)
from reviewrank_dagster.study.instances import Fold
from reviewrank_dagster.study.learners import predict_probabilities
from reviewrank_dagster.study.results import ExperimentResult
from reviewrank_dagster.study.splits import oversample, undersample


def _generate_rebalanced_folds(holdout: Fold) -> Iterator[tuple[str, Fold, np.ndarray | None]]:
    yield "no remedy", holdout, None
    yield "undersampling", holdout.select_training_rows(undersample(holdout.y)), None
    yield "oversampling", holdout.select_training_rows(oversample(holdout.y)), None
    yield "class weights", holdout, compute_sample_weight("balanced", holdout.y)


def compare_rebalancing(context: ExperimentContext) -> ExperimentResult:
    task, result = Task.load(context), ExperimentResult()
    hyperparameters = context.load_result("ghenai_cross_validation").outputs
    scores: ScoreTable = {}
    for protocol in PROTOCOLS:
        holdout = task.build_holdout(protocol)
        scores.setdefault((MAJORITY, "no remedy"), {})[protocol] = Score.evaluate_majority_class(task, [holdout])
        for name, learner in build_learners(hyperparameters[protocol]["forest_size"]).items():
            for method, fold, weights in _generate_rebalanced_folds(holdout):
                predicted = predict_probabilities(learner, fold, len(task.classes), weights).argmax(axis=1)
                scores.setdefault((name, method), {})[protocol] = Score.evaluate(task, fold.test, predicted)
    result.add_text(
        "Each remedy makes the classes count equally in training, with all features. The held-out 20% keeps its true "
        "mix, so finding more of the rare classes usually costs accuracy."
    )
    add_comparison(result, "Remedies for rare classes", "Remedy", scores, task.classes)
    return result
