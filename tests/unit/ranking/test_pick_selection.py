import random

import polars as pl
import pytest
from pydantic import ValidationError
from ranking_support import TARGETS, build_release, generate_filler, make_review, make_reviews

from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.models.labels import Target
from reviewrank_dagster.ranking import outputs
from reviewrank_dagster.ranking.selection import select_picks
from reviewrank_dagster.ranking.topics.build import scan_annotations


def generate_random_reviews(count=300):
    generator = random.Random(0)
    return [
        make_review(
            f"r{index}",
            generator.choice(
                [f"The {part} is {'great' if (stars or 0) > 3 else 'awful'}." for part in ("pump", "scent", "lid")]
                + [""]
            ),
            age_days=generator.choice([None, *range(0, 2000, 100)]),
            item_id=generator.choice("aaabbcd"),
            stars=stars,
            predicted=generator.uniform(0.3, 0.9),
            is_junk=generator.random() < 0.1,
            incentivized=generator.random() < 0.2,
        )
        for index, stars in enumerate(generator.choices([None, 1, 2, 3, 4, 5, 5], k=count))
    ]


def test_a_review_is_compared_with_others_of_its_rating(tmp_path):
    mild, harsh = make_reviews("mild", 10, stars=3, predicted=0.75), make_reviews("harsh", 10, stars=1, predicted=0.5)
    release = build_release(tmp_path, [*mild, *harsh, make_review("best", stars=1, predicted=0.65)])
    assert release.list_picks("critical")[0] == "best"


def test_a_recent_review_beats_a_slightly_better_old_one_but_not_a_far_better_one(tmp_path):
    reviews = [
        make_review("recent"),
        make_review("slightly better", age_days=1500, predicted=0.72),
        make_review("far better", age_days=1500, predicted=0.95),
    ]
    assert build_release(tmp_path, reviews).list_picks() == ["far better", "recent", "slightly better"]


def test_praise_from_before_a_decline_loses_to_praise_from_after_it(tmp_path):
    def make_item(item_id, later_stars):
        return [
            make_review(f"{item_id} before", item_id=item_id, age_days=300, predicted=0.75),
            *make_reviews(f"{item_id} early", 40, item_id=item_id, age_days=310, predicted=0.65),
            *make_reviews(f"{item_id} late", 30, item_id=item_id, age_days=50, predicted=0.65, stars=later_stars),
            make_review(f"{item_id} after", item_id=item_id),
        ]

    release = build_release(tmp_path, [*make_item("steady", 5), *make_item("declined", 2)])
    assert release.list_picks(item_id="steady")[0] == "steady before"
    assert release.list_picks(item_id="declined")[0] == "declined after"
    assert release.read_table("ranking_state").filter(review_id="declined before")["is_outdated"].item()


def test_praise_is_kept_off_the_critical_side(tmp_path):
    praise = "Wonderful, lovely and perfect in every way, I adore it."
    reviews = [
        *make_reviews("good", 150, praise),
        *make_reviews("bad", 150, "Awful, it broke at once and I want a refund.", stars=3),
        make_review("praise", praise, stars=3, predicted=0.99),
    ]
    release = build_release(tmp_path, reviews)
    assert "praise" not in release.list_picks("critical")
    assert release.read_table("ranking_state").filter("is_praise")["review_id"].to_list() == ["praise"]


def test_a_critical_review_that_opens_with_praise_loses_to_one_that_opens_with_its_complaint(tmp_path):
    praise, complaint = (
        "Wonderful, lovely and perfect in every way, I adore it.",
        "Awful, it broke at once and I want a refund.",
    )
    reviews = [
        *make_reviews("good", 150, praise),
        *make_reviews("bad", 150, complaint, stars=3, predicted=0.3),
        make_review("praise first", f"{praise} {complaint} {complaint}", stars=3, predicted=0.95),
        make_review("complaint first", f"{complaint} {complaint} {praise}", stars=3, predicted=0.94),
    ]
    assert build_release(tmp_path, reviews).list_picks("critical")[0] == "complaint first"


