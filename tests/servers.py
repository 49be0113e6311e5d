"""Real servers on loopback, for the browser and cluster tests."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request

import psutil


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, what, seconds=240, pause=0.3):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        time.sleep(pause)
    raise AssertionError(f"timed out waiting for {what}")


def kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for member in [parent, *parent.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@contextlib.contextmanager
def run_process(*command, env=None, **options):
    process = subprocess.Popen(list(map(str, command)), env={**os.environ, **(env or {})}, **options)
    try:
        yield process
    finally:
        kill_tree(process)


def run_reviewrank(data_directory, *arguments, **environment):
    env = {"REVIEWRANK_DATA": str(data_directory.root), "REVIEWRANK_SETTLE_SECONDS": "3", **environment}
    return run_process(sys.executable, "-m", "reviewrank_dagster", *arguments, env=env)


def query_graphql(url, query, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(f"{url}/graphql", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)["data"]


@contextlib.contextmanager
def run_ui(data_directory, **environment):
    port = find_free_port()
    url = f"http://127.0.0.1:{port}"
    with run_reviewrank(data_directory, "ui", "--port", port, **environment):
        wait_until(lambda: query_graphql(url, "{assetNodes {id}}")["assetNodes"], "the UI")
        yield url


def list_runs(url):
    """Leaves out the runs of schedules, which depend on the time of day."""
    response = query_graphql(url, "{runsOrError {... on Runs {results {id status jobName tags {key value}}}}}")
    runs = [
        {**run, "tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in response["runsOrError"]["results"]
    ]
    return [run for run in runs if "dagster/schedule_name" not in run["tags"]]


def get_finished_backfill_status(url):
    response = query_graphql(url, "{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}}")
    statuses = [backfill["status"] for backfill in response["partitionBackfillsOrError"]["results"]]
    return next((status for status in statuses if status != "REQUESTED"), None)
