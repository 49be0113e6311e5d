"""Matching columns by name and by value, and refusing to guess."""

import tomllib

import pytest
from reading_support import (
    discover_file,
    format_csv,
    format_json_lines,
    get_ingestion_error,
    get_mapped_names,
    ingest_input,
    list_input_files,
    parse_files,
    write_input,
)

from reviewrank_dagster.errors import ReviewrankError

TEXTS = [f"The lid of number {n} seals well and stays cool." for n in range(8)]
VALUES = {
    "text": TEXTS,
    "title": [f"Title {n}" for n in range(8)],
    "stars": [5, 1, 4, 2, 5, 3, 4, 5],
    "date": [f"2024-03-{n + 13}" for n in range(8)],
    "updated_at": [f"2024-04-{n + 13}" for n in range(8)],
    "item_id": ["p1", "p1", "p1", "p2", "p2", "p2", "p3", "p3"],
    "item_name": ["Pan", "Pan", "Pan", "Pot", "Pot", "Pot", "Lid", "Lid"],
    "user_id": [f"u{n}" for n in range(8)],
    "review_id": [f"r{n}" for n in range(8)],
    "helpful_votes": [0, 12, 3, 0, 1, 40, 2, 7],
    "unhelpful_votes": [0, 1, 0, 2, 0, 4, 0, 1],
    "total_votes": [0, 13, 3, 2, 1, 44, 2, 8],
}
NAMES = {
    "text": "Review Body, REVIEWTEXT, reviews.text, review/text, reviewDescription, user_review, comments, Kommentar, "
    "feedback, snippet, details.comments, content.label",
    "title": "review_headline, Summary, subject, review/summary",
    "stars": "Rating out of 5, RATING (1-5), starRating, im:rating.label, Reviewer_Score, overall, Bewertung, "
    "number_of_stars, ratings.overall",
    "date": "publishedAtDate, date_added, Review Created (UTC), at, unixReviewTime, submission_time, Datum, "
    "dateOfReview, reviewed_at",
    "updated_at": "lastModified, date_updated, edited_at",
    "item_id": "productAsin, ProductID, product_handle, SKU, offering_id, kettle_id, gmap_id, recipe_code",
    "item_name": "drugName, movie_title, Product, Hotel_Name, kettleName",
    "user_id": "reviewerID, author.id, profileName, nickname, Consumer Name, reviews.username",
    "review_id": "id, comment_id, ReviewID, uniqueID",
    "helpful_votes": "reviews.numHelpful, total_pos_feedback_count, thumbsUpCount, Like, n_votes, Review Votes, "
    "No. of likes, usefulCount, upvotes, helpful_yes, review_likes_count, users_found_helpful, total_helpful_votes",
    "unhelpful_votes": "not_helpful_votes, Thumbs down, num_found_unhelpful, Dislike, helpful_no, "
    "total_neg_feedback_count",
    "total_votes": "total_feedback_count, HelpfulnessDenominator, votes_total",
}


def map_table(directory, columns, /, **settings):
    rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    (table,) = discover_file(directory, "r.csv", format_csv(rows), **settings).tables
    return table


@pytest.mark.parametrize("column", NAMES)
def test_names_are_matched_by_their_words(tmp_path, column):
    for name in NAMES[column].split(", "):
        table = map_table(tmp_path, ({} if column == "text" else {"text": TEXTS}) | {name: VALUES[column]})
        assert (get_mapped_names(table).get(column), table.mapping.ambiguity_message) == (name, None)


