"""Table 4: the helpfulness of each item's top favourable and critical review, by ranker."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import stats

from reviewrank_dagster.evaluation.confidence_intervals import Estimate
from reviewrank_dagster.evaluation.metrics import HELPFUL_SHARE
from reviewrank_dagster.report.charts import build_bar_chart
from reviewrank_dagster.study import splits
from reviewrank_dagster.study.claims import decide_superiority, format_difference
from reviewrank_dagster.study.experiments import LEAK_FREE, PROTOCOLS, SEED, ExperimentContext
from reviewrank_dagster.study.instances import Instances
from reviewrank_dagster.study.learners import predict_probabilities
from reviewrank_dagster.study.omahony import published
from reviewrank_dagster.study.omahony.classification import LEARNERS, RIPPER, balance_training_rows
from reviewrank_dagster.study.omahony.dataset import HELPFULNESS, SIDE, SIDES, format_split_name, load_instances
from reviewrank_dagster.study.omahony.shipped_model import predict_with_shipped_model
from reviewrank_dagster.study.results import ExperimentResult, InsufficientDataError, build_bar, group_headings

SHIPPED_MODEL, STARS_THEN_LONGEST, DATE, RANDOM = "Shipped model", "Stars, then longest", "Date", "Random"
# Reviews that an item needs on a side, as in the paper.
MIN_CANDIDATES = 5
# By ranker, one value per instance or per item.
ValuesByRanker = dict[str, np.ndarray]


@dataclass(frozen=True)
class Picks:
    """One side's picks under one protocol."""

    instances: Instances
    # One instance of each item, which identifies the item's cluster.
    item_rows: np.ndarray
    helpfulness: ValuesByRanker

    def estimate_mean(self, ranker: str) -> Estimate:
        return self.instances.estimate_mean(self.helpfulness[ranker], self.item_rows)

    def estimate_helpful_share(self, ranker: str) -> Estimate:
        return self.instances.estimate_mean(self.helpfulness[ranker] >= HELPFUL_SHARE, self.item_rows)

    def estimate_gain(self, ranker: str, baseline: str) -> Estimate:
        return self.estimate_mean(ranker) - self.estimate_mean(baseline)

    @property
    def paper_baselines(self) -> ValuesByRanker:
        return {name: self.helpfulness[name] for name in (DATE, RANDOM) if name in self.helpfulness}


def _select_candidates(instances: Instances) -> pl.DataFrame:
    rows = instances.rows.select("item_number", side=SIDE, helpfulness=HELPFULNESS).with_row_index()
    return rows.drop_nulls("side").filter(pl.len().over("item_number", "side") >= MIN_CANDIDATES)


def split_by_item(instances: Instances, test_items: np.ndarray, one_at_a_time: bool) -> list[splits.Split]:
    indices, items = np.arange(len(instances.rows)), instances.items
    if one_at_a_time:
        return [(indices[items != item], indices[items == item]) for item in np.unique(test_items)]
    return splits.split_k_fold(indices, instances.labels, items)


def _predict_held_out(instances: Instances, protocol: str, item_splits: list[splits.Split]) -> ValuesByRanker:
    probabilities = {name: np.full(len(instances.rows), np.nan) for name in LEARNERS}
    for train, test in item_splits:
        fold = balance_training_rows(instances.build_fold(protocol, train, test))
        for name, learner in LEARNERS.items():
            probabilities[name][test] = predict_probabilities(learner, fold, 2)[:, 1]
    return probabilities


def compute_baseline_scores(rows: pl.DataFrame) -> ValuesByRanker:
    """Omits DATE unless the dates differ."""
    ratings = pl.struct(pl.col("stars").fill_null(0), "word_count").rank("dense").cast(pl.Int64)
    scores = {STARS_THEN_LONGEST: rows.select(ratings).to_series().to_numpy()}
    if rows["date"].dt.date().n_unique() > 1:
        scores[DATE] = rows["date"].dt.epoch().fill_null(0).to_numpy()
    return scores | {RANDOM: np.random.default_rng(SEED).random(len(rows))}


