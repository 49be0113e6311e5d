"""Reuse of staged files between runs."""

import subprocess
import sys
from dataclasses import replace

import polars as pl
import pytest
from reading_support import list_input_files, parse_files, write_input

from reviewrank_dagster.sources import reading, staging_cache
from reviewrank_dagster.sources.staging_cache import StagingCache

STAGE_PARQUET = """
import sys
from pathlib import Path
from reviewrank_dagster.core.database import open_connection
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.sources.reading import InputFile, read_files
from reviewrank_dagster.sources.staging_cache import StagingCache

root, name = Path(sys.argv[1]), sys.argv[2]
with open_connection(root) as db:
    cache = StagingCache(root / name, root / "first" if name == "second" else None)
    (table,) = read_files(db, [InputFile("r.parquet", root / "r.parquet", "0")], ReaderSettings(), root, cache)
print(table.raw_table is not None)
"""


@pytest.fixture
def files(tmp_path):
    contents = {f"item{n}.csv": f"stars,text\n4,Text {n}\nshort\n3,Also {n}\n" for n in range(4)}
    return [replace(file, sha256=file.name) for file in list_input_files(write_input(tmp_path, contents))]


@pytest.fixture
def run_staging(tmp_path, monkeypatch):
    """Returns a function that reads files after the previous call, and returns the rows and the opened names."""
    directories, opened_names, discover_tables = [None], [], reading.discover_tables

    def record_discovery(file, *arguments):
        opened_names.append(file.name)
        return discover_tables(file, *arguments)

    def read_incrementally(files, settings=None):
        opened_names.clear()
        directories.append(tmp_path / f"staged-{len(directories)}")
        rows = parse_files(files, settings, staging_cache=StagingCache(directories[-1], directories[-2]))
        return rows["file", "item_id", "stars", "text"].rows(), list(opened_names)

    monkeypatch.setattr(reading, "discover_tables", record_discovery)
    return read_incrementally


def test_only_new_and_invalidated_files_are_opened(files, run_staging, tmp_path):
    run_staging(files[:3])
    assert len(list((tmp_path / "staged-1").glob("*.parquet"))) == 1
    assert "Text" not in (tmp_path / "staged-1" / staging_cache.MANIFEST_NAME).read_text()
    rows, opened_names = run_staging(files)
    assert opened_names == ["item3.csv"]
    assert rows[::2] == [(f"item{n}.csv", f"item{n}", 4, f"Text {n}") for n in range(4)]
    assert run_staging(files[1:]) == (rows[2:], ["item1.csv", "item2.csv"])
    rescaled_rows, _ = run_staging(files[1:], {"stars_out_of": 10})
    assert {row[2] for row in rescaled_rows} == {2, 1.5}


def test_many_single_file_stagings_are_compacted(files, run_staging, tmp_path, monkeypatch):
    monkeypatch.setattr(staging_cache, "COMPACTION_THRESHOLD", 2)
    for count in (1, 2, 3):
        rows, _ = run_staging(files[:count])
    assert len(rows) == 6 and len(list((tmp_path / "staged-3").glob("*.parquet"))) == 1


def test_parquet_input_is_reused_by_another_process(tmp_path, monkeypatch):
    pl.DataFrame({"text": ["Good."]}).write_parquet(tmp_path / "r.parquet")
    outputs = []
    for seed, name in enumerate(("first", "second"), 1):
        monkeypatch.setenv("PYTHONHASHSEED", str(seed))
        outputs.append(
            subprocess.check_output([sys.executable, "-c", STAGE_PARQUET, tmp_path, name], text=True).strip()
        )
    assert outputs == ["True", "False"]
