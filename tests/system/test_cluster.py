"""Real Postgres, Redis and two Celery workers. One worker is killed, and one run is terminated."""

import contextlib

import polars as pl
import psutil
import pytest
import servers
from conftest import run_cli
from polars.testing import assert_frame_equal
from support import read_published_table, write_dataset

from reviewrank_dagster.storage import releases
from reviewrank_dagster.storage.data_directory import DataDirectory

pytestmark = pytest.mark.cluster
BACKFILL = """mutation($keys: [String!]) {launchPartitionBackfill(backfillParams: {partitionNames: $keys, selector: {
  partitionSetName: "rank_reviews_partition_set",
  repositorySelector: {repositoryName: "__repository__", repositoryLocationName: "reviewrank"}}}) {__typename}}"""


TERMINATE = """mutation($id: String!) {terminateRun(runId: $id) {__typename}}"""


@pytest.fixture
def redis(tmp_path):
    port = servers.find_free_port()
    with servers.run_process("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", cwd=tmp_path):
        yield f"redis://127.0.0.1:{port}/0"


def has_open_lock(worker):
    """Whether one of its children is inside a run."""
    with contextlib.suppress(psutil.Error):
        children = psutil.Process(worker.pid).children()
        return any(file.path.endswith("/run") for child in children for file in child.open_files())


def list_backfill_runs(url):
    runs = [run for run in servers.list_runs(url) if "dagster/backfill" in run["tags"]]
    return [(run["tags"]["dagster/partition"], run["status"]) for run in runs]


def list_other_runs(url, status):
    runs = servers.list_runs(url)
    return [run for run in runs if (run["tags"].get("dagster/partition"), run["status"]) == ("other__all__all", status)]


def test_a_backfill_survives_a_killed_worker_and_matches_one_machine(
    data_directory, tmp_path, postgres_server, redis, sample_reviews
):
    reviews = sample_reviews.drop("categories")
    single_machine = write_dataset(DataDirectory.locate(tmp_path / "alone"), reviews)
    run_cli(single_machine.data_directory.root, "run", "--all-partitions")
    cities = releases.scan_all_metrics(single_machine).filter(~pl.col("partition").str.ends_with("all__all")).collect()
    cities = cities["partition"].unique().to_list()
    assert len(cities) == 3

    shared = write_dataset(data_directory, reviews)
    cluster = {
        "REVIEWRANK_POSTGRES_URL": f"{postgres_server}/postgres",
        "REVIEWRANK_BROKER_URL": redis,
        "REVIEWRANK_PARALLEL_RUNS": "2",
    }
    with (
        servers.run_ui(data_directory, **cluster) as url,
        servers.run_reviewrank(data_directory, "worker", "--runs", 1, **cluster) as killed_worker,
        servers.run_reviewrank(data_directory, "worker", "--runs", 1, **cluster) as surviving_worker,
    ):
        servers.wait_until(
            lambda: [run for run in servers.list_runs(url) if run["status"] == "SUCCESS"], "the sensor's run"
        )
        memory_before = psutil.Process(surviving_worker.pid).memory_info().rss
        launched = servers.query_graphql(url, BACKFILL, keys=cities)
        assert launched["launchPartitionBackfill"]["__typename"] == "LaunchBackfillSuccess"
        servers.wait_until(lambda: has_open_lock(killed_worker), "a run on the worker")
        servers.kill_tree(killed_worker)
        # Dagster calls a backfill failed once any run was, even if its retry succeeds. So the runs are asked.
        servers.wait_until(
            lambda: {key for key, status in list_backfill_runs(url) if status == "SUCCESS"} == set(cities), "runs"
        )
        statuses = sorted(status for _, status in list_backfill_runs(url))
        assert psutil.Process(surviving_worker.pid).memory_info().rss < 1.1 * memory_before

        # The run blocks on the dataset's lock, so that it is still in progress when it is terminated.
        (other := data_directory.get_dataset("other")).cache.mkdir(parents=True)
        with other.acquire_run_lock():
            write_dataset(data_directory, reviews.head(50), "other")
            (run,) = servers.wait_until(lambda: list_other_runs(url, "STARTED"), "the other dataset's run")
            servers.wait_until(lambda: has_open_lock(surviving_worker), "the run to wait for its lock")
            assert (
                servers.query_graphql(url, TERMINATE, id=run["id"])["terminateRun"]["__typename"]
                == "TerminateRunSuccess"
            )
            servers.wait_until(lambda: list_other_runs(url, "CANCELED"), "the run to be canceled")
        assert not list_other_runs(url, "FAILURE") and not releases.find_current_release(other)

    assert statuses == ["FAILURE", "SUCCESS", "SUCCESS", "SUCCESS"]
    for table in ("features", "scores", "recommendations"):
        assert_frame_equal(
            read_published_table(shared, table),
            read_published_table(single_machine, table),
            check_row_order=False,
            check_exact=True,
        )
    assert_frame_equal(releases.scan_all_metrics(shared).collect(), releases.scan_all_metrics(single_machine).collect())
