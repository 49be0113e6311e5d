"""Table 3's information gains, and RIPPER's rules."""

from datetime import date, timedelta

import numpy as np

from reviewrank_dagster.features.catalog import FEATURES
from reviewrank_dagster.study.claims import decide_condition
from reviewrank_dagster.study.experiments import LEAK_FREE, LITERAL, PROTOCOLS, ExperimentContext
from reviewrank_dagster.study.instances import Instances, format_literal_title
from reviewrank_dagster.study.omahony import published
from reviewrank_dagster.study.omahony.classification import RIPPER, balance_training_rows
from reviewrank_dagster.study.omahony.dataset import FEATURE_TITLES, format_split_name, load_instances
from reviewrank_dagster.study.results import ExperimentResult, Heading, group_headings
from reviewrank_dagster.study.ripper import Condition, RuleList
from reviewrank_dagster.study.selection import TOP_FEATURE_COUNT, compute_information_gains

TOP_FEATURE_IN_PAPER = "author_helpfulness_mean"
TITLES_BY_CODE = {
    feature.omahony: format_literal_title(FEATURE_TITLES[feature.name]) for feature in FEATURES if feature.omahony
}


def rank_features(context: ExperimentContext) -> ExperimentResult:
    instances, result = load_instances(context), ExperimentResult()
    columns: list[list] = []
    for protocol, folds in (
        (LEAK_FREE, instances.build_folds(LEAK_FREE)),
        (LITERAL, [instances.build_full_fold(LITERAL)]),
    ):
        gains = np.mean([compute_information_gains(fold.x, fold.y) for fold in folds], axis=0)
        for name, gain in zip(instances.features, gains, strict=True):
            result.add_metric(
                format_split_name(protocol), "Information gain", f"gain:{name}", gain, len(instances.rows)
            )
        top_columns = np.argsort(-gains, kind="stable")[:TOP_FEATURE_COUNT]
        columns += [[instances.get_title(column, protocol) for column in top_columns], gains[top_columns].tolist()]
        if TOP_FEATURE_IN_PAPER in instances.features:
            column = instances.features.index(TOP_FEATURE_IN_PAPER)
            rank = int((gains > gains[column]).sum()) + 1
            evidence = f"It ranks {rank} of {len(gains)}, with a gain of {gains[column]:.3f} bits."
            result.add_verdict("top_feature", protocol, decide_condition(rank == 1, evidence))
    for ranking in published.GAINS.values():
        codes, paper_gains = zip(*(entry.rsplit(" ", 1) for entry in ranking.split(",")), strict=True)
        columns += [[TITLES_BY_CODE.get(code, code) for code in codes], list(map(float, paper_gains))]
    result.add_text(
        "Gains are in bits, over ten bins of equal counts. Leak-free gains are means over the training folds."
    )
    header = [
        Heading("Rank"),
        *group_headings(PROTOCOLS, "Feature", "Gain"),
        *group_headings([f"paper, {city}" for city in published.GAINS], "Feature", "Gain"),
    ]
    result.add_table(
        "Table 3: features ranked by information gain",
        header,
        zip(range(1, TOP_FEATURE_COUNT + 1), *columns, strict=False),
    )
    return result


def _format_condition(condition: Condition, instances: Instances, protocol: str) -> str:
    title = instances.get_title(condition.feature, protocol)
    if condition.is_presence_test:
        return f"{title} is {'known' if condition.above else 'unknown'}"
    is_date = instances.features[condition.feature] == "day"
    threshold = date(1970, 1, 1) + timedelta(condition.threshold) if is_date else f"{condition.threshold:,.5g}"
    return f"{title} {'>' if condition.above else '≤'} {threshold}"


def learn_rules(context: ExperimentContext) -> ExperimentResult:
    instances, result = load_instances(context), ExperimentResult()
    result.add_text(
        "The first rule that holds decides, and its share of helpful training reviews is the confidence. "
        "An unknown value counts as lower than any other."
    )
    for protocol in PROTOCOLS:
        full_fold = balance_training_rows(instances.build_full_fold(protocol))
        rule_list = RuleList.fit(full_fold.x, full_fold.y)
        formatted_rules = [
            " and ".join(_format_condition(condition, instances, protocol) for condition in rule)
            for rule in rule_list.rules
        ]
        rows = [
            (rule or "Otherwise", row_count, helpful_count / row_count if row_count else None)
            for rule, row_count, helpful_count in zip(
                formatted_rules, rule_list.row_counts.tolist(), rule_list.positive_counts, strict=True
            )
        ]
        result.add_table(f"RIPPER's rules, {protocol}", ["If", "Reviews", "Share helpful"], rows)
        result.add_metric(format_split_name(protocol), RIPPER, "rules", len(rows) - 1, len(full_fold.y))
    return result
