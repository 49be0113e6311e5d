"""The papers' learners, from scikit-learn, wittgenstein and LightGBM, behind one signature."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier

from reviewrank_dagster.models.boosting import Booster
from reviewrank_dagster.models.training import get_booster_parameters
from reviewrank_dagster.study.binning import BIN_COUNT, QuantileBinner
from reviewrank_dagster.study.experiments import SEED
from reviewrank_dagster.study.instances import Fold

# From features to a column of probabilities per class.
Predictor = Callable[[np.ndarray], np.ndarray]
# Takes features, at least two classes numbered without gaps, and weights or None.
Learner = Callable[[np.ndarray, np.ndarray, np.ndarray | None], Predictor]

NAIVE_BAYES, LIGHTGBM, FOREST = "Naive Bayes", "LightGBM", "Random forest"
BOOSTED_TREE_COUNT = 60


def predict_probabilities(
    learner: Learner, fold: Fold, class_count: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Each test row's probability of each class. A class absent from the training rows gets 0."""
    present_classes, y = np.unique(fold.y, return_inverse=True)
    probabilities = np.zeros((len(fold.test), class_count))
    probabilities[:, present_classes] = learner(fold.x, y, weights)(fold.test_x) if len(present_classes) > 1 else 1
    return probabilities


def fit_naive_bayes(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Predictor:
    binner = QuantileBinner(x)
    model = CategoricalNB(min_categories=BIN_COUNT).fit(binner.transform(x), y, weights)
    return lambda test_x: model.predict_proba(binner.transform(test_x))


def fit_entropy_tree(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Predictor:
    """Pruned by the Bayesian information criterion: each leaf must save half of log2(rows) bits."""
    min_leaf_size, leaf_penalty = int(np.clip(len(x) // 100, 2, 20)), np.log2(len(x)) / 2 / len(x)
    tree = DecisionTreeClassifier(
        criterion="entropy", min_samples_leaf=min_leaf_size, ccp_alpha=leaf_penalty, random_state=SEED
    )
    return tree.fit(x, y, weights).predict_proba


def build_forest_learner(tree_count: int) -> Learner:
    def fit(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Predictor:
        return RandomForestClassifier(tree_count, random_state=SEED).fit(x, y, weights).predict_proba

    return fit


def fit_lightgbm(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> Predictor:
    """With the product's settings for this many rows, but learning the paper's classes."""
    parameters = get_booster_parameters(len(x), BOOSTED_TREE_COUNT) | {"objective": "cross_entropy"}
    class_count = int(y.max()) + 1
    if class_count > 2:
        parameters |= {"objective": "multiclass", "num_class": class_count}
    # With under ten features, column sampling would leave each tree too few.
    parameters |= {"feature_fraction": 1.0} if x.shape[1] < 10 else {}
    booster = Booster.fit(x, y, BOOSTED_TREE_COUNT, parameters, weights)
    return lambda test_x: (
        softmax(booster.predict_margins(test_x), axis=1)
        if class_count > 2
        else expit(np.outer(booster.predict_margins(test_x), [-1, 1]))
    )
