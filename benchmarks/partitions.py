"""Times the cities and categories of a dataset: through `run --all-partitions`, and as a backfill in Dagster's UI."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
from speed import REVIEWRANK, Cost, measure_command

from reviewrank_dagster.defs.status import DatasetStatus
from reviewrank_dagster.storage.data_directory import DataDirectory

TIMEOUT_SECONDS = 1800
LAUNCH_BACKFILL = """mutation($keys: [String!]) {launchPartitionBackfill(backfillParams: {partitionNames: $keys,
  selector: {partitionSetName: "rank_reviews_partition_set", repositorySelector: {
    repositoryName: "__repository__", repositoryLocationName: "reviewrank"}}}) {__typename}}"""
LIST_BACKFILLS = "{partitionBackfillsOrError {... on PartitionBackfills {results {status}}}}"


def query_graphql(port: int, query: str, **variables: object) -> Any:
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}/graphql", body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return next(iter(json.load(response)["data"].values()))


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        time.sleep(0.5)
    raise click.ClickException(f"the UI did not finish within {TIMEOUT_SECONDS} s")


def measure_backfill(partition_keys: list[str]) -> float:
    """Returns the seconds from the launch until the UI shows the backfill as completed."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    def is_completed() -> bool:
        status = query_graphql(port, LIST_BACKFILLS)["results"][0]["status"]
        if status not in ("REQUESTED", "COMPLETED_SUCCESS"):
            raise click.ClickException(f"the backfill ended as {status}")
        return status == "COMPLETED_SUCCESS"

    with subprocess.Popen([*REVIEWRANK, "ui", "--port", str(port)], stdout=subprocess.DEVNULL) as ui:
        try:
            query = "{instance {daemonHealth {allDaemonStatuses {required healthy}}}}"
            wait_until(
                lambda: all(
                    daemon["healthy"] or not daemon["required"]
                    for daemon in query_graphql(port, query)["daemonHealth"]["allDaemonStatuses"]
                )
            )
            start_time = time.perf_counter()
            query_graphql(port, LAUNCH_BACKFILL, keys=partition_keys)
            wait_until(is_completed)
            return time.perf_counter() - start_time
        finally:
            ui.terminate()


@click.command(help=__doc__)
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.option("--backfill", "backfill_size", type=click.IntRange(1), default=6, show_default=True)
def main(path: Path, backfill_size: int) -> None:
    with tempfile.TemporaryDirectory() as temp_directory:
        os.environ["REVIEWRANK_DATA"] = root = str(Path(temp_directory, "data"))
        partitions_run, _ = measure_command(
            "run --all-partitions, cold", *REVIEWRANK, "run", path, "--name", "timed", "--all-partitions"
        )
        shutil.rmtree(root)
        dataset_run, _ = measure_command("run, cold", *REVIEWRANK, "run", path, "--name", "timed")
        keys = DatasetStatus(DataDirectory.locate().get_dataset("timed")).list_partition_keys()
        dataset_run.show()
        partitions_run.show(f"{len(keys)} partitions, {partitions_run.seconds / dataset_run.seconds:.1f} times `run`")
        seconds = measure_backfill(backfill_keys := keys[1 : backfill_size + 1])
        Cost(f"A backfill of the {len(backfill_keys)} largest", seconds, 0).show(
            f"{seconds / partitions_run.seconds:.0%} of --all-partitions"
        )


if __name__ == "__main__":
    main()
