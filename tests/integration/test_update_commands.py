"""Daily updates and takedowns through the commands."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from conftest import run_cli
from dagster import AssetKey
from support import read_published_table
from text_search import find_files_containing

from reviewrank_dagster.cli.main import commands
from reviewrank_dagster.deployment.instance import open_instance
from reviewrank_dagster.errors import ReviewrankError, format_for_terminal
from reviewrank_dagster.storage import input_log, releases, studies

HEADER = "review_id,item_id,user_id,stars,text,helpful_votes,review_status\n"
KILL_AFTER_ADD = """
import os, signal
from reviewrank_dagster.cli.main import main
from reviewrank_dagster.defs.execution import JobExecutor
JobExecutor.update_dataset = lambda *arguments: os.kill(os.getpid(), signal.SIGTERM)
main()
"""


def format_reviews(numbers, votes=1, status="published"):
    rows = (f"r{n},kettle,author{n}x,{n % 5 + 1},Opinion {n}x of the kettle.,{votes},{status}\n" for n in numbers)
    return HEADER + "".join(rows)


def invoke_command(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def dataset(data_directory):
    return data_directory.get_dataset("shop")


@pytest.fixture
def write_export(tmp_path):
    def write_file(name, content):
        path = tmp_path / "exports" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return path

    return write_file


@pytest.fixture
def add_export(write_export):
    return lambda name, content, *options: invoke_command(
        "run", write_export(name, content), "--name", "shop", *options
    )


def read_votes(dataset):
    return dict(read_published_table(dataset, "reviews").select("review_id", "helpful_votes").rows())


def test_a_path_that_is_added_again_never_loses_reviews_unasked(dataset, add_export, write_export):
    add_export("delta.csv", format_reviews(range(100, 120)))
    arguments = ["run", write_export("delta.csv", format_reviews(range(120, 140))), "--name", "shop"]
    assert subprocess.run([sys.executable, "-c", KILL_AFTER_ADD, *arguments]).returncode == -signal.SIGTERM
    with pytest.raises(ReviewrankError, match=r"empty\.csv"):
        add_export("empty.csv", "")
    with pytest.raises(ReviewrankError, match="--append"):
        add_export("delta.csv", format_reviews(range(122, 141), votes=2))
    assert len(list(dataset.raw.glob("*/*"))) == 2
    with pytest.raises(ReviewrankError, match="20 of the 20 published reviews are gone"):
        add_export("delta.csv", format_reviews(range(122, 141), votes=2), "--replace")
    output = add_export("delta.csv", format_reviews([*range(102, 120), 140], votes=2), "--replace")
    assert "Reviews: 1 added, 18 updated, 0 unchanged, 2 withdrawn." in output
    assert len(list(dataset.raw.glob("*/*"))) == 4


def test_arrival_order_survives_a_copy_without_timestamps(dataset, add_export, tmp_path, monkeypatch):
    add_export("a/reviews_full.csv", format_reviews(range(100, 104)))
    add_export("b/2023-03-15.csv", format_reviews([100], votes=7) + format_reviews([101], status="spam")[len(HEADER) :])
    assert "is up to date" in add_export("a/reviews_full.csv", format_reviews(range(100, 104)))
    assert read_votes(dataset) == {"r100": 7, "r102": 1, "r103": 1}
    shutil.copytree(dataset.raw, tmp_path / "copy/raw/shop", copy_function=shutil.copyfile)
    for index, path in enumerate(sorted((tmp_path / "copy").rglob("*.csv"), reverse=True)):
        os.utime(path, (index, index))
    monkeypatch.setenv("REVIEWRANK_DATA", str(tmp_path / "copy"))
    invoke_command("run")
    assert read_votes(dataset.data_directory.locate().get_dataset("shop")) == read_votes(dataset)


def test_distinct_reviews_are_all_published(dataset, write_export, tmp_path):
    for name in "ab":
        rows = "".join(f"{n},kettle,{name}{n},Text {name}{n}.\n" for n in range(1, 6))
        write_export(f"{name}.csv", f"review_id,item_id,user_id,text\n{rows}")
    write_export("anonymous.csv", "item_id,stars,text,helpful_votes\nlamp,5,Good product,4\nlamp,3,Good product,0\n")
    statuses = ("delivered", "shipped", "pending", "pending", "delivered")
    rows = "".join(f"o{n},desk,Order text {n}.,{status}\n" for n, status in enumerate(statuses, 11))
    (tmp_path / "orders").mkdir()
    (tmp_path / "orders/orders.csv").write_text(f"review_id,item_id,text,status\n{rows}")
    (tmp_path / "exports/linked").symlink_to(tmp_path / "orders")
    invoke_command("run", tmp_path / "exports", "--name", "shop")
    counts = read_published_table(dataset, "reviews")["item_id"].value_counts()
    assert dict(counts.rows()) == {"kettle": 10, "lamp": 2, "desk": 5}


def test_overwriting_a_raw_file_is_blocked_until_the_loss_is_accepted_by_name(dataset, data_directory):
    dataset.raw.mkdir()
    (dataset.raw / "all.csv").write_text(format_reviews(range(100, 160)))
    (dataset.raw / "delta.csv").write_text(format_reviews(range(160, 164)))
    invoke_command("run")
    (dataset.raw / "delta.csv").write_text(format_reviews(range(163, 170)))
    with pytest.raises(ReviewrankError, match=r"delta\.csv was overwritten by a file with 1 of its 4 reviews"):
        invoke_command("run")
    data_directory.get_dataset("other").raw.mkdir()
    with pytest.raises(ReviewrankError, match="Pass --name"):
        invoke_command("run", "--accept-loss")
    assert "r160" in read_votes(dataset)
    assert "6 added, 0 updated, 61 unchanged, 3 withdrawn" in invoke_command("run", "--name", "shop", "--accept-loss")


def test_a_failing_add_does_not_affect_a_concurrent_one(dataset, write_export):
    paths = write_export("good.csv", format_reviews(range(100, 104))), write_export("empty.csv", "")
    with ThreadPoolExecutor() as pool:
        results = pool.map(
            lambda path: run_cli(dataset.data_directory.root, "run", path, "--name", "shop", check=False), paths
        )
        assert [result.returncode for result in results] == [0, 1]
    assert [entry.name for entry in input_log.read_log(dataset).entries] == ["good.csv"]
    assert len(read_votes(dataset)) == 4


def test_a_takedown_leaves_the_text_only_in_raw_and_compaction_removes_that(dataset, add_export):
    def list_holders(number):
        paths = [
            path for text in (f"pinion {number}x", f"author{number}x") for path in find_files_containing(root, text)
        ]
        return {path.relative_to(root).parts[0] for path in paths}

    root = dataset.data_directory.root
    add_export("all.csv", format_reviews(range(100, 110)))
    add_export("votes.csv", "review_id,helpful_votes\nr100,9\n")
    assert list_holders(100) == {"raw", "cache", "published"} and len(releases.list_releases(dataset)) == 2
    add_export("moderation.csv", "review_id,review_status\nr100,rejected\n")
    assert list_holders(100) == {"raw"}

    receipt = invoke_command("erase", "shop", "--review", "r101", "--user", "author102x", "--review", "r999")
    assert "Erased 2 review(s)" in receipt and "--user author102x: removed r102" in receipt
    assert "--review r999: matched nothing" in receipt and "/all.csv" in receipt and "votes.csv" not in receipt
    assert list_holders(101) == list_holders(102) == {"raw"}

    plan = invoke_command("compact", "shop")
    assert "2 withdrawn review(s): erased" in plan and list_holders(101) == {"raw"}
    expected_votes = read_votes(dataset)
    invoke_command("compact", "shop", "--yes")
    assert read_votes(dataset) == expected_votes and not list_holders(100) | list_holders(101) | list_holders(102)
    add_export("all.csv", format_reviews([101, 102, *range(104, 110)]), "--replace")
    assert set(read_votes(dataset)) == {f"r{n}" for n in range(104, 110)} and list_holders(101) == {"raw"}

    receipt = invoke_command("erase", "shop", *(f"--review=r{n}" for n in range(104, 110)))
    assert "no table is published" in receipt and "Erased 6 review(s)" in receipt and list_holders(104) == {"raw"}


def test_an_error_quotes_cell_values_in_the_terminal_only(dataset, add_export):
    rows = "".join(f"r{n},Fine.,Jane Secret\n" for n in range(10, 16))
    with pytest.raises(ReviewrankError) as caught:
        add_export("bad.csv", f"review_id,text,helpful_votes\n{rows}")
    assert "Jane Secret" in format_for_terminal(caught.value)
    assert not find_files_containing(dataset.data_directory.root, "Jane Secret") and not dataset.raw.exists()
    history = "".join("".join(sqlite3.connect(path).iterdump()) for path in dataset.data_directory.root.rglob("*.db"))
    assert "bad.csv" in history and "Jane Secret" not in history


def test_excluding_a_pick_deletes_the_reports_and_studies_that_cover_it_without_retraining(shop):
    release = releases.get_current_release(shop)
    model, review_id = release.record.model, read_published_table(shop, "recommendations")["review_id"][0]
    city_report, study = releases.get_report_path(shop, "shop__x__all"), releases.get_study_path(shop, "shop__x__all")
    studies.record_coverage(shop, "shop__x__all", "earlier", release.get_path("reviews"))
    city_report.touch()
    study.touch()
    with (shop.raw / "dataset.toml").open("a") as file:
        file.write(f'exclude_reviews = ["{review_id}"]\n')
    assert "1,499 unchanged, 1 withdrawn" in invoke_command("run")
    assert not (city_report.exists() or study.exists() or release.path.exists())
    assert review_id not in read_published_table(shop, "recommendations")["review_id"]
    assert releases.get_current_release(shop).record.model == model
    with open_instance(shop.data_directory) as instance:
        event = instance.get_latest_materialization_event(AssetKey("reviews"))
    assert event.asset_materialization.metadata["reviews_withdrawn"].value == 1
