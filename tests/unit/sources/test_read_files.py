"""Formats and archives, as people save them and as they break."""

import bz2
import csv
import gzip
import io
import json
import tarfile
import zipfile
from compression import zstd
from functools import partial

import polars as pl
import pytest
import xlsxwriter
from reading_support import (
    discover_file,
    format_csv,
    format_json_lines,
    get_ingestion_error,
    ingest_input,
    list_input_files,
    parse_files,
    write_input,
)

from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import archives, decoding, limits
from reviewrank_dagster.sources.staging import choose_thread_count

ROWS = [
    {"review_id": "007", "stars": 4.5, "text": 'Très bien, "déjà vu"; à côté.\nIt’s good.', "helpful_votes": 3},
    {"review_id": "1e5", "stars": 2, "text": "'Tis plain.", "helpful_votes": 0},
    {"review_id": "9007199254740993001", "stars": 5, "text": "Naïve\tcafé", "helpful_votes": 12},
]
CSV = format_csv(ROWS, lineterminator="\n")


def create_zip(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


def create_tar(files):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def create_parquet():
    pl.DataFrame(ROWS).write_parquet(content := io.BytesIO())
    return content.getvalue()


def create_workbook(stray_cell=None):
    with xlsxwriter.Workbook(content := io.BytesIO()) as workbook:
        workbook.add_worksheet("Notes").write(0, 0, "Exported on Monday")
        sheet = workbook.add_worksheet("Data")
        for number, row in enumerate([["Our reviews"], [], list(ROWS[0]), *(row.values() for row in ROWS)]):
            sheet.write_row(number + 1, 1, row)
        if stray_cell:
            sheet.write(stray_cell, "x")
    return content.getvalue()


ENCODED_FILES = {
    "semicolons": ("r.csv", format_csv(ROWS, delimiter=";")),
    "tabs": ("r.txt", format_csv(ROWS, delimiter="\t")),
    "all quoted": ("r.CSV", format_csv(ROWS, quoting=csv.QUOTE_ALL)),
    "title rows": ("r.csv", 'Reviews,"all\nshops"\n\n' + CSV),
    "separator line": ("r.csv", "sep=|\n" + format_csv(ROWS, delimiter="|")),
    "blank rows": ("r.csv", CSV + "\n  \n,,,\n"),
    "mixed line ends": ("r.csv", CSV.replace("\n", "\r\n", 2)),
    "utf-8 mark": ("r.csv", CSV.encode("utf-8-sig")),
    "utf-16": ("r.csv", CSV.encode("utf-16")),
    "windows": ("r.csv", CSV.encode("cp1252")),
    "lines": ("r.json", format_json_lines(ROWS)),
    "utf-16 lines": ("r.jsonl", format_json_lines(ROWS).encode("utf-16")),
    "array": ("r.json", json.dumps(ROWS, indent=1)),
    "indented objects": ("r.json", "\n".join(json.dumps(row, indent=1) for row in ROWS)),
    "wrapped": ("r.json", json.dumps({"page": 1, "data": {"rows": ROWS}})),
    "a page a line": ("r.jsonl", format_json_lines([{"results": ROWS[:2]}, {"results": ROWS[2:]}])),
    "parquet": ("r.parquet", create_parquet()),
    "workbook": ("r.xlsx", create_workbook()),
    "gzip": ("r.csv.gz", gzip.compress(CSV.encode())),
    "bzip2": ("r.csv.bz2", bz2.compress(CSV.encode())),
    "utf-32": ("r.csv", CSV.encode("utf-32")),
    "zstandard": ("r.csv.zst", zstd.compress(CSV.encode())),
    "no suffix": ("export", CSV),
    "unknown suffix": ("r.export", format_json_lines(ROWS)),
    "json named csv": ("r.csv", json.dumps(ROWS)),
    "csv named json": ("r.json", CSV),
    "csv named xls": ("r.xls", CSV),
    "workbook named csv": ("r.csv", create_workbook()),
    "parquet without suffix": ("part-0", create_parquet()),
    "gzip named csv": ("r.csv", gzip.compress(CSV.encode())),
    "zip without suffix": ("download", create_zip({"r": CSV})),
    "gzipped tar without suffix": ("download", gzip.compress(create_tar({"r.csv": CSV}))),
    "tar in zip": ("r.zip", create_zip({"r.tar": gzip.compress(create_tar({"r.csv": CSV})), "__MACOSX/._r.tar": "\0"})),
}


def test_every_format_gives_the_same_rows(tmp_path):
    files = [list_input_files(write_input(tmp_path, dict([file])))[0] for file in ENCODED_FILES.values()]
    rows = parse_files(files)
    actual = {name: rows.filter(file_index=n).select(list(ROWS[0])).to_dicts() for n, name in enumerate(ENCODED_FILES)}
    assert actual == dict.fromkeys(ENCODED_FILES, ROWS)


@pytest.mark.parametrize(("name", "content"), [("r.csv", "text\nTEXT\n"), ("r.json", '[{"text": "TEXT"}]')])
def test_a_detected_legacy_encoding_is_reported(tmp_path, name, content):
    text = "Świetny hotel i miła obsługa."
    table = discover_file(tmp_path, name, content.replace("TEXT", text).encode("cp1250")).tables[0].raw_table
    assert (table.read_sample(), [notice.action for notice in table.notices]) == ([{"text": text}], ["read as cp1250"])


def test_undecodable_bytes_are_replaced_and_listed_when_encoding_is_set(tmp_path):
    files = {"a.csv": "text\nDéjà vu.\n".encode() + b"Caf\xe9.\n", "b.jsonl": b'{"text": "Th\xe9."}'}
    result = ingest_input(write_input(tmp_path, files, 'encoding = "UTF8"'))
    assert set(result.get_column("text")) == {"Déjà vu.", "Caf\ufffd.", "Th\ufffd."}
    assert result.list_problems("file", "action") == [("a.csv", "bytes replaced"), ("b.jsonl", "bytes replaced")]
    assert result.problems["reason"][0].endswith("on line 3")


def test_a_large_file_is_copied_only_if_it_needs_conversion(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "MIN_UNCOPIED_BYTES", 0)
    contents = [CSV.encode(), CSV.replace("\n", "\r\n").encode(), CSV.encode("utf-8-sig"), CSV.encode() + b"\xe9"]
    tables = [discover_file(tmp_path, "r.csv", content, encoding="utf-8").tables[0].raw_table for content in contents]
    assert [table.path == table.file.path for table in tables] == [True, False, False, False]
    assert all(table.path.read_bytes().decode().startswith(CSV) for table in tables)


def test_tabs_without_quoting_keep_their_quotes(tmp_path):
    texts = ['"Built for life, it says.', 'A 10" pan.', '"Good" is the word.']
    files = {"r.tsv": "review_id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))}
    assert ingest_input(write_input(tmp_path, files)).get_column("text") == texts


def test_stray_files_are_skipped_and_listed(tmp_path):
    strays = {"README.txt": "The\ntext\nof reviews.", "a.pdf": "%PDF", "config.json": '{"debug": 1}', "x.dat": b"\0\1"}
    strays |= {"LICENSE": "Reviews, ratings, dates\nare given as they are.\nUse them.", "r.csv.bak": CSV, "s.md": CSV}
    result = ingest_input(write_input(tmp_path, {"all.zip": create_zip({"r.csv": CSV, **strays})}))
    assert len(result.reviews) == 3
    assert result.list_problems("file", "action") == [(f"all.zip/{name}", "file skipped") for name in sorted(strays)]


def test_broken_rows_are_listed_by_number(tmp_path):
    rows = ["a,A,1", "b,B", "c,C,1,1", "d,D,-1", 'e,"E,1', "f,F,1", 'g,"G",1', "review_id,text,helpful_votes"]
    valid_rows = [f"{n},Good.,1" for n in range(8)]
    result = ingest_input(
        write_input(tmp_path, {"r.csv": "\n".join(["review_id,text,helpful_votes", *rows, *valid_rows, "Total,,9"])})
    )
    assert result.get_column("review_id") == [*"01234567", "a", "d"] and result.summary.rows == 17
    assert result.problems["row"].to_list() == [2, 3, 4, 5, 6, 7, 8, 17]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("r.csv", "stars,text\n1,a,b\n2,c,d\n3,e\n", "2 of 3 rows cannot be read"),
        ("r.csv", "stars,text\n", "no rows"),
        ("r.csv", "stars,text\n4,\n", "text is empty"),
        ("r.csv", "\n\n", "empty"),
        ("r.csv", 'stars,text\n4,"' + "a" * 3 * limits.CSV_ROW_BYTES, "row"),
        ("r.csv", "stars,text\n4,a\n4," + "a" * 2 * limits.CSV_ROW_BYTES + "\n4,b\n", "limit of 4 MB"),
        ("r.csv", bytes(range(256)) * 9, ""),
        ("r.jsonl", format_json_lines(ROWS * 40) + "oops\n" * 200, "200 of 320 rows cannot be read"),
        ("r.json", json.dumps(ROWS)[:-30], "cut off"),
        ("r.json", json.dumps({"reviews": ROWS})[:-30], "cut off"),
        ("r.json", "[" * 100_000, "limit of 10 levels"),
        ("r.parquet", create_parquet()[:-30], "cut off"),
        ("r.parquet", create_parquet()[:4] + bytes(200) + create_parquet()[204:], "damaged"),
        ("r.xlsx", create_workbook()[:-300], "damaged"),
        ("r.xlsx", create_workbook(stray_cell="XFD1048576"), "stray cell"),
        ("r.csv.gz", gzip.compress(CSV.encode())[:-9], "cut off"),
        ("r.zip", create_zip({"r.csv": CSV})[:-30], "cut off"),
        ("r.tar", create_tar({"a.csv": CSV, "b.csv": CSV})[:1024], "cut off"),
        ("r.tar", create_tar({"a.csv": CSV, "b.csv": CSV})[:1600], "cut off"),
        ("r.tgz", gzip.compress(create_tar({"a.csv": CSV}))[:-4], "cut off"),
        (
            "r.zip",
            create_zip({"a.zip": create_zip({"b.zip": create_zip({"c.zip": create_zip({"d.zip": create_zip({})})})})}),
            "nested",
        ),
        ("r.csv", "Title\n" * limits.HEADER_ROWS + CSV, "first 30 rows"),
        ("r.jsonl", format_json_lines([*ROWS * 40, {"text": "a", "x": "a" * limits.JSON_RECORD_BYTES}]), "16 MB"),
        ("r.json", json.dumps({"reviews": [{"text": "a", "x": "a" * limits.JSON_RECORD_BYTES}]}), "16 MB"),
        ("r.pdf", "%PDF", "no reviews found"),
    ],
    ids=lambda value: value if len(value) < 20 and isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_by_name(tmp_path, name, content, cause):
    message = get_ingestion_error(write_input(tmp_path, {name: content}))
    assert message.startswith(name) and cause in message


@pytest.mark.parametrize(
    ("name", "pack"), [("r.csv.gz", gzip.compress), ("r.zip", lambda data: create_zip({"r.csv": data}))]
)
def test_an_archive_may_not_unpack_beyond_the_limit(tmp_path, monkeypatch, name, pack):
    monkeypatch.setattr(limits, "UNPACKED_FLOOR_BYTES", 2**20)
    assert "unpacks to more than 1 MB" in get_ingestion_error(write_input(tmp_path, {name: pack(b"text\n" * 2**20)}))


def test_a_zip_with_too_many_members_is_refused_before_extraction(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 3)
    directory = write_input(tmp_path, {"r.zip": create_zip({f"{n}.csv": CSV for n in range(4)})})
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("a member was opened"))
    assert "limit of 3 files" in get_ingestion_error(directory)


