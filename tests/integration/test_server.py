"""The HTTP API, in process."""

import shutil
import socket
from dataclasses import asdict
from datetime import datetime
from urllib.parse import quote

import polars as pl
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient
from support import read_published_table

from reviewrank_dagster.api import NewReview, Ranker
from reviewrank_dagster.cli.serve import serve
from reviewrank_dagster.core.table_files import list_segment_paths, scan_whole_table
from reviewrank_dagster.server import messages
from reviewrank_dagster.server.app import create_app
from reviewrank_dagster.server.catalog import ReleaseCatalog

BASE_URL = "http://127.0.0.1"
DATASET = "/v1/datasets/synthetic-sample"
ITEM = f"{DATASET}/items/place-3"
REVIEW = {"item_id": "place-3", "text": "Hot water ran out before eight, and the lift was broken."}


@pytest.fixture(scope="module")
def catalog(published_sample):
    return ReleaseCatalog(published_sample.data_directory)


@pytest.fixture(scope="module")
def client(catalog):
    with TestClient(create_app(catalog, None), BASE_URL) as client:
        yield client


def test_recommendations_are_the_published_rows_with_their_reviews(client, published_sample):
    body = client.get(f"{ITEM}/recommendations").json()
    messages.RecommendationsResponse.model_validate(body)
    picks = read_published_table(published_sample, "recommendations").filter(item_id="place-3")
    reviews = read_published_table(published_sample, "reviews").select("review_id", "stars", "title", "text")
    expected = picks.join(reviews, "review_id", maintain_order="left")
    assert len(expected) and pl.DataFrame(body["recommendations"]).select(expected.columns).equals(expected)


def test_reviews_are_paged_in_rank_order_and_filtered_by_stars(client, published_sample):
    scores = read_published_table(published_sample, "scores").filter(item_id="place-3")
    reviews = scores.join(read_published_table(published_sample, "reviews"), "review_id").sort("rank")
    for parameters, matching in [({}, reviews), ({"stars": 2}, reviews.filter(stars=2))]:
        body = client.get(f"{ITEM}/reviews", params={"limit": 4, "offset": 3, **parameters}).json()
        assert body["total"] == len(matching) > 7
        actual = [(row["review_id"], row["rank"], row["text"]) for row in body["reviews"]]
        assert actual == matching[3:7].select("review_id", "rank", "text").rows()
    assert client.get(f"{ITEM}/reviews", params={"offset": 10**30}).json()["reviews"] == []


def test_topic_filter_matches_the_reviews_that_the_topic_counts(client, published_sample):
    topics = read_published_table(published_sample, "topics").filter(item_id="place-3")
    assert client.get(f"{ITEM}/recommendations").json()["topics"] == topics.to_dicts()
    matching = topics.filter(topic=topics["topic"][0])
    body = client.get(f"{ITEM}/reviews", params={"topic": topics["topic"][0], "limit": 100}).json()
    assert body["total"] == matching["review_count"].sum()
    assert set(matching["review_id"]) <= {review["review_id"] for review in body["reviews"]}
    assert client.get(f"{ITEM}/reviews?topic=unknown").json()["total"] == 0


def test_scores_equal_those_of_the_python_api(client, published_sample):
    fields = {**REVIEW, "stars": 2, "review_id": "new", "user_id": "author-1", "other": {"verified": True}}
    body = client.post(f"{DATASET}/scores", json={"reviews": [{**fields, "date": "2024-01-02T03:00:00+02:00"}]}).json()
    ranker = Ranker(published_sample.name, published_sample.data_directory.root)
    assert body["scores"] == [asdict(ranker.score(NewReview(**fields, date=datetime(2024, 1, 2, 1))))]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"text": " "}, "text"),
        ({"text": "<br>"}, "text"),
        ({"stars": "4"}, "stars"),
        ({"stars": 6}, "stars"),
        ({"date": "yesterday"}, "date"),
        ({"item_id": None}, "item_id"),
        ({"rating": 4}, "rating"),
        ({"other": {"colour": "red"}}, "other.colour"),
        ({"other": {"helpful_votes": 100, "total_votes": 2}}, "other.helpful_votes"),
    ],
)
def test_invalid_review_is_refused_with_its_index_and_field(client, fields, field):
    response = client.post(f"{DATASET}/scores", json={"reviews": [REVIEW, REVIEW | fields]})
    assert (response.status_code, response.json()["field"]) == (422, f"reviews[1].{field}")