def test_a_mixed_review_is_picked_second_although_it_scores_higher_than_a_clear_one(tmp_path):
    praise, complaint = "Wonderful, lovely and perfect, I adore it.", "Awful, it broke at once and I want a refund."
    reviews = [
        *make_reviews("good", 150, praise),
        *make_reviews("bad", 150, complaint, stars=3, predicted=0.3),
        make_review("mixed", f"{complaint} Still, lovely and perfect, I adore it.", stars=3, predicted=0.95),
        make_review("clear", f"{complaint} {complaint}", stars=3, predicted=0.92),
    ]
    release = build_release(tmp_path, reviews)
    merits = dict(release.read_table("ranking_state").select("review_id", "merit").rows())
    assert merits["mixed"] > merits["clear"]
    assert release.list_picks("critical")[:2] == ["clear", "mixed"]


def test_each_next_pick_covers_a_topic_that_earlier_picks_lack(tmp_path):
    reviews = [
        *make_reviews("pump", 10, "I like the pump.", predicted=0.71),
        *make_reviews("scent", 8, "I like the scent.", predicted=0.7),
    ]
    assert [review_id[:4] for review_id in build_release(tmp_path, reviews).list_picks()] == ["pump", "scen", "pump"]


def test_rejected_and_incentivized_reviews_come_last_and_say_so(tmp_path):
    reviews = [
        make_review("plain", predicted=0.2),
        make_review("rejected", predicted=0.99, helpful_votes=1, total_votes=3),
        make_review("flagged", predicted=0.99, incentivized=True),
        make_review("disclosed", "I received this product for free.", predicted=0.99),
    ]
    release = build_release(tmp_path, reviews, pick_count=4)
    assert release.list_picks()[0] == "plain" and len(release.list_picks()) == 4
    assert "1 of 3 voters found it helpful" in release.get_reasons("rejected")
    assert all("incentivized review" in release.get_reasons(review_id) for review_id in ("flagged", "disclosed"))


@pytest.mark.parametrize("copy_count", [5, 60])
@pytest.mark.parametrize(
    "text", [generate_filler("spam"), "这个帐篷很好用下雨也不漏水而且非常轻便适合两个人使用推荐购买"]
)
def test_near_duplicates_are_skipped_and_the_list_is_refilled(tmp_path, text, copy_count):
    copies = [make_review(f"copy{index}", exact_text=f"{text} {index}", predicted=0.9) for index in range(copy_count)]
    others = [make_review("other"), make_review("chinese", exact_text="拉链第一天就坏了客服也不回复我很失望")]
    release = build_release(tmp_path, [*copies, *others])
    for side in ("favourable", "overall"):
        assert release.list_picks(side)[0].startswith("copy")
        assert sorted(release.list_picks(side)[1:]) == ["chinese", "other"]


def test_junk_is_picked_only_for_a_list_without_other_reviews(tmp_path):
    reviews = [make_review("real"), make_review("junk", is_junk=True), make_review("only", stars=1, is_junk=True)]
    release = build_release(tmp_path, reviews)
    assert [release.list_picks(side) for side in ("favourable", "critical", "overall")] == [
        ["real"],
        ["only"],
        ["real"],
    ]


def test_rank_agrees_with_every_list_of_picks(tmp_path):
    release = build_release(tmp_path, generate_random_reviews())
    ranked = release.read_table("scores").join(
        release.read_table("ranking_state").select("review_id", "side"), "review_id"
    )
    for (item_id,), rows in ranked.sort("rank").group_by("item_id"):
        assert rows["rank"].to_list() == list(range(1, len(rows) + 1))
        assert rows["review_id"].head(3).to_list() == release.list_picks("overall", item_id)
        for side in ("favourable", "critical"):
            assert rows.filter(side=side)["review_id"].head(3).to_list() == release.list_picks(side, item_id)


def test_the_overall_list_has_criticism_in_proportion(tmp_path):
    reviews = [*make_reviews("good", 80, predicted=0.9), *make_reviews("bad", 20, stars=1, predicted=0.3)]
    picks = build_release(tmp_path, reviews, pick_count=5).list_picks("overall")
    assert [review_id[:3] for review_id in picks].count("bad") == 1


def test_the_result_depends_on_neither_row_order_nor_batch_size(tmp_path, monkeypatch):
    reviews = generate_random_reviews()
    expected = build_release(tmp_path, reviews)
    monkeypatch.setattr(outputs, "BATCH_ROWS", 40)
    monkeypatch.setattr("reviewrank_dagster.ranking.item_shards.SHARD_ROWS", 110)
    monkeypatch.setattr("reviewrank_dagster.ranking.topics.build.SHARD_ROWS", 100)
    monkeypatch.setattr("reviewrank_dagster.ranking.topics.annotation.BATCH_BYTES", 6000)
    actual = build_release(tmp_path, reviews[::-1])
    assert len(expected.read_table("topics")) > 10
    assert all(
        actual.read_table(name).equals(expected.read_table(name)) for name in ("scores", "recommendations", "topics")
    )
    assert build_release(tmp_path, reviews, actual).metadata["items_ranked"] == 0


