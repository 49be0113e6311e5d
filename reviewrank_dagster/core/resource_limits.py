"""How much of the machine one run may use."""

import atexit
import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import psutil

from reviewrank_dagster.core.environment import get_environment

# Each worker holds a batch in memory, and more would only contend for the GIL.
MAX_WORKERS = 8


def get_cpu_count() -> int:
    return os.process_cpu_count() or 1


def get_thread_count() -> int:
    """Threads for one run. `reviewrank ui` and workers lower it, as their runs share the machine."""
    return get_environment().threads or get_cpu_count()


def map_in_threads[Input, Result](function: Callable[[Input], Result], inputs: Iterable[Input]) -> Iterator[Result]:
    """In order, with a bounded buffer. For functions that release the GIL, as LightGBM, SciPy and Polars do."""
    worker_count = min(get_thread_count(), MAX_WORKERS)
    with ThreadPoolExecutor(worker_count) as pool:
        yield from pool.map(function, inputs, buffersize=2 * worker_count)


def get_duckdb_megabytes() -> int:
    """DuckDB spills to disk beyond this."""
    share = psutil.virtual_memory().total * get_thread_count() // get_cpu_count() // 3 // 2**20
    return get_environment().duckdb_mb or max(512, min(share, 1000 * max(2, get_thread_count())))


def get_parallel_run_count() -> int:
    """One run per core, while each can have 3 GB."""
    run_count = min(get_cpu_count(), psutil.virtual_memory().total // (3 * 2**30), 8)
    return get_environment().parallel_runs or max(1, run_count)


def get_thread_environment(run_count: int) -> dict[str, str]:
    """The variables that divide the cores among `run_count` child processes."""
    thread_count = get_environment().threads or max(1, get_cpu_count() // run_count)
    return dict.fromkeys(("REVIEWRANK_THREADS", "POLARS_MAX_THREADS", "OMP_NUM_THREADS"), str(thread_count))


def release_free_memory() -> None:
    """Each library has its own allocator, so the memory that one freed is of no use to another until it is returned."""
    import pyarrow as pa

    # Arrow's system pool is the C library's allocator, which NumPy and LightGBM use too.
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()


class StudyImportBlocker:
    """LightGBM, PyArrow and DuckDB import the study's libraries unless that fails, which takes two seconds."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in ("sklearn", "pandas"):
            raise ModuleNotFoundError(f"{name} is blocked until allow_study_imports() is called", name=name)


def allow_study_imports() -> None:
    sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not StudyImportBlocker]


def tune_interpreter() -> None:
    """For a process that belongs to this product."""
    sys.meta_path.insert(0, StudyImportBlocker)
    # Collecting every imported library's objects at exit takes most of a second.
    atexit.register(gc.freeze)
    # The default has the collector walk those objects again and again, for a tenth of a small run.
    gc.set_threshold(50_000)
    # A worker thread needs the GIL after each array operation, and by default waits 5 ms for it.
    sys.setswitchinterval(0.0002)
