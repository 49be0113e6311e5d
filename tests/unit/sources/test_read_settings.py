"""dataset.toml: its scope, `[[files]]`, `features` and its error messages."""

import polars as pl
import pytest
from reading_support import format_csv, get_ingestion_error, ingest_input, list_input_files, parse_files, write_input

from reviewrank_dagster.core.settings.loading import load_settings
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.errors import ReviewrankError

POLISH = "Świetny hotel i miła obsługa."


def test_an_added_dataset_toml_governs_only_its_file(tmp_path):
    legacy_files = {"a.csv": f"stars,text\n8,{POLISH}\n".encode("cp1250")}
    legacy = write_input(tmp_path, legacy_files, 'encoding = "cp1250"\nstars_out_of = 10')
    modern = write_input(tmp_path, {"b.csv": f"stars,text\n4,{POLISH}\n"})
    rows = parse_files(list_input_files(legacy) + list_input_files(modern))
    assert rows["stars", "text"].rows() == [(4, POLISH), (4, POLISH)]


def test_file_rules_apply_to_matching_files(tmp_path):
    files = {
        "pl/a.csv": f"sku;Treść;Kiedy\np;{POLISH};03.04.2020\n".encode("cp1250"),
        "b.csv": f"sku,author,text,date\np,u,{POLISH},2020-04-03\n",
        "Catalogue-1.csv": "nr,dział,text\np,Kitchen,A pan with a lid.\n",
        "people.csv": "id,fans\nu,7\n",
        "notes.csv": "text\nThe door code is 0000.\n",
    }
    settings = """files = [
        { pattern = "pl", encoding = "cp1250", date_order = "day-first", columns = { text = "Treść", date = "Kiedy" } },
        { pattern = "catalogue*.csv", table = "items", columns = { item_id = "nr", categories = "dział" } },
        { pattern = "people.csv", table = "users" },
        { pattern = "notes.*", table = "skip" },
    ]"""
    result = ingest_input(write_input(tmp_path, files, settings))
    assert (
        result.reviews.select("text", pl.col("date").dt.month(), "categories").rows() == [(POLISH, 4, ["Kitchen"])] * 2
    )
    assert result.users["user_id", "fans"].rows() == [("u", 7)]
    assert result.list_problems("file", "action") == [("notes.csv", "file skipped")]


def test_the_more_specific_setting_wins():
    own = ReaderSettings(encoding="cp1250", stars_out_of=10, files=[{"pattern": "b.csv", "stars_out_of": 20}])
    added = ReaderSettings(stars_out_of=5, columns={"text": "Opinia"})
    resolved = [own.resolve_file_settings(name, added) for name in ("a.csv", "all.zip/b.csv")]
    assert [(s.encoding, s.stars_out_of, s.columns) for s in resolved] == [
        ("cp1250", 5, {"text": "Opinia"}),
        ("cp1250", 20, {"text": "Opinia"}),
    ]


def test_an_added_dataset_toml_passes_on_everything_but_formats_and_connectors(tmp_path):
    added = 'encoding = "cp1250"\nstars_out_of = 10\ntrees = 20\nexclude_users = ["a"]\n[[sources]]\nurl = "s3://b/c/"'
    directory = write_input(tmp_path, {"added-1/dataset.toml": added}, 'exclude_users = ["b"]')
    settings = load_settings(directory)
    assert (settings.encoding, settings.stars_out_of, settings.sources) == (None, 5, [])
    assert (settings.trees, settings.exclude_users) == (20, ["a", "b"])
    scoring_settings = load_settings(directory, for_scoring=True)
    assert (scoring_settings.encoding, scoring_settings.stars_out_of) == (None, 10)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("stars_out_of = 1000", "stars_out_of: 1000 is out of range; expected at least 2 and at most 100"),
        ('[[files]]\npattern = "*"\nstars_out_of = "ten"', "files[0].stars_out_of: Input should be a valid integer"),
        ('[[files]]\npattern = "*"\ntabel = "items"', "files[0].tabel: not a setting. The settings are columns, "),
        ('[[files]]\npattern = "*"\ntable = "orders"', "'reviews', 'items', 'users' or 'skip'"),
        ('encoding = "polish"', "encoding: polish is not a text encoding"),
    ],
)
def test_an_invalid_setting_is_named_with_its_range(tmp_path, content, expected):
    with pytest.raises(ReviewrankError) as exception_info:
        load_settings(write_input(tmp_path, {}, content))
    assert expected in str(exception_info.value)


def test_feature_types_are_decided_over_all_files(tmp_path):
    first = [
        {"review_id": "1", "text": "A", "has_photo": "1", "Shoe Size": "42", "age": "31", "contact": "a@example.com"}
    ]
    second = [{"review_id": "2", "text": "B", "hasPhoto": "no", "shoe_size": "XL", "age": "40,5"}]
    files = {"a.csv": format_csv(first), "b.csv": format_csv(second), "c.csv": "review_id,text,age\n3,C,n/a\n"}
    reviews = ingest_input(
        write_input(tmp_path, files, 'features = ["has_photo", "Shoe Size", "age", "contact"]')
    ).reviews
    assert reviews.select(pl.selectors.starts_with("feature_")).to_dict(as_series=False) == {
        "feature_age": [31.0, 40.5, None],
        "feature_contact": ["[e-mail]", None, None],
        "feature_has_photo": [True, False, None],
        "feature_shoe_size": ["42", "XL", None],
    }


def test_scoring_uses_the_datasets_feature_types(tmp_path):
    files = list_input_files(write_input(tmp_path, {"new.csv": "text,size\nA,42\n"}))
    options = {"borrowed_settings": True, "feature_types": {"feature_size": pl.String()}}
    assert parse_files(files, {"features": ["size", "age"]}, **options)["feature_size"].to_list() == ["42"]


def test_a_feature_that_no_file_has_is_refused(tmp_path):
    message = get_ingestion_error(write_input(tmp_path, {"r.csv": "text,has_photo\nA,1\n"}, 'features = ["photo"]'))
    assert 'features has "photo"' in message and "has_photo" in message
