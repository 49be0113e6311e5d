import csv
import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest
from report_support import read_report
from support import read_published_table

from reviewrank_dagster.core.schemas import TOPICS
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.export import scan_table, stream_json_lines, write_table

FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "\r=1", " =1"]


def test_csv_has_no_formulas_and_keeps_plain_ids(tmp_path):
    ids = ["-a_B-9", "--1", *FORMULAS[:5]]
    rows = pl.DataFrame({"review_id": ids, "text": FORMULAS, "categories": [[f, "b"] for f in FORMULAS], "score": -1.5})
    write_table(rows.lazy(), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        read = list(csv.DictReader(file))
    assert [row["review_id"] for row in read] == ["-a_B-9", "--1", *(f"'{f}" for f in FORMULAS[:5])]
    assert [(row["text"], row["categories"], row["score"]) for row in read] == [
        (f"'{f}", f"'{f};b", "-1.5") for f in FORMULAS
    ]


def test_parquet_and_json_lines_are_exact(tmp_path):
    date = datetime(2020, 1, 2, 3, 4, 5, 678901, UTC)
    rows = pl.DataFrame({"text": [*FORMULAS, "\x1b[0m\u2028é"], "date": date, "score": 0.1 + 0.2, "votes": 2**60 + 1})
    for name in ("out.parquet", "out.jsonl"):
        write_table(rows.lazy(), tmp_path / name)
    assert pl.read_parquet(tmp_path / "out.parquet").equals(rows)
    read = [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]
    assert [row | {"date": datetime.fromisoformat(row["date"])} for row in read] == rows.to_dicts()


def test_standard_output_is_json_lines_without_control_characters():
    rows, stream = pl.DataFrame({"text": ["\x1b[2J\x9b\u2028\n軽い", None]}), io.BytesIO()
    stream_json_lines(rows.lazy(), stream)
    lines = stream.getvalue().decode().splitlines()
    assert list(map(json.loads, lines)) == rows.to_dicts() and all(line.isprintable() for line in lines)


def test_table_that_an_old_release_lacks_is_empty(tmp_path):
    (tmp_path / "scores.parquet").touch()
    assert scan_table(releases.Release(tmp_path), "topics").collect().equals(pl.DataFrame(schema=TOPICS.schema))


def test_dash_prints_the_table(sample_copy, cli):
    lines = cli("export", sample_copy.name, "topics", "-o", "-").stdout.splitlines()
    assert lines and list(map(json.loads, lines)) == read_published_table(sample_copy, "topics").to_dicts()


def test_nothing_is_written_among_a_datasets_files(data_directory, tmp_path):
    (exports := tmp_path / "exports").mkdir()
    (data_directory.root / "raw" / "shop").symlink_to(exports)
    (exports / "reviews.csv").write_text("text\nmine\n")
    for target in (
        exports / "reviews.csv",
        data_directory.root / "raw/shop/reviews.csv",
        data_directory.root / "raw/new/a.csv",
    ):
        with pytest.raises(ReviewrankError, match="nothing is written into"):
            write_table(pl.LazyFrame({"a": [1]}), target)
    assert (exports / "reviews.csv").read_text() == "text\nmine\n"


def test_pages_are_exported_by_partition(sample_copy, cli, tmp_path):
    output_path, key = tmp_path / "out.html", f"{sample_copy.name}__town__all"
    cli("export", sample_copy.name, "report", "-o", output_path)
    assert output_path.read_text(encoding="utf-8") == read_report(sample_copy)
    missing = cli("export", sample_copy.name, "study", "--partition", key, "-o", output_path, check=False)
    assert missing.returncode and f"reviewrank study {sample_copy.name} --partition {key}" in missing.stderr
    (study := releases.get_study_path(sample_copy, key)).parent.mkdir(exist_ok=True)
    study.write_text("<p>The study</p>")
    cli("export", sample_copy.name, "study", "--partition", key, "-o", output_path)
    assert output_path.read_text() == "<p>The study</p>"
    assert ".html" in cli("export", sample_copy.name, "report", "-o", tmp_path / "out.csv", check=False).stderr
