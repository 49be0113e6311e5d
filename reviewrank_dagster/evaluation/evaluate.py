"""The `metrics` table of one partition: the model and the baselines, on held-out votes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import select_matching
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.core.schemas import METRICS
from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.evaluation.confidence_intervals import Estimate, estimate_mean
from reviewrank_dagster.evaluation.metrics import ALL_SIDES, HEADLINE, MODEL_RANKER_NAME, Estimates, RankingEvaluator
from reviewrank_dagster.evaluation.served_picks import evaluate_served_picks
from reviewrank_dagster.features.reader import FeatureReader
from reviewrank_dagster.features.reputation import AuthorHistory
from reviewrank_dagster.models.labels import OUTCOMES, Target, get_targets, read_author_history, select_model_columns
from reviewrank_dagster.models.model import Model
from reviewrank_dagster.models.scorer import HeuristicScorer, predict_target
from reviewrank_dagster.models.training import fit_target
from reviewrank_dagster.ranking.scores import JUNK_INPUTS, is_junk
from reviewrank_dagster.ranking.topics.annotation import ANNOTATION_SCHEMA

BASELINE_RANKERS = {
    "random": pl.lit(0.0),
    "newest": pl.col("day"),
    "longest": pl.col("word_count"),
    "stars, then longest": pl.col("stars").cast(pl.Float64).fill_null(0) * 1e7 + pl.col("word_count"),
}
MAX_EVALUATED = 60_000
MAX_PICK_CANDIDATES = 30_000
MAX_TIME_SPLIT_TRAINING_ROWS = 60_000
NEWEST_SHARE = 0.2
CALIBRATION_BINS = 10
IDENTITY = ("position", "item_id", "date", "text_key", "tiebreak", "is_cross_fold_duplicate", *OUTCOMES)
SAMPLING_COLUMNS = ("position", "item_id", "date", "tiebreak")
# ranker, metric, side, value, low, high, n
MetricRow = tuple[str, str, str, float, float | None, float | None, int]


def _sample_items(rows: pl.DataFrame, max_row_count: int) -> np.ndarray:
    """The positions of `rows`, or of a sample of whole items, of which a large one keeps its newest reviews."""
    rows = rows.select(SAMPLING_COLUMNS)
    if len(rows) > max_row_count:
        sizes = rows.group_by("item_id").agg(
            priority=pl.col("tiebreak").min() % 2**20, row_count=pl.len().clip(upper_bound=max_row_count // 4)
        )
        items = sizes.sort("priority", "item_id").filter(pl.col("row_count").cum_sum() <= max_row_count)
        rows = rows.join(items, "item_id", "semi").sort("date", "tiebreak", descending=True, nulls_last=True)
        rows = rows.filter(pl.int_range(pl.len()).over("item_id") < max_row_count // 4)
    return rows.sort("tiebreak")["position"].to_numpy()


def select_held_out_rows(
    reader: FeatureReader, partition: Partition, extra_columns: Sequence[str] = ()
) -> pl.DataFrame:
    """At most MAX_EVALUATED labelled reviews of the partition, with the inputs of a newly trained model."""
    rows = reader.read_partition(partition, SAMPLING_COLUMNS, get_targets(reader.statistics)[0].is_usable)
    columns = [*IDENTITY, "user_id", "fold", *select_model_columns(reader), *extra_columns]
    return reader.take(columns, _sample_items(rows, MAX_EVALUATED))


def _format_row(ranker: str, metric: str, side: str, estimate: Estimate) -> MetricRow:
    low, high = estimate.interval
    return (ranker, metric, side, estimate.value, low, high, estimate.n)


def _format_comparison(estimates_by_ranker: Mapping[str, Estimates]) -> Iterator[MetricRow]:
    """Each ranker's metrics, and for a baseline also METRIC_gain: the model's value minus the baseline's."""
    model_estimates = estimates_by_ranker.get(MODEL_RANKER_NAME, {})
    for ranker, estimates in estimates_by_ranker.items():
        for (metric, side), estimate in estimates.items():
            yield _format_row(ranker, metric, side, estimate)
            if ranker != MODEL_RANKER_NAME and (metric, side) in model_estimates:
                yield _format_row(ranker, f"{metric}_gain", side, model_estimates[metric, side] - estimate)


