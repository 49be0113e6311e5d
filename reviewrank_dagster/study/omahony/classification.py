"""Figure 4: each learner on each group of features, by 10-fold cross-validation on balanced classes."""

from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np
from sklearn.metrics import roc_auc_score

from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.evaluation.confidence_intervals import Estimate, estimate_auc
from reviewrank_dagster.features.catalog import BY_NAME
from reviewrank_dagster.report.charts import build_bar_chart
from reviewrank_dagster.study import learners, ripper
from reviewrank_dagster.study.claims import decide_superiority
from reviewrank_dagster.study.experiments import LEAK_FREE, LITERAL, PROTOCOLS, ExperimentContext
from reviewrank_dagster.study.instances import Fold, Instances
from reviewrank_dagster.study.learners import Learner
from reviewrank_dagster.study.omahony import published
from reviewrank_dagster.study.omahony.dataset import format_split_name, load_instances
from reviewrank_dagster.study.results import ExperimentResult, Heading, build_bar, group_headings
from reviewrank_dagster.study.selection import TOP_FEATURE_COUNT, rank_by_information_gain
from reviewrank_dagster.study.splits import undersample

RIPPER, TREE = "RIPPER", "Entropy tree"
LEARNERS: dict[str, Learner] = {
    RIPPER: ripper.fit_ripper,
    TREE: learners.fit_entropy_tree,
    learners.NAIVE_BAYES: learners.fit_naive_bayes,
    learners.LIGHTGBM: learners.fit_lightgbm,
}
# By the paper's abbreviation, which names the group in `metrics`.
FEATURE_GROUPS = {
    "A": "All features",
    "A\\R": "All but reputation",
    "R": "Reputation",
    "SL": "Social",
    "ST": "Sentiment",
    "C": "Content",
    "IG": "Top nine by information gain",
}
METRIC_NAMES = ("auc", "sensitivity", "specificity")
WEKA_DIFFERENCES = {
    RIPPER: (
        "JRip",
        f"wittgenstein. It chooses among up to {ripper.MAX_THRESHOLDS} thresholds from a small entropy tree, where "
        f"JRip tries every one. Rules have at most {ripper.MAX_CONDITIONS} conditions, are optimised once, not twice, "
        f"and grow on a sample of at most {ripper.MAX_ROWS:,} reviews. They are ordered and weighed on all.",
    ),
    TREE: (
        "J48",
        "scikit-learn. It splits by information gain, not gain ratio, prunes by cost and complexity, not by estimated "
        "error, has larger leaves, and sends a missing value down one branch, not both.",
    ),
    learners.NAIVE_BAYES: (
        "NaiveBayes",
        "scikit-learn. It counts in ten bins and one for missing values. Weka fits a normal curve and skips them.",
    ),
    learners.LIGHTGBM: (
        "None",
        f"The product's learner and settings, with {learners.BOOSTED_TREE_COUNT} trees, on the paper's task.",
    ),
}
# By metric.
Scores = dict[str, Estimate]
# By protocol, feature group and learner.
ScoreTable = dict[tuple[str, str, str], Scores]


def balance_training_rows(fold: Fold) -> Fold:
    """A grouped split skews the training classes opposite to the test fold's, which would bias a pooled AUC."""
    return fold.select_training_rows(undersample(fold.y))


def build_balanced_folds(instances: Instances, protocol: str) -> list[Fold]:
    return [balance_training_rows(fold) for fold in instances.build_folds(protocol)]


def select_feature_group(group: str, instances: Instances, protocol: str, folds: list[Fold]) -> list[Fold]:
    """The folds with only the group's features. Empty if the data has none of them."""
    if group == "IG":
        # The literal protocol selects once, on all rows.
        selection_folds = [instances.build_full_fold(protocol)] if protocol == LITERAL else folds
        rankings = [rank_by_information_gain(fold.x, fold.y)[:TOP_FEATURE_COUNT] for fold in selection_folds]
        return [fold.select_features(columns) for fold, columns in zip(folds, cycle(rankings))]
    categories = [
        (BY_NAME[name].omahony or "").rstrip("0123456789") if name in BY_NAME else "" for name in instances.features
    ]
    columns = [
        column
        for column, category in enumerate(categories)
        if group in ("A", category) or (group == "A\\R" and category != "R")
    ]
    return [fold.select_features(columns) for fold in folds if columns]


def cross_validate_probabilities(learner: Learner, folds: list[Fold], row_count: int) -> np.ndarray:
    """Each review's out-of-fold probability of being helpful."""
    probabilities = np.full(row_count, np.nan)
    for fold in folds:
        probabilities[fold.test] = learners.predict_probabilities(learner, fold, 2)[:, 1]
    return probabilities


def compute_metrics(instances: Instances, probabilities: np.ndarray) -> Scores:
    is_helpful, order = instances.labels == 1, np.argsort(probabilities, kind="stable")
    is_correct = (probabilities > 0.5) == is_helpful
    auc = estimate_auc(is_helpful[order], instances.items[order], int(instances.items.max()) + 1)
    assert auc, "balanced data has both classes"
    return {
        # Rules and trees give many tied scores, and a tie counts half.
        "auc": replace(auc, value=float(roc_auc_score(is_helpful, probabilities))),
        "sensitivity": instances.estimate_mean(is_correct[is_helpful], np.flatnonzero(is_helpful)),
        "specificity": instances.estimate_mean(is_correct[~is_helpful], np.flatnonzero(~is_helpful)),
    }