def test_limits_on_body_batch_and_page_are_enforced(client):
    body = b" " * (messages.MAX_BODY_BYTES + 1)
    for content in (body, iter([body])):
        assert client.post(f"{DATASET}/scores", content=content).status_code == 413
    batch = {"reviews": [REVIEW] * (messages.MAX_BATCH_SIZE + 1)}
    assert client.post(f"{DATASET}/scores", json=batch).json()["field"] == "reviews"
    assert client.get(f"{ITEM}/reviews?limit={messages.MAX_PAGE_SIZE + 1}").json()["field"] == "limit"


@pytest.mark.parametrize(
    "path", [f"{DATASET}/items/missing", "/v1/datasets/missing/items/a", "/v1/datasets/%2E%2E/items/a"]
)
def test_unknown_dataset_or_item_is_not_found(client, path):
    assert client.get(f"{path}/recommendations").status_code == 404


def test_token_is_required_when_set_and_a_foreign_host_is_refused_otherwise(client, catalog):
    assert client.get(f"{ITEM}/reviews", headers={"Host": "shop.example"}).status_code == 403
    protected = TestClient(create_app(catalog, "token-1"), BASE_URL)
    for header, status in [("", 401), ("Bearer token-2", 401), ("Basic token-1", 401), ("Bearer token-1", 200)]:
        assert protected.get(f"{ITEM}/reviews", headers={"Authorization": header}).status_code == status
    assert protected.post(f"{DATASET}/scores", json={"reviews": []}).status_code == 401
    assert protected.get("/health").json() == {"status": "ok"}


def test_serve_refuses_another_address_without_a_token(data_directory, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("serve tried to listen"))
    assert "REVIEWRANK_API_TOKEN must be set" in str(CliRunner().invoke(serve, ["--host", "0.0.0.0"]).exception)


def publish_copy(dataset, name, transform=lambda table: table):
    """Publishes the current release again, as stored format 1 wrote it, with `transform` applied to each table."""
    link, target = dataset.published / "current", dataset.published / "releases" / name
    target.mkdir()
    shutil.copy(link / "release.json", target)
    for path in link.glob("*.parquet"):
        if path.stem not in ("topics", "changes") and path not in list_segment_paths(link / "reviews.parquet"):
            transform(scan_whole_table(path).collect()).write_parquet(target / path.name)
    link.unlink()
    link.symlink_to(target)
    return target


def test_next_release_is_served_and_a_damaged_one_is_not(sample_copy):
    catalog = ReleaseCatalog(sample_copy.data_directory)
    client = TestClient(create_app(catalog, None), BASE_URL)
    assert client.get(f"{ITEM}/recommendations").json()["release"] == "000001"
    item_id = "a/b ü?/reviews"
    publish_copy(
        sample_copy, "000002", lambda table: table.with_columns(pl.col("^item_id$").replace("place-3", item_id))
    )
    catalog.refresh_all()
    path = f"{DATASET}/items/{quote(item_id, safe='')}/recommendations"
    expected = client.get(path).json()
    assert expected["release"] == "000002" and expected["recommendations"] and expected["topics"] == []
    (publish_copy(sample_copy, "000003") / "reviews.parquet").write_bytes(b"PAR1")
    shutil.rmtree(sample_copy.published / "releases" / "000002")
    catalog.refresh_all()
    assert client.get(path).json() == expected
    assert client.post(f"{DATASET}/scores", json={"reviews": [REVIEW]}).json()["release"] == "000002"
    assert client.get("/health").json() == {"status": "degraded"}
