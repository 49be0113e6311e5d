"""Records in nested JSON and Parquet, and items from paths."""

import io
import json

import polars as pl
import pytest
from reading_support import discover_file, get_ingestion_error, list_input_files, parse_files, write_input

from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.item_paths import derive_item_id

REVIEW = {"text": "The lid seals well.", "rating": 4, "author": {"id": "u"}}
COMMENTS = [{"text": "Thank you for the review.", "author": "Shop", "date": "2024-01-31", "likes": 1, "title": "Re"}]
DOCUMENTS = {
    "products": [{"product_id": "p", "rating": 2.5, "description": "A pan with a lid.", "reviews": [REVIEW]}],
    "first-is-empty": [{"product_id": "o", "reviews": []}, {"product_id": "p", "reviews": [REVIEW]}],
    "graphql": {"data": {"product": {"id": "p", "reviews": {"edges": [{"cursor": "x", "node": REVIEW}]}}}},
    "sibling": {"product": {"id": "p"}, "links": [{"rel": "next"}], "histogram": [{"rating": 4}], "items": [REVIEW]},
    "keyed-lists": {"p": [REVIEW], "q": []},
    "keyed-products": {"p": {"name": "Pan", "reviews": [REVIEW]}, "q": {"name": "Pot", "reviews": []}},
    "pages": [[REVIEW | {"sku": "p"}], []],
    "shop-and-product": {"id": "shop", "products": [{"id": "p", "pages": [{"page": 1, "entries": [REVIEW]}]}]},
    "own-item": {"id": "request-1", "results": [REVIEW | {"product": {"id": "p"}}]},
    "with-comments": [REVIEW | {"sku": "p", "comments": COMMENTS}],
    "one-record": REVIEW | {"sku": "p", "photos": [{"url": "https://shop.example/1.jpg"}]},
    "deep-fields": [{"a": {"b": {"review": REVIEW}}, "sku": "p"}],
    "by-author": [{"user_id": "u", "name": "Ann", "reviews": [{"item_id": "p", "text": REVIEW["text"], "rating": 4}]}],
}


def nest_value(value, depth):
    return nest_value({"data": value}, depth - 1) if depth else value


def test_records_are_found_with_their_parents_fields(tmp_path):
    files = {f"{name}.json": json.dumps(document, indent=1) for name, document in DOCUMENTS.items()}
    files["deep.json"] = json.dumps(nest_value([REVIEW | {"sku": "p"}], limits.JSON_DEPTH))
    pl.DataFrame([{"product_id": "p", "reviews": [REVIEW]}]).write_parquet(content := io.BytesIO())
    files["lists.parquet"] = content.getvalue()
    rows = parse_files(list_input_files(write_input(tmp_path, files)))
    actual = [
        (file.split("/")[0], *values) for file, *values in rows["file", "item_id", "user_id", "stars", "text"].rows()
    ]
    assert actual == [(name, "p", "u", 4, REVIEW["text"]) for name in sorted(files)]


def test_records_beyond_the_depth_limit_are_refused_by_it(tmp_path):
    files = {"r.json": json.dumps(nest_value([REVIEW], limits.JSON_DEPTH + 2))}
    assert f"limit of {limits.JSON_DEPTH} levels" in get_ingestion_error(write_input(tmp_path, files))


def test_the_records_setting_selects_one_collection(tmp_path):
    content = json.dumps({"results": [{"id": "p", "drafts": [REVIEW | {"text": "Draft."}], "live": [REVIEW]}]})
    (table,) = discover_file(tmp_path, "r.json", content, files=[{"pattern": "*", "records": "results.live"}]).tables
    assert [(row["parent.id"], row["text"]) for row in table.raw_table.read_sample()] == [("p", REVIEW["text"])]
    settings = '[[files]]\npattern = "*"\nrecords = "results.typo"'
    assert 'records = "results.typo"' in get_ingestion_error(write_input(tmp_path, {"r.json": content}, settings))


@pytest.mark.parametrize(
    ("expected", "paths"),
    [
        ("kettle", "kettle.csv,kettle (1).csv,kettle - Copy.csv,kettle_page_2.json,kettle-p3.json,all.zip/kettle.csv"),
        (
            "kettle",
            "kettle_2024-01-31.csv,20240131_kettle.csv,kettle 31.01.2024.csv,kettle_202403.csv,kettle March 2024.csv",
        ),
        ("kettle", "kettle_2025-03-11_14-52-01-450.json,kettle_2024-01-31 (2).csv,kettle-part-0001.csv"),
        (
            "kettle",
            "kettle/page_1.json,kettle/2.json,kettle/reviews.csv,kettle/2024-01-31/export.csv,kettle.zip/page1.json",
        ),
        ("reviews", "reviews.csv,reviews_2.csv,2024-01-31.csv,page_1.json,exports/reviews (1).csv,all.zip/reviews.csv"),
    ],
)
def test_pages_dates_and_copies_are_one_item(expected, paths):
    assert {path: derive_item_id(path) for path in paths.split(",")} == dict.fromkeys(paths.split(","), expected)


@pytest.mark.parametrize(
    "name", ["hotel_12", "item1", "P122651", "9900111", "iphone 15", "Blade Runner 2049", "B0020240131"]
)
def test_a_number_that_is_part_of_an_item_stays(name):
    assert derive_item_id(f"shop/{name}.csv") == name
