import random
import re
import string

import polars as pl
import pytest
from report_support import (
    MARKUP,
    build_reviews,
    decode_rows,
    get_list,
    get_page_text,
    parse_items,
    parse_payload,
    read_report,
)
from support import REFRESH, read_published_table, run_assets, write_dataset

from reviewrank_dagster.ranking.vote_sort import build_vote_sort_key
from reviewrank_dagster.report import assembly
from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.data_directory import DataDirectory


@pytest.fixture(scope="module")
def shop(tmp_path_factory, sample_reviews):
    """The sample without its cities and not marked as synthetic, so that its report reads like a real shop's."""
    data_directory = DataDirectory.locate(tmp_path_factory.mktemp("shop"))
    data_directory.prepare()
    dataset = write_dataset(data_directory, sample_reviews.drop("city"), settings="trees = 10")
    return dataset, run_assets(dataset)


def get_gain(dataset, **filters):
    gain = releases.scan_all_metrics(dataset).filter(side="overall", **filters).select("value", "low", "high")
    return [f"{100 * value:+z.1f}".replace("-", "−") for value in gain.collect().row(0)]


def test_the_verdict_quotes_the_stored_metrics(shop):
    dataset, _ = shop
    verdict = get_page_text(read_report(dataset), "verdict")
    assert verdict.startswith("Compared with a sort by votes, these picks are ")
    for ranker, split, metric in (("votes", "votes", "served_coverage_gain"), ("newest", "items", "auc_gain")):
        assert (
            "{} points (likely {} to {})".format(*get_gain(dataset, ranker=ranker, split=split, metric=metric))
            in verdict
        )


def test_each_item_has_its_picks_topics_timeline_and_first_pages(shop):
    dataset, _ = shop
    items = parse_items(read_report(dataset))
    reviews, picks, scores, topics = (
        read_published_table(dataset, name) for name in ("reviews", "recommendations", "scores", "topics")
    )
    assert set(items) == set(reviews["item_id"])
    vote_key = build_vote_sort_key(pl.col("helpful_votes"), pl.col("total_votes"))
    for item_id, item in items.items():
        item_reviews = reviews.filter(item_id=item_id).with_row_index()
        for side in ("favourable", "critical"):
            assert get_list(item, side) == picks.filter(item_id=item_id, side=side).sort("rank")["review_id"].to_list()
        for name, ordered in {
            "sort_reviewrank": scores.filter(item_id=item_id).sort("rank"),
            "sort_votes": item_reviews.sort(vote_key, "date", "index", descending=True),
            "sort_newest": item_reviews.sort("date", "index", descending=True),
        }.items():
            assert get_list(item, name) == ordered["review_id"].head(5).to_list()
        assert {topic["topic"] for topic in item["topics"]} == set(topics.filter(item_id=item_id)["topic"])
        star_total = sum(point["stars"] * point["count"] for point in item["timeline"])
        assert star_total / len(item_reviews) == pytest.approx(item_reviews["stars"].mean(), abs=0.01)


def test_a_shop_without_cities_reads_no_cities_keys_or_feature_names(shop):
    html = read_report(shop[0])
    text = " ".join(get_page_text(html, name) for name in ("verdict", "items", "queue", "why", "data"))
    assert "Categories Category" in text and "The words that it uses" in text
    assert not re.findall(r"(?i)\b(?:cit(?:y|ies)|places?|partition)\b|\w_\w", text) and "__all" not in html


def test_a_category_report_has_its_own_items_and_accuracy(shop):
    dataset, artifacts = shop
    key, _, category, _ = artifacts["partitions"].scan().collect().row(0)
    run_assets(dataset, REFRESH, key)
    html = read_report(dataset, key)
    items = read_published_table(dataset, "items").filter(pl.col("categories").list.contains(category))
    assert set(parse_items(html)) == set(items["item_id"])
    accuracy = re.search(r"Putting reviews in order.*? reviewrank (\S+%)", get_page_text(html, "verdict"))[1]
    assert re.search(
        rf"{category} {len(items)} \S+ \S+ \S+ \S+ {accuracy}", get_page_text(read_report(dataset), "data")
    )


