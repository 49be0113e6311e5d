"""Writes a dataset's topics and review annotations, reusing the previous output for the lists that did not change."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import gather_lazily, scan_parquet, write_table
from reviewrank_dagster.core.resource_limits import get_thread_count, map_in_threads
from reviewrank_dagster.core.schemas import TOPICS
from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.ranking.sides import LIST_KEY, classify_side, compute_age_days, is_excluded
from reviewrank_dagster.ranking.topics.annotation import (
    ANNOTATION_SCHEMA,
    MAX_DISCOVERY_REVIEWS,
    annotate_shard,
    compute_discovery_bytes,
    sort_newest_first,
)
from reviewrank_dagster.ranking.topics.background import Background, build_sample_filter, fit_background
from reviewrank_dagster.ranking.topics.discovery import TERM_SCHEMA, TOPIC_COUNT
from reviewrank_dagster.ranking.topics.shard_files import FileSlice, ShardFiles, read_shard, write_shards

SHARD_ROWS = 20_000
# Fewer pending rows get smaller shards, so that the threads finish together.
MIN_SHARD_ROWS, SHARDS_PER_THREAD = 1000, 3
# A list's terms are discovered again once this share of its reviews is new. Until then only the counts change.
REDISCOVERY_SHARE = 0.05
# The background is fitted again, and every list with it, once the dataset's size has changed by this share.
BACKGROUND_REFIT_SHARE = 0.2
BACKGROUND_FILE, ANNOTATIONS_FILE, TERMS_FILE = "background.npz", "annotations.parquet", "terms.parquet"


def _read_rows(reviews_path: Path, items_path: Path, rules: PickRules) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the reviews that have text, without it, and their lists. `input_hash` covers what annotation reads."""
    col = pl.col
    rows = (
        scan_parquet(reviews_path)
        .select("review_id", "item_id", "text_key", "date", "stars", col("incentivized").fill_null(False))
        .with_row_index("row_index")
        .with_columns(side=classify_side(col("stars"), rules), age_days=compute_age_days())
        .filter(col("text_key").is_not_null())
        .with_columns(
            is_quotable=~is_excluded(rules, col("incentivized")), exclude_incentivized=rules.exclude_incentivized
        )
        .drop("stars", "age_days")
        .collect()
    )
    name = pl.concat_str(
        "item_id", "item_name", "city", col("categories").list.join(" "), separator=" ", ignore_nulls=True
    )
    descriptions = scan_parquet(items_path).select("item_id", item_description=name).collect()
    lists = rows.select(LIST_KEY).unique().sort(LIST_KEY).with_row_index("list_index")
    lists = lists.join(descriptions, on="item_id", how="left", maintain_order="left")
    rows = rows.join(lists, on=LIST_KEY, maintain_order="left")
    input_hash = rows.drop("row_index", "list_index").hash_rows()
    return rows.drop("item_description", "item_id").with_columns(input_hash=input_hash), lists


def _plan_work(rows: pl.DataFrame, lists: pl.DataFrame, previous_directory: Path | None) -> pl.DataFrame:
    """Adds `previous_index`, `needs_discovery` (per list), `is_pending` (to be annotated) and `is_discovered`.

    `is_discovered` says that the review existed when its list's terms were last discovered.
    """
    col = pl.col
    if previous_directory:
        stored = scan_parquet(previous_directory / ANNOTATIONS_FILE)
    else:
        stored = rows.clear().lazy().with_columns(item_id=pl.lit(""), is_discovered=True)
    previous = stored.select("input_hash", "is_discovered", *LIST_KEY).with_row_index("previous_index").collect()
    shrunk_lists = lists.join(previous.join(rows, on="input_hash", how="anti"), on=LIST_KEY, how="semi")["list_index"]
    matches = previous.select("input_hash", "previous_index", "is_discovered")
    new_count = col("is_discovered").fill_null(False).not_().sum().over("list_index")
    return (
        rows.join(matches, on="input_hash", how="left", maintain_order="left")
        .with_columns(
            needs_discovery=col("list_index").is_in(shrunk_lists.implode())
            | (new_count > REDISCOVERY_SHARE * pl.len().over("list_index").clip(upper_bound=MAX_DISCOVERY_REVIEWS))
        )
        .with_columns(
            is_pending=col("needs_discovery") | col("previous_index").is_null(),
            is_discovered=col("needs_discovery") | col("is_discovered").fill_null(False),
        )
    )