@pytest.mark.parametrize(
    ("column", "expected_name", "other_name", "other_values"),
    [
        ("date", "iso_date", "date", ["a year ago"] * 8),
        ("date", "date", "reply_date", VALUES["updated_at"]),
        ("date", "created", "scraped_at", VALUES["updated_at"]),
        ("user_id", "author_id", "author", VALUES["title"]),
        ("helpful_votes", "likes", "author_helpful_votes", VALUES["total_votes"]),
        ("helpful_votes", "likes", "helpfulness", [1.0, 0.92, 1.0, 0.0, 1.0, 0.9, 1.0, 0.875]),
        ("stars", "rating", "average_rating", [4.5] * 8),
        ("stars", "rating", "stars", [""] * 8),
        ("stars", "overall_rating", "service_rating", VALUES["stars"][::-1]),
        ("item_id", "product_id", "variant_id", VALUES["item_name"]),
        ("text", "body", "reviews", VALUES["total_votes"]),
        ("text", "body", "owner_response_text", TEXTS[::-1]),
        ("text", "content", "comment.content", TEXTS[::-1]),
        ("user_id", "Reviewer", "Author", VALUES["item_name"]),
        ("text", "comment", "review", ["Great", "Bad"] * 4),
    ],
)
def test_the_better_of_two_columns_is_chosen(tmp_path, column, expected_name, other_name, other_values):
    columns = {other_name: other_values, expected_name: VALUES[column]} | ({} if column == "text" else {"text": TEXTS})
    table = map_table(tmp_path, columns)
    assert (get_mapped_names(table)[column], table.mapping.ambiguity_message) == (expected_name, None)


@pytest.mark.parametrize(
    ("column", "name", "values"),
    [
        ("item_id", "Rebsorte", VALUES["item_name"]),
        ("item_id", "title", VALUES["item_name"]),
        ("item_id", "Id", VALUES["item_id"]),
        ("item_id", "store_name", VALUES["item_name"]),
        ("helpful_votes", "karma", VALUES["helpful_votes"]),
        ("helpful_votes", "Reader votes", VALUES["helpful_votes"]),
        ("date", "Zeitpunkt", VALUES["date"]),
        ("date", "stamp", [1_700_000_000 + 99_999 * n for n in range(8)]),
        ("item_id", "entity", [4100, 4100, 4100, 4200, 4200, 4200, 4300, 4300]),
        ("helpful_votes", "feedback_likes_sum", VALUES["helpful_votes"]),
        ("stars", "Schulnote", VALUES["stars"]),
        ("stars", "food_score", VALUES["stars"]),
    ],
)
def test_a_possible_column_is_refused_with_the_lines_that_settle_it(tmp_path, column, name, values):
    columns = {"text": TEXTS, name: values}
    message = map_table(tmp_path, columns).mapping.ambiguity_message
    settings = tomllib.loads(message.partition("\n")[2])
    assert settings == {"columns": {column: name}}
    settled = map_table(tmp_path, columns, **settings)
    assert (get_mapped_names(settled)[column], settled.mapping.ambiguity_message) == (name, None)
    assert map_table(tmp_path, columns, columns={column: ""}).mapping.ambiguity_message is None


def test_columns_that_are_plainly_something_else_cause_no_refusal(tmp_path):
    columns = {
        "text": TEXTS,
        "rating_count": VALUES["stars"],
        "review_count": VALUES["stars"],
        "": range(8),
        "No": range(1, 9),
        "country": VALUES["item_name"],
        "age": range(30, 22, -1),
    }
    columns |= {
        "sentiment_score": VALUES["stars"],
        "reply_count": VALUES["helpful_votes"],
        "order_date": VALUES["date"],
    }
    table = map_table(tmp_path, columns | {"app_version": VALUES["item_id"], "skin_type": VALUES["item_name"]})
    assert (get_mapped_names(table), table.mapping.ambiguity_message) == ({"text": "text", "item_id": ""}, None)


def test_a_sorted_file_is_sampled_beyond_its_first_item(tmp_path):
    columns = {"text": TEXTS * 500, "Rebsorte": ["Riesling"] * 2000 + ["Silvaner"] * 2000}
    assert 'item_id = "Rebsorte"' in map_table(tmp_path, columns).mapping.ambiguity_message


def test_a_small_file_does_not_lose_the_item_that_its_header_has_elsewhere(tmp_path):
    rows = [{"kettle_id": item, "text": text} for item, text in zip(VALUES["item_id"], TEXTS, strict=True)]
    message = get_ingestion_error(write_input(tmp_path, {"a.csv": format_csv(rows), "b.csv": format_csv(rows[:1])}))
    assert message.startswith("b.csv: ") and 'item_id = "kettle_id"' in message


