"""Creates the executor that runs jobs in this process, on the instance that the UI shows."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from reviewrank_dagster.defs.execution import JobExecutor
from reviewrank_dagster.defs.status import Overrides
from reviewrank_dagster.deployment.instance import open_instance
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.migrations import upgrade_data_directory


@contextmanager
def open_executor(data_directory: DataDirectory, overrides: Overrides | None = None) -> Iterator[JobExecutor]:
    """Migrates the data directory first. The instance is opened only if a job has to run."""
    upgrade_data_directory(data_directory)
    with ExitStack() as stack:
        yield JobExecutor(cache(lambda: stack.enter_context(open_instance(data_directory))), overrides or {})
