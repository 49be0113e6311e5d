import polars as pl
import pytest
from ranking_support import TODAY, build_release, generate_filler, make_review, make_reviews

from reviewrank_dagster.ranking.state import load_calibration, rank_new_reviews, scan_ranking_state

REVIEWS = [
    make_review("first", predicted=0.9),
    make_review("second", predicted=0.8),
    make_review("third", predicted=0.5),
    *make_reviews("other", 2, item_id="b"),
]


def replace_review(review_id, **columns):
    return [review | columns if review["review_id"] == review_id else review for review in REVIEWS]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return build_release(tmp_path_factory.mktemp("published"), REVIEWS, pick_count=2)


def test_a_published_pick_survives_a_narrow_challenger(tmp_path, published):
    reviews = replace_review("second", predicted=0.92)
    assert build_release(tmp_path, reviews).list_picks()[0] == "second"
    release = build_release(tmp_path, reviews, published, pick_count=2)
    assert release.list_picks() == ["first", "second"]
    assert release.read_table("changes").is_empty() and published.read_table("changes").is_empty()
    assert release.metadata["items_ranked"] == 1 and release.metadata["reviews_annotated"] == 0


@pytest.mark.parametrize(
    ("reviews", "settings", "expected"),
    [
        (REVIEWS[1:], {}, [(1, "first", "second", "removed"), (2, "second", "third", "moved")]),
        (REVIEWS, {"hide": ["second"]}, [(2, "second", "third", "rules")]),
        (REVIEWS, {"pin": ["second"]}, [(1, "first", "second", "rules"), (2, "second", "first", "rules")]),
        (REVIEWS, {"pick_count": 3}, [(3, None, "third", "rules")]),
        (replace_review("second", stars=1), {}, [(2, "second", "third", "edited")]),
        ([*REVIEWS, make_review("new", predicted=0.95, age_days=0)], {}, [(2, "second", "new", "new_review")]),
        (replace_review("second", helpful_votes=0, total_votes=9), {}, [(2, "second", "third", "votes")]),
        (replace_review("second", predicted=0.1, model="shop v2"), {}, [(2, "second", "third", "model")]),
        (replace_review("second", predicted=0.1), {}, [(2, "second", "third", "other_reviews")]),
    ],
)
def test_changes_lists_each_changed_pick_with_its_cause(tmp_path, published, reviews, settings, expected):
    assert build_release(tmp_path, reviews, published, **{"pick_count": 2} | settings).list_changes() == expected


def test_a_review_that_was_pinned_does_not_keep_its_rank_after_it_is_unpinned(tmp_path):
    reviews = replace_review("second", predicted=0.89)
    pinned = build_release(tmp_path, reviews, pin=["second"])
    assert build_release(tmp_path, reviews, pinned).list_picks()[0] == "first"


def test_a_release_without_ranking_state_can_be_read_and_succeeded(tmp_path):
    old = build_release(tmp_path, REVIEWS, pick_count=2)
    old.read_table("predictions").select("position", "is_junk").write_parquet(old.directory / "standing.parquet")
    pl.select(vote_kind=pl.lit("share"), has_funny=False, has_cool=False).write_parquet(
        old.directory / "dataset_facts.parquet"
    )
    for name in ("ranking_state.parquet", "calibration.parquet", "background.npz"):
        (old.directory / name).unlink()
    state = scan_ranking_state(old.directory).filter(item_id="a").sort("rank").collect()
    assert state["review_id"].to_list() == ["first", "second", "third"]
    release = build_release(tmp_path, replace_review("second", incentivized=None, predicted=0.1), old, pick_count=2)
    assert release.list_changes() == [(2, "second", "third", "upgrade")]


@pytest.mark.parametrize(
    ("new_reviews", "expected"),
    [
        ([{"score": 0.95}], [1]),
        ([{"score": 0.82}], [2]),
        ([{"score": 0.82, "date": TODAY.replace(year=2019)}], [3]),
        ([{"score": 0.1}], [4]),
        ([{"score": 0.95, "has_disclosure": True}], [4]),
        ([{"score": 0.1, "stars": 1.0}], [2]),
        ([{"score": 0.1, "item_id": "unknown"}], [1]),
        ([{"score": 0.6}, {"score": 0.99}, {"score": 0.95}], [5, 1, 2]),
    ],
)
def test_a_new_review_is_ranked_among_the_stored_ones(published, new_reviews, expected):
    defaults = {
        "item_id": "a",
        "stars": 5.0,
        "date": TODAY,
        "has_disclosure": False,
        "text_bytes": len(generate_filler("new")),
        "incentivized": False,
        "is_junk": False,
    }
    new = pl.DataFrame([defaults | {"helpful_votes": 0, "total_votes": 0} | review for review in new_reviews])
    stored = scan_ranking_state(published.directory).collect()
    assert rank_new_reviews(new, stored, load_calibration(published.directory)).to_list() == expected
