"""An update writes only new text, and each review keeps its own."""

import random

import polars as pl
import pytest
from text_search import find_files_containing
from update_support import DatasetDriver

from reviewrank_dagster.core import table_files
from reviewrank_dagster.core.text_reader import read_reviews, read_texts


@pytest.fixture
def driver(tmp_path):
    return DatasetDriver(tmp_path)


def format_export(texts):
    return "review_id,item_id,stars,date,text\n" + "".join(f"{key},tent,4,2020-01-02,{texts[key]}\n" for key in texts)


def ingest_texts(driver):
    return dict(driver.ingest().select("review_id", "text").rows())


def list_segment_inodes(driver):
    return [path.stat().st_ino for path in table_files.list_segment_paths(driver.output_directory / "reviews.parquet")]


def test_new_reviews_and_new_votes_do_not_rewrite_stored_text(driver):
    driver.add_file("first.csv", format_export({"a": "Dry all night.", "b": "The zip broke."}))
    driver.ingest()
    inodes = list_segment_inodes(driver)
    driver.add_file("votes.csv", "review_id,helpful_votes\na,7\n")
    driver.add_file("again.csv", format_export({"b": "The zip broke."}))
    assert driver.ingest().select("text", "helpful_votes").rows() == [("Dry all night.", 7), ("The zip broke.", None)]
    assert list_segment_inodes(driver) == inodes
    driver.add_file("second.csv", format_export({"c": "Easy to pitch."}))
    assert ingest_texts(driver) == {"a": "Dry all night.", "b": "The zip broke.", "c": "Easy to pitch."}
    assert list_segment_inodes(driver)[:-1] == inodes


def test_only_the_segment_of_an_edited_text_is_rewritten(driver):
    driver.add_file("first.csv", format_export({"a": "Dry all night."}))
    driver.ingest()
    driver.add_file("second.csv", format_export({"b": "The zip broke.", "c": "Easy to pitch."}))
    driver.ingest()
    first_inode, _ = list_segment_inodes(driver)
    driver.add_file("edit.csv", format_export({"b": "They sent a new one."}))
    assert ingest_texts(driver) == {"a": "Dry all night.", "b": "They sent a new one.", "c": "Easy to pitch."}
    assert list_segment_inodes(driver)[0] == first_inode
    paths = find_files_containing(driver.output_directory, "The zip broke.")
    assert [path for path in paths if "staged" not in str(path)] == []


@pytest.mark.parametrize("name", ["reviews.parquet", "reviews-text-000000.parquet"])
def test_an_update_does_not_build_on_a_damaged_file(driver, name):
    driver.add_file("first.csv", format_export({"a": "Dry all night."}))
    driver.ingest()
    path = driver.output_directory / name
    path.write_bytes(bytes(path.stat().st_size))
    driver.add_file("second.csv", format_export({"b": "The zip broke."}))
    assert ingest_texts(driver) == {"a": "Dry all night.", "b": "The zip broke."}


@pytest.mark.parametrize("seed", range(2))
def test_each_review_keeps_its_text_while_segments_are_merged(driver, monkeypatch, seed):
    monkeypatch.setattr(table_files, "MAX_SMALL_SEGMENTS", 2)
    generator, expected = random.Random(seed), {}
    for day in range(6):
        keys = [f"r{day}-{number}" for number in range(3)] + generator.sample(sorted(expected), day % 2)
        # Some reviews share a text, and some have none.
        texts = {key: generator.choice([f"Text {day} of {key}.", "A common text.", ""]) for key in keys[:3]}
        texts |= {key: f"Edit {day} of {key}." for key in keys[3:]} | {f"own{day}": f"Only on day {day}."}
        driver.add_file(f"{day}.csv", format_export(texts))
        expected |= {key: text or None for key, text in texts.items()}
        if day == 3:
            driver.compact()
        assert ingest_texts(driver) == expected
        assert len(list_segment_inodes(driver)) <= 2
    path, review_ids = driver.output_directory / "reviews.parquet", generator.sample(sorted(expected), 10)
    assert dict(read_reviews(path, pl.Series(review_ids), ["text"]).rows()) == {
        key: expected[key] for key in review_ids
    }


def test_texts_are_read_in_the_requested_order_across_row_groups(tmp_path):
    texts = pl.DataFrame({"text": [f"Text {index}." for index in range(50)]})
    texts.write_parquet(tmp_path / "reviews.parquet", row_group_size=7)
    for indices in ([49, 0, 13, 14, 13], list(range(50)), []):
        actual = read_texts(tmp_path / "reviews.parquet", pl.Series(indices, dtype=pl.UInt32))
        assert actual.to_list() == [f"Text {index}." for index in indices]
