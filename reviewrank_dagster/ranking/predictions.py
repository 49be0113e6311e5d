"""Writes each review's predictions, reusing the previous output for rows whose model and model inputs are unchanged."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from reviewrank_dagster.core.database import scan_parquet, write_batches
from reviewrank_dagster.features.reader import FeatureReader
from reviewrank_dagster.features.terms import TERM_IDS, TITLE_TERM_IDS
from reviewrank_dagster.features.text_store import ADDRESS, CONTENT_KEY
from reviewrank_dagster.features.words import WORD_IDS
from reviewrank_dagster.models.labels import Target, get_targets
from reviewrank_dagster.models.routing import ModelRouter
from reviewrank_dagster.ranking.scores import (
    JUNK_INPUTS,
    PASSTHROUGH_COLUMNS,
    compute_predictions,
    get_predicted_column,
    is_junk,
)

PREDICTIONS_FILE, MODEL_FILE = "predictions.parquet", "model.json"
TOKEN_COLUMNS = (WORD_IDS, TERM_IDS, TITLE_TERM_IDS)


def _load_previous_predictions(directory: Path | None, model_identity: str, targets: list[Target]) -> pl.DataFrame:
    """Returns `input_hash` and the prediction columns, sorted by hash. Empty unless `model_identity` is the same."""
    schema = {"input_hash": pl.UInt64()} | {get_predicted_column(target): pl.Float64() for target in targets}
    if directory is None or (directory / MODEL_FILE).read_text(encoding="utf-8") != model_identity:
        return pl.DataFrame(schema=schema)
    return scan_parquet(directory / PREDICTIONS_FILE).select(*schema).sort("input_hash").collect().rechunk()


def write_predictions(
    features: FeatureReader,
    router: ModelRouter,
    model_key: object,
    output_directory: Path,
    previous_directory: Path | None = None,
) -> dict[str, int]:
    """Writes one row per review with text, in the order of `reviews`. `model_key` is JSON that identifies `router`."""
    targets = get_targets(features.statistics)
    model_identity = json.dumps([model_key, [[target.name, target.kind] for target in targets]], sort_keys=True)
    previous = _load_previous_predictions(previous_directory, model_identity, targets)
    previous_hashes = previous["input_hash"].to_numpy()
    # `CONTENT_KEY` stands in for the large token columns, which are read only for the rows to predict.
    token_columns = [name for name in router.input_columns if name in TOKEN_COLUMNS]
    hashed_columns = [CONTENT_KEY, *(name for name in router.input_columns if name not in TOKEN_COLUMNS)]
    predicted_counts = []

    def predict_batch(batch: pl.DataFrame) -> pl.DataFrame:
        batch = batch.filter(pl.col("text_key").is_not_null())
        batch = batch.with_columns(model_number=router.get_model_indices(batch["item_id"]))
        # A Polars upgrade changes these hashes, which only makes every row count as changed.
        hashes = batch.select(*hashed_columns, "model_number").hash_rows().to_numpy()
        indices = np.searchsorted(previous_hashes, hashes)
        is_known = indices < len(previous_hashes)
        is_known[is_known] = previous_hashes[indices[is_known]] == hashes[is_known]
        predictions, pending = previous.drop("input_hash")[indices[is_known]], batch.filter(~is_known)
        if len(pending):
            pending = features.add_columns(pending, token_columns)
            predictions = pl.concat([compute_predictions(pending, router, targets), predictions])
            predictions = predictions[np.argsort(np.argsort(is_known, kind="stable"))]
        predicted_counts.append(len(pending))
        return batch.select("review_id", *PASSTHROUGH_COLUMNS, "word_count", is_junk=is_junk()).with_columns(
            *predictions, model=pl.Series(router.names).gather(batch["model_number"]), input_hash=hashes
        )

    columns = ("review_id", ADDRESS, *PASSTHROUGH_COLUMNS, *JUNK_INPUTS, *hashed_columns)
    write_batches(features.map(predict_batch, columns), output_directory / PREDICTIONS_FILE)
    (output_directory / MODEL_FILE).write_text(model_identity, encoding="utf-8")
    return {"reviews_predicted": sum(predicted_counts)}
