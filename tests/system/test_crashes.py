"""Real kills, a really full disk and real concurrent runs."""

import os
import shutil
import subprocess
import sys

import pytest
import servers
from conftest import run_cli
from support import update_dataset, write_dataset

from reviewrank_dagster.defs import recovery
from reviewrank_dagster.deployment.instance import open_instance
from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.data_directory import DataDirectory

KILLED_RUN = """
import fnmatch, os, sys
from reviewrank_dagster.cli.main import main
pattern = sys.argv.pop(1)
def kill_before_rename(event, arguments):
    if event == "os.rename" and fnmatch.fnmatch(str(arguments[1]), pattern):
        os.kill(os.getpid(), 9)
sys.addaudithook(kill_before_rename)
main()
"""


def count_consistent_reviews(dataset):
    """The number of published reviews, after asserting that every table agrees with them."""
    release = releases.get_current_release(dataset)
    tables = {name: release.scan_table(name).collect() for name in releases.RELEASED_TABLES}
    review_ids = set(tables["reviews"]["review_id"])
    assert set(tables["scores"]["review_id"]) == set(tables["features"]["review_id"]) == review_ids
    assert set(tables["recommendations"]["review_id"]) <= review_ids
    return len(review_ids)


def list_temp_files(data_directory):
    return list((data_directory.root / "tmp").iterdir())


def test_a_killed_run_leaves_whole_tables_and_the_next_resumes(shop, sample_reviews, monkeypatch):
    write_dataset(shop.data_directory, sample_reviews.slice(1500, 500).drop("categories"), file="more.parquet")
    for target in ("*/cache/shop/*/votes/*", "*/models/shop/serving.json", "*/published/shop/current"):
        assert subprocess.run([sys.executable, "-c", KILLED_RUN, target, "run"], capture_output=True).returncode == -9
        assert count_consistent_reviews(shop) == 1500
    update_dataset(shop)
    assert count_consistent_reviews(shop) == 2000
    assert releases.get_current_release(shop).record.model.name == "shop v2"
    assert list_temp_files(shop.data_directory) == []
    monkeypatch.setattr(recovery, "END_TIMEOUT_SECONDS", 0)
    with open_instance(shop.data_directory) as instance:
        assert all(run.is_finished for run in instance.get_runs())


def test_two_runs_of_one_partition_at_once_both_succeed_and_publish_once(data_directory, shop_reviews):
    dataset = write_dataset(data_directory, shop_reviews)
    with (
        servers.run_reviewrank(data_directory, "run") as first,
        servers.run_reviewrank(data_directory, "run") as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0)
    assert count_consistent_reviews(dataset) == 1500
    assert len(releases.list_releases(dataset)) == len(list(dataset.models.glob("v*"))) == 1
    assert list_temp_files(data_directory) == []


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    can_mount = sys.platform == "linux" and os.geteuid() == 0
    if not can_mount or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=80m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_fails_with_one_message_and_the_next_run_recovers(small_disk, published_shop, sample_reviews):
    data_directory = DataDirectory.locate(shutil.copytree(published_shop, small_disk / "data", symlinks=True))
    dataset = write_dataset(data_directory, sample_reviews.slice(1500).drop("categories"), file="more.parquet")
    for free_bytes in (0, 600_000, 2_500_000):
        (small_disk / "filler").unlink(missing_ok=True)
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - free_bytes))
        result = run_cli(data_directory.root, "run", check=False)
        assert result.returncode == 1
        assert len(result.stderr.splitlines()) == 1 and "disk" in result.stderr.replace(str(small_disk), ""), (
            result.stderr
        )
        assert count_consistent_reviews(dataset) == 1500
    (small_disk / "filler").unlink()
    run_cli(data_directory.root, "run")
    assert count_consistent_reviews(dataset) == 6000
    assert list_temp_files(data_directory) == []
