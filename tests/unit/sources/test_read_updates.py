"""The merge: versions, partial updates, collisions, replacement, snapshots, exclusions and compaction."""

import pytest
from text_search import find_files_containing
from update_support import DatasetDriver

from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import input_log

HEADER = "review_id,item_id,user_id,text,helpful_votes,review_status\n"
MARCH = HEADER + "1,p,ann,One.,9,published\n2,p,bo,Two.,5,published\n"
JUNE = HEADER + "1,p,ann,One.,4,published\n3,p,cy,Three.,1,published\n"


@pytest.fixture
def driver(tmp_path):
    return DatasetDriver(tmp_path)


def get_rows(reviews, *columns):
    return reviews.select(columns).rows()


def test_arrival_decides_before_the_file_name_and_an_update_is_not_a_problem(driver):
    driver.add_file("reviews_full.csv", MARCH)
    driver.add_file("2023-03-15.csv", JUNE)
    assert get_rows(driver.ingest(), "review_id", "helpful_votes") == [("1", 4), ("2", 5), ("3", 1)]
    assert driver.read_table("problems").is_empty() and driver.summary.earlier_versions == 1


def test_updated_at_decides_before_arrival_and_a_later_undated_row_still_applies(driver):
    header = "review_id,text,helpful_votes,updated_at\n"
    driver.add_file("new.csv", header + "1,Edited.,7,2024-06-01\n2,Two.,7,2024-06-01\n")
    driver.add_file("old.csv", header + "1,Original.,3,2024-03-01\n2,Two.,3,2024-03-01\n")
    driver.add_file("votes.csv", "review_id,helpful_votes\n2,8\n")
    assert get_rows(driver.ingest(), "text", "helpful_votes") == [("Edited.", 7), ("Two.", 8)]


def test_a_partial_file_updates_only_its_columns_and_non_empty_cells(driver):
    header = "review_id,item_id,stars,title,text,helpful_votes,unhelpful_votes\n"
    driver.add_file("all.csv", header + "1,p,5,A,One.,4,2\n2,p,4,B,Two.,1,1\n3,p,3,C,Three.,0,0\n")
    driver.add_file("votes.csv", "review_id,helpful_votes\n1,10\n2,\n9,3\n")
    driver.add_file("edits.csv", "review_id,text\n3,Edited.\n")
    assert get_rows(driver.ingest(), "item_id", "stars", "title", "text", "helpful_votes", "total_votes") == [
        ("p", 5, "A", "One.", 10, 12),
        ("p", 4, "B", "Two.", 1, 2),
        ("p", 3, "C", "Edited.", 0, 0),
    ]
    problems = get_rows(driver.read_table("problems"), "file", "row", "reason")
    assert problems == [("votes.csv", 3, "no review has this review_id")]


def test_a_rejection_outlasts_a_file_without_status_and_an_approval_restores_the_text(driver):
    driver.add_file("a.csv", MARCH)
    driver.add_file("rejections.csv", "review_id,review_status\n2,rejected\n")
    assert driver.ingest()["review_id"].to_list() == ["1"]
    assert not find_files_containing(driver.output_directory, "Two.")
    driver.add_file("b.csv", "review_id,item_id,text\n2,p,Two.\n")
    assert driver.ingest()["review_id"].to_list() == ["1"]
    driver.add_file("approvals.csv", "review_id,review_status\n2,approved\n")
    assert get_rows(driver.ingest(), "user_id", "text") == [("ann", "One."), ("bo", "Two.")]


@pytest.mark.parametrize(
    "columns, row",
    [("user_id,text", "{file}-author-{index},Text {file} {index}."), ("text", "Text {file} {index}.")],
    ids=["with authors", "with text only"],
)
def test_files_that_each_number_their_rows_keep_every_review(driver, columns, row):
    for file in "abc":
        rows = "".join(f"{index},{row.format(file=file, index=index)}\n" for index in range(1, 5))
        driver.add_file(f"{file}.csv", f"review_id,{columns}\n{rows}")
    driver.add_file("c-again.csv", f"review_id,{columns}\n{rows}")
    reviews = driver.ingest()
    assert len(reviews) == reviews["text"].n_unique() == 12
    assert reviews.filter(review_id="1")["text"].item() == "Text a 1."


