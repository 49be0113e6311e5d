"""Tables 2 and 3: the top nine features by each method."""

from reviewrank_dagster.features.catalog import BY_NAME, FEATURES
from reviewrank_dagster.study.claims import decide_condition
from reviewrank_dagster.study.experiments import LEAK_FREE, LITERAL, PROTOCOLS, ExperimentContext
from reviewrank_dagster.study.ghenai import published
from reviewrank_dagster.study.ghenai.dataset import Task, format_split_name
from reviewrank_dagster.study.instances import Fold, format_literal_title
from reviewrank_dagster.study.results import ExperimentResult, Heading, group_headings
from reviewrank_dagster.study.selection import RECURSIVE_SVM, SELECTION_METHODS, TOP_FEATURE_COUNT, format_method_name

HEADER = [
    Heading("Rank"),
    *group_headings([LEAK_FREE], "Feature", "Folds"),
    *group_headings([LITERAL], "Feature"),
    *group_headings(["paper"], "Shopping", "Restaurants"),
]
TITLES_BY_CODE = {
    code: format_literal_title(f"{feature.label} ({code})") for feature in FEATURES for code in feature.ghenai
}


def _select_top_features(fold: Fold) -> dict[str, list[int]]:
    if fold.y.min() == fold.y.max():
        # The rarer classes are all in the held-out items, so no feature is better than another.
        return {method: list(range(fold.x.shape[1]))[:TOP_FEATURE_COUNT] for method in SELECTION_METHODS}
    return {method: rank(fold.x, fold.y)[:TOP_FEATURE_COUNT] for method, rank in SELECTION_METHODS.items()}


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} by {format_method_name(method)}" for method, count in counts.items())


def _add_verdicts(result: ExperimentResult, protocol: str, features: list[str], rankings: dict[str, list[int]]) -> None:
    """The paper's codes start with U for a feature of the user, and with B for one of the business."""
    if len(features) <= TOP_FEATURE_COUNT:
        return
    prefixes = [BY_NAME[name].ghenai[0][0] for name in features]
    selected = {method: [prefixes[column] for column in columns] for method, columns in rankings.items()}
    if "U" in prefixes:
        counts = {method: selected[method][:3].count("U") for method in selected}
        evidence = f"Author features in the top three: {_format_counts(counts)}."
        result.add_verdict("author_features", protocol, decide_condition(all(counts.values()), evidence))
    if "B" in prefixes:
        counts = {method: selected[method].count("B") for method in selected if method != RECURSIVE_SVM}
        evidence = f"Business features in the top nine: {_format_counts(counts)}."
        result.add_verdict("item_features", protocol, decide_condition(not any(counts.values()), evidence))


def rank_features(context: ExperimentContext) -> ExperimentResult:
    """Its outputs are column indices by protocol and method: `overall` from the 80%, and `by_fold` for each fold."""
    task = Task.load(context)
    instances, holdouts = task.instances, {protocol: task.build_holdout(protocol) for protocol in PROTOCOLS}
    overall = {protocol: _select_top_features(holdout) for protocol, holdout in holdouts.items()}
    fold_rankings = [_select_top_features(fold) for fold in task.build_folds(LEAK_FREE)]
    by_fold = {LEAK_FREE: fold_rankings, LITERAL: [overall[LITERAL]] * len(task.build_folds(LITERAL))}
    result = ExperimentResult(outputs={"overall": overall, "by_fold": by_fold})
    result.add_text(
        "Features are ranked on the training 80%. The leak-free protocol ranks them again inside each training fold, "
        'and "Folds" counts those that also have the feature in their top nine. Backward elimination wraps naive '
        "Bayes. It and the SVM weigh the classes equally, or the largest class would decide the ranking."
    )
    for protocol in PROTOCOLS:
        _add_verdicts(result, protocol, instances.features, overall[protocol])
    for method in SELECTION_METHODS:
        for protocol, holdout in holdouts.items():
            for rank, column in enumerate(overall[protocol][method], start=1):
                result.add_metric(
                    format_split_name(protocol), method, f"rank:{instances.features[column]}", rank, len(holdout.y)
                )
        leak_free, literal = (
            [instances.get_title(column, protocol) for column in overall[protocol][method]] for protocol in PROTOCOLS
        )
        fold_counts = [
            sum(column in ranking[method] for ranking in fold_rankings) for column in overall[LEAK_FREE][method]
        ]
        published_rankings = (map(TITLES_BY_CODE.get, codes.split()) for codes in published.SELECTED[method])
        result.add_table(
            f"Tables 2 and 3: {method}",
            HEADER,
            zip(range(1, TOP_FEATURE_COUNT + 1), leak_free, fold_counts, literal, *published_rankings, strict=False),
        )
    return result
