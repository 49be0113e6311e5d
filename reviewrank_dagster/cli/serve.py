"""`reviewrank serve`."""

import logging
import socket
import sys
from contextlib import suppress

import click

from reviewrank_dagster.cli.console import print_message
from reviewrank_dagster.errors import ReviewrankError

# With more open connections than this, a request is answered with 503.
MAX_CONNECTION_COUNT = 1_000


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any but loopback needs $REVIEWRANK_API_TOKEN.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
def serve(host: str, port: int) -> None:
    """Serve every dataset's picks over HTTP, and score new reviews.

    Each new release is picked up without a restart. /openapi.json describes the requests.

    \b
    Example:
      reviewrank serve --port 8001
      curl localhost:8001/v1/datasets/shop/items/chair-1/recommendations
    """
    from reviewrank_dagster.core.environment import get_environment, set_variables
    from reviewrank_dagster.storage.data_directory import DataDirectory

    try:
        import uvicorn

        from reviewrank_dagster.server.app import create_app
        from reviewrank_dagster.server.catalog import ReleaseCatalog
        from reviewrank_dagster.server.request_handling import is_loopback
    except ModuleNotFoundError as error:
        raise ReviewrankError(
            f"{error.name} is not installed. Install it with `pip install 'reviewrank[serve]'`."
        ) from error

    secret = get_environment().api_token
    token = (secret.get_secret_value().strip() or None) if secret else None
    if not token and not is_loopback(host):
        raise ReviewrankError(f"--host {host!r} is not a loopback address, so REVIEWRANK_API_TOKEN must be set.")
    data_directory = DataDirectory.locate()
    if not data_directory.root.is_dir():
        raise ReviewrankError(
            f"{data_directory.root}: no such directory. Set REVIEWRANK_DATA, or run `reviewrank run`."
        )
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise ReviewrankError(f"Cannot listen on --host {host} --port {port}: {error.strerror}.") from error
    # Accepted connections inherit this. Without it, a response's body waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logger = logging.getLogger("reviewrank.server")
    logger.addHandler(logging.StreamHandler(sys.stdout))
    logger.setLevel(logging.INFO)
    # A request has few rows, on which LightGBM's and DuckDB's thread pools cost more than they save.
    set_variables(REVIEWRANK_THREADS=str(get_environment().threads or 1))
    catalog = ReleaseCatalog(data_directory)
    catalog.refresh_all()
    config = uvicorn.Config(
        create_app(catalog, token), log_level="warning", access_log=False, limit_concurrency=MAX_CONNECTION_COUNT
    )
    print_message(f"Listening on http://{f'[{host}]' if is_ipv6 else host}:{port}. Stop with Ctrl-C.")
    with listener, catalog.watch_releases(), suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