def _add_verdicts(result: ExperimentResult, protocol: str, scores: ScoreTable) -> None:
    aucs = {key[1:]: metrics["auc"] for key, metrics in scores.items() if key[0] == protocol}

    def compare_tree_groups(claim: str, group: str, other_groups: tuple[str, ...]) -> None:
        """The paper gives these AUCs for J48."""
        baselines = {FEATURE_GROUPS[name].lower(): aucs[name, TREE] for name in other_groups if (name, TREE) in aucs}
        if (group, TREE) in aucs:
            result.add_verdict(claim, protocol, decide_superiority("The tree's AUC is", aucs[group, TREE], baselines))

    compare_tree_groups("reputation", "R", ("ST", "SL", "C"))
    compare_tree_groups("sentiment", "ST", ("SL", "C"))
    compare_tree_groups("selection", "IG", ("A",))
    if auc := aucs.get(("A\\R", RIPPER)):
        verdict = decide_superiority("AUC", auc, {"the paper": published.MIN_AUC_WITHOUT_REPUTATION})
        result.add_verdict("without_reputation", protocol, verdict)
    other_learners = {"the tree": aucs["A", TREE], "naive Bayes": aucs["A", learners.NAIVE_BAYES]}
    result.add_verdict("ripper", protocol, decide_superiority("AUC", aucs["A", RIPPER], other_learners))


def _add_figures(result: ExperimentResult, scores: ScoreTable) -> None:
    groups = [group for group in FEATURE_GROUPS if (LEAK_FREE, group, RIPPER) in scores]
    if absent_groups := [name.lower() for group, name in FEATURE_GROUPS.items() if group not in groups]:
        result.add_text(f"Skipped, as this data has none of their features: {', '.join(absent_groups)}.")

    def add_charts(protocol: str) -> None:
        for learner in LEARNERS:
            caption = f"Figure 4: {learner}, {protocol}"
            bars = [
                build_bar(FEATURE_GROUPS[group], scores[protocol, group, learner]["auc"], protocol == LITERAL)
                for group in groups
            ]
            chart = build_bar_chart(caption, bars, axis_title="Area under the ROC curve", axis_max=1, chance=0.5)
            result.add_chart(caption, chart)

    add_charts(LEAK_FREE)
    with result.collapse("Figure 4, read literally"):
        add_charts(LITERAL)
    rows = [
        (
            FEATURE_GROUPS[group],
            learner,
            *(scores[protocol, group, learner][metric] for protocol in PROTOCOLS for metric in METRIC_NAMES),
            published.AUC.get((group, learner)),
        )
        for group in groups
        for learner in LEARNERS
    ]
    headings = [*group_headings(PROTOCOLS, "AUC", "Sensitivity", "Specificity"), Heading("AUC", "paper")]
    with result.collapse("Figure 4 in numbers"):
        result.add_table("Figure 4 in numbers (the paper's: Las Vegas)", ["Features", "Learner", *headings], rows)
    with result.collapse("The learners"):
        differences = [(learner, *description) for learner, description in WEKA_DIFFERENCES.items()]
        header = ["Learner", "In Weka", "Library and differences"]
        result.add_table("How the learners differ from Weka's", header, differences)


def compare_feature_groups(context: ExperimentContext) -> ExperimentResult:
    instances, result = load_instances(context), ExperimentResult()
    scores: ScoreTable = {}
    for protocol in PROTOCOLS:
        folds = build_balanced_folds(instances, protocol)
        for group in FEATURE_GROUPS:
            if not (group_folds := select_feature_group(group, instances, protocol, folds)):
                continue
            cross_validate = partial(cross_validate_probabilities, folds=group_folds, row_count=len(instances.rows))
            # One thread per learner, not per fold: wittgenstein seeds and draws from Python's global generator.
            results = map_in_threads(cross_validate, LEARNERS.values())
            for name, probabilities in zip(LEARNERS, results, strict=True):
                scores[protocol, group, name] = compute_metrics(instances, probabilities)
                for metric, estimate in scores[protocol, group, name].items():
                    result.add_metric(format_split_name(protocol), name, f"{metric}:{group}", estimate)
        _add_verdicts(result, protocol, scores)
    aucs = {(protocol, name): scores[protocol, "A", name]["auc"].value for protocol in PROTOCOLS for name in LEARNERS}
    result.headline = (
        f"With all features, RIPPER reaches a leak-free AUC of {aucs[LEAK_FREE, RIPPER]:.2f} and LightGBM "
        f"{aucs[LEAK_FREE, learners.LIGHTGBM]:.2f}. Read literally, RIPPER gets {aucs[LITERAL, RIPPER]:.2f}."
    )
    result.add_text(
        "Ten-fold cross-validation on balanced classes. Sensitivity and specificity are the shares of helpful and of "
        "unhelpful reviews that are classed correctly. Reputation is how the author's reviews were voted on, social "
        "features count the author's and the item's reviews, sentiment features are ratings, and content is the "
        "text's length and form. All features include the date, and user and item ids numbered in sorted order."
    )
    if len(folds[0].y) > ripper.MAX_ROWS:
        result.add_caveat(f"RIPPER grows its rules on a sample of {ripper.MAX_ROWS:,} reviews per fold.")
    _add_figures(result, scores)
    return result
