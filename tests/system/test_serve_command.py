"""`reviewrank serve` as a process on loopback: generated requests, and load across a release."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import polars as pl
import pytest
import servers
from support import read_published_table

pytestmark = pytest.mark.servers
TOKEN = "token-1"
MAX_REQUEST_COUNT = 5_000


def create_client(url):
    return httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60, trust_env=False)


@contextmanager
def run_server(dataset):
    url = f"http://127.0.0.1:{(port := servers.find_free_port())}"
    environment = {"REVIEWRANK_DATA": str(dataset.data_directory.root), "REVIEWRANK_API_TOKEN": TOKEN}
    command = [sys.executable, "-m", "reviewrank_dagster", "serve", "--port", port]
    with servers.run_process(*command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        assert any("Listening" in line for line in process.stdout)
        yield url


def test_schemathesis_finds_no_server_error_or_undocumented_response(published_sample, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.name" = "{published_sample.name}"\n"path.item" = "place-3"\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with run_server(published_sample) as url:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{url}/openapi.json", "--checks", checks]
        options = ["--header", f"Authorization: Bearer {TOKEN}", "--seed", "0", "--max-examples", "25"]
        result = subprocess.run(
            [*command, *options, "--phases", "coverage,fuzzing"], cwd=tmp_path, capture_output=True, text=True
        )
    assert result.returncode == 0 and "Tested: 4" in result.stdout, result.stdout + result.stderr


def test_no_request_fails_while_a_takedown_is_released(sample_copy, cli):
    picks = read_published_table(sample_copy, "recommendations").filter(pl.col("item_id") == "place-3")
    review_id, base = picks["review_id"][0], f"/v1/datasets/{sample_copy.name}"
    stop_event, releases_seen = threading.Event(), set()

    def send_requests(url, method, path, body):
        responses = []
        with create_client(url) as client:
            while len(responses) < MAX_REQUEST_COUNT and not stop_event.wait(0.05):
                response = client.request(method, base + path, json=body).raise_for_status()
                responses.append((response.json()["release"], f'"{review_id}"' in response.text))
                releases_seen.add((path, responses[-1][0]))
        return responses

    requests = [
        ("GET", "/items/place-3/recommendations", None),
        ("GET", "/items/place-3/reviews", None),
        ("POST", "/scores", {"reviews": [{"item_id": "place-3", "text": "The lift was broken."}]}),
    ]
    with run_server(sample_copy) as url, ThreadPoolExecutor() as pool:
        futures = [pool.submit(send_requests, url, *request) for request in requests]
        try:
            with (sample_copy.raw / "dataset.toml").open("a") as file:
                file.write(f'\nexclude_reviews = ["{review_id}"]\n')
            cli("run", "--name", sample_copy.name)
            servers.wait_until(lambda: len(releases_seen) == 6 or any(f.done() for f in futures), "release 2", 60)
        finally:
            stop_event.set()
        pick_responses, page_responses, score_responses = (future.result() for future in futures)
    assert set(pick_responses) == set(page_responses) == {("000001", True), ("000002", False)}
    assert score_responses == sorted(score_responses) and score_responses[-1][0] == "000002"