def select_top_reviews(candidates: pl.DataFrame, scores: np.ndarray) -> np.ndarray:
    """The helpfulness of each item's best-scored review. Ties go by row order, which is independent of the votes."""
    scored = candidates.with_columns(score=scores[candidates["index"].to_numpy()])
    ranked = scored.sort("item_number", "score", "index", descending=[False, True, False])
    return ranked.unique("item_number", keep="first", maintain_order=True)["helpfulness"].to_numpy()


def _select_picks(instances: Instances, candidates: pl.DataFrame, scores: ValuesByRanker) -> Picks:
    item_rows = candidates.unique("item_number").sort("item_number")["index"].to_numpy()
    return Picks(instances, item_rows, {name: select_top_reviews(candidates, scores[name]) for name in scores})


def compute_p_values(helpfulness: np.ndarray, baselines: ValuesByRanker) -> dict[str, float]:
    """The p-values of a one-way ANOVA, and of Tukey's HSD against each baseline. Empty if no group varies."""
    groups = [helpfulness, *baselines.values()]
    if not any(np.ptp(group) for group in groups):
        return {}
    pairwise = stats.tukey_hsd(*groups).pvalue[0, 1:]
    tukey = {f"tukey_p:{name.lower()}": float(p_value) for name, p_value in zip(baselines, pairwise, strict=True)}
    return {"anova_p": float(stats.f_oneway(*groups).pvalue), **tukey}


def _add_quality_table(result: ExperimentResult, side: str, picks_by_protocol: dict[str, Picks]) -> None:
    rows = []
    for ranker in picks_by_protocol[LEAK_FREE].helpfulness:
        cells: list[Estimate | None] = []
        for protocol, picks in picks_by_protocol.items():
            for metric, estimate in (
                ("pick_helpfulness", picks.estimate_mean),
                ("pick_share_helpful", picks.estimate_helpful_share),
            ):
                cells.append(estimate(ranker) if ranker in picks.helpfulness else None)
                result.add_metric(format_split_name(protocol), ranker, metric, cells[-1], side=side)
        paper = [f"{value:.2f}" for city in published.PICKS.get((side, ranker), ()) for value in city]
        rows.append((ranker, *cells, *(paper or (None,) * 4)))
    headings = group_headings([*PROTOCOLS, "paper, Chicago", "paper, Las Vegas"], "Mean", "Helpful")
    item_count = len(picks_by_protocol[LEAK_FREE].item_rows)
    result.add_table(f"Table 4: the top {side} review of {item_count:,} items", ["Ranker", *headings], rows)


def _add_p_value_table(result: ExperimentResult, side: str, picks_by_protocol: dict[str, Picks]) -> None:
    baselines, rows = picks_by_protocol[LEAK_FREE].paper_baselines, []
    for ranker in (SHIPPED_MODEL, *LEARNERS):
        cells: list[str | None] = []
        for protocol, picks in picks_by_protocol.items():
            p_values = compute_p_values(picks.helpfulness[ranker], baselines) if ranker in picks.helpfulness else {}
            for metric, p_value in p_values.items():
                result.add_metric(format_split_name(protocol), ranker, metric, p_value, len(picks.item_rows), side)
            formatted = ["under 0.001" if p_value < 0.001 else f"{p_value:.3f}" for p_value in p_values.values()]
            cells += formatted or [None] * (1 + len(baselines))
        rows.append((ranker, *cells))
    headings = group_headings(PROTOCOLS, "ANOVA", *(f"Tukey, against {name.lower()}" for name in baselines))
    result.add_table(f"P-values for the {side} picks' means", ["Ranker", *headings], rows)


def _add_chart(result: ExperimentResult, side: str, picks: Picks) -> None:
    caption = f"Table 4 as a chart: the top {side} review, leak-free"
    rankers = [name for name in picks.helpfulness if name != RANDOM]
    bars = [build_bar(name, picks.estimate_mean(name), name in (STARS_THEN_LONGEST, DATE)) for name in rankers]
    chance = picks.estimate_mean(RANDOM).value
    chart = build_bar_chart(
        caption, bars, axis_title="Mean helpfulness", axis_max=1, chance=chance, chance_label="Random pick"
    )
    result.add_chart(caption, chart)