def _build_topics_table(terms: pl.DataFrame, annotations: pl.LazyFrame) -> pl.DataFrame:
    """An item's unrated reviews give its "overall" topics, provided that it has no other reviews."""
    col = pl.col
    bits = range(TOPIC_COUNT)
    counts = annotations.group_by(LIST_KEY).agg(
        ((col("topic_mask") & 2**bit) > 0).sum().alias(str(bit)) for bit in bits
    )
    counts = counts.filter((col("side") != "unrated") | (pl.len().over("item_id") == 1))
    return (
        terms.filter(col("bit") < TOPIC_COUNT)
        .join(counts.collect(), on=LIST_KEY)
        .sort(*LIST_KEY, "bit")
        .with_columns(
            col("side").cast(pl.String).replace("unrated", "overall"),
            rank=col("bit") + 1,
            review_count=pl.coalesce(pl.when(col("bit") == bit).then(str(bit)) for bit in bits),
        )
        .select(col(name).cast(dtype) for name, dtype in TOPICS.schema.items())
    )


def _load_reusable_background(previous_directory: Path | None, review_count: int) -> Background | None:
    if previous_directory is None or not (previous_directory / BACKGROUND_FILE).exists():
        return None
    background = Background.load(previous_directory / BACKGROUND_FILE)
    is_current = abs(review_count - background.review_count) <= BACKGROUND_REFIT_SHARE * background.review_count
    return background if is_current else None


def _load_reusable_terms(rows: pl.DataFrame, list_keys: pl.DataFrame, previous_directory: Path | None) -> pl.DataFrame:
    """Returns the stored terms of the lists that are not discovered again."""
    if previous_directory is None:
        return pl.DataFrame(schema=TERM_SCHEMA)
    kept_lists = list_keys[rows["list_index"].filter(~rows["needs_discovery"]).unique()]
    return scan_parquet(previous_directory / TERMS_FILE).collect().join(kept_lists, on=LIST_KEY).select(*TERM_SCHEMA)


def _write_annotations(
    rows: pl.DataFrame, new: list[pl.DataFrame], previous_directory: Path | None, path: Path
) -> None:
    """Writes `rows`, each with its annotations from `new` (by `row_index`) or else from the previous output."""
    stored = (
        scan_annotations(previous_directory).collect() if previous_directory else pl.DataFrame(schema=ANNOTATION_SCHEMA)
    )
    new_row_indices = pl.concat([rows["row_index"].clear(), *(part["row_index"] for part in new)])
    indices = (
        rows["previous_index"].clone().scatter(rows["is_pending"].arg_true(), len(stored) + new_row_indices.arg_sort())
    )
    annotations = gather_lazily(pl.concat(part.select(*ANNOTATION_SCHEMA) for part in (stored, *new)), indices)
    keys = rows.lazy().select("review_id", *LIST_KEY, "input_hash", "is_discovered")
    write_table(pl.concat([keys, annotations], how="horizontal"), path)


