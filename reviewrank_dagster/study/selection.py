"""Three feature rankings. Each returns every column index, the best first."""

import warnings

import numpy as np
from scipy.special import logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

from reviewrank_dagster.study.binning import BIN_COUNT, QuantileBinner
from reviewrank_dagster.study.experiments import SEED

# Both papers keep this many.
TOP_FEATURE_COUNT = 9
RECURSIVE_SVM = "Recursive SVM"


def compute_information_gains(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """In bits."""
    return np.array([mutual_info_score(y, codes) for codes in QuantileBinner(x).transform(x).T]) / np.log(2)


def rank_by_information_gain(x: np.ndarray, y: np.ndarray) -> list[int]:
    return np.argsort(-compute_information_gains(x, y), kind="stable").tolist()


def build_scaler() -> Pipeline:
    """For linear models: imputes missing values, compresses long tails and standardizes."""
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(imputer, FunctionTransformer(np.arcsinh), StandardScaler())


def rank_by_recursive_svm(x: np.ndarray, y: np.ndarray) -> list[int]:
    """Drops the feature with the least weight in a linear SVM, retrains, and repeats."""
    if x.shape[1] == 1:
        return [0]
    svm = LinearSVC(C=0.01, class_weight="balanced", dual=False, tol=1e-3, random_state=SEED)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.argsort(RFE(svm, n_features_to_select=1).fit(build_scaler().fit_transform(x), y).ranking_).tolist()


def _compute_log_likelihoods(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Naive Bayes's log-likelihoods by feature, class and row. Each half of the rows is scored by the other's model."""
    codes, classes = QuantileBinner(x).transform(x), np.arange(y.max() + 1)
    is_first_half = np.empty(len(y), bool)
    is_first_half[np.argsort(y, kind="stable")] = np.arange(len(y)) % 2
    log_likelihoods = np.empty((x.shape[1], len(classes), len(y)), np.float32)
    for is_test in (is_first_half, ~is_first_half):
        model = CategoricalNB(min_categories=BIN_COUNT).partial_fit(codes[~is_test], y[~is_test], classes)
        for feature, likelihoods in enumerate(model.feature_log_prob_):
            log_likelihoods[feature][:, is_test] = likelihoods[:, codes[is_test, feature]]
    return log_likelihoods


def rank_by_backward_elimination(x: np.ndarray, y: np.ndarray) -> list[int]:
    """Drops the feature whose removal costs naive Bayes least, and repeats.

    The criterion is log loss with classes weighted equally, because accuracy hardly moves when a class is rare.
    Naive Bayes sums its features' log-likelihoods, so leaving one out needs no retraining.
    """
    y = np.unique(y, return_inverse=True)[1]
    log_likelihoods, weights, rows = (
        _compute_log_likelihoods(x, y),
        compute_sample_weight("balanced", y),
        np.arange(len(y)),
    )
    remaining, dropped = list(range(x.shape[1])), []
    while remaining:
        reduced_log_likelihoods = log_likelihoods[remaining].sum(axis=0) - log_likelihoods[remaining]
        losses = (logsumexp(reduced_log_likelihoods, axis=1) - reduced_log_likelihoods[:, y, rows]) @ weights
        dropped.append(remaining.pop(int(losses.argmin())))
    return dropped[::-1]


SELECTION_METHODS = {
    "Information gain": rank_by_information_gain,
    RECURSIVE_SVM: rank_by_recursive_svm,
    "Backward elimination": rank_by_backward_elimination,
}


def format_method_name(method: str) -> str:
    """A key of SELECTION_METHODS as it reads inside a sentence."""
    return method[0].lower() + method[1:]