@pytest.mark.parametrize(("header", "name"), [("comment,review", "review"), ("text,text", "text (2)")])
def test_a_tie_is_refused_until_settings_choose(tmp_path, header, name):
    content = f"{header}\nThank you.,Good.\n"
    assert f'"{name}"' in discover_file(tmp_path, "r.csv", content).tables[0].mapping.ambiguity_message
    (table,) = discover_file(tmp_path, "r.csv", content, columns={"text": name}).tables
    assert (get_mapped_names(table)["text"], table.mapping.ambiguity_message) == (name, None)


def test_settings_name_columns_and_disable_them(tmp_path):
    files = {"r.csv": "Export\nUrteil;Ja;Nein;Score;Zimmer\nGut.;3;1;870;4\n"}
    settings = '[columns]\ntext="urteil"\nhelpful_votes="Ja"\nunhelpful_votes="Nein"\nstars=""\nsubscore_rooms="Zimmer"'
    reviews = ingest_input(write_input(tmp_path, files, settings)).reviews
    assert reviews.select("text", "total_votes", "stars", "subscore_rooms").rows() == [("Gut.", 4, None, 4)]


@pytest.mark.parametrize(
    ("line", "cause"), [('stars = "Note"', "no file has that column"), ('Note = "stars"', "not a column of reviews")]
)
def test_a_typo_in_the_settings_is_refused(tmp_path, line, cause):
    assert cause in get_ingestion_error(write_input(tmp_path, {"r.csv": "text,Noten\nGut.,4\n"}, f"[columns]\n{line}"))


def test_an_authors_vote_total_is_reported_and_not_used(tmp_path):
    mapping = map_table(tmp_path, {"text": TEXTS, "user_helpful_votes": VALUES["helpful_votes"]}).mapping
    assert "helpful_votes" not in mapping.expressions
    assert [(notice.column, notice.action) for notice in mapping.notices] == [("user_helpful_votes", "column not used")]


def test_a_scale_in_the_name_applies_unless_it_is_set(tmp_path):
    columns = {"text": TEXTS, "Rating out of 10": VALUES["stars"]}
    assert map_table(tmp_path, columns).mapping.stars_out_of == 10
    assert map_table(tmp_path, columns, stars_out_of=5).mapping.stars_out_of == 5


def test_a_json_key_that_appears_late_is_read(tmp_path):
    rows = [{"review_id": f"{n:03}", "text": "Good."} for n in range(300)]
    late_rows = [*rows[:-1], rows[-1] | {"Helpful Count": 7}]
    files = {"a.jsonl": format_json_lines(late_rows), "b.jsonl": format_json_lines(rows[:2])}
    parsed = parse_files(list_input_files(write_input(tmp_path, files)))
    assert parsed.filter(file="a.jsonl")["helpful_votes"].to_list() == [None] * 299 + [7]


def test_the_item_comes_from_its_name_or_the_file(tmp_path):
    files = {"kettle.csv": "text\nHot.\n", "b.csv": "hotel name,text\nRitz,Posh.\n", "c.csv": "item_id,text\n,Odd.\n"}
    result = ingest_input(write_input(tmp_path, files))
    assert dict(result.reviews.select("text", "item_id").rows()) == {"Hot.": "kettle", "Posh.": "Ritz", "Odd.": "c"}
    assert result.list_problems("file", "column") == [("c.csv", "item_id")]


def test_a_headerless_file_has_its_cells_only_in_the_examples(tmp_path):
    content = "".join(f"Ann Lorn,5,{text}\n" for text in TEXTS)
    with pytest.raises(ReviewrankError) as exception_info:
        ingest_input(write_input(tmp_path, {"r.csv": content}))
    error = exception_info.value
    assert "Lorn" not in str(error) and "lid" not in str(error) and "first 30 rows" in str(error)
    assert "Ann Lorn" in error.examples


def test_names_and_text_stay_text(tmp_path):
    name = "it's [a]*\"; drop table x; -- {{ 1 }} $x {f0}"
    rows = [{"text": name, name: 1, "detail_'x": name}]
    files = {f"{name}.jsonl": format_json_lines(rows), "it's a.jsonl": '{"text": "B"}', "c.csv": format_csv(rows)}
    reviews = ingest_input(write_input(tmp_path, files)).reviews.filter(text=name)
    assert set(reviews.select("item_id", "detail__x").rows()) == {(name, name), ("c", name)}
