"""`reviewrank ui` and `worker`."""

import os
import socket
import sys
from pathlib import Path

import click

from reviewrank_dagster.cli.console import print_message
from reviewrank_dagster.cli.run import list_datasets_or_install_sample
from reviewrank_dagster.core.environment import get_variable, set_variables
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import DataDirectory

HOST = "127.0.0.1"
CODE_LOCATION = {"module_name": "reviewrank_dagster.deployment.code_location", "location_name": "reviewrank"}


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
def ui(port: int) -> None:
    """Start Dagster's web UI and daemon, on this machine only.

    While it runs, files dropped into raw/NAME/ in the data directory are scored, and models are retrained nightly.

    \b
    Example:
      reviewrank ui --port 3001
    """
    import yaml

    from reviewrank_dagster.core import resource_limits
    from reviewrank_dagster.deployment import instance

    data_directory = DataDirectory.locate()
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise ReviewrankError(f"Port {port} is not free. Choose another with --port.") from error
    list_datasets_or_install_sample(data_directory)
    # Creates the instance's tables before the web server and the daemon race to.
    instance.open_instance(data_directory).dispose()
    home = instance.get_home_directory(data_directory)
    with data_directory.write_atomically(home / "workspace.yaml") as temp_path:
        temp_path.write_text(yaml.safe_dump({"load_from": [{"python_module": CODE_LOCATION}]}), encoding="utf-8")
    print_message(f"Dagster's UI will be at http://{HOST}:{port} in a moment. Ctrl-C stops it.")
    _exec_module(
        home, resource_limits.get_parallel_run_count(), "reviewrank_dagster.deployment.webserver", HOST, str(port)
    )


@click.command()
@click.option("--runs", type=click.IntRange(1), help="Runs at once. By default as many as the machine fits.")
def worker(runs: int | None) -> None:
    """Run partitions for a `reviewrank ui` on another machine.

    Both need the same data directory, $REVIEWRANK_POSTGRES_URL and $REVIEWRANK_BROKER_URL.

    \b
    Example:
      reviewrank worker --runs 2
    """
    from reviewrank_dagster.core import resource_limits
    from reviewrank_dagster.deployment import instance

    if not instance.is_cluster():
        raise ReviewrankError(f"A worker needs {instance.POSTGRES_VARIABLE} and {instance.BROKER_VARIABLE}.")
    runs = runs or resource_limits.get_parallel_run_count()
    # A fresh process per run keeps memory flat, and without prefetching a dead worker strands no waiting run.
    options = (f"--concurrency={runs}", "--max-tasks-per-child=1", "--disable-prefetch", f"--hostname={os.getpid()}@%h")
    home = instance.prepare_home(DataDirectory.locate(), overwrite=False)
    _exec_module(home, runs, "celery", "--app=reviewrank_dagster.deployment.celery_app", "worker", *options)


def _exec_module(home: Path, run_count: int, *module_and_arguments: str) -> None:
    """Replaces this process, so that signals reach the server itself."""
    from reviewrank_dagster.core import resource_limits

    os.chdir(home)
    set_variables(
        PYTHONWARNINGS=get_variable("PYTHONWARNINGS") or "ignore", **resource_limits.get_thread_environment(run_count)
    )
    os.execv(sys.executable, [sys.executable, "-m", *module_and_arguments])
