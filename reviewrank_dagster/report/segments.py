"""Compares a dataset's cities and categories."""

from dataclasses import dataclass

import polars as pl

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.report.comparison import MIN_SAMPLE_SIZE
from reviewrank_dagster.report.data_summary import summarize_data
from reviewrank_dagster.report.excerpts import MAX_NAME_LENGTH
from reviewrank_dagster.report.metric_labels import SHARE
from reviewrank_dagster.report.served_predictions import evaluate_headline

MAX_SEGMENTS = 50


@dataclass(frozen=True)
class SegmentTable:
    """Formatted cells, for both the report and Dagster's UI."""

    title: str
    header: list[str]
    rows: list[list[str]]
    has_accuracy: bool


def _format_accuracy(predictions: pl.DataFrame, target: Target) -> list[str]:
    if estimates := evaluate_headline(predictions, target):
        headline, lead = estimates
        low, high = lead.interval
        if low is not None and high is not None and headline.n >= MIN_SAMPLE_SIZE:
            lead_text = "{} ({} to {})".format(*map(SHARE.format_difference, (lead.value, low, high)))
            return [SHARE.format_value(headline.value), lead_text]
    return ["too little data", ""]


def _format_row(segment: Partition, items: pl.DataFrame, predictions: pl.DataFrame | None, target: Target) -> list[str]:
    """Returns no cells for a segment without items."""
    items = items.filter(segment.build_filter())
    if items.is_empty():
        return []
    summary = summarize_data(items)
    cells = [
        segment.title[:MAX_NAME_LENGTH],
        f"{summary.item_count:,}",
        f"{summary.review_count:,}",
        f"{summary.mean_stars:.2f}" if summary.mean_stars else "",
        f"{summary.voted_count / summary.review_count:.0%}",
        f"{items['doubtful_count'].sum():,}",
    ]
    if predictions is not None:
        cells += _format_accuracy(predictions.filter(pl.col("item_id").is_in(items["item_id"].implode())), target)
    return cells


def compare_segments(
    segments: list[Partition], items: pl.DataFrame, predictions: pl.DataFrame | None, target: Target
) -> SegmentTable | None:
    """`items` come from `summarize_items`, with `doubtful_count`. `predictions` is None without a trained model."""
    segments = segments[:MAX_SEGMENTS]
    rows = [
        row for row in map_in_threads(lambda segment: _format_row(segment, items, predictions, target), segments) if row
    ]
    if not rows:
        return None
    title, heading = {
        (True, True): ("Cities and categories", "City or category"),
        (True, False): ("Cities", "City"),
        (False, True): ("Categories", "Category"),
    }[any(segment.city for segment in segments), any(segment.category for segment in segments)]
    header = [heading, "Items", "Reviews", "Rating", "With votes", "Doubtful picks"]
    if predictions is not None:
        header += ["Right order", "Lead over the best simple sort"]
    return SegmentTable(title, header, rows, predictions is not None)
