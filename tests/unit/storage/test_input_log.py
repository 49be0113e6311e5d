"""The order of a dataset's input files, and what adding stores."""

import errno
import os
import shutil
import threading

import pytest

from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import additions, files, input_log, takedown


@pytest.fixture
def dataset(data_directory):
    return data_directory.get_dataset("shop")


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def add_path(dataset, path, mode="append", is_provisional=False):
    additions.add_listings(dataset, [additions.list_source_path(dataset, path, mode)], is_provisional)


def read_contents(dataset):
    entries = input_log.read_log(dataset).entries
    return [(dataset.raw / entry.path).read_text() for entry in entries if entry.replaced_at is None]


def test_equal_bytes_are_stored_once_and_only_a_changed_file_arrives_again(dataset, tmp_path):
    for name, content in [("a/r.csv", "A"), ("b/r.csv", "B"), ("a/r.csv", "A"), ("a/r.csv", "B"), ("a/r.csv", "A")]:
        add_path(dataset, write_file(tmp_path / name, content))
    assert read_contents(dataset) == ["A", "B", "B", "A"]
    assert len(list(dataset.raw.glob("*/*"))) == 2


def test_replacing_a_directory_keeps_its_unchanged_files_and_every_stored_copy(dataset, tmp_path):
    for name in "abc":
        write_file(tmp_path / "exports" / f"{name}.csv", name)
    add_path(dataset, tmp_path / "exports")
    write_file(tmp_path / "exports/a.csv", "new a")
    (tmp_path / "exports/c.csv").unlink()
    add_path(dataset, tmp_path / "exports", "replace")
    assert read_contents(dataset) == ["b", "new a"] and len(list(dataset.raw.glob("*/*"))) == 4


def test_dropped_files_are_ordered_by_arrival_and_then_by_name(dataset):
    write_file(dataset.raw / "z.csv", "z")
    write_file(dataset.raw / "y.csv", "y")
    assert read_contents(dataset) == ["y", "z"]
    write_file(dataset.raw / "a.csv", "a")
    (dataset.raw / "y.csv").rename(dataset.raw / "renamed.csv")
    assert read_contents(dataset) == ["y", "z", "a"]
    write_file(dataset.raw / "z.csv", "new z")
    (dataset.raw / "a.csv").unlink()
    assert read_contents(dataset) == ["y", "new z"]


def test_format_1_directories_keep_their_order_source_and_settings(dataset, tmp_path):
    source = write_file(tmp_path / "r.csv", "replacement")
    source_directory = dataset.raw / f"added-{input_log.get_source_id(source)}"
    os.utime(write_file(dataset.raw / "added-ffffffff/r.csv", "older"), (1, 1))
    os.utime(write_file(source_directory / "r.csv", "newer"), (2, 2))
    write_file(dataset.raw / "added-eeeeeeee/a.csv", "first by name")
    settings_path = write_file(source_directory / "dataset.toml", "trees = 20")
    input_log.migrate_dataset(dataset)
    os.utime(dataset.raw / "added-ffffffff/r.csv")
    input_log.migrate_dataset(dataset)
    assert read_contents(dataset) == ["first by name", "older", "newer"]
    assert input_log.list_added_settings_paths(dataset) == [settings_path]
    add_path(dataset, source, "replace")
    assert read_contents(dataset) == ["first by name", "older", "replacement"]
    assert input_log.list_added_settings_paths(dataset) == []


def test_a_linked_raw_directory_is_ordered_without_being_written_to(dataset, tmp_path):
    dataset.raw.symlink_to(write_file(tmp_path / "exports/z.csv", "z").parent)
    input_log.read_log(dataset)
    write_file(tmp_path / "exports/a.csv", "a")
    assert read_contents(dataset) == ["z", "a"]
    assert sorted(path.name for path in dataset.raw.iterdir()) == ["a.csv", "z.csv"]


def test_a_lost_log_is_rebuilt_from_the_files(dataset, tmp_path):
    add_path(dataset, write_file(tmp_path / "r.csv", "first"))
    add_path(dataset, write_file(tmp_path / "r.csv", "second"))
    (dataset.raw / input_log.LOG_FILE).unlink()
    assert read_contents(dataset) == ["first", "second"]


def test_rolling_back_a_provisional_add_restores_the_replaced_copy(dataset, tmp_path):
    add_path(dataset, write_file(tmp_path / "r.csv", "good"))
    add_path(dataset, write_file(tmp_path / "r.csv", "bad"), "replace", is_provisional=True)
    additions.roll_back_provisional_add(dataset, input_log.read_log(dataset).transaction)
    assert read_contents(dataset) == ["good"] and len(list(dataset.raw.glob("*/*"))) == 1


def test_linked_directories_are_followed_once_and_a_broken_link_is_refused(dataset, tmp_path):
    write_file(tmp_path / "elsewhere/b.csv", "b")
    exports = write_file(tmp_path / "exports/a.csv", "a").parent
    for name, target in (("linked", tmp_path / "elsewhere"), ("cycle", exports), ("parent", tmp_path)):
        (exports / name).symlink_to(target)
    add_path(dataset, exports)
    assert [entry.name for entry in input_log.read_log(dataset).entries] == ["a.csv", "linked/b.csv"]
    shutil.rmtree(tmp_path / "elsewhere")
    with pytest.raises(ReviewrankError, match="linked: the symbolic link"):
        add_path(dataset, exports)


@pytest.mark.parametrize("name", ["../r.csv", "/r.csv", "a/.r.csv", "dataset.toml", "r.csv.part", ""])
def test_a_name_that_would_escape_or_not_be_listed_is_refused(dataset, tmp_path, name):
    with pytest.raises(ReviewrankError):
        additions.add_files(dataset, "source", {name: write_file(tmp_path / "file", "x")}, "append")
    assert not dataset.raw.exists()


def test_a_stored_copy_is_synced_before_it_enters_the_raw_directory_and_that_afterwards(dataset, tmp_path, monkeypatch):
    syncs = []

    def record_sync(path):
        syncs.append((path, any(dataset.raw.glob("added-*/reviews.csv"))))

    for module in (files, additions):
        monkeypatch.setattr(module, "sync_path", record_sync)
    # Saving a log that is kept in the raw directory would sync that directory too.
    write_file(dataset.data_directory.root / "input-logs" / f"{dataset.name}.json", "{}")
    add_path(dataset, write_file(tmp_path / "reviews.csv", "A"))
    assert [is_in_raw for path, is_in_raw in syncs if path.name == "reviews.csv"] == [False]
    assert (dataset.raw, True) in syncs


def test_a_truncated_log_is_refused_rather_than_read_without_its_erasures(dataset, tmp_path):
    add_path(dataset, write_file(tmp_path / "reviews.csv", "A"))
    takedown.record_erasures(dataset, ["r1"], [])
    path = dataset.raw / input_log.LOG_FILE
    path.write_bytes(truncated := path.read_bytes()[:-5])
    with pytest.raises(ReviewrankError, match="input log is corrupt"):
        input_log.read_log(dataset)
    assert path.read_bytes() == truncated


def test_a_write_error_that_an_early_sync_reports_fails_the_block(tmp_path, monkeypatch):
    is_attempted = threading.Event()

    def fail_sync(path):
        is_attempted.set()
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(files, "sync_path", fail_sync)
    with pytest.raises(OSError, match="Input/output"), files.sync_while_writing(tmp_path):
        (tmp_path / "table.parquet").write_bytes(bytes(files.MIN_EARLY_SYNC_BYTES))
        is_attempted.wait(timeout=30)
