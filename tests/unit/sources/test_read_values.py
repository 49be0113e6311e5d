from datetime import UTC, datetime

import pytest
from reading_support import (
    format_column_csv,
    format_csv,
    get_ingestion_error,
    ingest_input,
    list_input_files,
    parse_files,
    write_input,
)

DAY, EVENING = datetime(2024, 1, 31, tzinfo=UTC), datetime(2024, 1, 31, 20, 5, tzinfo=UTC)
NOTATIONS = {
    "date": {
        **dict.fromkeys(("2024-01-31", "2024/1/31", "31.01.2024", "31/01/24", "31-01-2024", "20240131", "45322"), DAY),
        **dict.fromkeys(("31 Jan 2024", "January 31st, 2024", "31-Jan-24", "Reviewed on January 31, 2024"), DAY),
        **dict.fromkeys(("1706731500", "1706731500000", "2024-01-31T22:05:00+02:00", "31/01/2024 8:05 PM"), EVENING),
        **dict.fromkeys(
            ("2024-01-31 22:05:00 +0200", "Wed, 31 Jan 2024 20:05:00 GMT", "2024-01-31 21:05 BST"), EVENING
        ),
        **dict.fromkeys(("Jan 31, 2024 3:05 pm EST", "Wed Jan 31 21:05:00 +0100 2024"), EVENING),
        **dict.fromkeys(("31. Januar 2024", "31 de enero de 2024", "2024年1月31日に日本でレビュー済み"), DAY),
        "": None,
    },
    "updated_at": {"2024-01-31T20:05:00Z": EVENING, "1/31/2024 20:05": EVENING, "": None},
    "categories": {
        "a;b": ["a", "b"],
        '["a", "b"]': ["a", "b"],
        """{Men's,"Pots, Pans",NULL}""": ["Men's", "Pots, Pans"],
        "{}": None,
    },
    "stars": {
        "8/10": 4,
        "1/10": 1,
        "7 out of 10": 3.5,
        "80%": 4,
        "4,0 von 5 Sternen": 4,
        "FOUR": 4,
        "4 stars": 4,
        "ui_bubble_rating bubble_45": 4.5,
        "4": 4,
        "4,5": 4.5,
        "3/5": 3,
        "4.0 out of 5 stars": 4,
        "★★☆☆☆": 2,
        "４": 4,
        "true": 5,
        "0": None,
        "-1": None,
    },
    "helpful_votes": {
        "0": 0,
        "12.0": 12,
        "1e2": 100,
        "1,234": 1234,
        "1.234": 1234,
        "1 234": 1234,
        "n/a": None,
        "": None,
    },
    "item_price": {"9.5": 9.5, "$1,299.00": 1299, "1.299,50 €": 1299.5, "NaN": None},
    "verified": {"Y": True, "false": False, "1": True, "": None},
    "user_id": {" ann ": "ann", "007": "007", "Anonymous": None, "Amazon Customer": None},
    "title": {
        " a &amp; b<br />c&nbsp;d ": "a & b\nc d",
        "I <3 it, a < b, R&D; &copyright;": "I <3 it, a < b, R&D; &copyright;",
        "<p><b>Bold</b></p>": "Bold",
        "cafe\u0301": "café",
        "<br>": None,
        " ": None,
    },
}


VOTE_PHRASES = {
    "12 out of 15 found this helpful.": (12, 15),
    "1,413 of 1,597 people (88%) found this review helpful 3 people found this review funny": (1413, 1597),
    "0/4": (0, 4),
    "[12, 153]": (12, 153),
    "{2,3}": (2, 3),
    "No ratings yet": (0, 0),
    "": (0, 0),
}
COUNT_PHRASES = {
    "One person found this helpful": 1,
    "1,024 people found this helpful": 1024,
    "Eine Person fand diese Informationen hilfreich": 1,
    "4 likes": 4,
    "Helpful (3)": 3,
    "Helpful": 0,
    "1.2K": 1200,
    "One": 1,
    "7": 7,
    "2 people found this review funny": 0,
    "": 0,
}


def test_notations_are_parsed(tmp_path):
    files = {f"{column}.csv": format_column_csv(column, values) for column, values in NOTATIONS.items()}
    files |= {
        "pairs.csv": format_column_csv("helpful", VOTE_PHRASES),
        "counts.csv": format_column_csv("likes", COUNT_PHRASES),
    }
    rows = parse_files(list_input_files(write_input(tmp_path, files)))
    for column, expected in NOTATIONS.items():
        assert dict(zip(expected, rows.filter(file=f"{column}.csv")[column].to_list(), strict=True)) == expected
    pairs = rows.filter(file="pairs.csv")["helpful_votes", "total_votes"].rows()
    assert dict(zip(VOTE_PHRASES, pairs, strict=True)) == VOTE_PHRASES
    assert dict(zip(COUNT_PHRASES, rows.filter(file="counts.csv")["helpful_votes"], strict=True)) == COUNT_PHRASES