def _select_pending_rows(rows: pl.DataFrame, needs_background: bool) -> pl.DataFrame:
    """Adds `is_background`, which marks the sample to fit it on, and `shard`, which groups whole lists.

    A list larger than a shard keeps only its newest reviews there. The others overflow into negative shards.
    """
    col = pl.col
    pending = rows.drop("input_hash", "previous_index", "is_pending", "is_discovered").filter(rows["is_pending"])
    large_lists = sort_newest_first(pending.lazy().with_row_index().filter(pl.len().over("list_index") > SHARD_ROWS))
    overflow = large_lists.filter(pl.int_range(pl.len()).over("list_index") >= MAX_DISCOVERY_REVIEWS).select("index")
    overflow_indices = overflow.collect().to_series().sort().to_numpy()
    list_indices = pending["list_index"].to_numpy()
    list_sizes = np.bincount(np.delete(list_indices, overflow_indices))
    shard_size = min(len(pending) // (SHARDS_PER_THREAD * get_thread_count()) + MIN_SHARD_ROWS, SHARD_ROWS)
    shards = ((np.cumsum(list_sizes) - list_sizes) // shard_size)[list_indices]
    shards[overflow_indices] = -1 - np.arange(len(overflow_indices)) // SHARD_ROWS
    return pending.with_columns(
        needs_discovery=col("needs_discovery") & pl.Series(shards >= 0),
        shard=shards,
        is_background=build_sample_filter() if needs_background else pl.lit(False),
    )


def _annotate_shards(
    shards: ShardFiles, lists: pl.DataFrame, background: Background, known_terms: pl.DataFrame
) -> tuple[list[pl.DataFrame], pl.DataFrame]:
    """Returns the annotations of each shard, and `known_terms` extended with the shards' terms."""

    def process_shard(known_terms: pl.DataFrame, slices: list[FileSlice]) -> tuple[pl.DataFrame, pl.DataFrame]:
        shard = read_shard(slices)
        shard = shard.with_columns(lists["item_description"].gather(shard["list_index"]))
        return annotate_shard(shard, background, known_terms, compute_discovery_bytes(len(lists)))

    annotations = []
    # The overflow shards need the terms that the others discover.
    for is_overflow in (False, True):
        selected = [slices for shard, slices in shards.items() if (shard < 0) == is_overflow]
        results = list(map_in_threads(partial(process_shard, known_terms), selected))
        annotations += [shard_annotations for shard_annotations, _ in results]
        known_terms = pl.concat([known_terms, *(terms for _, terms in results)])
    return annotations, known_terms


def write_topics(
    reviews_path: Path,
    items_path: Path,
    rules: PickRules,
    output_directory: Path,
    temp_directory: Path,
    previous_directory: Path | None = None,
) -> dict[str, int]:
    """Writes `topics.parquet`, and the files that `scan_annotations` and the next call read. Returns counts."""
    rows, lists = _read_rows(reviews_path, items_path, rules)
    list_keys = lists.select("list_index", *LIST_KEY)
    background = _load_reusable_background(previous_directory, len(rows))
    # Stored annotations are valid only with the background that produced them.
    reusable_directory = previous_directory if background else None
    rows = _plan_work(rows, lists, reusable_directory)
    annotations, terms = list[pl.DataFrame](), _load_reusable_terms(rows, list_keys, reusable_directory)
    pending_count = int(rows["is_pending"].sum())
    if pending_count:
        shards, sample = write_shards(reviews_path, _select_pending_rows(rows, not background), temp_directory)
        rows = rows.drop("text_key", "date")
        background = background or fit_background(sample, rows.group_by("side").len())
        annotations, terms = _annotate_shards(shards, lists, background, terms)

    rows = rows.with_columns(lists["item_id"].gather(rows["list_index"]))
    _write_annotations(rows, annotations, reusable_directory, output_directory / ANNOTATIONS_FILE)
    terms = terms.join(list_keys, on="list_index")
    topics = _build_topics_table(terms, scan_parquet(output_directory / ANNOTATIONS_FILE))
    terms.sort("list_index", "bit").drop("list_index").write_parquet(output_directory / TERMS_FILE, compression="lz4")
    topics.write_parquet(output_directory / "topics.parquet", compression="snappy")
    if background:
        background.save(output_directory / BACKGROUND_FILE)
    return {
        "topics": len(topics),
        "items_with_topics": topics["item_id"].n_unique(),
        "reviews_annotated": pending_count,
    }


def scan_annotations(topics_directory: Path) -> pl.LazyFrame:
    """One row per review with text, in the order of `reviews`: `review_id` and the columns of `ANNOTATION_SCHEMA`."""
    return scan_parquet(topics_directory / ANNOTATIONS_FILE).select("review_id", *ANNOTATION_SCHEMA)
