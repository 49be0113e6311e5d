"""What `reviewrank ui` runs: Dagster's web server with routes for reports and studies, and its daemon."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.app import create_app_from_workspace_process_context
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from reviewrank_dagster.storage.data_directory import DATASET_NAME, DataDirectory

WORKSPACE_FILE = "workspace.yaml"
STOP_TIMEOUT_SECONDS = 30


def serve_page(request: Request) -> Response:
    kind, name, page = request.url.path.split("/")[1], request.path_params["dataset"], request.path_params["page"]
    # The page is looked up among the published files, so no part of the URL becomes a path.
    pages = (
        DataDirectory.locate().get_dataset(name).published.glob(f"{kind}/*.html")
        if DATASET_NAME.fullmatch(name)
        else ()
    )
    for path in pages:
        if path.name == page:
            return FileResponse(path, headers={"Cache-Control": "no-cache"})
    return PlainTextResponse("This page is not published. Materialize its partition first.", 404)


PAGE_ROUTES = [Route(f"/{kind}/{{dataset}}/{{page}}", serve_page) for kind in ("reports", "studies")]


@contextmanager
def run_daemon() -> Iterator[None]:
    command = [
        sys.executable,
        "-m",
        "reviewrank_dagster.deployment.daemon",
        "run",
        f"--workspace={WORKSPACE_FILE}",
        "--log-level=warning",
    ]
    with subprocess.Popen([*command, "--code-server-log-level=warning"]) as daemon:
        is_stopping = threading.Event()

        def stop_when_daemon_exits() -> None:
            """Without the daemon, the UI would look healthy while no sensor, schedule or queued run starts."""
            exit_code = daemon.wait()
            if not is_stopping.wait(1):
                print(f"reviewrank: Dagster's daemon exited with status {exit_code}.", file=sys.stderr)
                os.kill(os.getpid(), signal.SIGTERM)

        threading.Thread(target=stop_when_daemon_exits, daemon=True).start()
        try:
            yield
        finally:
            is_stopping.set()
            daemon.terminate()
            try:
                daemon.wait(STOP_TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                daemon.kill()


def main(host: str, port: int) -> None:
    # uvicorn raises the signal again after it has stopped, and the default action would skip the cleanup.
    for stop_signal in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop_signal, lambda number, _: sys.exit(0 if number == signal.SIGINT else 128 + number))
    target = WorkspaceFileTarget(paths=[WORKSPACE_FILE])
    with (
        run_daemon(),
        dg.DagsterInstance.get() as instance,
        WorkspaceProcessContext(instance, target, version=dg.__version__, code_server_log_level="warning") as workspace,
    ):
        app = create_app_from_workspace_process_context(workspace)
        app.router.routes[:0] = PAGE_ROUTES
        uvicorn.run(app, host=host, port=port, log_level="warning", timeout_graceful_shutdown=5)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