def test_a_review_in_two_parts_gets_a_text(tmp_path):
    content = (
        "date,Positive_Review,Negative_Review\n2024-01-31, Quiet ,Cold\n2024-01-31,No Positive,Loud\n2024-01-31,,\n"
    )
    rows = parse_files(list_input_files(write_input(tmp_path, {"r.csv": content})))
    assert rows["text", "liked"].rows() == [("Quiet\n\nCold", "Quiet"), ("Loud", None), (None, None)]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("helpful_votes", ["-2", "4294967295", "2.5", "5.000", "many", "inf"]),
        ("stars", ["6", "0.5", "good"]),
        ("date", ["1989-12-31", "-5", "2024-02-30", "31/02/2024", "24-01-31", "1 May 1900", "0"]),
    ],
)
def test_a_bad_value_is_listed_and_its_review_stays(tmp_path, column, values):
    result = ingest_input(write_input(tmp_path, {"r.csv": format_column_csv(column, values)}))
    assert result.get_column(column) == [None] * len(values)
    assert result.list_problems("row", "column", "value") == [
        (row, column, value) for row, value in enumerate(values, 1)
    ]


def test_more_helpful_than_total_votes_voids_both(tmp_path):
    result = ingest_input(write_input(tmp_path, {"r.csv": "text,helpful_votes,total_votes\nGood.,5,3\n"}))
    assert result.reviews.select("helpful_votes", "total_votes").rows() == [(None, None)]
    assert result.list_problems("value") == [("5 of 3",)]


def test_date_order(tmp_path):
    ambiguous_files = {"r.csv": format_column_csv("date", ["03/04/2020", "05/05/2020"])}
    assert "date_order" in get_ingestion_error(write_input(tmp_path, ambiguous_files))
    assert (
        ingest_input(write_input(tmp_path, ambiguous_files, 'date_order = "day-first"')).get_column("date")[0].month
        == 4
    )
    assert (
        ingest_input(write_input(tmp_path, ambiguous_files, 'date_order = "month-first"')).get_column("date")[0].month
        == 3
    )
    assert (
        ingest_input(write_input(tmp_path, {"r.csv": format_column_csv("date", ["03/04/2020", "1/13/2020"])}))
        .get_column("date")[0]
        .month
        == 3
    )
    assert "some have the day first" in get_ingestion_error(
        write_input(tmp_path, {"r.csv": format_column_csv("date", ["13/1/2020", "1/13/2020"])})
    )


def test_a_column_that_is_not_what_its_name_says_is_refused(tmp_path):
    message = get_ingestion_error(
        write_input(tmp_path, {"r.csv": format_column_csv("date", [f"{n} months ago" for n in range(2, 8)])})
    )
    assert "2 months ago" in message and 'date = ""' in message


def test_ratings_out_of_ten_need_a_setting(tmp_path):
    files = {"r.csv": format_column_csv("rating", [10, 8, 7, 4, 1, "8/10", "4/5"])}
    assert "stars_out_of" in get_ingestion_error(write_input(tmp_path, files))
    assert ingest_input(write_input(tmp_path, files, "stars_out_of = 10")).get_column("stars") == [
        5,
        4,
        3.5,
        2,
        1,
        4,
        4,
    ]


def test_ids_rounded_by_a_spreadsheet_are_refused(tmp_path):
    assert "9.02006E+12" in get_ingestion_error(
        write_input(tmp_path, {"r.csv": format_column_csv("item_id", ["9.02006E+12"])})
    )


def test_addresses_are_never_stored(tmp_path):
    rows = [
        {"author": "ann@example.com", "text": "Write to ann@example.com.", "stars": "ann@example.com"},
        {"author": "Ann@example.com", "text": "Again.", "date": "203.0.113.7", "detail_ip": "2001:db8::7"},
        {"author": "203.0.113.7", "text": "Other.", "email": "bo@example.com"},
    ]
    files = {"r.csv": format_csv(rows) + "cut,bo@example.com\r\n"}
    result = ingest_input(write_input(tmp_path, files))
    stored = "".join(table.write_json() for table in (result.reviews, result.users, result.items, result.problems))
    assert not [address for address in ("example.com", "203.0.113", "2001:db8") if address in stored]
    assert len(result.users) == 2 and len(result.problems) == 3
    assert ingest_input(write_input(tmp_path, files, 'exclude_users = ["ann@example.com"]')).get_column("text") == [
        "Other."
    ]


def test_an_address_is_taken_out_of_text_without_adjacent_words(tmp_path):
    rows = [{"text": "请联系ann@example.com谢谢"}, {"text": "Écrivez à zoë@exemple.fr, иван@пример.рф."}]
    result = ingest_input(write_input(tmp_path, {"r.csv": format_csv(rows)}))
    assert set(result.get_column("text")) == {"请联系[e-mail]谢谢", "Écrivez à [e-mail], [e-mail]."}
