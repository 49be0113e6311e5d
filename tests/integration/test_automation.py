"""The sensors, the schedule, stale marks and the freshness check."""

import multiprocessing
import os
import time

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus
from dagster._core.loader import LoadingContextForTest
from support import REFRESH, run_assets, update_dataset, write_dataset

from reviewrank_dagster.defs import recovery, sensors, serving
from reviewrank_dagster.defs.execution import RunRequest
from reviewrank_dagster.defs.factory import build_definitions
from reviewrank_dagster.defs.resources import get_run_lock_name
from reviewrank_dagster.defs.status import REFRESH_JOB, DatasetStatus
from reviewrank_dagster.deployment import worker_pool
from reviewrank_dagster.deployment.runner import open_executor
from reviewrank_dagster.errors import ReviewrankError

DATASET_KEY, KYOTO = "shop__all__all", "shop__kyoto__all"
REFRESH_REQUEST = [("refresh_scores", DATASET_KEY)]


@pytest.fixture
def shop_instance(shop, request):
    update_dataset(shop)
    return request.getfixturevalue("instance")


@pytest.fixture
def tick_sensor(monkeypatch):
    monkeypatch.setenv("REVIEWRANK_SETTLE_SECONDS", "0")
    results = [None]

    def tick(instance):
        cursor = results[-1] and results[-1].cursor
        results.append(sensors.new_and_changed_files(dg.build_sensor_context(instance, cursor)))
        tick.skip_message = results[-1].skip_reason and results[-1].skip_reason.skip_message
        return [(request.job_name, request.partition_key) for request in results[-1].run_requests]

    return tick


def tick_schedule(instance):
    definitions = build_definitions()
    context = dg.build_schedule_context(instance, repository_def=definitions.get_repository_def())
    requests = definitions.resolve_schedule_def("nightly_retraining").evaluate_tick(context).run_requests
    return [request.partition_key for request in requests]


def list_stale_assets(instance, partition_key):
    graph = build_definitions().resolve_asset_graph()
    resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
    return {
        key.path[0]
        for key in graph.materializable_asset_keys
        if resolver.get_status(key, partition_key) == StaleStatus.STALE
    }


def check_freshness(instance):
    job = build_definitions().resolve_job_def("check_freshness")
    (evaluation,) = job.execute_in_process(instance=instance).get_asset_check_evaluations()
    return evaluation.passed, evaluation.metadata["finding"].value


def test_the_sensor_waits_for_files_and_visibly_refuses_what_it_cannot_use(
    data_directory, instance, tick_sensor, sample_reviews, monkeypatch
):
    write_dataset(data_directory, sample_reviews.head(50))
    (data_directory.root / "raw" / "a$bad name").mkdir()
    (data_directory.root / "raw" / "stray.csv").touch()
    with monkeypatch.context() as patch:
        patch.setenv("REVIEWRANK_SETTLE_SECONDS", "600")
        assert tick_sensor(instance) == []
    assert (
        "raw/a$bad name is not used" in tick_sensor.skip_message
        and "raw/stray.csv is not used" in tick_sensor.skip_message
    )
    assert tick_sensor(instance) == [("rank_reviews", DATASET_KEY)]
    is_fresh, finding = check_freshness(instance)
    assert not is_fresh and "a$bad name" in finding and "stray.csv" in finding


def test_a_failure_while_scoring_is_retried_after_a_backoff(
    shop, shop_instance, tick_sensor, sample_reviews, monkeypatch
):
    assert tick_sensor(shop_instance) == []
    write_dataset(shop.data_directory, sample_reviews.slice(1500, 5), file="more.parquet")
    assert tick_sensor(shop_instance) == REFRESH_REQUEST
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(serving, "open_feature_reader", lambda *_: bytearray(2**62))
        run_assets(shop, REFRESH)
    monkeypatch.setenv("REVIEWRANK_SETTLE_SECONDS", "100")
    monkeypatch.setattr(sensors, "is_settled", lambda _: True)
    assert tick_sensor(shop_instance) == [] and "will be tried again" in tick_sensor.skip_message
    monkeypatch.setenv("REVIEWRANK_SETTLE_SECONDS", "0")
    assert tick_sensor(shop_instance) == REFRESH_REQUEST
    run_assets(shop, REFRESH)
    assert tick_sensor(shop_instance) == []


def test_a_dataset_recovers_from_bad_settings_and_from_a_missing_directory(
    data_directory, instance, tick_sensor, sample_reviews
):
    update_dataset(dataset := write_dataset(data_directory, sample_reviews.head(2500).drop("categories")))
    keys = set(instance.get_dynamic_partitions("reviewrank"))
    (dataset.raw / "dataset.toml").write_text("not toml")
    assert tick_sensor(instance) == REFRESH_REQUEST
    with pytest.raises(ReviewrankError, match="not valid TOML"):
        run_assets(dataset, REFRESH)
    (dataset.raw / "dataset.toml").unlink()
    assert tick_sensor(instance) == REFRESH_REQUEST

    moved = (data_directory.root / "raw").rename(data_directory.root / "unmounted")
    assert tick_sensor(instance) == [] and instance.get_dynamic_partitions("reviewrank") == []
    moved.replace(data_directory.root / "raw")
    tick_sensor(instance)
    assert set(instance.get_dynamic_partitions("reviewrank")) == keys and len(keys) == 4


