"""Marks runs whose process exited as failed, and deletes run history past its retention."""

import time
from datetime import UTC, datetime, timedelta

import dagster as dg

from reviewrank_dagster.core.environment import get_environment
from reviewrank_dagster.defs.alerts import send_alert
from reviewrank_dagster.defs.resources import PARTITION_TAG, get_run_lock_name
from reviewrank_dagster.storage.data_directory import DataDirectory

# A run acquires its lock within seconds of starting, and records its end just after releasing it.
START_TIMEOUT_SECONDS, END_TIMEOUT_SECONDS = 600, 5
# Bounds one sensor tick.
MAX_DELETED_RUNS = 50
# Marks runs that were executed in process, and so have no code location.
IN_PROCESS_TAG = "reviewrank/in_process"
ACTIVE_STATUSES = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
FINISHED_STATUSES = [dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.CANCELED]


def is_own_run(run: dg.DagsterRun) -> bool:
    """An instance may be shared with other code locations."""
    pointer = run.job_code_origin.repository_origin.code_pointer if run.job_code_origin else None
    return IN_PROCESS_TAG in run.tags or bool(pointer and "reviewrank_dagster" in pointer.describe())


def _get_last_event_timestamp(instance: dg.DagsterInstance, run_id: str) -> float:
    records = instance.get_records_for_run(run_id, limit=1, ascending=False).records
    return records[0].timestamp if records else 0.0


def fail_dead_runs(instance: dg.DagsterInstance, data_directory: DataDirectory) -> list[str]:
    """A run that was being terminated ends as canceled, so that it is not retried."""
    lock_paths = {path.name: path for path in (data_directory.root / "locks").glob(get_run_lock_name("*"))}
    dead_run_ids = []
    for run in instance.get_runs(dg.RunsFilter(statuses=ACTIVE_STATUSES)):
        has_lock_file = lock_paths.pop(run.run_id, None) is not None
        if not (has_lock_file or is_own_run(run)):
            continue
        is_canceling = run.status == dg.DagsterRunStatus.CANCELING
        timeout_seconds = END_TIMEOUT_SECONDS if has_lock_file or is_canceling else START_TIMEOUT_SECONDS
        if time.time() - _get_last_event_timestamp(instance, run.run_id) < timeout_seconds:
            continue
        with data_directory.acquire_lock(get_run_lock_name(run.run_id), wait=False) as is_released:
            if not (is_released and (latest := instance.get_run_by_id(run.run_id)) and not latest.is_finished):
                continue
            if is_canceling:
                instance.report_run_canceled(latest)
            else:
                message = "The run's process ended without finishing."
                instance.report_run_failed(latest, message)
                send_alert("run failed", message, run.tags.get(PARTITION_TAG), run.run_id)
            dead_run_ids.append(run.run_id)
    for path in lock_paths.values():
        path.unlink(missing_ok=True)
    data_directory.remove_orphaned_temp_directories()
    return dead_run_ids


def delete_expired_runs(instance: dg.DagsterInstance) -> int:
    """Deletes nothing unless REVIEWRANK_HISTORY_DAYS is set. Each job keeps its last two successes per partition."""
    if (days := get_environment().history_days) is None:
        return 0
    query = dg.RunsFilter(statuses=FINISHED_STATUSES, created_before=datetime.now(UTC) - timedelta(days=days))
    deleted_count = 0
    for run in filter(is_own_run, instance.get_runs(query, ascending=True)):
        tags = {PARTITION_TAG: run.tags[PARTITION_TAG]} if PARTITION_TAG in run.tags else None
        successes = dg.RunsFilter(job_name=run.job_name, statuses=[dg.DagsterRunStatus.SUCCESS], tags=tags)
        if run.run_id not in instance.get_run_ids(successes, limit=2):
            instance.delete_run(run.run_id)
            if (deleted_count := deleted_count + 1) == MAX_DELETED_RUNS:
                break
    return deleted_count