def test_a_colliding_review_keeps_its_id_through_edits_and_compaction(driver):
    driver.add_file("a.csv", MARCH)
    driver.add_file("b.csv", HEADER + "1,q,dee,Other.,0,published\n")
    review_ids = driver.ingest()["review_id"].to_list()
    driver.erase(["1"])
    driver.compact()
    driver.add_file("c.csv", HEADER + "1,q,dee,Other edited.,3,published\n1,p,ann,One edited.,9,published\n")
    assert get_rows(driver.ingest(), "review_id", "text") == [(review_ids[1], "Other edited."), ("2", "Two.")]


def test_anonymous_reviews_with_one_text_are_matched_by_stars_and_votes(driver):
    header = "item_id,stars,text,helpful_votes\n"
    driver.add_file("a.csv", header + "p,5,Good,40\np,5,Good,2\np,3,Good,0\np,3,Good,0\np,4,,0\n")
    first_reviews = driver.ingest()
    driver.add_file("b.csv", header + "p,3,Good,1\np,5,Good,3\np,5,Good,44\n")
    reviews = driver.ingest()
    assert reviews["review_id"].to_list() == first_reviews["review_id"].to_list()
    assert sorted(get_rows(reviews, "stars", "helpful_votes")) == [(3, 1), (4, 0), (5, 3), (5, 44)]


def test_an_erased_review_without_an_id_stays_erased_when_it_is_edited(driver):
    header, other_row = "item_id,user_id,date,text\n", "p,bo,2024-03-02 09:00:00,Two.\n"
    driver.add_file("all.csv", f"{header}p,ann,2024-03-01 10:30:00,One.\n{other_row}")
    driver.erase([driver.ingest().filter(user_id="ann")["review_id"].item()])
    driver.add_file("all.csv", f"{header}p,ann,2024-03-01 10:30:00,One edited.\n{other_row}", "replace")
    assert driver.ingest()["text"].to_list() == ["Two."]


def test_replace_withdraws_what_the_source_no_longer_has_from_every_file(driver):
    driver.add_file("full.csv", MARCH)
    driver.add_file("delta.csv", HEADER + "2,p,bo,Two.,6,published\n4,p,di,Four.,0,published\n")
    driver.add_file("votes.csv", "review_id,helpful_votes\n4,2\n")
    driver.add_file("votes.csv", "review_id,helpful_votes\n3,2\n", "replace")
    driver.add_file("full.csv", JUNE, "replace")
    assert get_rows(driver.ingest(), "review_id", "helpful_votes") == [("1", 4), ("3", 1), ("4", 2)]
    assert not find_files_containing(driver.output_directory, "Two.")
    assert len(find_files_containing(driver.dataset.raw, "Two.")) == 2


def test_a_copy_that_repeats_most_reviews_and_omits_some_needs_a_mode(driver):
    def add_rows(review_ids):
        driver.add_file("r.csv", "review_id,text\n" + "".join(f"r{n},Text {n}.\n" for n in review_ids), None, True)

    add_rows([11, 12, 13])
    add_rows([13, 14, 15, 16])
    assert len(driver.ingest()) == 6
    add_rows([14, 15, 16, 17])
    with pytest.raises(ReviewrankError, match=r"repeats 3 of the 4 .* omits 1.*--append.*--replace.*update_mode"):
        driver.ingest()


