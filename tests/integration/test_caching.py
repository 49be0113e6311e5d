"""An asset is built again only when its data, code or settings changed."""

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from shop_fixtures import SHOP_SETTINGS
from support import REFRESH, read_published_table, run_assets, update_dataset, write_dataset

from reviewrank_dagster.core.table_files import list_segment_paths
from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.data_directory import DataDirectory


def list_built(artifacts):
    return {name for name, artifact in artifacts.items() if not artifact.is_reused}


def test_only_what_changed_is_built(shop):
    (shop.raw / "reviews.parquet").touch()
    assert list_built(run_assets(shop)) == set()
    assert not update_dataset(shop)
    built = list_built(run_assets(shop, picks_per_side=2))
    assert "recommendations" in built and not built & {"reviews", "features", "model", "metrics", "predictions"}
    assert read_published_table(shop, "recommendations")["rank"].max() == 2
    # An override lasts for one run.
    assert update_dataset(shop)
    assert read_published_table(shop, "recommendations")["rank"].max() == 5


def test_an_incremental_run_measures_only_new_text_and_equals_one_from_scratch(
    shop, shop_reviews, sample_reviews, tmp_path
):
    edited = shop_reviews.head(1).with_columns(text=pl.lit("Edited on a second visit, and now much shorter."))
    update = pl.concat([edited, sample_reviews.slice(1500, 20).drop("categories")])
    incremental = run_assets(write_dataset(shop.data_directory, update, file="update.parquet"))
    assert incremental["text_features"].metadata["texts_measured"] == len(update.join(shop_reviews, "text", "anti"))

    fresh = write_dataset(DataDirectory.locate(tmp_path / "fresh"), shop_reviews, settings=SHOP_SETTINGS)
    from_scratch = run_assets(write_dataset(fresh.data_directory, update, file="update.parquet"))
    for table in ("reviews", "features"):
        assert_frame_equal(
            *(read_published_table(dataset, table) for dataset in (shop, fresh)),
            check_row_order=False,
            check_exact=True,
        )
    paths = list(incremental["model"].directory.glob("helpful-*"))
    assert paths and all(
        path.read_bytes() == (from_scratch["model"].directory / path.name).read_bytes() for path in paths
    )


def test_the_reviews_view_equals_the_export_and_never_pairs_a_review_with_another_text(shop, sample_reviews):
    write_dataset(shop.data_directory, sample_reviews.slice(1500, 5).drop("categories"), file="more.parquet")
    update_dataset(shop)
    with duckdb.connect(shop.data_directory.root / "reviewrank.duckdb", read_only=True) as db:
        db.execute("set timezone = 'UTC'")
        assert_frame_equal(db.sql("from shop.reviews").pl(), read_published_table(shop, "reviews"))
        first_path, second_path = list_segment_paths(shop.published / "current" / "reviews.parquet")
        first_path.rename(second_path.with_stem(f"{second_path.stem}0"))
        with pytest.raises(duckdb.Error, match="new release"):
            db.sql("select review_id, text from shop.reviews").fetchall()


def test_old_releases_are_pruned_while_an_analyst_keeps_the_views_open(shop, sample_reviews):
    update_dataset(shop)
    with duckdb.connect(shop.data_directory.root / "reviewrank.duckdb", read_only=True) as db:
        for size in range(1501, 1504):
            run_assets(
                write_dataset(
                    shop.data_directory, sample_reviews.slice(size - 1, 1).drop("categories"), file=f"{size}.parquet"
                ),
                REFRESH,
            )
            assert db.execute("select count(*) from shop.scores join shop.reviews using (review_id)").fetchone() == (
                size,
            )
        run_assets(write_dataset(shop.data_directory, sample_reviews.head(50), name="another shop"))
        assert db.execute("select count(*) > 0 from shop.metrics").fetchone() == (True,)
    assert len(releases.list_releases(shop)) == releases.KEPT_RELEASES
    assert len(list(shop.cache.glob("*/reviews/*"))) == 1