def test_new_files_and_settings_mark_a_city_stale(shop, shop_instance, tick_sensor, sample_reviews):
    run_assets(shop, partition=KYOTO)
    tick_sensor(shop_instance)
    assert list_stale_assets(shop_instance, KYOTO) == list_stale_assets(shop_instance, DATASET_KEY) == set()
    write_dataset(shop.data_directory, sample_reviews.slice(1500, 5), file="more.parquet")
    tick_sensor(shop_instance)
    assert list_stale_assets(shop_instance, KYOTO) == {"raw_files"}
    (shop.raw / "dataset.toml").write_text("trees = 30")
    tick_sensor(shop_instance)
    assert list_stale_assets(shop_instance, KYOTO) == {"raw_files", "settings"}


def test_the_schedule_retrains_once_five_percent_of_the_votes_are_new(shop, shop_instance, sample_reviews, monkeypatch):
    monkeypatch.setenv("REVIEWRANK_SETTLE_SECONDS", "0")
    assert len(tick_schedule(shop_instance)) == 3
    with open_executor(shop.data_directory) as executor:
        assert executor.update_local_partitions(shop, executor.execute_runs)
        assert not executor.update_local_partitions(shop, executor.execute_runs)
    assert tick_schedule(shop_instance) == []
    run_assets(
        write_dataset(shop.data_directory, sample_reviews.slice(1500, 15).drop("categories"), file="1%.parquet"),
        REFRESH,
    )
    assert tick_schedule(shop_instance) == []
    run_assets(
        write_dataset(shop.data_directory, sample_reviews.slice(1515, 120).drop("categories"), file="8%.parquet"),
        REFRESH,
    )
    keys = tick_schedule(shop_instance)
    assert keys[0] == DATASET_KEY and len(keys) == 4


def test_freshness_counts_from_the_oldest_unpublished_change(shop, shop_instance, webhook, monkeypatch):
    monkeypatch.setenv("REVIEWRANK_FRESH_HOURS", "0")
    assert check_freshness(shop_instance)[0]
    monkeypatch.setenv("REVIEWRANK_FRESH_HOURS", "1")
    (path := shop.raw / "broken.parquet").write_bytes(b"not parquet")
    assert check_freshness(shop_instance)[0]
    # The file is overwritten 1.5 s after the first change, and so is itself younger than the limit.
    time.sleep(1.5)
    monkeypatch.setenv("REVIEWRANK_FRESH_HOURS", str(1.5 / 3600))
    path.write_bytes(b"still not parquet")
    assert not check_freshness(shop_instance)[0]
    assert [body["event"] for body in webhook] == ["check fresh failed"]


def add_run(instance, status, tags=None):
    return instance.add_run(dg.DagsterRun("job", os.urandom(8).hex(), status=status, tags=tags))


def test_only_this_products_dead_runs_are_ended(data_directory, instance):
    started, canceling = dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING
    foreign, alive, killed, terminated = (
        add_run(instance, status) for status in (started, started, started, canceling)
    )
    for run in (killed, terminated):
        with data_directory.acquire_lock(get_run_lock_name(run.run_id)):
            pass
    with data_directory.acquire_lock(get_run_lock_name(alive.run_id), shared=True):
        recovery.fail_dead_runs(instance, data_directory)
    statuses = [instance.get_run_by_id(run.run_id).status.value for run in (foreign, alive, killed, terminated)]
    assert statuses == ["STARTED", "STARTED", "FAILURE", "CANCELED"]


def test_history_is_deleted_only_past_the_retention_that_the_user_sets(data_directory, instance, monkeypatch):
    foreign = add_run(instance, dg.DagsterRunStatus.SUCCESS, {"dagster/partition": "other"})
    own_runs = [add_run(instance, dg.DagsterRunStatus.SUCCESS, {recovery.IN_PROCESS_TAG: "true"}) for _ in range(4)]
    instance.report_engine_event("An event.", own_runs[0])
    assert recovery.delete_expired_runs(instance) == 0
    monkeypatch.setenv("REVIEWRANK_HISTORY_DAYS", "1")
    assert recovery.delete_expired_runs(instance) == 0
    time.sleep(1.1)
    monkeypatch.setenv("REVIEWRANK_HISTORY_DAYS", "1e-9")
    assert recovery.delete_expired_runs(instance) == 2
    assert set(instance.get_run_ids()) == {run.run_id for run in (foreign, *own_runs[2:])}
    assert not list(data_directory.root.rglob(f"{own_runs[0].run_id}*"))


def test_worker_processes_train_and_report_every_partition(shop, monkeypatch):
    monkeypatch.setenv("REVIEWRANK_PARALLEL_RUNS", "2")
    monkeypatch.setattr(worker_pool, "MIN_RUNS_PER_WORKER", 1)
    with open_executor(shop.data_directory) as executor:
        with worker_pool.open_worker_pool(shop.data_directory, executor) as execute_runs:
            assert executor.update_local_partitions(shop, execute_runs)
            assert len(multiprocessing.active_children()) == 2
            with pytest.raises(ReviewrankError, match="is not a partition of"):
                execute_runs([RunRequest(REFRESH_JOB, f"shop__{city}__all", None) for city in ("nowhere", "elsewhere")])
        status = DatasetStatus(shop)
        assert all(map(status.is_report_current, status.list_partition_keys()))
        assert not executor.update_local_partitions(shop, executor.execute_runs)
    assert "REVIEWRANK_THREADS" not in os.environ
