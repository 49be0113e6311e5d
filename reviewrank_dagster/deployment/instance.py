"""The persistent Dagster instance in the data directory, shared by the commands, the UI and the workers."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reviewrank_dagster.core import resource_limits
from reviewrank_dagster.core.environment import get_environment, set_variables
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.migrations import upgrade_data_directory

if TYPE_CHECKING:
    import dagster as dg

HEADER = "# Written by reviewrank at every start. Delete this line to keep your own edits.\n"
POSTGRES_VARIABLE, BROKER_VARIABLE = "REVIEWRANK_POSTGRES_URL", "REVIEWRANK_BROKER_URL"


def is_cluster() -> bool:
    environment = get_environment()
    if bool(environment.postgres_url) != bool(environment.broker_url):
        raise ReviewrankError(f"Running on several machines needs both {POSTGRES_VARIABLE} and {BROKER_VARIABLE}.")
    if environment.broker_url and not all(find_spec(name) for name in ("dagster_celery", "dagster_postgres", "redis")):
        raise ReviewrankError("Running on several machines needs the cluster extra: pip install '.[cluster]'")
    return bool(environment.broker_url)


def get_home_directory(data_directory: DataDirectory) -> Path:
    return data_directory.root / ("dagster-cluster" if is_cluster() else "dagster")


def _get_storage_configuration(home: Path) -> dict[str, Any]:
    if not (url := get_environment().postgres_url):
        event_log = {"module": "reviewrank_dagster.deployment.event_log", "class": "PooledEventLogStorage"}
        return {"event_log_storage": event_log | {"config": {"base_dir": str(home / "history" / "runs")}}}
    # The URLs hold passwords, so the file only names their variables.
    set_variables(**{POSTGRES_VARIABLE: re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", url.get_secret_value())})
    launcher = {"broker": {"env": BROKER_VARIABLE}, "backend": {"env": BROKER_VARIABLE}, "default_queue": "dagster"}
    return {
        "storage": {"postgres": {"postgres_url": {"env": POSTGRES_VARIABLE}}},
        "run_launcher": {
            "module": "reviewrank_dagster.deployment.celery_launcher",
            "class": "CancelingCeleryRunLauncher",
            "config": launcher,
        },
    }


def _get_configuration(home: Path) -> dict[str, Any]:
    return {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        "concurrency": {"runs": {"max_concurrent_runs": resource_limits.get_parallel_run_count()}},
        "run_queue": {"dequeue_interval_seconds": 1},
        # Only a run whose process died is retried at once. The sensor retries the others, with a backoff.
        "run_retries": {"enabled": True, "max_retries": 2, "retry_on_asset_or_op_failure": False},
        # Capturing output starts two processes per run, and the assets print nothing.
        "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
        # Keeps each step's events off the terminal. The UI still has them all.
        "python_logs": {"python_log_level": "WARNING"},
        "retention": {"sensor": {"purge_after_days": {"skipped": 2}}},
        **_get_storage_configuration(home),
    }


def prepare_home(data_directory: DataDirectory, *, overwrite: bool = True) -> Path:
    """Writes the instance's configuration, and points this process and its children at it."""
    import yaml

    upgrade_data_directory(data_directory)
    home = get_home_directory(data_directory)
    path, text = home / "dagster.yaml", HEADER + yaml.safe_dump(_get_configuration(home))
    existing_text = path.read_text(encoding="utf-8") if path.exists() else HEADER
    if existing_text == HEADER or (overwrite and existing_text.startswith(HEADER) and existing_text != text):
        with data_directory.write_atomically(path) as temp_path:
            temp_path.write_text(text, encoding="utf-8")
    set_variables(DAGSTER_HOME=str(home), REVIEWRANK_DATA=str(data_directory.root))
    return home


def open_instance(data_directory: DataDirectory) -> dg.DagsterInstance:
    import dagster as dg

    from reviewrank_dagster.defs.recovery import delete_expired_runs, fail_dead_runs

    home = prepare_home(data_directory)
    # Two first runs at once would both create the instance's tables.
    with data_directory.acquire_lock("instance"):
        instance = dg.DagsterInstance.from_config(str(home))
    fail_dead_runs(instance, data_directory)
    delete_expired_runs(instance)
    return instance
