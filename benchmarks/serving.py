"""Measures the latency and memory of `reviewrank serve` on a published dataset.

    python benchmarks/serving.py DATA_DIRECTORY NAME

One client sends sequential requests over loopback. Items are drawn in proportion to their review counts. The peak
memory includes one reload, which is triggered by updating the modification time of the release's record.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import click
import numpy as np
import polars as pl

from reviewrank_dagster.core.table_files import scan_whole_table

WARM_UP_COUNT = 20
MAX_PEAK_MEGABYTES = 1000

type Request = tuple[str, str, bytes | None]


def measure_latencies(port: int, requests: Sequence[Request]) -> np.ndarray:
    """Returns milliseconds per request, without the first WARM_UP_COUNT."""
    connection, latencies = http.client.HTTPConnection("127.0.0.1", port, timeout=60), []
    for method, path, body in requests:
        start_time = time.perf_counter()
        connection.request(method, path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
        latencies.append(1000 * (time.perf_counter() - start_time))
        if response.status != 200:
            raise click.ClickException(f"{method} {path}: status {response.status}: {content.decode()}")
    return np.array(latencies[WARM_UP_COUNT:])


def wait_for_output(server: subprocess.Popen[str], text: str) -> None:
    if not any(text in line for line in server.stdout or ()):
        raise click.ClickException(f"the server exited before it printed {text!r}")


def read_megabytes(process_id: int, field: str) -> float:
    """`field` is VmRSS, or VmHWM for the peak. Linux only."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{process_id}/status").read_text().splitlines())
    return int(fields[field].split()[0]) * 1024 / 1e6


def build_requests(release: Path, name: str, count: int) -> dict[str, tuple[list[Request], float | None]]:
    """Returns each kind's requests, and its target for the 95th percentile in milliseconds."""
    reviews = scan_whole_table(release / "reviews.parquet").select("item_id", "user_id", "stars", "title", "text")
    step = max(1, reviews.select(pl.len()).collect().item() // count)
    sample = reviews.gather_every(step).drop_nulls("text").collect(engine="streaming")
    sample = sample.sample(count, with_replacement=True, seed=0)
    base = f"/v1/datasets/{quote(name)}"
    items = [f"{base}/items/{quote(item_id, safe='')}" for item_id in sample["item_id"]]
    bodies = [json.dumps({"reviews": [row]}).encode() for row in sample.iter_rows(named=True)]
    return {
        "picks": ([("GET", f"{item}/recommendations", None) for item in items], 5),
        "page of reviews": ([("GET", f"{item}/reviews", None) for item in items], None),
        "one score": ([("POST", f"{base}/scores", body) for body in bodies], 25),
    }


@click.command(help=__doc__)
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("name")
@click.option("--requests", "request_count", type=click.IntRange(min=1), default=500, show_default=True)
def main(data_directory: Path, name: str, request_count: int) -> None:
    release = data_directory / "published" / name / "current"
    requests_by_kind = build_requests(release, name, request_count + WARM_UP_COUNT)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "reviewrank_dagster", "serve", "--port", str(port)]
    environment = {**os.environ, "REVIEWRANK_DATA": str(data_directory), "REVIEWRANK_API_TOKEN": ""}
    start_time = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            wait_for_output(server, "Listening")
            print(f"startup: {time.perf_counter() - start_time:.1f} s")
            for kind, (requests, target) in requests_by_kind.items():
                median, p95 = np.percentile(measure_latencies(port, requests), [50, 95])
                print(f"{kind}: median {median:.1f} ms, p95 {p95:.1f} ms" + (f" (target {target})" if target else ""))
            print(f"resident memory: {read_megabytes(server.pid, 'VmRSS'):.0f} MB")
            start_time = time.perf_counter()
            (release / "release.json").touch()
            wait_for_output(server, f"{name}: serving")
            print(f"reload: {time.perf_counter() - start_time:.1f} s")
            print(f"peak memory: {read_megabytes(server.pid, 'VmHWM'):.0f} MB (target {MAX_PEAK_MEGABYTES})")
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
