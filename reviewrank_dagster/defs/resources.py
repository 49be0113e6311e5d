"""The resources that assets receive: the artifact cache, and the settings that a run overrides."""

import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import dagster as dg
from dagster_duckdb import DuckDBResource
from pydantic import Field, PrivateAttr, ValidationError

from reviewrank_dagster.core.partitions import parse_dataset_name
from reviewrank_dagster.core.settings.pipeline import PipelineSettings, describe_range
from reviewrank_dagster.defs.alerts import send_alert
from reviewrank_dagster.defs.observation import record_observations
from reviewrank_dagster.defs.partition_run import PartitionRun
from reviewrank_dagster.defs.run_outcome import get_outcome
from reviewrank_dagster.defs.status import Overrides
from reviewrank_dagster.defs.step import Step
from reviewrank_dagster.errors import CheckFailedError, ReviewrankError, describe_error, is_expected_error
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.migrations import upgrade_data_directory

PARTITION_TAG = "dagster/partition"
# A query of the run's status takes longer than a cached step.
CANCELLATION_POLL_SECONDS = 0.5


# The launchpad hides null, and a number would override dataset.toml, so each setting's default is a placeholder.
PLACEHOLDERS = {
    name: f"as in dataset.toml, else {'automatic' if field.default is None else str(field.default).lower()}"
    for name, field in PipelineSettings.model_fields.items()
}


def _define_override(name: str) -> Any:
    description = f"{PipelineSettings.model_fields[name].description} Range: {describe_range(name)}."
    return Field(PLACEHOLDERS[name], description=description)


class RunSettings(dg.ConfigurableResource):
    """Overrides dataset.toml for one run."""

    picks_per_side: Any = _define_override("picks_per_side")
    trees: Any = _define_override("trees")
    max_training_reviews: Any = _define_override("max_training_reviews")
    min_partition_reviews: Any = _define_override("min_partition_reviews")
    max_partitions: Any = _define_override("max_partitions")
    max_loss: Any = _define_override("max_loss")
    leave_one_item_out: Any = _define_override("leave_one_item_out")
    study_min_votes: Any = _define_override("study_min_votes")
    retrain: bool = Field(False, description="Lets a candidate replace a model that `reviewrank restore` put back.")

    def get_overrides(self) -> Overrides:
        overrides = {
            name: value
            for name, placeholder in PLACEHOLDERS.items()
            if (value := getattr(self, name)) not in (None, placeholder)
        }
        try:
            overrides = PipelineSettings(**overrides).model_dump(include=set(overrides))
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            raise ReviewrankError(f"{name} is {overrides[name]}; expected {describe_range(name)}.") from None
        return overrides | ({"retrain": True} if self.retrain else {})


def get_run_lock_name(run_id: str) -> str:
    return f"runs/{run_id}"


def _describe_for_history(error: Exception, data_root: Path) -> str:
    """A library's message may quote a cell value, so only its type and origin are stored."""
    if is_expected_error(error):
        return describe_error(error, data_root)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "reviewrank_dagster" in frame.filename]
    origin = "".join(f" in {frame.name} ({Path(frame.filename).name}:{frame.lineno})" for frame in frames[-1:])
    return f"Unexpected {type(error).__name__}{origin}. `reviewrank run` in a terminal prints its message."


class ArtifactCacheResource(dg.ConfigurableResource):
    """The content-addressed cache in $REVIEWRANK_DATA, with the locks that a run holds on its dataset."""

    settings: dg.ResourceDependency[RunSettings]
    duckdb: dg.ResourceDependency[DuckDBResource]
    _run: PartitionRun | None = PrivateAttr(None)
    _next_poll_time: float = PrivateAttr(0)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        upgrade_data_directory(data_directory := DataDirectory.locate())
        assert context.run and context.instance
        # The kernel releases this lock if the process is killed, which is how `killed_runs` finds out.
        with data_directory.acquire_lock(get_run_lock_name(context.run.run_id), shared=True):
            if partition_key := context.run.tags.get(PARTITION_TAG):
                # The first step reports an unreadable directory.
                with suppress(ReviewrankError, OSError):
                    record_observations(
                        context.instance, data_directory.get_dataset(parse_dataset_name(partition_key)), [partition_key]
                    )
            try:
                yield self
            finally:
                if self._run:
                    self._run.release_locks()

    def _open_run(self, context: dg.AssetExecutionContext) -> PartitionRun:
        if not self._run:
            layer = context.job_def.asset_layer
            groups = {layer.get(key).group_name for key in layer.executable_asset_keys}
            run = PartitionRun(context.instance, context.partition_key, self.settings.get_overrides(), groups)
            try:
                run.acquire_locks()
            except BaseException:
                run.release_locks()
                raise
            self._run = run
        if time.monotonic() >= self._next_poll_time:
            self._next_poll_time = time.monotonic() + CANCELLATION_POLL_SECONDS
            record = context.instance.get_run_by_id(context.run.run_id)
            if record and record.status == dg.DagsterRunStatus.CANCELING:
                raise dg.DagsterExecutionInterruptedError
        return self._run

    @contextmanager
    def open_step(self, context: dg.AssetExecutionContext, *, per_partition: bool = False) -> Iterator[Step]:
        """An exception in the block fails the step with one message, which holds no cell value."""
        try:
            yield Step(context, self._open_run(context), self.duckdb.get_connection, per_partition)
        except Exception as error:
            get_outcome().errors.append(error)
            message = _describe_for_history(error, DataDirectory.locate().root)
            if self._run:
                with suppress(OSError):
                    self._run.record_failure()
            if not isinstance(error, CheckFailedError):
                send_alert("run failed", message, context.partition_key, context.run.run_id)
            try:
                raise dg.Failure(message, allow_retries=False) from None
            except dg.Failure as failure:
                # Dagster stores the context even when it is suppressed.
                failure.__context__ = None
                raise
