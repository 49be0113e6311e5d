"""Which model serves."""

import shutil

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from shop_fixtures import SHOP_SETTINGS
from support import REFRESH, TRAIN, read_published_table, run_assets, update_dataset, write_dataset

from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.models import training
from reviewrank_dagster.storage import registry, releases


def list_serving_models(dataset):
    return read_published_table(dataset, "scores")["model"].unique().to_list()


def read_decision(dataset, partition_key="shop__all__all"):
    return registry.read_registry(dataset).decisions[partition_key]


def invert_training_votes(monkeypatch, share):
    fit_model = training.fit_model
    inverted = pl.when(pl.int_range(pl.len()) % 100 < 100 * share).then(pl.col("total_votes") - pl.col("helpful_votes"))
    votes = inverted.otherwise("helpful_votes").alias("helpful_votes")
    monkeypatch.setattr(
        training, "fit_model", lambda rows, *args, **kwargs: fit_model(rows.with_columns(votes), *args, **kwargs)
    )


@pytest.mark.parametrize("votes", ["none", "few", "all alike"])
def test_without_enough_to_learn_from_the_starter_serves_and_is_not_constant(data_directory, sample_reviews, votes):
    reviews = {
        "none": sample_reviews.head(500).drop("helpful_votes", "total_votes"),
        "few": sample_reviews.head(30),
        "all alike": sample_reviews.head(500).with_columns(helpful_votes=6, total_votes=6),
    }[votes]
    run_assets(dataset := write_dataset(data_directory, reviews))
    assert list_serving_models(dataset) == ["starter v1"]
    assert read_published_table(dataset, "scores")["predicted"].n_unique() > 20
    assert releases.scan_all_metrics(dataset).filter(ranker="reviewrank").collect().is_empty()


def test_a_dataset_left_without_any_text_gives_empty_tables(data_directory, sample_reviews):
    reviews = sample_reviews.head(21).with_columns(text=pl.when(pl.int_range(pl.len()) == 0).then("text"))
    run_assets(
        dataset := write_dataset(data_directory, reviews, settings=f'exclude_reviews = ["{reviews["review_id"][0]}"]')
    )
    assert len(read_published_table(dataset, "reviews")) == 20
    assert all(read_published_table(dataset, table).is_empty() for table in ("scores", "recommendations"))


def test_a_dataset_can_borrow_anothers_model(shop, sample_reviews):
    unvoted = sample_reviews.head(100).drop("helpful_votes", "total_votes")
    run_assets(dataset := write_dataset(shop.data_directory, unvoted, "new", settings='model_from = "shop"'))
    assert list_serving_models(dataset) == ["shop v1"]
    (dataset.raw / "dataset.toml").write_text('model_from = "nothing"')
    with pytest.raises(ReviewrankError, match="model_from names 'nothing'"):
        run_assets(dataset, REFRESH)


def test_a_city_is_served_by_its_own_model_only_where_that_wins(data_directory, sample_reviews):
    # Kyoto's hotel guests like the opposite, and they are too few for a short training to find that out.
    is_kyoto = (pl.col("city") == "Kyoto") & (pl.col("categories") == "Hotels")
    reviews = sample_reviews.with_columns(
        helpful_votes=pl.when(is_kyoto).then(pl.col("total_votes") - pl.col("helpful_votes")).otherwise("helpful_votes")
    )
    dataset = write_dataset(data_directory, reviews, settings="max_training_reviews = 1000\ntrees = 10")
    run_assets(dataset, partition="shop__kyoto__hotels")
    served = read_published_table(dataset, "scores").join(reviews, on="review_id").select(is_kyoto, "model").unique()
    assert sorted(served.rows()) == [(False, "shop v1"), (True, "shop v1 for Hotels in Kyoto")]
    assert "for Hotels in Kyoto" not in str(releases.list_releases(dataset)[0].record)


def test_a_city_like_the_others_keeps_the_datasets_model(shop):
    assert run_assets(shop, TRAIN, "shop__lisbon__all")["model"].metadata["trained"]
    assert not read_decision(shop, "shop__lisbon__all").accepted and list_serving_models(shop) == ["shop v1"]


def test_a_first_model_that_loses_to_a_simple_sort_is_not_published(data_directory, shop_reviews, monkeypatch):
    invert_training_votes(monkeypatch, 1)
    run_assets(dataset := write_dataset(data_directory, shop_reviews, settings=SHOP_SETTINGS))
    assert "loses to a simple sort" in read_decision(dataset).reason
    assert list_serving_models(dataset) == ["starter v1"]


def test_a_cached_candidate_is_compared_again_each_time(data_directory, sample_reviews, monkeypatch):
    votes = pl.when(pl.col("text").str.contains("sister|friends")).then(9).otherwise(4)
    dataset = write_dataset(
        data_directory,
        sample_reviews.head(3000).with_columns(helpful_votes=votes, total_votes=10),
        settings="trees = 20",
    )
    with monkeypatch.context() as patch:
        invert_training_votes(patch, 0.45)
        update_dataset(dataset)
    (dataset.raw / "dataset.toml").write_text("trees = 21")
    update_dataset(dataset)
    assert list_serving_models(dataset) == ["shop v2"]

    # The earlier setting's worse model is still cached and kept.
    (dataset.raw / "dataset.toml").write_text("trees = 20")
    update_dataset(dataset)
    assert "clearly behind v2" in read_decision(dataset).reason and list_serving_models(dataset) == ["shop v2"]
    shutil.rmtree(dataset.models)
    update_dataset(dataset)
    assert list_serving_models(dataset) == ["shop v1"]


def test_run_trains_only_for_new_votes_or_settings_and_a_restore_holds_until_retrain(shop, sample_reviews, cli):
    def add_reviews(start, count):
        write_dataset(
            shop.data_directory, sample_reviews.slice(start, count).drop("categories"), file=f"{start}.parquet"
        )
        update_dataset(shop)
        return list_serving_models(shop)

    assert add_reviews(1500, 15) == ["shop v1"]
    expected = read_published_table(shop, "scores").select("review_id", "predicted", "model")
    update_dataset(shop, retrain=True)
    assert list_serving_models(shop) == ["shop v2"]
    cli("restore", "shop", "v1")
    assert_frame_equal(read_published_table(shop, "scores").select(expected.columns), expected, check_row_order=False)
    assert add_reviews(1515, 200) == ["shop v1"]
    run_assets(shop)
    assert list_serving_models(shop) == ["shop v1"] and "was restored" in read_decision(shop).reason
    assert "shop v3" in cli("run", "--retrain").stdout
    assert add_reviews(1715, 200) == ["shop v4"]
