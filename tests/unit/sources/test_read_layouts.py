import json
from collections import Counter
from datetime import datetime
from functools import cache

import polars as pl
import pytest
from reading_support import (
    SAMPLES,
    format_csv,
    format_json_lines,
    get_ingestion_error,
    ingest_input,
    list_input_files,
    parse_files,
    write_input,
)

from reviewrank_dagster.core import schemas

CASES = sorted(path.parent.name for path in SAMPLES.glob("*/expected.jsonl"))
# These need joins, deduplication or moderation. The other cases are parsed in one call, which is much quicker.
MERGED_CASES = [
    case
    for case in CASES
    if case.startswith(
        (
            "yelp-2022",
            "yelp-2018",
            "amazon-2018",
            "amazon-2023",
            "bazaarvoice",
            "trustpilot",
            "plain-updates",
            "plain-trunc",
            "status",
            "duplicate",
            "other-rows",
            "suffix-tar",
            "yotpo",
            "woocommerce",
            "judgeme",
            "yelp-201",
        )
    )
]
WITH_PROFILES = sorted(path.parent.name for path in SAMPLES.glob("*/expected_profiles.json"))


def normalize_value(value):
    if isinstance(value, datetime):
        return value.date().isoformat()
    return (tuple(sorted(value)) or None) if isinstance(value, list) else value


def assert_expected_rows(case, reviews):
    expected_rows = [json.loads(line) for line in (SAMPLES / case / "expected.jsonl").read_text("utf-8").splitlines()]
    assert len(reviews) == len(expected_rows), case
    for names in {tuple(row) for row in expected_rows}:
        actual = Counter(tuple(map(normalize_value, row)) for row in reviews.select(names).rows())
        expected = Counter(tuple(map(normalize_value, row.values())) for row in expected_rows if tuple(row) == names)
        assert not expected - actual, case


@cache
def ingest_sample(case):
    return ingest_input(SAMPLES / case / "input")


def test_samples_give_their_expected_rows():
    cases = [case for case in CASES if case not in (*MERGED_CASES, "item-steam-kaggle-title")]
    files = [(case, file) for case in cases for file in list_input_files(SAMPLES / case / "input")]
    rows = parse_files([file for _, file in files]).filter(pl.col("row_error").is_null())
    for case in cases:
        indices = [index for index, (file_case, _) in enumerate(files) if file_case == case]
        assert_expected_rows(case, rows.filter(pl.col("file_index").is_in(indices)))


@pytest.mark.parametrize("case", MERGED_CASES)
def test_a_merged_sample_gives_its_expected_rows(case):
    result = ingest_sample(case)
    assert_expected_rows(case, result.reviews)
    assert len(result.reviews) == result.summary.reviews
    for table, rows in (
        (schemas.REVIEWS, result.reviews),
        (schemas.USERS, result.users),
        (schemas.ITEMS, result.items),
    ):
        assert {name: rows.schema[name] for name in table.schema} == table.schema
    assert dict(result.problems.schema) == schemas.PROBLEMS.schema
    assert "example.com" not in result.reviews.write_json() + result.problems.write_json()


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("refuse-empty", "empty"),
        ("refuse-no-text-column", "review text"),
        ("refuse-ambiguous-dates", "date_order"),
        ("item-steam-kaggle-title", 'item_id = "title"'),
    ],
)
def test_a_sample_is_refused_by_name_and_cause(case, cause):
    message = get_ingestion_error(SAMPLES / case / "input")
    assert message.partition(": ")[0].endswith("reviews.csv") and cause in message


@pytest.mark.parametrize("case", WITH_PROFILES)
def test_yelp_profiles(case):
    result, expected = ingest_sample(case), json.loads((SAMPLES / case / "expected_profiles.json").read_text())
    for rows, key, profiles in (
        (result.users, "user_id", expected["users"]),
        (result.items, "item_id", expected["businesses"]),
    ):
        actual = rows.rows_by_key(key, named=True, unique=True)
        assert {id_: {name: actual[id_][name] for name in profile} for id_, profile in profiles.items()} == profiles


def test_vote_totals_in_yelp_profiles_change_nothing(tmp_path):
    source = SAMPLES / "yelp-2022" / "input"
    files = {path.name: path.read_text("utf-8") for path in source.iterdir()}
    users = map(json.loads, files["yelp_academic_dataset_user.json"].splitlines())
    files["yelp_academic_dataset_user.json"] = format_json_lines(
        user | {"useful": 9, "funny": 9, "cool": 9} for user in users
    )
    before, after = ingest_sample("yelp-2022"), ingest_input(write_input(tmp_path, files))
    assert before.users.equals(after.users) and before.reviews.equals(after.reviews)