def compare_with_baselines(evaluator: RankingEvaluator, predicted: np.ndarray | None) -> Iterator[MetricRow]:
    """`predicted` is aligned with `evaluator.rows`, or None without a model."""
    scores = {} if predicted is None else {MODEL_RANKER_NAME: predicted}
    for name, key in BASELINE_RANKERS.items():
        scores[name] = evaluator.rows.with_columns(key=key.cast(pl.Float64).fill_null(-np.inf))["key"].to_numpy()
    if evaluator.target.name == "helpful":
        scores["starter"] = HeuristicScorer().predict_margins(evaluator.rows, "helpful")
    return _format_comparison({ranker: evaluator.compute_metrics(values) for ranker, values in scores.items()})


def _evaluate_calibration(rows: pl.DataFrame, predicted: np.ndarray, target: Target) -> Iterator[MetricRow]:
    """Mean predicted and observed labels per decile of `predicted`. Counts are compared on the log scale."""
    labels = rows.select(target.label.cast(pl.Float64)).to_series().to_numpy()
    expected = predicted if target.kind == "share" else np.log(predicted)
    items = rows["item_id"].rank("dense").to_numpy()
    errors = []
    for decile, indices in enumerate(np.array_split(np.argsort(expected, kind="stable"), CALIBRATION_BINS), start=1):
        if observed := estimate_mean(labels[indices], items[indices], int(items.max()) + 1):
            metric, expected_mean = f"calibration:{decile}", float(expected[indices].mean())
            yield _format_row("observed", metric, ALL_SIDES, observed)
            yield (MODEL_RANKER_NAME, metric, ALL_SIDES, expected_mean, None, None, len(indices))
            errors.append(abs(observed.value - expected_mean))
    yield (MODEL_RANKER_NAME, "calibration_error", ALL_SIDES, float(np.mean(errors)), None, None, len(rows))


def _evaluate_target(rows: pl.DataFrame, model: Model | None, target: Target) -> Iterator[MetricRow]:
    if not (model and model.get_label_type(target.name) and len(rows)):
        yield from compare_with_baselines(RankingEvaluator(rows, target), None)
        return
    predicted = predict_target(model, rows, target)
    evaluator = RankingEvaluator(rows.with_columns(predicted=predicted), target)
    yield from compare_with_baselines(evaluator, evaluator.rows["predicted"].to_numpy())
    yield from _evaluate_calibration(rows, predicted, target)
    for name, importance in model.targets[target.name].compute_importances().items():
        yield (MODEL_RANKER_NAME, f"importance:{name}", ALL_SIDES, importance, None, None, len(rows))


def _evaluate_folds(rows: pl.DataFrame, model: Model | None, targets: list[Target]) -> Iterator[MetricRow]:
    """For funny and cool, `side` holds the target's name."""
    for target in targets:
        for ranker, metric, side, *values in _evaluate_target(rows.filter(target.is_usable), model, target):
            if target.name == "helpful" or side == ALL_SIDES:
                yield (ranker, metric, side if target.name == "helpful" else target.name, *values)  # type: ignore


def _evaluate_time_split(
    reader: FeatureReader, rows: pl.DataFrame, training_rows: pl.LazyFrame, tree_count: int
) -> Iterator[MetricRow]:
    """Trains one fold on the reviews up to a cutoff date, and evaluates it on the newest fifth.

    The votes of reviews after the cutoff are hidden from the reputation features, and no feature uses later reviews.
    """
    target, cutoff = get_targets(reader.statistics)[0], rows["date"].quantile(1 - NEWEST_SHARE, "lower")
    if cutoff is None:
        return
    is_new = pl.col("date") > cutoff
    # The training rows are in random order.
    is_repeated = pl.col("text_key").is_in(rows.filter(is_new)["text_key"].implode())
    older = training_rows.filter(~is_new, ~is_repeated).head(MAX_TIME_SPLIT_TRAINING_ROWS).collect()
    evaluator = RankingEvaluator(rows.filter(is_new), target)
    if len(evaluator.rows) and (model := fit_target(older, target, tree_count, fold_count=1)):
        history = read_author_history(reader, evaluator.rows).with_columns(fold=is_new.cast(pl.Int8))
        reputation = AuthorHistory(history).compute_reputation(hidden_fold=1).hstack([history["position"]])
        reputation = evaluator.rows.select("position").join(reputation, "position", "left", maintain_order="left")
        inputs = evaluator.rows.with_columns(*reputation)
        yield from compare_with_baselines(evaluator, model.predict_margins(inputs, np.zeros(len(inputs), int)))


