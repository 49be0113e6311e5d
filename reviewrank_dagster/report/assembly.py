"""Assembles one partition's report."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from reviewrank_dagster.models.labels import Target, get_targets
from reviewrank_dagster.report import (
    data_summary,
    explanation,
    item_details,
    item_payload,
    review_queue,
    rewarded_words,
)
from reviewrank_dagster.report.context import ReportContext
from reviewrank_dagster.report.excerpts import read_excerpts
from reviewrank_dagster.report.metric_labels import IS_MODEL_SPLIT, LABEL_DESCRIPTIONS, LABEL_SCALES
from reviewrank_dagster.report.model_comparison import compare_model, format_model_headline
from reviewrank_dagster.report.page import TEMPLATES, render_page
from reviewrank_dagster.report.payload_encoding import encode_json_array
from reviewrank_dagster.report.segments import SegmentTable, compare_segments
from reviewrank_dagster.report.served_predictions import evaluate_predictions, sample_predictions
from reviewrank_dagster.report.verdict import build_verdict

# Leaves 300 kB of the 5 MB limit for the markup, the styles and the scripts.
MAX_PAYLOAD_BYTES = 4_700_000
SCRIPTS = [
    TEMPLATES / "scripts" / f"{name}.js"
    for name in ("dom", "data", "reviews", "timeline", "item", "browse", "queue", "router")
]


@dataclass(frozen=True)
class Report:
    html: str
    item_count: int
    # The items that fit the size limit.
    included_item_count: int
    changed_pick_count: int
    doubtful_pick_count: int
    segment_table: SegmentTable | None


def _explain_model(
    context: ReportContext, metrics: pl.DataFrame, predictions: pl.DataFrame, target: Target
) -> dict[str, Any]:
    model_metrics = metrics.filter(IS_MODEL_SPLIT)
    partition_metrics = (
        model_metrics if context.partition.is_dataset_level else evaluate_predictions(predictions, target)
    )
    comparisons = compare_model(partition_metrics, target.kind)
    return {
        "verdict": build_verdict(metrics, target.kind),
        "comparisons": comparisons,
        "headline": format_model_headline(comparisons),
        "importance": explanation.group_importance(explanation.select_prefixed_metrics(model_metrics, "importance:")),
        "contrasts": explanation.compute_contrasts(predictions, target),
        "calibration": explanation.get_calibration_points(model_metrics, target.kind),
        "label_format": LABEL_SCALES[target.kind].value_format,
        "label_description": LABEL_DESCRIPTIONS[target.kind],
    }


def _load_excerpts(context: ReportContext, frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Reads the text of each `review_id` in `frames`. This is the report's only pass over the text column."""
    review_ids = pl.concat(frame["review_id"] for frame in frames).drop_nulls().unique()
    return read_excerpts(context.release_directory / "reviews.parquet", review_ids, item_payload.MAX_TEXT_LENGTH)


def _build_payload(
    context: ReportContext,
    items: pl.DataFrame,
    entries: pl.DataFrame,
    queue: review_queue.ReviewQueue,
    excerpts: pl.DataFrame,
) -> dict[str, Any]:
    """Returns the data that the page's scripts read."""
    encoded_queue = review_queue.encode_queue(queue, excerpts)
    hidden_ids = encode_json_array(pl.DataFrame({"review_id": context.pick_rules.hide}, {"review_id": pl.String}))
    max_bytes = MAX_PAYLOAD_BYTES - len(encoded_queue) - len(hidden_ids)
    return {
        **asdict(item_payload.encode_items(items, entries, excerpts, max_bytes)),
        "chunk_size": item_payload.CHUNK_SIZE,
        "queue": encoded_queue,
        "hidden_ids": hidden_ids,
        "queue_kinds": {
            name: {**asdict(kind), "count": queue.counts[name]} for name, kind in review_queue.QUEUE_KINDS.items()
        },
        "dataset": context.partition.dataset,
    }


def assemble_report(context: ReportContext) -> Report:
    target = get_targets(context.feature_reader.statistics)[0]
    reviews = data_summary.load_review_attributes(context)
    items = data_summary.summarize_items(context, reviews)
    picks = review_queue.load_picks(context, items)
    items = review_queue.add_doubtful_counts(items, picks)
    summary = data_summary.summarize_data(items)
    queue = review_queue.build_queue(context.scan_table("changes"), picks, items)
    detailed_items = item_details.add_details(item_payload.limit_items(items), reviews, context.scan_table("topics"))
    entries = item_details.select_list_entries(
        context, reviews, picks, detailed_items["item_id"], summary.voted_count > 0
    )
    if context.metrics is None:
        predictions, evidence = None, None
        excerpts = _load_excerpts(context, [entries, queue.entries])
    else:
        features = [*explanation.CONTRAST_LABELS, *rewarded_words.FEATURES]
        predictions = sample_predictions(context, reviews, items, target, features)
        word_sample = rewarded_words.sample_labelled_reviews(predictions, target)
        excerpts = _load_excerpts(context, [entries, queue.entries, word_sample])
        evidence = _explain_model(context, context.metrics, predictions, target)
        evidence["words"] = rewarded_words.find_rewarded_words(word_sample, excerpts)
    payload = _build_payload(context, detailed_items, entries, queue, excerpts)
    segment_table = compare_segments(context.segments, items, predictions, target)
    problem_count, problem_kinds = data_summary.summarize_problems(context.scan_table("problems"))
    changed_count, doubtful_count = queue.counts[review_queue.CHANGED], int(items["doubtful_count"].sum())
    html = render_page(
        TEMPLATES / "report.html",
        SCRIPTS,
        context=context,
        summary=summary,
        payload=payload,
        evidence=evidence,
        segment_table=segment_table,
        changed_count=changed_count,
        doubtful_count=doubtful_count,
        problem_count=problem_count,
        problem_kinds=problem_kinds,
    )
    return Report(html, len(items), payload["item_count"], changed_count, doubtful_count, segment_table)
