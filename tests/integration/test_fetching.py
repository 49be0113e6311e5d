"""Fetches from real servers into the input log."""

import socket
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg
import pytest
from connector_servers import S3_ACCESS_KEY, S3_SECRET_KEY, set_s3_environment
from support import INGEST, run_assets

from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.defs import connector_status
from reviewrank_dagster.defs.connector_status import has_new_source_data
from reviewrank_dagster.defs.fetching import fetch_sources, get_state_path
from reviewrank_dagster.defs.sensors import new_and_changed_files
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import input_log

QUERY_SOURCE = {"url_env": "SHOP_DATABASE_URL", "query": "select * from reviews", "cursor_column": "id"}


@pytest.fixture
def dataset(data_directory):
    (dataset := data_directory.get_dataset("shop")).raw.mkdir()
    return dataset


def list_logged_names(dataset):
    return [entry.name for entry in input_log.read_log(dataset).entries]


@pytest.mark.servers
def test_each_object_version_is_fetched_once(dataset, bucket):
    settings = Settings(sources=[{"url": f"s3://{bucket.config['bucket']}/reviews/"}])
    for key in ("a.csv", "2024/b ü+%20#.csv", "dataset.toml", "c.csv.part", "_temporary/d.csv", "../reviews2/e.csv"):
        bucket.put(f"reviews/{key}".replace("reviews/../", ""), f"text\n{key}\n".encode())
    assert fetch_sources(dataset, settings).fetched_object_count == 2
    assert sorted(list_logged_names(dataset)) == ["2024/b ü+%20#.csv", "a.csv"]
    assert not has_new_source_data(dataset, settings) and fetch_sources(dataset, settings).fetched_object_count == 0
    bucket.put("reviews/a.csv", b"text\nEdited\n")
    assert has_new_source_data(dataset, settings) and fetch_sources(dataset, settings).fetched_object_count == 1
    assert list_logged_names(dataset)[2:] == ["a.csv"]


@pytest.mark.servers
def test_refused_object_is_fetched_again_once_the_cause_is_removed(dataset, bucket):
    def put_reviews(count):
        rows = "".join(f"r{index},tent,Review number {index} says that the tent stays dry.\n" for index in range(count))
        bucket.put("reviews.csv", f"review_id,item_id,text\n{rows}".encode())

    source = f'[[sources]]\nurl = "s3://{bucket.config["bucket"]}"\n'
    (dataset.raw / "dataset.toml").write_text(source)
    put_reviews(8)
    run_assets(dataset, INGEST)
    put_reviews(7)
    with pytest.raises(ReviewrankError, match=r"reviews\.csv.*update_mode"):
        run_assets(dataset, INGEST)
    (dataset.raw / "dataset.toml").write_text(f'update_mode = "replace"\n{source}')
    assert len(run_assets(dataset, INGEST)["reviews"].scan().collect()) == 7


@pytest.mark.servers
def test_url_may_name_one_object(dataset, bucket):
    bucket.put("daily/reviews.csv", b"text\nFine\n")
    fetch_sources(dataset, Settings(sources=[{"url": f"s3://{bucket.config['bucket']}/daily/reviews.csv"}]))
    assert list_logged_names(dataset) == ["reviews.csv"]


@pytest.mark.servers
def test_object_storage_errors_name_the_cause_without_credentials(dataset, bucket, monkeypatch):
    with pytest.raises(ReviewrankError, match=r"sources\[0\] \(s3://missing/\): the bucket does not exist"):
        fetch_sources(dataset, Settings(sources=[{"url": "s3://missing/"}]))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", f"{S3_SECRET_KEY}x")
    with pytest.raises(ReviewrankError, match="rejected the credentials") as raised:
        fetch_sources(dataset, Settings(sources=[{"url": f"s3://{bucket.config['bucket']}"}]))
    assert S3_ACCESS_KEY not in str(raised.value) and raised.value.__context__ is None


@pytest.mark.servers
def test_lost_state_or_stored_copy_causes_a_repeated_fetch(dataset, database):
    settings = Settings(sources=[QUERY_SOURCE])
    database.execute("create table reviews as select 1 as id, 'First' as text")
    assert fetch_sources(dataset, settings).fetched_row_count == 1
    state_before_delta = get_state_path(dataset).read_bytes()
    database.execute("insert into reviews values (2, 'Second')")
    assert fetch_sources(dataset, settings).fetched_row_count == 1 and not has_new_source_data(dataset, settings)
    (dataset.raw / input_log.read_log(dataset).entries[0].path).unlink()
    assert has_new_source_data(dataset, settings) and fetch_sources(dataset, settings).fetched_row_count == 2
    for state in (state_before_delta, b"{"):
        get_state_path(dataset).write_bytes(state)
        assert fetch_sources(dataset, settings).fetched_row_count == 2


@pytest.mark.servers
def test_sensor_requests_a_run_and_postgres_types_reach_the_reviews_table(dataset, database):
    database.execute("""create table reviews as select 9007199254740993 + n as review_id, 'tent' as item_id,
        '2024-06-01 12:00:00.5+05:30'::timestamptz as date, 4.5 as stars, array['Camping, tents', 'Sale'] as categories,
        true as verified, 'The tent stayed dry for ' || n || ' nights in a row.' as text
        from generate_series(0, 4) as n""")
    (dataset.raw / "dataset.toml").write_text('[[sources]]\nurl_env = "SHOP_DATABASE_URL"\nquery = "table reviews"\n')
    with dg.instance_for_test() as instance:
        [request] = new_and_changed_files(dg.build_sensor_context(instance)).run_requests
    assert request.partition_key == "shop__all__all"
    reviews = run_assets(dataset, INGEST)["reviews"].scan().sort("review_id")
    assert reviews.select("review_id", "date", "stars", "categories", "verified").collect().row(0) == (
        "9007199254740993",
        datetime(2024, 6, 1, 6, 30, 0, 500_000, UTC),
        4.5,
        ["Camping, tents", "Sale"],
        True,
    )


def test_key_with_a_parent_segment_writes_nothing(dataset, monkeypatch, tmp_path):
    """MinIO refuses such keys, so a mock lists one."""
    listing = b"""<ListBucketResult><Contents><Key>reviews/../../../escaped.csv</Key><Size>5</Size>
        <LastModified>2024-01-01T00:00:00Z</LastModified><ETag>"1"</ETag></Contents></ListBucketResult>"""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + listing)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        set_s3_environment(monkeypatch, f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(ReviewrankError, match="an object key has"):
            fetch_sources(dataset, Settings(sources=[{"url": "s3://exports/reviews"}]))
    assert not list(tmp_path.rglob("escaped.csv")) and list_logged_names(dataset) == []


def test_poll_of_an_unresponsive_source_times_out_and_requests_a_run(dataset, monkeypatch):
    monkeypatch.setattr(connector_status, "POLL_TIMEOUT_SECONDS", 0.2)
    dataset.data_directory.save_json(get_state_path(dataset), {})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        set_s3_environment(monkeypatch, f"http://127.0.0.1:{listener.getsockname()[1]}")
        assert has_new_source_data(dataset, Settings(sources=[{"url": "s3://exports/"}]))
