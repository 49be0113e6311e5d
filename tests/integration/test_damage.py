"""A truncated or deleted file is rebuilt, or named."""

import os

import pytest
from polars.testing import assert_frame_equal
from support import REFRESH, read_published_table, run_assets, update_dataset, write_dataset

from reviewrank_dagster.api import Ranker
from reviewrank_dagster.errors import DamagedFileError
from reviewrank_dagster.storage import registry, releases
from reviewrank_dagster.storage.manifest import find_damaged_file

# The patterns of one group are damaged together.
DAMAGED_GROUPS = [
    ["cache/shop/*/reviews/*/reviews.parquet", "cache/shop/*/model/*/helpful-0-0.txt"],
    ["cache/shop/*/text_features/*/*.parquet", "cache/shop/*/votes/*/artifact.json", "published/shop/metrics/*"],
    ["models/shop/v1/helpful-1-0.txt", "published/shop/reports/*.html"],
    ["published/shop/current/scores.parquet", "reviewrank.duckdb"],
    ["published/shop/current/release.json", "models/shop/serving.json", "cache/shop/*/state.json"],
    ["cache/shop/*/reviews/*/reviews-text-*", "published/shop/current/reviews-text-*"],
]


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize(
    ("patterns", "damage"), [(group, (truncate, os.unlink)[index % 2]) for index, group in enumerate(DAMAGED_GROUPS)]
)
def test_the_next_run_repairs_damage(shop, patterns, damage):
    update_dataset(shop)
    expected = read_published_table(shop, "scores")
    for pattern in patterns:
        (path,) = shop.data_directory.root.glob(pattern)
        damage(path)
    assert update_dataset(shop)
    assert_frame_equal(read_published_table(shop, "scores"), expected)
    assert registry.list_versions(shop) == [1] and not registry.find_damage(shop, 1)
    assert not any(map(find_damaged_file, shop.cache.glob("*__all/*/*/")))
    assert releases.get_report_path(shop, "shop__all__all").read_text().rstrip().endswith("</html>")
    assert (
        len(releases.scan_all_metrics(shop).collect()) > 0 and (shop.data_directory.root / "reviewrank.duckdb").exists()
    )
    assert not update_dataset(shop)


def test_readers_name_a_damaged_file_and_other_datasets_still_run(shop, sample_reviews, cli, tmp_path):
    truncate(shop.models / "v1" / "helpful-0-0.txt")
    with pytest.raises(DamagedFileError, match=r"helpful-0-0\.txt"):
        Ranker("shop")
    with pytest.raises(DamagedFileError, match=r"helpful-0-0\.txt"):
        run_assets(shop, REFRESH)
    truncate(shop.published / "current" / "scores.parquet")
    result = cli("export", "shop", "scores", "-o", tmp_path / "scores.csv", check=False)
    assert result.returncode == 1 and "scores.parquet: the file is missing or damaged" in result.stderr
    run_assets(other := write_dataset(shop.data_directory, sample_reviews.head(30), "other"))
    assert len(read_published_table(other, "scores")) == 30
