"""The scorers' contract, and models on disk."""

import builtins
import json
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from feature_support import build_features, build_online_features, train_model

from reviewrank_dagster import sample
from reviewrank_dagster.errors import DamagedFileError, ReviewrankError
from reviewrank_dagster.features.online import OnlineFeatureBuilder
from reviewrank_dagster.models import boosting, training
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.models.model import Model
from reviewrank_dagster.models.record import IncompatibleModelError
from reviewrank_dagster.models.scorer import HeuristicScorer, predict_target

TARGET = Target("helpful", "share")


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    return build_features(sample.generate(1200), tmp_path_factory.mktemp("features"))


@pytest.fixture(scope="module")
def model(reader):
    return train_model(reader, 40)


@pytest.fixture
def model_directory(model, tmp_path):
    model.save(tmp_path)
    return tmp_path


@pytest.mark.parametrize("is_starter", [True, False])
def test_a_scorer_takes_no_rows_unknown_values_and_any_column_order(is_starter, model, reader):
    scorer = HeuristicScorer() if is_starter else model
    rows = reader.read(scorer.input_columns)
    assert scorer.predict_margins(rows.clear(), "helpful").shape == (0,)
    unknown = rows.with_columns(city=pl.lit("Atlantis"), stars=pl.lit(None, pl.Float32), helpful_votes=None)
    assert np.isfinite(scorer.predict_margins(unknown, "helpful")).all()
    reordered = rows.select(reversed(rows.columns))
    assert (scorer.predict_margins(reordered, "helpful") == scorer.predict_margins(rows, "helpful")).all()


def test_predictions_are_calibrated_and_use_no_later_reviews(model, reader):
    rows = reader.read([*model.input_columns, "total_votes"]).filter(TARGET.is_voted)
    labels, weights = TARGET.get_labels_and_weights(rows)
    assert np.average(predict_target(model, rows, TARGET) - labels, weights=weights) == pytest.approx(0, abs=0.015)
    assert not model.uses_later_reviews


def test_a_saved_model_predicts_the_same_without_a_pickle(model, model_directory, reader):
    rows = reader.read(model.input_columns)
    assert {path.suffix for path in model_directory.iterdir()} == {".txt", ".json", ".npy", ".parquet"}
    assert (
        Model.load(model_directory).predict_margins(rows, "helpful") == model.predict_margins(rows, "helpful")
    ).all()


@pytest.mark.parametrize("name", ["helpful-2-0.txt", "helpful-words.npy", "model.json", "trained_texts.parquet"])
@pytest.mark.parametrize("kept_share", [0.5, 0, None])
def test_a_truncated_or_missing_file_is_named(model_directory, name, kept_share):
    path = model_directory / name
    content = path.read_bytes()
    path.unlink()
    if kept_share is not None:
        path.write_bytes(content[: int(kept_share * len(content))])
    with pytest.raises(DamagedFileError, match=name):
        Model.load(model_directory)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"feature_versions": {"stars": 2}}, "version 2 of the feature stars, .* computes version 1"),
        ({"feature_versions": {"term_score": 0}}, "version 0 of the feature term_score"),
        ({"features": ["removed"]}, "removed, .* computes no such feature"),
    ],
)
def test_a_model_of_another_feature_version_does_not_load(model_directory, change, message):
    record = json.loads((path := model_directory / "model.json").read_text())
    record["targets"]["helpful"] |= change
    path.write_text(json.dumps(record))
    with pytest.raises(IncompatibleModelError, match=message):
        Model.load(model_directory)


def test_a_model_of_stored_format_1_predicts_as_it_did(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "fixtures/format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")
    model = Model.load(tmp_path / "data/models/shop/v1")
    reviews = pl.read_parquet(tmp_path / "data/published/shop/current/reviews.parquet").drop("text_key")
    rows = build_features(reviews, tmp_path / "features").read(["review_id", *model.input_columns])
    rows = rows.join(pl.read_parquet(tmp_path / "expected/scores.parquet"), "review_id")
    assert len(rows) > 600
    np.testing.assert_allclose(predict_target(model, rows, TARGET), rows["predicted"], rtol=1e-12)
    builder = OnlineFeatureBuilder(tmp_path / "data/published/shop/current")
    new_rows = build_online_features(builder, reviews.head(5), columns=model.input_columns)
    builder.close()
    expected = new_rows.select("review_id").join(rows, "review_id", maintain_order="left")["predicted"]
    np.testing.assert_allclose(predict_target(model, new_rows, TARGET), expected, rtol=1e-12)


@pytest.mark.parametrize("kind", ["share", "count"])
def test_boosters_without_any_split_predict_the_mean_and_can_be_stored(kind, tmp_path):
    rows = pl.select(item_id=pl.int_range(300) // 5, stars=5, date=0, tiebreak=pl.int_range(300))
    matrix, labels = np.zeros((300, 2), np.float32), np.arange(300) % 4 / 4
    data = training.FoldData(0, Target("helpful", kind), rows, matrix, [], labels, np.ones(300))
    (tmp_path / "booster.txt").write_text(training._fit_booster(data, 12).text)
    margin = boosting.Booster.read(tmp_path / "booster.txt").predict_margins(matrix[:1])[0]
    assert margin == pytest.approx(np.log(3 / 5) if kind == "share" else 3 / 8)


def test_a_missing_openmp_library_gets_an_install_hint(monkeypatch):
    def fail_import(name, *arguments):
        raise OSError("libgomp.so.1: cannot open shared object file")

    with monkeypatch.context() as patch, pytest.raises(ReviewrankError, match="apt-get install libgomp1"):
        patch.setattr(builtins, "__import__", fail_import)
        boosting.import_lightgbm.__wrapped__()
