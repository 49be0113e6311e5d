"""Charts, tables and numbers for Dagster's UI.

Dagster's run history is not purged when a review is removed, so nothing here contains a review's text or its author.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

import polars as pl

from reviewrank_dagster.evaluation.evaluate import MODEL_RANKER_NAME
from reviewrank_dagster.evaluation.metrics import ALL_SIDES
from reviewrank_dagster.report import explanation, markdown
from reviewrank_dagster.report.charts import build_bar_chart, build_line_chart
from reviewrank_dagster.report.comparison import MetricComparison
from reviewrank_dagster.report.excerpts import MAX_NAME_LENGTH, format_date, truncate_text
from reviewrank_dagster.report.metric_labels import IS_MODEL_SPLIT
from reviewrank_dagster.report.model_comparison import compare_model, format_model_headline
from reviewrank_dagster.report.verdict import build_verdict

ROW_COUNT = 8
# By table. `item_id` is shown as the item's name. `stars` and `date` are joined from `reviews` where they are missing.
PREVIEW_COLUMNS = {
    "raw_files": ("file", "bytes"),
    "reviews": ("item_id", "review_id", "date", "stars", "helpful_votes", "total_votes"),
    "items": ("item_id", "city"),
    "problems": ("file", "row", "column", "reason", "action"),
    "partitions": ("partition", "city", "category", "voted_reviews"),
    "features": ("review_id", "stars", "word_count", "relative_length", "stars_gap", "flesch_reading_ease"),
    "scores": ("item_id", "rank", "review_id", "stars", "date", "predicted", "score", "model"),
    "recommendations": ("item_id", "side", "stars", "date", "review_id", "topics", "reasons"),
    "topics": ("item_id", "side", "topic", "review_count"),
    "changes": ("item_id", "side", "rank", "previous_review_id", "review_id", "stars", "date", "cause"),
}


@dataclass
class Preview:
    # Dagster plots these across runs.
    numbers: dict[str, float] = field(default_factory=dict)
    markdown: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LookupTables:
    """The tables from which a preview resolves ids."""

    items: pl.LazyFrame
    reviews: pl.LazyFrame
    topics: pl.LazyFrame | None = None
    ranking_state: pl.LazyFrame | None = None
    # Given if the items are to be linked.
    report_url: str | None = None


def get_item_url(report_url: str, item_id: str) -> str:
    return f"{report_url}#item={quote(item_id, safe='')}"


def _join_columns(rows: pl.DataFrame, table: pl.LazyFrame, key: str, *columns: str) -> pl.DataFrame:
    matches = table.filter(pl.col(key).is_in(rows[key].implode())).select(key, *columns).collect()
    return rows.join(matches, key, "left", maintain_order="left")


def _join_topics(picks: pl.DataFrame, topics: pl.LazyFrame, ranking_state: pl.LazyFrame) -> pl.DataFrame:
    """Adds `topics`: those of its side that each pick mentions. Bit N of `topic_mask` is the topic of rank N + 1."""
    mentions = (
        _join_columns(picks.select("item_id", "side", "review_id"), ranking_state, "review_id", "topic_mask")
        .join(topics.filter(pl.col("item_id").is_in(picks["item_id"].implode())).collect(), ["item_id", "side"])
        .filter(pl.col("topic_mask") // pl.lit(2).pow(pl.col("rank") - 1) % 2 == 1)
        .group_by("item_id", "side")
        .agg(topics=pl.col("topic").sort_by("rank").str.join(", "))
    )
    return picks.join(mentions, ["item_id", "side"], "left", maintain_order="left")


def _select_most_reviewed(rows: pl.LazyFrame, reviews: pl.LazyFrame) -> pl.LazyFrame:
    """Orders `rows` by their item's review count, because a large dataset's report holds only the most reviewed."""
    counts = reviews.group_by("item_id").agg(item_review_count=pl.len())
    rows = rows.join(counts, "item_id", maintain_order="left")
    return rows.sort("item_review_count", "item_id", descending=[True, False], maintain_order=True)


def _select_rows(name: str, rows: pl.LazyFrame, tables: LookupTables) -> pl.DataFrame:
    if name in ("scores", "recommendations", "topics"):
        rows = rows.filter(pl.col("rank") == 1)
    if name == "recommendations":
        side = pl.col("side")
        is_rated = side.is_in(["favourable", "critical"])
        rows = rows.filter(is_rated | ((side == ALL_SIDES) & ~is_rated.any().over("item_id")))
    if tables.report_url:
        rows = _select_most_reviewed(rows, tables.reviews)
    head = rows.head(ROW_COUNT).collect()
    if name == "recommendations" and tables.topics is not None and tables.ranking_state is not None:
        head = _join_topics(head, tables.topics, tables.ranking_state)
    if "stars" in PREVIEW_COLUMNS[name] and "stars" not in head:
        head = _join_columns(head, tables.reviews, "review_id", "stars", "date")
    return _join_columns(head.drop("item_name", strict=False), tables.items, "item_id", "item_name")


def preview_rows(name: str, rows: pl.LazyFrame, tables: LookupTables | None = None) -> Preview:
    """Formats the first rows of the table `name`. `tables` is required if it has `item_id`. Omits null columns."""
    head = (
        _select_rows(name, rows, tables)
        if tables and "item_id" in PREVIEW_COLUMNS[name]
        else rows.head(ROW_COUNT).collect()
    )
    if head.is_empty():
        return Preview()
    columns: dict[str, list] = {}
    for column in (head[name] for name in PREVIEW_COLUMNS[name] if name in head and head[name].count()):
        label, cells = column.name.replace("_", " "), pl.col(column.name)
        if column.name == "item_id":
            label, cells = "item", pl.coalesce("item_name", "item_id")
        if column.dtype == pl.String:
            cells = truncate_text(cells, MAX_NAME_LENGTH)
        elif column.dtype == pl.Datetime:
            cells = format_date(cells)
        elif column.name == "stars":
            cells = cells.round(1).cast(pl.String).str.strip_suffix(".0")
        columns[label] = head.select(cells).to_series().to_list()
    if tables and tables.report_url:
        columns["item"] = [
            markdown.Link(label, get_item_url(tables.report_url, item_id))
            for label, item_id in zip(columns["item"], head["item_id"], strict=True)
        ]
    return Preview(markdown={"preview": markdown.format_table(list(columns), zip(*columns.values(), strict=True))})


def preview_recommendations(rows: pl.LazyFrame) -> Preview:
    numbers: dict[str, float] = {}
    first_picks = rows.filter(rank=1).group_by("side").agg(pl.len(), pl.mean("score")).sort("side").collect()
    for side, item_count, score in first_picks.iter_rows():
        numbers |= {f"items_with_{side}_pick": item_count, f"top_{side}_mean_score": round(score, 4)}
    return Preview(numbers)


def preview_model(importance: Mapping[str, float]) -> Preview:
    chart = build_bar_chart("What the model goes by", explanation.group_importance(importance), "{:.0%}")
    return Preview(markdown={"what_it_goes_by": chart.markdown})


def _format_comparison(comparison: MetricComparison) -> str:
    measure = comparison.measure
    # A unit on each tick would not fit.
    value_format, _, unit = measure.scale.value_format.partition(" ")
    chart = build_bar_chart(measure.title, list(comparison.bars.values()), value_format, axis_title=unit or None)
    return f"**{measure.title}.** {measure.description}\n\n{chart.markdown}"


def _format_calibration(points: list[tuple[float, float]], value_format: str) -> str:
    reference = "A perfect match"
    lines = {"Each tenth of the reviews": points, reference: [(x, x) for x, _ in (points[0], points[-1])]}
    return build_line_chart(
        "Calibration", lines, "Predicted", "How readers voted", value_format, reference=reference
    ).markdown


def preview_metrics(metrics: pl.DataFrame, is_synthetic: bool) -> Preview:
    """`metrics` are those of the candidate model, whether or not it is promoted."""
    rows = metrics.filter(IS_MODEL_SPLIT, ~pl.col("side").is_in(["funny", "cool"]))
    label_type = "share" if "auc" in rows["metric"] or "pairs" not in rows["metric"] else "count"
    model_rows = rows.filter(~pl.col("metric").str.contains(":"), ranker=MODEL_RANKER_NAME)
    preview = Preview(
        {
            metric if side == ALL_SIDES else f"{metric}_{side}": round(value, 4)
            for metric, side, value in model_rows.select("metric", "side", "value").iter_rows()
        }
    )
    preamble = ["**Synthetic data: these figures say nothing about real reviews.**"] if is_synthetic else []
    if verdict := build_verdict(metrics, label_type):
        paragraphs = [*preamble, *verdict.sentences.values(), *map(_format_comparison, verdict.comparisons)]
        preview.markdown["against_a_sort_by_votes"] = "\n\n".join(paragraphs)
    comparisons = compare_model(rows, label_type)
    paragraphs = [*preamble, f"Of this candidate model: {format_model_headline(comparisons)}"]
    for measure, comparison in comparisons.items():
        if comparison:
            # A longer label overlaps its value in Dagster's table.
            label = measure.metric if measure.side == ALL_SIDES else measure.side
            preview.numbers[f"{label}_lead_over_sorts"] = round(comparison.best_baseline.value, 4)
            paragraphs.append(_format_comparison(comparison))
    preview.markdown["against_simple_sorts"] = "\n\n".join(paragraphs)
    if len(points := explanation.get_calibration_points(rows, label_type)) > 1:
        preview.markdown["calibration"] = _format_calibration(points, "{:.0%}" if label_type == "share" else "{:.2f}×")
    return preview
