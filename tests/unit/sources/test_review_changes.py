"""The counts of a run, and what the loss guard counts as lost."""

import polars as pl
import pytest

from reviewrank_dagster.sources.review_changes import ChangeCounts, compare_reviews


def write_tables(directory, reviews, withdrawals=()):
    """`reviews` maps a review id to the columns that differ from the defaults."""
    directory.mkdir()
    defaults = {"item_id": "p", "user_id": "ann", "helpful_votes": 1, "total_votes": 2}
    rows = [{"review_id": f"r{n}", "text_key": n, **defaults, **columns} for n, columns in reviews.items()]
    pl.DataFrame(rows).write_parquet(directory / "reviews.parquet")
    schema = {"review_id": pl.String, "entry_id": pl.Int32, "withdrawal": pl.String, "dropped_file": pl.String}
    lineage = [(f"r{n}", 1, reason, None) for n, reason in withdrawals]
    pl.DataFrame(lineage, schema, orient="row").write_parquet(directory / "lineage.parquet")
    return directory


def build_reviews(numbers, **columns):
    return dict.fromkeys(numbers, columns)


FIRST_HALF, SECOND_HALF = build_reviews(range(20)), range(20, 40)
CASES = {
    "other ids in equal number": (build_reviews(range(40, 60)), [], (20, 0, 20, 20), (20, 40)),
    "replaced": ({}, [(n, "replaced") for n in SECOND_HALF], (0, 0, 20, 20), (20, 40)),
    "taken down": ({}, [(n, "not approved") for n in SECOND_HALF], (0, 0, 20, 20), (0, 0)),
    "votes reset": (build_reviews(SECOND_HALF, total_votes=0), [], (0, 20, 20, 0), (0, 40)),
    "edited": (build_reviews(SECOND_HALF, text_key=99), [], (0, 20, 20, 0), (0, 0)),
    "ids reused": (build_reviews(SECOND_HALF, text_key=99, user_id="bo"), [], (20, 0, 20, 20), (20, 40)),
    "ids derived anew": ({n + 100: {"text_key": n} for n in SECOND_HALF}, [], (20, 0, 20, 20), (0, 0)),
}


@pytest.mark.parametrize("case", CASES)
def test_counts_and_losses(tmp_path, case):
    reviews, withdrawals, expected_counts, expected_losses = CASES[case]
    comparison = compare_reviews(
        write_tables(tmp_path / "previous", build_reviews(range(40))),
        write_tables(tmp_path / "current", FIRST_HALF | reviews, withdrawals),
    )
    assert comparison.counts == ChangeCounts(*expected_counts)
    assert tuple(loss.lost_count for loss in comparison.losses) == expected_losses
    assert [loss.exceeds(0.25) for loss in comparison.losses] == [count > 0 for count in expected_losses]
    assert not any(loss.exceeds(1) for loss in comparison.losses)