def _evaluate_vote_split(
    reader: FeatureReader, partition: Partition, model: Model, annotations: pl.LazyFrame, rules: PickRules
) -> Iterator[MetricRow]:
    target = get_targets(reader.statistics)[0]
    candidates = reader.read_partition(partition, SAMPLING_COLUMNS, pl.col("text_key").is_not_null())
    columns = ["review_id", "stars", "incentivized", *IDENTITY, *JUNK_INPUTS, *model.input_columns]
    rows = reader.take(columns, _sample_items(candidates, MAX_PICK_CANDIDATES))
    rows = rows.with_columns(
        pl.col("incentivized").cast(pl.Boolean), predicted=predict_target(model, rows, target), is_junk=is_junk()
    )
    annotations = select_matching(annotations, rows["review_id"])
    rows = rows.join(annotations.select("review_id", *ANNOTATION_SCHEMA).collect(engine="streaming"), "review_id")
    yield from _format_comparison(evaluate_served_picks(rows, target, rules))


def evaluate_model(
    reader: FeatureReader,
    partition: Partition,
    model: Model | None,
    training_rows: pl.LazyFrame,
    tree_count: int,
    annotations: pl.LazyFrame,
    rules: PickRules,
) -> pl.DataFrame:
    """The splits `time` and `votes` need a model of the whole dataset."""
    rows = select_held_out_rows(reader, partition, model.input_columns if model else ())
    fold_split = "items" if reader.statistics["folds_by_item"] else "reviews"
    splits = {fold_split: _evaluate_folds(rows, model, get_targets(reader.statistics))}
    if model and partition.is_dataset_level:
        splits["time"] = _evaluate_time_split(reader, rows, training_rows, tree_count)
        splits["votes"] = _evaluate_vote_split(reader, partition, model, annotations, rules)
    results = zip(splits, map_in_threads(list, splits.values()), strict=True)
    table = [(partition.key, split, *row) for split, metric_rows in results for row in metric_rows]
    return pl.DataFrame(table, schema=METRICS.schema, orient="row")


def find_best_baseline(metrics: pl.DataFrame, target: Target) -> dict | None:
    """The headline metric's gain over the best baseline, as a row of `metrics`."""
    gains = metrics.filter(
        pl.col("split").is_in(["items", "reviews"]),
        pl.col("ranker").is_in(list(BASELINE_RANKERS)),
        metric=f"{HEADLINE[target.kind]}_gain",
        side=ALL_SIDES,
    )
    return gains.sort("value", "ranker").row(0, named=True) if len(gains) else None


def compute_paired_difference(rows: pl.DataFrame, model: Model, incumbent: Model, target: Target) -> Estimate | None:
    """The headline metric of `model` minus that of `incumbent`, both out of fold.

    Features of later reviews raise the AUC on stored reviews but not on new ones, so an incumbent that has them is
    compared on adjacent pairs.
    """
    evaluator = RankingEvaluator(rows, target)
    metric = "pairs" if incumbent.uses_later_reviews else HEADLINE[target.kind]
    estimate, incumbent_estimate = map_in_threads(
        lambda scorer: evaluator.compute_metric(predict_target(scorer, evaluator.rows, target), metric),
        (model, incumbent),
    )
    return estimate - incumbent_estimate if estimate and incumbent_estimate else None
