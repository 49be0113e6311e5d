"""Rows and tables that are not published reviews."""

import json

import pytest
from reading_support import (
    discover_file,
    format_column_csv,
    format_csv,
    get_ingestion_error,
    ingest_input,
    list_input_files,
    parse_files,
    write_input,
)

from reviewrank_dagster.errors import ReviewrankError

# File name to a column, its values, and whether each row is kept.
FILTER_CASES = {
    "state": ("state", {"published": True, "spam": False, "unpublished": False}),
    "unknown-states": ("State", {"online": True, "neu": True, "geprüft": True, "spam": False}),
    "payment-status": ("STATUS", {"approved": True, "shipped": True, "pending": True}),
    "us-state": ("state", {"OK": True, "TX": True, "NO": True, "CA": True, "NY": True}),
    "order-status": ("Status", {"delivered": True, "shipped": True, "pending": True, "rejected": True}),
    "status-code": ("status_code_x", {"0": True, "1": True}),
    "review-status": ("reviewStatus", {"APPROVED": True, "PENDING": False, "": True}),
    "postgres-flag": ("is_published", {"t": True, "f": False}),
    "hidden": ("hidden", {"false": True, "true": False, "": True}),
    "spam": ("isSpam", {"0": True, "1": False}),
    "deleted-at": ("deleted_at", {"": True, "NULL": True, "2024-01-31": False}),
    "visibility": ("visibility", {"public": True, "private": False}),
    "type": ("type", {"review": True, "question": False, "comment": False, "": True}),
    "kind": ("kind", {"comment": True, "order_note": False, "Answer": False}),
    "room-type": ("room_type", {"suite": True, "note": True}),
    "parent": ("parent_id", {"": True, "0": True, "001": False}),
    "parent-product": ("Parent ID", {"p1": True, "p2": True}),
    "thread": ("in_reply_to_id", {"": True, "77": False}),
    "shop-flag": ("has_reply", {"true": True, "false": True}),
}
REVIEWS = "review_id,product_id,rating,review_text\nr1,p1,5,The lid seals well and stays cool.\n"
SENTENCE = "Please write to our support desk about this."


def test_rows_are_excluded_only_by_moderation_and_type_columns(tmp_path):
    files = {f"{name}.csv": format_column_csv(column, values) for name, (column, values) in FILTER_CASES.items()}
    rows = parse_files(list_input_files(write_input(tmp_path, files))).rows_by_key("file", named=True)
    actual = {
        name: [row["approved"] is not False and not row["row_error"] for row in rows[f"{name}.csv"]]
        for name in FILTER_CASES
    }
    assert actual == {name: list(values.values()) for name, (_, values) in FILTER_CASES.items()}


@pytest.mark.parametrize(("earlier_status", "expected"), [("approved", False), ("shipped", None)])
def test_a_file_of_only_pending_rows_follows_the_other_files(tmp_path, earlier_status, expected):
    files = {"a.csv": format_column_csv("status", [earlier_status]), "b.csv": format_column_csv("status", ["pending"])}
    assert parse_files(list_input_files(write_input(tmp_path, files)))["approved"][-1] is expected


def test_other_tables_beside_reviews_add_no_reviews(tmp_path):
    skipped_files = {
        "comments.csv": f"product_id,author,body\np1,Shop,{SENTENCE}\n",
        "export-2.csv": f"id,review_id,text\nc1,r1,{SENTENCE}\n",
        "export-3.csv": f"product_id,question,answer\np1,Does it fit in a small sink?,{SENTENCE}\n",
        "export-4.csv": f"id,created_at,message\n7,2024-01-31,{SENTENCE}\n",
        "orders.csv": "id,status\nr1,rejected\n",
        "page-9.json": json.dumps({"error": {"code": 429, "message": SENTENCE}}),
    }
    catalogue = (
        f"product_id,title,description,rating,reviews,price,created_at\np1,Pan,{SENTENCE},4.5,12,$9.50,2024-01-31\n"
    )
    result = ingest_input(write_input(tmp_path, {"r.csv": REVIEWS, "products.csv": catalogue, **skipped_files}))
    assert result.reviews.select("text", "item_name", "item_price").rows() == [
        ("The lid seals well and stays cool.", "Pan", 9.5)
    ]
    assert result.list_problems("file", "action") == [(name, "file skipped") for name in skipped_files]


def test_a_table_named_comments_is_reviews_when_it_is_alone(tmp_path):
    files = list_input_files(write_input(tmp_path, {"comments.csv": f"product_id,body\np1,{SENTENCE}\n"}))
    assert parse_files(files)["text"].to_list() == [SENTENCE]


def test_a_product_description_is_not_taken_for_unrecognized_text(tmp_path):
    rows = [
        {"sku": n // 4, "rating": 4, "description": f"{SENTENCE} {n // 4}", "txet": f"{SENTENCE} {n}.."}
        for n in range(8)
    ]
    assert 'text = "txet"' in get_ingestion_error(write_input(tmp_path, {"a.csv": REVIEWS, "b.csv": format_csv(rows)}))


def test_votes_under_a_generic_id_are_an_update_only_by_setting(tmp_path):
    with pytest.raises(ReviewrankError, match='review_id = "id"'):
        discover_file(tmp_path, "votes.csv", "id,likes\nr1,4\n")
    (table,) = discover_file(tmp_path, "votes.csv", "id,likes\nr1,4\n", columns={"review_id": "id"}).tables
    assert set(table.mapping.expressions) == {"review_id", "helpful_votes"}


def test_a_catalogue_alone_is_refused(tmp_path):
    catalogue = format_csv([{"sku": "p1", "name": "Pan", "description": SENTENCE, "price": 9}])
    assert "read as plain table of items" in get_ingestion_error(write_input(tmp_path, {"products.csv": catalogue}))


def test_ratings_with_unrecognized_text_are_refused_beside_other_files(tmp_path):
    files = {"a.csv": REVIEWS, "b.csv": f"review_id,stars,txet\nr2,4,{SENTENCE}\n"}
    message = get_ingestion_error(write_input(tmp_path, files))
    assert message.startswith("b.csv: no column holds the review text") and 'text = "txet"' in message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("review_id,likes,updated_at\nr1,4,2024-01-31\n", {"review_id", "helpful_votes", "updated_at"}),
        ("review_id,status\nr1,pending\n", {"review_id", "approved"}),
    ],
)
def test_a_partial_update_maps_only_its_own_columns(tmp_path, content, expected):
    (table,) = discover_file(tmp_path, "update.csv", content).tables
    assert (table.mapping.layout.holds, set(table.mapping.expressions)) == ("reviews", expected)