def test_a_tar_with_too_many_members_is_refused_before_most_are_extracted(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 8)
    monkeypatch.setattr(archives, "TAR_PRECOUNT_INDEX", 2)
    content = gzip.compress(create_tar({f"{n}.csv": CSV for n in range(9)}))
    with pytest.raises(ReviewrankError, match="limit of 8 files"):
        discover_file(tmp_path, "r.tgz", content)
    assert sum(path.is_file() for path in tmp_path.iterdir()) == 2
    assert len(discover_file(tmp_path, "r.tar", create_tar({f"{n}.csv": CSV for n in range(8)})).tables) == 8


def test_a_members_name_is_never_a_path(tmp_path):
    outside = tmp_path / "outside.csv"
    result = ingest_input(write_input(tmp_path, {"r.tar": create_tar({str(outside): CSV, f"../../..{outside}": CSV})}))
    assert len(result.reviews) == 3 and not outside.exists()


def test_an_overlong_text_or_row_is_left_out(tmp_path):
    files = {
        "a.jsonl": format_json_lines([*ROWS, {"text": "a" * (limits.TEXT_CHARACTERS + 1)}]),
        "b.json": json.dumps([*ROWS, {"text": "a", "x": "a" * (limits.JSON_RECORD_BYTES + 1)}]),
    }
    row_errors = parse_files(list_input_files(write_input(tmp_path, files)))["row_error"].drop_nulls().to_list()
    assert row_errors == ["text longer than 2,000,000 characters", "longer than the limit of 16 MB"]