def test_other_forms_of_yelp_businesses(tmp_path):
    review = {"user_id": "u", "stars": 4, "date": "2018-01-02", "text": "Good.", "useful": 1}
    files = {
        "review.json": format_json_lines(review | {"review_id": item, "business_id": item} for item in "ab"),
        "business.csv": 'business_id,name,city,categories\na,A,Reno,"Food, Beer, Wine & Spirits"\n',
        "attributes.csv": "business_id,BusinessAcceptsCreditCards,Parking_lot,Parking_valet,Diet_soy-free,x') --\n"
        "a,Na,True,False,True,1\nb,Na,Na,Na,Na,1\n",
        "checkin.json": format_json_lines(
            [
                {"business_id": "a", "time": {"Monday": {"13:00": 2, "9:00": 1}, "Friday": {"20:00": 4}}},
                {"business_id": "b", "time": {"Fri-0": 2, "Sat-11": 3}},
            ]
        ),
        "tip.csv": "text,date,likes,business_id,user_id\nTry the soup.,2018-01-02,0,a,u\n",
    }
    result = ingest_input(write_input(tmp_path, files))
    assert result.items.select("categories", "attributes", "checkins").rows() == [
        (["Food", "Beer, Wine & Spirits"], 2, 7),
        (None, 0, 5),
    ]
    assert len(result.reviews) == 2 and result.list_problems("file", "action") == [("tip.csv", "file skipped")]


def test_steam_fills_what_the_ranking_uses(tmp_path):
    author = {"steamid": "7", "num_games_owned": 30, "num_reviews": 4, "playtime_forever": 600}
    review = {"review": "[b]Good[/b] [1]", "voted_up": True, "votes_up": 2, "language": "french", "author": author}
    review |= {"steam_purchase": True, "received_for_free": False, "weighted_vote_score": "0.7"}
    later = review | {"recommendationid": "2", "author": author | {"playtime_at_review": 90}}
    files = {
        "review_440.json": json.dumps({"reviews": [review | {"recommendationid": "1"}, later]}),
        "review_570.json": json.dumps({"query_summary": {"num_reviews": 0}, "reviews": {}}),
    }
    result = ingest_input(write_input(tmp_path, files))
    columns = ("item_id", "text", "language", "verified", "incentivized", "user_review_count", "user_items_owned")
    assert set(result.reviews.select(columns).rows()) == {("440", "Good [1]", "french", True, False, 4, 30)}
    assert result.get_column("hours_used") == [10, 1.5]
    assert result.list_problems("file", "action") == [("review_570.json", "file skipped")]


def test_amazon_votes_and_categories():
    votes = ingest_sample("amazon-2018").get_column("helpful_votes")
    assert None not in votes and {0, 1234} <= set(votes)
    assert ingest_sample("amazon-2014").get_column("categories")[0] == ["Patio Lawn and Garden"]
    items = ingest_sample("amazon-2023").items.rows_by_key("item_id", named=True, unique=True)
    assert items["B0ZA1VCEW2"]["item_price"] == 24.5
    assert items["B0ZA1VCEW2"]["categories"] == ["Home & Kitchen", "Storage & Organization"]


@pytest.mark.parametrize(("written", "text"), [('"Great"', '"Great"'), ('"A 10"" pan"', 'A 10" pan')])
def test_amazons_tsv_is_unquoted_unless_saved_again(tmp_path, written, text):
    files = {"r.tsv": f"customer_id\tproduct_parent\tstar_rating\treview_body\n1\t2\t5\t{written}\n"}
    assert ingest_input(write_input(tmp_path, files)).get_column("text") == [text]


def test_tripadvisor_lines_may_end_in_spaces(tmp_path):
    source = SAMPLES / "tripadvisor-lara" / "input" / "hotel_9900852.dat"
    spaced = write_input(tmp_path, {source.name: source.read_text("utf-8").replace("\n", "  \n")})
    assert ingest_input(spaced).reviews.equals(ingest_input(source).reviews)


def test_a_layout_sees_cells_without_stray_spaces(tmp_path):
    header = "Review Content, Review Score, Review Creation Date, Reviewer Type"
    files = {"r.csv": f"{header}\nGood., 5, 2024-01-02, verified_buyer \n"}
    assert ingest_input(write_input(tmp_path, files)).get_column("verified") == [True]


def test_bazaarvoice_gives_its_secondary_ratings():
    result = ingest_sample("bazaarvoice").reviews.filter(review_id="518984791")
    assert result.select("subscore_quality", "language").rows() == [(3, "en")]


def test_play_console_ids_come_from_the_link():
    assert "1870011" in parse_files(list_input_files(SAMPLES / "item-play-console" / "input"))["review_id"]


def test_replies_and_unapproved_comments_are_left_out(tmp_path):
    row = {"comment_post_ID": 5, "comment_content": "Good.", "comment_approved": 1, "comment_parent": 0}
    changes = [{}, {"comment_parent": 1}, {"comment_approved": "spam"}, {"comment_approved": 0}]
    rows = [row | {"comment_ID": n, "comment_date": "3/4/2021 10:00"} | change for n, change in enumerate(changes, 1)]
    result = ingest_input(write_input(tmp_path, {"export.csv": format_csv(rows)}))
    assert result.get_column("review_id") == ["1"] and result.get_column("date")[0].month == 3
    assert result.list_problems("row", "reason") == [(2, "a reply"), (3, "not approved"), (4, "not approved")]
    assert (result.summary.withdrawn, result.summary.problem_rows) == (2, 0)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("steam.tar.gz", 26_754),
        ("recipes.zip", 18_182),
        ("clothing.zip", 23_486),
        ("reviews_Musical_Instruments_5.json.gz", 10_261),
        ("amazon-2018", 16_069),
    ],
)
def test_real_data_needs_no_settings(real_data, name, rows):
    result = ingest_input(real_data / name)
    assert result.summary.rows == rows and result.summary.problem_rows < 10
    assert result.reviews["helpful_votes"].null_count() < 10 and result.reviews["item_id"].n_unique() > 40