def test_a_borrowed_model_claims_no_accuracy(shop):
    dataset = write_dataset(shop[0].data_directory, build_reviews(), name="new", settings='model_from = "shop"')
    run_assets(dataset)
    verdict = get_page_text(read_report(dataset), "verdict")
    assert "shop v1, a model borrowed" in verdict and "%" not in verdict


def test_synthetic_data_is_labelled(published_sample):
    html = read_report(published_sample)
    assert "Synthetic data." in html and get_page_text(html, "verdict").startswith("Example on generated votes")


def test_the_size_limit_drops_the_least_reviewed_items(data_directory, monkeypatch):
    monkeypatch.setattr(assembly, "MAX_PAYLOAD_BYTES", 100_000)
    rng = random.Random(0)
    item_ids = [f"i{index:03}" for index in (*range(400), 399)]
    texts = [" ".join("".join(rng.choices(string.ascii_letters + "東京<", k=6)) for _ in range(200)) for _ in item_ids]
    dataset = write_dataset(data_directory, pl.DataFrame({"item_id": item_ids, "text": texts}))
    run_assets(dataset)
    html = read_report(dataset)
    items = parse_items(html)
    assert 0 < len(items) < 400 and list(items) == ["i399", *item_ids[: len(items) - 1]]
    assert f"the {len(items)} most reviewed of the 400 items" in html
    payload_bytes = len(re.search(r'id="payload">(.*?)</script>', html)[1])
    assert payload_bytes < 102_000 and len(html.encode()) - payload_bytes < 100_000


def test_without_votes_no_accuracy_is_claimed_and_text_stays_text(data_directory):
    dataset = write_dataset(data_directory, build_reviews(item_name=[MARKUP] * 3, stars=[5, 2, 77]), file="<b>.parquet")
    run_assets(dataset)
    html = read_report(dataset)
    assert "too few votes to tell" in get_page_text(html, "verdict") and "starter" in get_page_text(html, "verdict")
    assert "<img" not in html and "<b>" not in html and "&lt;b&gt;.parquet" in get_page_text(html, "data")
    tent = parse_items(html)["tent"]
    assert get_list(tent, "overall") == ["c"] and not get_list(tent, "sort_votes")


def test_the_queue_lists_doubtful_picks_and_changes(data_directory):
    reviews = pl.DataFrame(
        [
            ("new", 5, "2024-05-01", 3, 3, "It folds flat and weighs very little."),
            ("old", 5, "2019-05-01", 3, 3, "The fabric dries within an hour of rain."),
            ("pinned", 5, "2019-05-02", 3, 3, "A cup holder sits on the left arm."),
            ("free", 4, "2024-04-01", 3, 3, "I received this product for free in exchange for my honest review."),
            ("rejected", 1, "2024-03-01", 1, 9, "One leg bent within a week of use."),
        ],
        ["review_id", "stars", "date", "helpful_votes", "total_votes", "text"],
        orient="row",
    ).with_columns(item_id=pl.lit("chair"))

    def read_queue(settings):
        dataset = write_dataset(data_directory, reviews, settings=settings)
        run_assets(dataset)
        return decode_rows(parse_payload(read_report(dataset))["queue"]), parse_items(read_report(dataset))["chair"]

    queue, _ = read_queue('[picks]\npin = ["pinned"]')
    expected = {("is_old", "old"), ("is_incentivized", "free"), ("is_rejected", "rejected")}
    assert {(entry["kind"], entry["review_id"]) for entry in queue} == expected
    queue, item = read_queue('exclude_reviews = ["rejected"]\nmax_loss = 1\n[picks]\npin = ["pinned"]')
    changes = [(entry["side"], entry["previous_review_id"], entry["review_id"]) for entry in queue if entry["cause"]]
    assert changes == [("critical", "rejected", None)]
    assert "One leg" not in str([queue, item])


def test_a_site_with_counts_gets_its_own_measures_and_the_funniest(data_directory, sample_reviews):
    reviews = sample_reviews.head(3000).with_columns(funny_votes=pl.col("total_votes") // 4)
    dataset = write_dataset(
        data_directory, reviews.drop("total_votes", "cool_votes", strict=False), settings="trees = 10"
    )
    run_assets(dataset)
    html = read_report(dataset)
    assert "pairs of reviews" in get_page_text(html, "verdict") and "×" in get_page_text(html, "verdict")
    assert all(get_list(item, "funny") and not get_list(item, "cool") for item in parse_items(html).values())
