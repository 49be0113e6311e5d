"""The sensors. An error in one dataset never stops the others."""

import time

import dagster as dg
from pydantic import BaseModel, TypeAdapter, ValidationError

from reviewrank_dagster.core.environment import get_environment
from reviewrank_dagster.core.partitions import get_dataset_partition_key, parse_dataset_name
from reviewrank_dagster.defs.alerts import send_alert
from reviewrank_dagster.defs.connector_status import has_new_source_data, is_delivery_pending
from reviewrank_dagster.defs.freshness import get_pending_since
from reviewrank_dagster.defs.jobs import rank_reviews, refresh_scores
from reviewrank_dagster.defs.observation import record_observations
from reviewrank_dagster.defs.partitions import PARTITION_SET_NAME, sync_partitions
from reviewrank_dagster.defs.recovery import delete_expired_runs, fail_dead_runs
from reviewrank_dagster.defs.resources import PARTITION_TAG
from reviewrank_dagster.defs.status import RANK_JOB, REFRESH_JOB, DatasetStatus
from reviewrank_dagster.errors import ReviewrankError, describe_error
from reviewrank_dagster.storage import input_log, registry
from reviewrank_dagster.storage.data_directory import STRAY_FILE_MESSAGE, DataDirectory, Dataset
from reviewrank_dagster.storage.files import compute_fingerprint
from reviewrank_dagster.storage.migrations import upgrade_data_directory

UNFINISHED_STATUSES = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
# New files go before retraining.
REFRESH_PRIORITY = {"dagster/priority": "2"}
# The wait before retry n is the settle time multiplied by RETRY_FACTOR ** n, up to MAX_RETRY_SECONDS.
RETRY_FACTOR, MAX_RETRY_SECONDS = 4, 3600
INTERVAL_SECONDS = max(1, get_environment().settle_seconds // 2)


class DatasetCursor(BaseModel):
    # The files, settings, code and model that were last seen.
    signature: str = ""
    # Runs requested for that signature since the dataset was last up to date.
    attempt_count: int = 0
    requested_at: float = 0
    error: str | None = None


CURSOR = TypeAdapter(dict[str, DatasetCursor])


def is_settled(dataset: Dataset) -> bool:
    changed_at = input_log.get_last_change_time(dataset)
    return changed_at is None or time.time() - changed_at >= get_environment().settle_seconds


def _is_running(instance: dg.DagsterInstance, partition_key: str) -> bool:
    return bool(
        instance.get_run_ids(dg.RunsFilter(statuses=UNFINISHED_STATUSES, tags={PARTITION_TAG: partition_key}), limit=1)
    )


def _is_outdated(status: DatasetStatus) -> bool:
    dataset, settings = status.dataset, status.settings
    if settings and (has_new_source_data(dataset, settings) or is_delivery_pending(dataset, settings)):
        return True
    has_input = not settings or input_log.get_last_change_time(dataset) is not None
    return has_input and (status.needs_first_model or not status.is_report_current(status.partition_key))


def _evaluate_dataset(instance: dg.DagsterInstance, dataset: Dataset, cursor: DatasetCursor) -> dg.RunRequest | str:
    """A request, or the reason for none. Updates `cursor`."""
    if _is_running(instance, get_dataset_partition_key(dataset.name)):
        return f"{dataset.name} is running."
    # After that check, so that a run which ends in between is not requested again.
    status = DatasetStatus(dataset)
    if missing_keys := set(status.list_partition_keys()) - set(instance.get_dynamic_partitions(PARTITION_SET_NAME)):
        instance.add_dynamic_partitions(PARTITION_SET_NAME, sorted(missing_keys))
    signature = compute_fingerprint(status.source_version, registry.read_registry(dataset).version)
    if signature != cursor.signature:
        record_observations(instance, dataset, status.list_partition_keys())
        cursor.signature, cursor.attempt_count = signature, 0
    get_pending_since(status)
    if not is_settled(dataset):
        return f"{dataset.name} is waiting for its files to stop changing."
    retry_seconds = min(get_environment().settle_seconds * RETRY_FACTOR**cursor.attempt_count, MAX_RETRY_SECONDS)
    if not _is_outdated(status):
        cursor.attempt_count = 0
        return ""
    if cursor.attempt_count and time.time() - cursor.requested_at < retry_seconds:
        return f"{dataset.name} is not up to date after its last run, and will be tried again."
    cursor.attempt_count, cursor.requested_at = min(cursor.attempt_count + 1, 10), time.time()
    job_name = RANK_JOB if status.needs_first_model else REFRESH_JOB
    return dg.RunRequest(job_name=job_name, partition_key=status.partition_key, tags=REFRESH_PRIORITY)


def _parse_cursor(text: str | None) -> dict[str, DatasetCursor]:
    try:
        return CURSOR.validate_json(text or "{}")
    except ValidationError:
        return {}  # Written in stored format 1, or edited in the UI.


@dg.sensor(
    jobs=[rank_reviews, refresh_scores],
    minimum_interval_seconds=INTERVAL_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
)
def new_and_changed_files(context: dg.SensorEvaluationContext) -> dg.SensorResult:
    """Trains a new dataset in raw/, and rescores a changed one, once its files have stopped changing."""
    upgrade_data_directory(data_directory := DataDirectory.locate())
    instance, names, previous_cursors = (
        context.instance,
        data_directory.list_dataset_names(),
        _parse_cursor(context.cursor),
    )
    cursors = {name: previous_cursors.get(name, DatasetCursor()) for name in names}
    requests, messages = [], []
    for name, cursor in cursors.items():
        try:
            result, cursor.error = _evaluate_dataset(instance, data_directory.get_dataset(name), cursor), None
        except (ReviewrankError, OSError) as error:
            result = f"raw/{name} is not used: {describe_error(error)}"
            if result != cursor.error:
                send_alert("dataset refused", result, None, "")
            cursor.error = result
        if isinstance(result, dg.RunRequest):
            requests.append(result)
        elif result:
            messages.append(result)
    messages += map(STRAY_FILE_MESSAGE.format, data_directory.list_stray_files())
    for name in set(map(parse_dataset_name, instance.get_dynamic_partitions(PARTITION_SET_NAME))) - set(names):
        sync_partitions(instance, name, [])
    return dg.SensorResult(
        run_requests=requests,
        skip_reason=None if requests else " ".join(messages) or "Nothing has changed.",
        cursor=CURSOR.dump_json(cursors).decode(),
    )


@dg.sensor(minimum_interval_seconds=INTERVAL_SECONDS, default_status=dg.DefaultSensorStatus.RUNNING)
def killed_runs(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Marks runs whose process exited as failed, which frees their queue slot and retries them."""
    return dg.SkipReason(f"{len(fail_dead_runs(context.instance, DataDirectory.locate()))} killed runs found.")


@dg.sensor(minimum_interval_seconds=600, default_status=dg.DefaultSensorStatus.RUNNING)
def history_retention(context: dg.SensorEvaluationContext) -> dg.SkipReason:
    """Deletes runs older than REVIEWRANK_HISTORY_DAYS. It deletes nothing while that is unset."""
    return dg.SkipReason(f"{delete_expired_runs(context.instance)} runs deleted.")
