"""The locks, settings and stored state that the steps of one run share."""

from collections.abc import Collection
from contextlib import ExitStack
from functools import cached_property

import dagster as dg

from reviewrank_dagster.core.partitions import get_dataset_partition_key, parse_dataset_name
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.defs.status import SERVING, TRAINING, DatasetStatus, Overrides
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.dataset_settings import load_dataset_settings
from reviewrank_dagster.storage.partition_state import PartitionState, read_partition_state, write_partition_state

MAX_UPDATE_ATTEMPTS = 5
# What a city's or category's run may override. The other settings decide tables that the whole dataset shares.
LOCAL_OVERRIDES = ("max_training_reviews", "leave_one_item_out", "study_min_votes")


class PartitionRun:
    """Only a run of the dataset's own partition changes what the dataset shares, and it holds the exclusive lock.

    A city's or category's run holds the shared lock, and has the dataset's partition run first if that is out of date.
    """

    def __init__(
        self, instance: dg.DagsterInstance, partition_key: str, overrides: Overrides, groups: Collection[str]
    ) -> None:
        """`groups` are those of the run's assets."""
        self.instance, self.partition_key, self._groups = instance, partition_key, groups
        self.dataset = DataDirectory.locate().get_existing_dataset(parse_dataset_name(partition_key))
        self.dataset_key = get_dataset_partition_key(self.dataset.name)
        self.is_dataset_level = partition_key == self.dataset_key
        self.overrides = {
            name: value for name, value in overrides.items() if self.is_dataset_level or name in LOCAL_OVERRIDES
        }
        self.ignored_overrides = sorted(set(overrides) - set(self.overrides))
        self._partition_lock, self._run_lock = ExitStack(), ExitStack()

    def acquire_locks(self) -> None:
        if self.is_dataset_level:
            self._run_lock.enter_context(self.dataset.acquire_run_lock())
        else:
            self._partition_lock.enter_context(self.dataset.acquire_lock(f"partition.{self.partition_key}"))
            self.update_dataset_partition()

    def release_locks(self) -> None:
        self._run_lock.close()
        self._partition_lock.close()

    def _is_dataset_ready(self, status: DatasetStatus) -> bool:
        if SERVING in self._groups:
            return status.is_published and not status.is_training_due
        if TRAINING in self._groups:
            # Training does not wait for a release with the model of another city.
            return status.is_released and not status.is_training_due
        return status.is_prepared

    def update_dataset_partition(self) -> None:
        """For a city or category. The dataset's partition gets a Dagster run of its own, with its events and checks."""
        from reviewrank_dagster.defs.execution import JobExecutor

        needs_model = TRAINING in self._groups or SERVING in self._groups
        for _ in range(MAX_UPDATE_ATTEMPTS):
            self._run_lock.close()
            self._run_lock.enter_context(self.dataset.acquire_run_lock(shared=True))
            if self._is_dataset_ready(DatasetStatus(self.dataset)):
                return
            self._run_lock.close()
            executor = JobExecutor(lambda: self.instance)
            (executor.update_dataset if needs_model else executor.prepare_dataset)(self.dataset)
        raise ReviewrankError(f"{self.dataset.raw}: the files keep changing. Run again once they are fully written.")

    @cached_property
    def file_settings(self) -> Settings:
        """As in dataset.toml, without this run's overrides."""
        return load_dataset_settings(self.dataset)

    @cached_property
    def settings(self) -> Settings:
        overrides = {name: value for name, value in self.overrides.items() if name in Settings.model_fields}
        return load_dataset_settings(self.dataset, overrides) if overrides else self.file_settings

    def read_state(self, partition_key: str | None = None) -> PartitionState:
        return read_partition_state(self.dataset, partition_key or self.partition_key)

    def write_state(self, state: PartitionState) -> None:
        write_partition_state(self.dataset, self.partition_key, state)

    def record_failure(self) -> None:
        """Makes the partition out of date, so that it runs again even if its files return to an earlier state."""
        state = self.read_state()
        for asset in state.assets.values():
            asset.source_version = None
        if state.assets:
            self.write_state(state)