def test_only_the_last_snapshot_with_reviews_is_read(driver):
    driver.drop_file("dataset.toml", "snapshots = true")
    files = {"2024-01.csv": "", "2024-03/r.csv": MARCH, "2024-06/a.csv": JUNE}
    for name, content in (files | {"2024-06/b.csv": "review_id,text\n4,Four.\n", "notes.txt": "Monthly."}).items():
        driver.drop_file(name, content)
    assert driver.ingest()["review_id"].to_list() == ["1", "3", "4"]
    skipped_files = driver.read_table("problems").filter(reason="an earlier snapshot")["file"]
    assert skipped_files.to_list() == ["2024-01.csv", "2024-03"]
    driver.add_file("votes.csv", "review_id,helpful_votes\n4,8\n")
    driver.compact()
    assert get_rows(driver.ingest(), "review_id", "helpful_votes") == [("1", 4), ("3", 1), ("4", 8)]


def test_exclusions_remove_text_and_author_from_the_staged_files_until_they_are_lifted(driver):
    driver.add_file("a.csv", MARCH + "3,p,cyrilla,Three.,1,published\n")
    driver.drop_file("dataset.toml", 'exclude_reviews = [1]\nexclude_users = ["cyrilla"]')
    assert driver.ingest()["review_id"].to_list() == ["2"] and driver.summary.withdrawn == 2
    assert not any(find_files_containing(driver.output_directory, text) for text in ("One.", "Three.", "cyrilla"))
    inodes = {path.stat().st_ino for path in driver.output_directory.glob("staged/*.parquet")}
    assert driver.ingest()["review_id"].to_list() == ["2"]
    assert inodes == {path.stat().st_ino for path in driver.output_directory.glob("staged/*.parquet")} != set()
    driver.drop_file("dataset.toml", "")
    assert driver.ingest()["text"].to_list() == ["One.", "Two.", "Three."]


def test_a_file_of_format_1_keeps_the_settings_that_were_added_with_another(driver):
    directory = f"added-{input_log.get_source_id(driver.directory / 'exports/b.csv')}"
    files = {
        "added-00000000/dataset.toml": '[columns]\ntext = "Wie es war"\nreview_id = "Kennung"',
        "added-00000000/a.csv": "Kennung,Wie es war\nr11,Gut.\nr12,Schlecht.\n",
        f"{directory}/b.csv": "Kennung,Wie es war,review_status\nr12,Schlecht.,rejected\n",
    }
    for name, content in files.items():
        driver.write_file(name, content)
    driver.dataset.raw.parent.mkdir(parents=True)
    (driver.directory / "exports").rename(driver.dataset.raw)
    input_log.migrate_dataset(driver.dataset)
    driver.add_file("b.csv", "Kennung,Wie es war\nr13,Neu.\n")
    assert get_rows(driver.ingest(), "review_id", "text") == [("r11", "Gut."), ("r13", "Neu.")]


def test_a_damaged_staged_file_is_read_again(driver):
    driver.add_file("a.csv", MARCH)
    expected = driver.ingest()
    next(driver.output_directory.glob("staged/*.parquet")).write_bytes(b"PAR1")
    assert driver.ingest().equals(expected)


def test_compaction_preserves_every_table_and_does_not_parse_values_again(driver):
    driver.drop_file("dataset.toml", "stars_out_of = 10")
    header = "item_id,user_id,date,stars,text,subscore_fit,review_status\n"
    rows = (
        "p,ann,2024-03-01,8,a &amp;lt;b&amp;gt; c,3,published\nq,bo,2024-03-02,2,Spam text.,1,spam\nq,,,6,,,published\n"
    )
    driver.add_file("a.csv", header + rows)
    driver.add_file("catalogue.csv", "item_id,item_name,price\np,Kettle,20\nz,Lamp,9\n")
    expected = driver.ingest(), driver.read_table("users"), driver.read_table("items")
    assert driver.compact().discarded_counts == {"withdrawn review(s): not approved": 1}
    actual = driver.ingest(), driver.read_table("users"), driver.read_table("items")
    assert all(left.equals(right) for left, right in zip(actual, expected, strict=True))
    assert {path.name for path in driver.dataset.raw.glob("*/*")} == {"catalogue.csv", "compacted.parquet"}
    assert not find_files_containing(driver.dataset.raw, "Spam text.")
    driver.add_file("b.csv", header + rows.rsplit("q,,", 1)[0])
    assert driver.ingest().equals(expected[0])