def _add_verdicts(result: ExperimentResult, protocol: str, picks_by_side: dict[str, Picks]) -> None:
    for side, picks in picks_by_side.items():
        baselines = {f"{name.lower()} order": picks.estimate_mean(name) for name in picks.paper_baselines}
        verdict = decide_superiority("Mean helpfulness", picks.estimate_mean(RIPPER), baselines)
        result.add_verdict(side, protocol, verdict)
    if len(picks_by_side) == len(SIDES):
        favourable, critical = (picks_by_side[side].estimate_gain(RIPPER, RANDOM) for side in SIDES)
        verdict = decide_superiority("Gain over random", critical, {"favourable reviews": favourable})
        result.add_verdict("asymmetry", protocol, verdict)


def _add_headline(result: ExperimentResult, picks_by_side: dict[str, Picks]) -> None:
    sentences = []
    for side, picks in picks_by_side.items():
        gain = picks.estimate_gain(SHIPPED_MODEL, STARS_THEN_LONGEST)
        result.add_metric(format_split_name(LEAK_FREE), STARS_THEN_LONGEST, "pick_helpfulness_gain", gain, side=side)
        means = {name: values.mean() for name, values in picks.helpfulness.items()}
        sentences.append(
            f"The top {side} review has a mean helpfulness of {means[SHIPPED_MODEL]:.2f} by the shipped model "
            f"({format_difference(gain)} against stars, then longest), {means[RIPPER]:.2f} by leak-free RIPPER and "
            f"{means[RANDOM]:.2f} at random."
        )
    result.headline = " ".join(sentences)


def evaluate_recommendations(context: ExperimentContext) -> ExperimentResult:
    instances, result, one_at_a_time = load_instances(context), ExperimentResult(), context.settings.leave_one_item_out
    candidates = _select_candidates(instances)
    sides = {side: rows for side in SIDES if (rows := candidates.filter(side=side))["item_number"].n_unique() > 1}
    skip_reason = f"fewer than two items have {MIN_CANDIDATES} rated reviews on one side in the balanced data"
    if not sides:
        raise InsufficientDataError(f"There is too little to recommend from: {skip_reason}.")
    item_splits = split_by_item(instances, candidates["item_number"].to_numpy(), one_at_a_time)
    shipped_scores, is_starter = predict_with_shipped_model(context, instances.rows["position"].to_numpy())
    baseline_scores = compute_baseline_scores(instances.rows)
    result.add_text(
        f"Each ranker picks one favourable review (4 stars or more) and one critical review of every item that has "
        f"{MIN_CANDIDATES} on that side in the balanced data. The paper's learners use all of its features, and items "
        f'are held out {"one at a time" if one_at_a_time else f"in {len(item_splits)} folds"}. "Mean" is the mean '
        'helpfulness of the picks, and "Helpful" the share that count as helpful.'
    )
    result.add_text(
        "The shipped model is the one that a run trains on the whole dataset, with all of reviewrank's features. It "
        "ranks by its held-out prediction alone, without the review's own votes or the other rules for published "
        "picks, and has no literal form."
    )
    if is_starter:
        result.add_caveat("There are too few votes to train on, so the shipped model is the built-in starter.")
    if DATE not in baseline_scores:
        result.add_text("Ranking by date is skipped: the reviews have no dates that differ.")
    for side in (side for side in SIDES if side not in sides):
        result.add_text(f"The {side} side is skipped: {skip_reason}.")
    picks: dict[str, dict[str, Picks]] = {}
    for protocol in PROTOCOLS:
        scores = {SHIPPED_MODEL: shipped_scores} if protocol == LEAK_FREE else {}
        scores |= _predict_held_out(instances, protocol, item_splits) | baseline_scores
        picks[protocol] = {side: _select_picks(instances, rows, scores) for side, rows in sides.items()}
        _add_verdicts(result, protocol, picks[protocol])
    _add_headline(result, picks[LEAK_FREE])
    for side in sides:
        _add_chart(result, side, picks[LEAK_FREE][side])
    for side in sides:
        _add_quality_table(result, side, {protocol: picks[protocol][side] for protocol in PROTOCOLS})
    with result.collapse("ANOVA and Tukey's HSD"):
        for side in sides:
            _add_p_value_table(result, side, {protocol: picks[protocol][side] for protocol in PROTOCOLS})
    return result
