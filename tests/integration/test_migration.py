"""A data directory that commit 765e4e7 wrote opens whole. tests/fixtures/write_format_1.py has its history."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import read_published_table, update_dataset

from reviewrank_dagster.api import NewReview, Ranker
from reviewrank_dagster.deployment.instance import open_instance
from reviewrank_dagster.storage import registry
from reviewrank_dagster.storage.data_directory import FORMAT_VERSION, DataDirectory
from reviewrank_dagster.storage.migrations import upgrade_data_directory

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "format-1.tar.xz"
KILLED_MIGRATION = """
import os, sys
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.migrations import upgrade_data_directory
renames = []
def kill_at_rename(event, arguments):
    if event == "os.rename":
        renames.append(arguments)
        if len(renames) > int(sys.argv[1]):
            os.kill(os.getpid(), 9)
sys.addaudithook(kill_at_rename)
upgrade_data_directory(DataDirectory.locate())
"""


@pytest.fixture
def old_shop(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    return DataDirectory.locate(tmp_path / "data").get_dataset("shop")


def assert_table_equals(dataset, table, expected_name, columns=None):
    expected = pl.read_parquet(
        dataset.data_directory.root.parent / "expected" / f"{expected_name}.parquet", columns=columns
    )
    assert_frame_equal(read_published_table(dataset, table).select(expected.columns), expected, check_row_order=False)


def test_readers_open_it_without_migrating(old_shop, cli):
    assert_table_equals(old_shop, "recommendations", "recommendations")
    assert "Favourable" in cli("top", "shop", "place-3").stdout
    assert [line.split()[4] for line in cli("models", "shop").stdout.splitlines()[:2]] == ["serving", "kept"]
    assert Ranker("shop").score(NewReview("place-3", "The lift was broken all week.", 2)).model == "shop v1"
    assert old_shop.data_directory.read_format_version() == 1


def test_reviews_settings_models_and_history_survive_a_migration_that_is_killed(old_shop, cli):
    exit_codes = [
        subprocess.run([sys.executable, "-c", KILLED_MIGRATION, str(count)], env=os.environ).returncode
        for count in (0, 2, 4)
    ]
    assert exit_codes == [-9, -9, -9]
    upgrade_data_directory(old_shop.data_directory)
    assert old_shop.data_directory.read_format_version() == FORMAT_VERSION
    with open_instance(old_shop.data_directory) as instance:
        old_runs = instance.get_runs()
        assert len(old_runs) == 3 and all(len(instance.all_logs(run.run_id)) > 20 for run in old_runs)

    update_dataset(old_shop)
    assert_table_equals(old_shop, "reviews", "reviews")
    # v1 was restored in format 1, and still serves.
    assert registry.read_registry(old_shop).is_pinned
    assert_table_equals(old_shop, "scores", "scores", ["review_id", "predicted", "model"])
    assert read_published_table(old_shop, "recommendations")["rank"].max() == 2
    assert "(synthetic data)" in cli("restore", "shop", "v2").stdout
    assert_table_equals(old_shop, "scores", "scores-v2", ["review_id", "predicted", "model"])
