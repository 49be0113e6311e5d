"""The reader as the commands and the pipeline use it."""

import polars as pl
from reading_support import SAMPLES, write_input

from reviewrank_dagster.features.catalog import FEATURES


def test_inspect_shows_the_mapping_and_the_problems(cli, tmp_path):
    directory = write_input(
        tmp_path, {"r.csv": "Review,Likes,Colour\nGood.,3,red\nBad.,\x1b[31mmany,\n", "s.csv": "body\nFine.\n"}
    )
    output = " ".join(cli("inspect", directory).stdout.split())
    assert "helpful_votes Likes 3 |" in output and "Not used: Colour" in output
    assert "s.csv item_id the file's path s text body Fine." in output and "Rows read: 3. Reviews: 3." in output
    assert "cannot be read (r.csv, row 2:" in output and "\x1b" not in output


def test_yelp_gives_all_of_ghenais_features(cli, tmp_path):
    cli("run", SAMPLES / "yelp-2022" / "input", "--name", "yelp")
    cli("export", "yelp", "features", "-o", tmp_path / "features.parquet")
    features = pl.read_parquet(tmp_path / "features.parquet")
    filled = [
        id_ for feature in FEATURES if feature.ghenai and features[feature.name].count() for id_ in feature.ghenai
    ]
    assert len(set(filled)) == 32


def test_new_reviews_may_lack_a_column_that_the_settings_name(cli, sample_copy, tmp_path):
    (sample_copy.raw / "dataset.toml").write_text('[columns]\ntext = "Meinung"\nhelpful_votes = "Ja"\n')
    directory = write_input(tmp_path, {"new.csv": "review_id;Meinung\nn1;Clean rooms and a quiet street.\n"})
    cli("score", sample_copy.name, directory, "-o", tmp_path / "scores.parquet")
    assert pl.read_parquet(tmp_path / "scores.parquet")["review_id"].to_list() == ["n1"]
