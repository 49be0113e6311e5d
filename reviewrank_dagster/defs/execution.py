"""Executes jobs in this process: for the commands, and for a city's run whose dataset is out of date."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from reviewrank_dagster.core.partitions import get_dataset_partition_key
from reviewrank_dagster.defs.connector_status import has_new_source_data, is_delivery_pending
from reviewrank_dagster.defs.run_outcome import RunOutcome, current_outcome, get_outcome
from reviewrank_dagster.defs.status import (
    FEATURES,
    INGESTION,
    JOB_GROUPS,
    RANK_JOB,
    REFRESH_JOB,
    SERVING,
    STUDY_JOB,
    TRAINING,
    DatasetStatus,
    Overrides,
)
from reviewrank_dagster.errors import InputsChangedError, ReviewrankError
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.views import refresh_views

if TYPE_CHECKING:
    import dagster as dg

MAX_RUN_ATTEMPTS = 5
SKIP_SOURCES_TAG = "reviewrank/skip_sources"


class RunRequest(NamedTuple):
    """The arguments of `JobExecutor.execute`."""

    job_name: str
    partition_key: str
    groups: tuple[str, ...] | None


ExecuteRuns = Callable[[Sequence[RunRequest]], None]


@cache
def _resolve_job(job_name: str, groups: tuple[str, ...]) -> dg.JobDefinition:
    from reviewrank_dagster.defs.factory import build_definitions

    job = build_definitions().resolve_job_def(job_name)
    if groups == JOB_GROUPS[job_name]:
        return job
    keys = {key for key in job.asset_layer.executable_asset_keys if job.asset_layer.get(key).group_name in groups}
    check_keys = {
        key for key in job.asset_layer.asset_graph.asset_check_keys if key.asset_key in keys and key.name != "fresh"
    }
    return job.get_subset(asset_selection=keys, asset_check_selection=check_keys)


@contextmanager
def _hold_back_stderr() -> Iterator[None]:
    """Drops what Dagster prints if it cannot store an event, as on a full disk. The run's own error says why."""
    with redirect_stderr(io.StringIO()) as buffer:
        yield
    if "Exception while writing logger call" not in (text := buffer.getvalue()):
        sys.stderr.write(text)