def test_select_picks_returns_the_picks_of_a_first_release(tmp_path):
    release = build_release(tmp_path, generate_random_reviews())
    rows = release.read_table("predictions").join(release.read_table("reviews"), on="review_id")
    picks = select_picks(
        rows.join(scan_annotations(release.directory).collect(), on="review_id"), TARGETS[0], pick_count=3
    )
    assert picks.sort("item_id", "side", "rank").equals(release.read_table("picks").drop("score"))


def test_a_joke_with_many_votes_does_not_lead_on_a_site_with_vote_counts(tmp_path):
    reviews = [
        make_review("joke", helpful_votes=900, funny_votes=700),
        make_review("serious", helpful_votes=60, funny_votes=1),
        *make_reviews("plain", 40, helpful_votes=1, funny_votes=0),
    ]
    release = build_release(tmp_path, reviews)
    rows = release.read_table("predictions").join(release.read_table("reviews"), on="review_id")
    rows = rows.join(scan_annotations(release.directory).collect(), on="review_id").with_columns(helpful_exposure=0.7)
    picks = select_picks(rows, Target("helpful", "count"))
    assert picks.filter(side="favourable", rank=1)["review_id"].item() == "serious"


def test_reviews_without_dates_stars_or_votes_get_overall_picks_and_topics(tmp_path):
    reviews = [
        *make_reviews("r", 6, "I like the pump.", age_days=None, stars=None),
        make_review("none", exact_text=None),
    ]
    release = build_release(tmp_path, reviews)
    assert release.read_table("recommendations")["side"].to_list() == ["overall"] * 3
    assert release.count_topics("overall") == {"pump": 6}
    assert release.get_reasons(release.list_picks("overall")[0]) == ["covers “pump”, like 5 other reviews"]


def test_a_dataset_without_text_gives_empty_tables(tmp_path):
    previous = build_release(tmp_path, [make_review("r")])
    release = build_release(tmp_path, [make_review("r", exact_text=None)], previous)
    assert all(release.read_table(name).is_empty() for name in ("scores", "recommendations", "topics"))
    assert release.list_changes() == [(1, "r", None, "removed")]


def test_hidden_reviews_stay_in_scores_and_pinned_ones_come_first_in_the_given_order(tmp_path):
    reviews = [make_review(f"r{index}", predicted=0.9 - index / 10, is_junk=index == 4) for index in range(5)]
    release = build_release(tmp_path, reviews, hide=["r0", "r1", "typo"], pin=["r4", "r3", "r1", "gone"])
    assert release.list_picks() == ["r4", "r3", "r2"]
    assert release.read_table("scores")["review_id"].to_list() == ["r4", "r3", "r2", "r0", "r1"]
    assert release.get_reasons("r4")[0] == "pinned"
    assert release.metadata["unmatched_ids"] == {"hide": ["typo"], "pin": ["gone"]}


def test_star_thresholds_leave_the_ratings_between_them_on_neither_side(tmp_path):
    reviews = [make_review(str(stars), stars=stars) for stars in range(1, 6)]
    release = build_release(tmp_path, reviews, pick_count=5, favourable_min_stars=5, critical_max_stars=2)
    assert (release.list_picks(), sorted(release.list_picks("critical"))) == (["5"], ["1", "2"])
    assert len(release.list_picks("overall")) == 5
    with pytest.raises(ValidationError, match=r"critical_max_stars \(4\) must be below favourable_min_stars \(4\)"):
        PickRules(critical_max_stars=4)


def test_max_age_counts_from_the_newest_review_of_the_item_and_incentivized_reviews_can_be_excluded(tmp_path):
    reviews = [
        make_review("newest", age_days=1000),
        make_review("at the limit", age_days=1100),
        make_review("too old", age_days=1101),
        make_review("gifted", "Gifted by the brand.", age_days=1000),
        make_review("other item", item_id="b"),
    ]
    release = build_release(tmp_path, reviews, pick_count=5, max_age_days=100, exclude_incentivized=True)
    picked = release.read_table("recommendations").filter(pl.col("item_id") == "a")["review_id"]
    assert set(picked) == {"newest", "at the limit"}