def test_problems_of_files_that_share_a_query_name_their_own_file(tmp_path):
    files = {f"item{n}.csv": f"stars,text\n4,Text {n}\n9,Odd {n}\n3,Also {n}\nshort\n" for n in range(20)}
    result = ingest_input(write_input(tmp_path, files))
    assert all(text.split()[1] == item.removeprefix("item") for item, text in result.reviews["item_id", "text"].rows())
    assert sorted(result.list_problems("file", "row")) == sorted((name, row) for name in files for row in (2, 4))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet"])
def test_problems_of_a_large_file_name_their_own_row(tmp_path, monkeypatch, suffix):
    # The JSON array is above this, and is read on one thread.
    monkeypatch.setattr("reviewrank_dagster.sources.staging.MAX_BUFFERED_BYTES", 2**24)
    monkeypatch.setenv("REVIEWRANK_THREADS", "4")
    number, path = pl.int_range(1, 60_001), tmp_path / f"reviews.{suffix}"
    rows = pl.select(
        review_id=number,
        user_id=number,
        stars=pl.when(number % 1000 == 0).then(pl.format("row {}", number)).otherwise(pl.lit("4")),
        text=pl.lit("Fine. " * 120),
    )
    writers = {"csv": rows.write_csv, "jsonl": rows.write_ndjson, "json": rows.write_json}
    writers.get(suffix, partial(rows.write_parquet, row_group_size=2000))(path)
    problems = ingest_input(path).list_problems("row", "value")
    assert problems == [(row, f"row {row}") for row in range(1000, 60_001, 1000)]


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("a.parquet", {"row_group_size": 1000}, 1),
        ("a.parquet", {"row_group_size": 100}, 4),
        ("a.json", {}, 1),
        ("a.ndjson", {}, 4),
    ],
)
def test_only_a_large_indivisible_part_is_read_on_one_thread(tmp_path, monkeypatch, name, options, expected):
    monkeypatch.setattr("reviewrank_dagster.sources.staging.MAX_BUFFERED_BYTES", 50_000)
    monkeypatch.setenv("REVIEWRANK_THREADS", "4")
    rows = pl.select(stars=4, text=pl.format("{} {}", pl.int_range(1000), pl.lit("Fine. " * 20)))
    getattr(rows, f"write_{name.removeprefix('a.')}")(tmp_path / name, **options)
    (table,) = discover_file(tmp_path, name, (tmp_path / name).read_bytes()).tables
    assert choose_thread_count([table.raw_table]) == expected


def test_exceeding_the_memory_limit_names_its_variable(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("REVIEWRANK_DUCKDB_MB", "100")
    pl.select(review_id=pl.int_range(200), text=pl.lit("Fine. " * 100_000)).write_ndjson(tmp_path / "reviews.jsonl")
    result = cli("inspect", tmp_path / "reviews.jsonl", check=False)
    assert result.returncode == 1
    assert "Raise REVIEWRANK_DUCKDB_MB" in result.stderr