@dataclass
class JobExecutor:
    """Dagster is imported only once something is out of date. Each method returns whether it ran anything."""

    get_instance: Callable[[], dg.DagsterInstance]
    # None leaves the overrides of the last run in effect, where nothing else is out of date.
    overrides: Overrides | None = None
    outcome: RunOutcome = field(default_factory=get_outcome)
    # A takedown or a rollback must not wait for an unreachable source.
    skip_sources: bool = False

    def execute(self, job_name: str, partition_key: str, groups: Sequence[str] | None = None) -> None:
        """Runs the job, or only its assets in `groups`. Raises the first failed step's own exception."""
        from reviewrank_dagster.defs.partitions import PARTITION_SET_NAME
        from reviewrank_dagster.defs.recovery import IN_PROCESS_TAG

        instance, job = self.get_instance(), _resolve_job(job_name, tuple(groups or JOB_GROUPS[job_name]))
        instance.add_dynamic_partitions(PARTITION_SET_NAME, [partition_key])
        run_config = {
            "resources": {"settings": {"config": dict(self.overrides or {})}},
            "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
        }
        for attempt in range(1, MAX_RUN_ATTEMPTS + 1):
            self.outcome.errors.clear()
            with current_outcome.set(self.outcome), _hold_back_stderr():
                tags = {"dagster/max_retries": "0", IN_PROCESS_TAG: "true"} | (
                    {SKIP_SOURCES_TAG: "true"} if self.skip_sources else {}
                )
                result = job.execute_in_process(
                    run_config, instance, partition_key=partition_key, raise_on_error=False, tags=tags
                )
            if result.success:
                return
            for error in self.outcome.errors[:1]:
                if not isinstance(error, InputsChangedError) or attempt == MAX_RUN_ATTEMPTS:
                    raise error
            if not self.outcome.errors:
                errors = (
                    event.event_specific_data
                    for event in result.all_events
                    if event.is_failure or event.is_resource_init_failure
                )
                causes = [info.cause or info for data in errors if (info := getattr(data, "error", None))]
                causes = [cause for cause in causes if cause.cls_name != "DagsterExecutionInterruptedError"]
                raise ReviewrankError(
                    causes[0].message.strip().splitlines()[0]
                    if causes
                    else f"The run for {partition_key} was interrupted."
                )

    def execute_runs(self, requests: Sequence[RunRequest]) -> None:
        """One after another, and without this executor's overrides."""
        for request in requests:
            JobExecutor(self.get_instance, None, self.outcome).execute(*request)

    def prepare_dataset(self, dataset: Dataset) -> bool:
        """Brings the tables and features up to date, and publishes nothing."""
        with dataset.acquire_run_lock():
            if is_outdated := not (status := DatasetStatus(dataset)).is_prepared:
                self.execute(STUDY_JOB, status.partition_key, (INGESTION, FEATURES))
            return is_outdated

    def update_dataset(self, dataset: Dataset, *, may_train: bool = True) -> bool:
        """Brings the dataset's own partition up to date. It trains only if that is due, or `retrain` is set."""
        with dataset.acquire_run_lock():
            status, key = DatasetStatus(dataset), get_dataset_partition_key(dataset.name)
            if (self.overrides or {}).get("retrain") or (
                status.is_training_due if may_train else status.needs_first_model
            ):
                self.execute(RANK_JOB, key)
                return True
            settings = status.settings
            has_new_input = not status.is_prepared or bool(
                settings and not self.skip_sources and has_new_source_data(dataset, settings)
            )
            if has_new_input and may_train:
                # The share of new votes is known only after ingestion.
                self.execute(REFRESH_JOB, key, (INGESTION,))
                job_name = RANK_JOB if DatasetStatus(dataset).is_training_due else REFRESH_JOB
                self.execute(job_name, key, JOB_GROUPS[job_name][1:])
            elif (
                has_new_input
                or not status.is_report_current(key, self.overrides)
                or (settings and is_delivery_pending(dataset, settings))
            ):
                self.execute(REFRESH_JOB, key)
            else:
                # The views hold absolute paths, and the data directory may have moved.
                refresh_views(dataset.data_directory)
                return False
            return True

    def update_local_partitions(self, dataset: Dataset, execute_runs: ExecuteRuns) -> bool:
        """Every model is trained before any scoring, as each accepted one would otherwise cause another release."""
        status, retrain = DatasetStatus(dataset), (self.overrides or {}).get("retrain")
        local_keys, executor = status.list_partition_keys()[1:], JobExecutor(self.get_instance, None, self.outcome)
        due_keys = [key for key in local_keys if retrain or status.is_local_training_due(key)]
        execute_runs([RunRequest(RANK_JOB, key, (INGESTION, FEATURES, TRAINING)) for key in due_keys])
        executor.update_dataset(dataset)
        status = DatasetStatus(dataset)
        outdated_keys = [key for key in local_keys if not status.is_report_current(key)]
        execute_runs([RunRequest(REFRESH_JOB, key, (SERVING,) if key in due_keys else None) for key in outdated_keys])
        return bool(due_keys or outdated_keys)

    def run_study(self, dataset: Dataset, partition_key: str) -> bool:
        if partition_key != get_dataset_partition_key(dataset.name):
            self.prepare_dataset(dataset)
            if partition_key not in (keys := DatasetStatus(dataset).list_partition_keys()):
                raise ReviewrankError(
                    f"{partition_key} is not a partition of {dataset.name!r}. Partitions: {', '.join(keys)}."
                )
        if is_outdated := not DatasetStatus(dataset).is_study_current(partition_key, self.overrides or {}):
            self.execute(STUDY_JOB, partition_key)
        return is_outdated
