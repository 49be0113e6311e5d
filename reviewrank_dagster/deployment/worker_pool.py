"""Executes the runs of cities and categories in worker processes, one per core, as a backfill does."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from logging.handlers import BufferingHandler

from reviewrank_dagster.core import resource_limits
from reviewrank_dagster.core.environment import override_variables
from reviewrank_dagster.defs.execution import ExecuteRuns, JobExecutor, RunRequest
from reviewrank_dagster.deployment.instance import open_instance
from reviewrank_dagster.errors import ReviewrankError, describe_error
from reviewrank_dagster.storage.data_directory import DataDirectory

# A worker takes about as long to start as two runs take.
MIN_RUNS_PER_WORKER = 3
progress = logging.getLogger("reviewrank.progress")
_open_worker_instance = cache(open_instance)


def _exit_with_parent() -> None:
    """An orphaned worker would wait for its next run forever, and a stopped command must not leave runs going."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _initialize_worker() -> None:
    resource_limits.tune_interpreter()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    progress.setLevel(logging.INFO)
    progress.propagate = False


def _execute_run(data_directory: DataDirectory, request: RunRequest) -> tuple[list[logging.LogRecord], list[str]]:
    """Returns the run's progress records and warnings."""
    executor, handler = JobExecutor(lambda: _open_worker_instance(data_directory)), BufferingHandler(1000)
    progress.handlers = [handler]
    try:
        executor.execute(*request)
    except Exception as error:
        # Not every library's exception can be pickled.
        raise ReviewrankError(describe_error(error), getattr(error, "examples", None)) from error
    return handler.buffer, executor.outcome.warnings


@contextmanager
def open_worker_pool(data_directory: DataDirectory, executor: JobExecutor) -> Iterator[ExecuteRuns]:
    """The workers start with the first batch of runs that is large enough. Until then `executor` runs them itself."""
    pool: ProcessPoolExecutor | None = None

    def execute_runs(requests: Sequence[RunRequest]) -> None:
        nonlocal pool
        worker_count = min(resource_limits.get_parallel_run_count(), len(requests) // MIN_RUNS_PER_WORKER)
        if worker_count < 2:
            executor.execute_runs(requests)
            return
        pool = pool or ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), _initialize_worker)
        # A worker inherits the environment when the first submissions start it.
        with override_variables(**resource_limits.get_thread_environment(worker_count)):
            futures = [pool.submit(_execute_run, data_directory, request) for request in requests]
        for future in futures:
            records, warnings = future.result()
            executor.outcome.warnings += warnings
            for record in records:
                progress.handle(record)

    try:
        yield execute_runs
    finally:
        if pool:
            pool.terminate_workers()
