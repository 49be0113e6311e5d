"""Writes a dataset's `scores` and `recommendations`. Items whose inputs are unchanged keep their published order."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from operator import call
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import open_batch_writer, scan_parquet
from reviewrank_dagster.core.resource_limits import map_in_threads
from reviewrank_dagster.core.schemas import RECOMMENDATIONS, VOTE_COLUMNS
from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking.item_shards import list_shard_filters
from reviewrank_dagster.ranking.merit import Calibration, fit_calibration
from reviewrank_dagster.ranking.posterior import fit_prior
from reviewrank_dagster.ranking.predictions import PREDICTIONS_FILE
from reviewrank_dagster.ranking.reasons import add_reasons
from reviewrank_dagster.ranking.scores import (
    add_scores,
    get_predicted_column,
    get_prior_mean,
    get_score_column,
    select_score_columns,
)
from reviewrank_dagster.ranking.selection import PICK_SCHEMA, rank_items
from reviewrank_dagster.ranking.state import STATE_COLUMNS, STATE_FILE, load_calibration, save_calibration
from reviewrank_dagster.ranking.topics.annotation import ANNOTATION_SCHEMA
from reviewrank_dagster.ranking.topics.build import scan_annotations

BATCH_ROWS = 100_000
PICKS_FILE = "picks.parquet"
# What the state carries for the reasons, beside `STATE_COLUMNS`.
REASON_INPUTS = (*VOTE_COLUMNS, "word_count", "verified", "hours_used")
# What `rank_items` adds to a row.
RANKING_COLUMNS = tuple(
    name for name in STATE_COLUMNS if name not in ("review_id", "item_id", "date", "topic_mask", "is_junk")
)


def _scan_rows(predictions_directory: Path, topics_directory: Path, reviews_path: Path) -> pl.LazyFrame:
    """The three sources have one row per review with text, in the same order."""
    attributes = scan_parquet(reviews_path).filter(pl.col("text_key").is_not_null())
    parts = (
        scan_parquet(predictions_directory / PREDICTIONS_FILE).drop("position", "text_key", "input_hash"),
        scan_annotations(topics_directory).select(*ANNOTATION_SCHEMA),
        attributes.select("stars", "date", "incentivized", "verified", "hours_used"),
    )
    return pl.concat(parts, how="horizontal")


def _collect_contiguously(rows: pl.LazyFrame) -> pl.DataFrame:
    """Gathers are faster from one chunk. Copying one column at a time avoids holding the frame twice."""
    chunked = rows.collect(engine="streaming")
    return pl.DataFrame([chunked.drop_in_place(name).rechunk() for name in chunked.columns])


def _compute_fingerprints(rows: pl.DataFrame, targets: list[Target], settings: str) -> pl.Series:
    """Returns, per row, a hash of its own ranking inputs, those of its item's other reviews, and `settings`.

    It covers predictions and votes, not scores: on sites with vote counts, any delta shifts every score slightly.
    """
    inputs = rows.select(
        *("review_id", "item_id", "stars", "date", "incentivized", "is_junk", *VOTE_COLUMNS),
        *(name for name in ANNOTATION_SCHEMA if name != "signature"),
        *map(get_predicted_column, targets),
    )
    row_hashes = inputs.hash_rows(seed=pl.Series([settings]).hash().item())
    item_hash = pl.col("row_hash").bitwise_xor().over("item_index")
    # Unsigned arithmetic wraps. The factor keeps a single review's hash from cancelling its item's.
    return rows.select("item_index", row_hash=row_hashes).select(pl.col("row_hash") * 2 + item_hash).to_series()


def _load_previous_picks(release_directory: Path | None) -> pl.DataFrame:
    if release_directory is None:
        return pl.DataFrame(schema=PICK_SCHEMA)
    picks = scan_parquet(release_directory / "recommendations.parquet")
    return picks.select(pl.col(name).cast(dtype) for name, dtype in PICK_SCHEMA.items()).collect()


def _list_incumbents(previous_picks: pl.DataFrame, release_directory: Path | None) -> pl.DataFrame:
    """A pick that was pinned has not earned its rank, so it does not defend it."""
    pinned_ids = load_calibration(release_directory).rules.pin if release_directory else []
    return previous_picks.filter(~pl.col("review_id").is_in(pl.Series(pinned_ids, dtype=pl.String).implode()))


def _load_unchanged_rankings(rows: pl.DataFrame, release_directory: Path | None) -> list[pl.DataFrame]:
    """Returns `index` and `RANKING_COLUMNS` of the rows that the release ranked from the same inputs, if any."""
    if release_directory is None or not (release_directory / STATE_FILE).exists():
        return []
    is_in_range = pl.col("item_id").is_between(pl.lit(rows["item_id"].min()), pl.lit(rows["item_id"].max()))
    state = scan_parquet(release_directory / STATE_FILE).filter(is_in_range).select("fingerprint", *RANKING_COLUMNS)
    return [rows.lazy().select("index", "fingerprint").join(state, on="fingerprint").drop("fingerprint").collect()]


def _split_by_item(rows: pl.DataFrame) -> list[np.ndarray]:
    """Returns the `index` values of batches of whole items, of about `BATCH_ROWS` each. There is at least one."""
    ordered = rows.select("index", "item_index").sort("item_index")
    items = ordered["item_index"].to_numpy()
    boundaries = np.unique(np.searchsorted(items, items[BATCH_ROWS::BATCH_ROWS]))
    return np.split(ordered["index"].to_numpy(), boundaries[boundaries > 0])


def _add_pick_scores(picks: pl.DataFrame, rows: pl.DataFrame, targets: list[Target]) -> pl.DataFrame:
    """A funny or cool pick gets its score for that target."""
    reaction_scores = (pl.when(pl.col("side") == target.name).then(get_score_column(target)) for target in targets[1:])
    scored = picks.join(rows.select("review_id", *map(get_score_column, targets)), on="review_id")
    return scored.select(*PICK_SCHEMA, score=pl.coalesce(*reaction_scores, "score"))


def _find_unmatched_ids(rules: PickRules, rows: pl.LazyFrame) -> dict[str, list[str]]:
    """Returns the ids in `hide` and in `pin` that are not among those of `rows`, by setting name."""
    listed_ids = pl.Series([*rules.hide, *rules.pin], dtype=pl.String).implode()
    matched = set(rows.select("review_id").filter(pl.col("review_id").is_in(listed_ids)).collect().to_series())
    return {name: sorted(set(ids) - matched) for name, ids in (("hide", rules.hide), ("pin", rules.pin))}


@dataclass(frozen=True)
class ShardRanker:
    targets: list[Target]
    calibration: Calibration
    # JSON of whatever decides the ranking besides the rows. If it changes, every item is ranked again.
    settings: str
    previous_release: Path | None

    @cached_property
    def _previous_picks(self) -> pl.DataFrame:
        return _load_previous_picks(self.previous_release)

    @cached_property
    def _incumbents(self) -> pl.DataFrame:
        return _list_incumbents(self._previous_picks, self.previous_release)

    def rank_shard(self, shard: pl.LazyFrame) -> tuple[pl.DataFrame, pl.DataFrame, int]:
        """Returns the scored rows with `RANKING_COLUMNS`, their picks, and the number of items that were ranked."""
        rows = _collect_contiguously(shard).with_row_index().with_columns(item_index=pl.col("item_id").rank("dense"))
        rows = rows.with_columns(fingerprint=_compute_fingerprints(rows, self.targets, self.settings))
        incumbents, rankings = self._incumbents, _load_unchanged_rankings(rows, self.previous_release)
        is_changed = np.ones(len(rows), bool)
        for unchanged in rankings:
            is_changed[unchanged["index"].to_numpy()] = False

        def rank_batch(indices: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
            batch = rows[indices]
            batch_picks = incumbents.join(batch.select("item_id"), on="item_id", how="semi")
            ranked, picks = rank_items(batch, self.calibration, batch_picks, self.targets[1:])
            return ranked.select("index", *RANKING_COLUMNS), picks

        pick_parts = [self._previous_picks.join(rows.select("item_id").filter(~is_changed), on="item_id", how="semi")]
        changed = rows.select("index", "item_index").filter(is_changed)
        for ranked, picks in map_in_threads(rank_batch, _split_by_item(changed)):
            rankings.append(ranked)
            pick_parts.append(picks)
        ranked = pl.concat(rankings)
        rows = rows.drop("signature").hstack(ranked.drop("index")[ranked["index"].arg_sort()])
        return rows, _add_pick_scores(pl.concat(pick_parts), rows, self.targets), changed["item_index"].n_unique()


def _sort_scores(rows: pl.DataFrame) -> pl.DataFrame:
    order = rows.select(pl.arg_sort_by(pl.col("item_index").cast(pl.Int64) * 2**32 + pl.col("rank"))).to_series()
    return select_score_columns(rows)[order]


def write_scores(
    predictions_directory: Path,
    topics_directory: Path,
    reviews_path: Path,
    targets: list[Target],
    rules: PickRules,
    pick_count: int,
    output_directory: Path,
    previous_release: Path | None = None,
    code_version: str = "",
) -> dict[str, Any]:
    """Writes `scores.parquet`, the ranking state and the picks. A new `code_version` ranks every item again."""
    predictions = scan_parquet(predictions_directory / PREDICTIONS_FILE)
    priors = {target.name: fit_prior(predictions, target, get_prior_mean(target)) for target in targets}
    rows = add_scores(_scan_rows(predictions_directory, topics_directory, reviews_path), targets, priors)
    scores = rows.select("stars", "predicted", "score").collect()
    calibration, scored_count = fit_calibration(scores, targets[0], rules, pick_count), len(scores)
    del scores
    settings = json.dumps([code_version, rules.model_dump(), pick_count, [prior.strength for prior in priors.values()]])
    ranker, pick_parts, ranked_item_count = ShardRanker(targets, calibration, settings, previous_release), [], 0
    with (
        open_batch_writer(output_directory / STATE_FILE) as write_state,
        open_batch_writer(output_directory / "scores.parquet", is_published=True) as write_sorted_scores,
    ):
        for is_in_shard in list_shard_filters(predictions):
            shard, picks, item_count = ranker.rank_shard(rows.filter(is_in_shard))
            state = shard.select(*STATE_COLUMNS, *REASON_INPUTS, "fingerprint")
            list(map_in_threads(call, (partial(write_state, state), partial(write_sorted_scores, _sort_scores(shard)))))
            pick_parts.append(picks)
            ranked_item_count += item_count
            del shard, state
    picks = pl.concat(pick_parts).sort("item_id", "side", "rank")
    picks.write_parquet(output_directory / PICKS_FILE, compression="lz4")
    save_calibration(calibration, output_directory)
    return {
        "priors": {name: asdict(prior) for name, prior in priors.items()},
        "scored_reviews": scored_count,
        "items": picks["item_id"].n_unique(),
        "unmatched_ids": _find_unmatched_ids(rules, predictions),
        "items_ranked": ranked_item_count,
    }


def build_recommendations(scores_directory: Path, topics_directory: Path, targets: list[Target]) -> pl.DataFrame:
    """Returns the `recommendations` table: the picks that `write_scores` selected, with their reasons."""
    paths = (scores_directory / PICKS_FILE, scores_directory / STATE_FILE, topics_directory / "topics.parquet")
    parts = []
    for is_in_shard in list_shard_filters(scan_parquet(scores_directory / STATE_FILE)):
        picks, state, topics = pl.collect_all([scan_parquet(path).filter(is_in_shard) for path in paths])
        parts.append(add_reasons(picks, state, topics, targets))
    return pl.concat(parts).cast({"side": pl.String}).select(*RECOMMENDATIONS.schema)
