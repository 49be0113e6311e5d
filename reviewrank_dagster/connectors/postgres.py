"""Connections, statements and COPY, for the Postgres source and destination."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO

import polars as pl
import psycopg
from psycopg import sql

from reviewrank_dagster.core.database import load_sql

CONNECT_TIMEOUT_SECONDS = 10
# The keepalives end a connection whose peer vanished; without them a read blocks for hours.
DEFAULT_CONNECTION_OPTIONS = {
    "connect_timeout": CONNECT_TIMEOUT_SECONDS,
    "application_name": "reviewrank",
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}


@contextmanager
def open_transaction(url: str, *, read_only: bool, timeout_seconds: float = 0) -> Iterator[psycopg.Connection]:
    """Commits on success. A read-only transaction sees one snapshot. `timeout_seconds` limits each statement."""
    options = {**DEFAULT_CONNECTION_OPTIONS, **psycopg.conninfo.conninfo_to_dict(url), "client_encoding": "UTF8"}
    with psycopg.connect(psycopg.conninfo.make_conninfo(**options), prepare_threshold=None) as connection:  # type: ignore[arg-type]
        connection.read_only = read_only
        levels = psycopg.IsolationLevel
        connection.isolation_level = levels.REPEATABLE_READ if read_only else levels.READ_COMMITTED
        connection.execute(compose_statement("configure_transaction", timeout=f"{int(timeout_seconds * 1000)}ms"))
        yield connection


def compose_statement(name: str, /, **parameters: object) -> sql.Composed:
    """Fills each `$parameter` of sql/postgres/NAME.sql. The driver quotes any value that is not a Composable."""
    return sql.SQL(re.sub(r"\$(\w+)", r"{\1}", load_sql(f"postgres/{name}")) + "\n").format(**parameters)


def join_identifiers(names: list[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))


def copy_to_file(connection: psycopg.Connection, query: sql.Composable, file: IO[bytes]) -> int:
    """Streams the result as CSV with a header. Returns the row count."""
    with connection.cursor() as cursor:
        with cursor.copy(sql.SQL("copy ({}) to stdout (format csv, header)").format(query)) as copy:
            file.writelines(copy)
        return cursor.rowcount


def fetch_frame(
    connection: psycopg.Connection, query: sql.Composable, schema: Mapping[str, pl.DataType]
) -> pl.DataFrame:
    buffer = io.BytesIO()
    copy_to_file(connection, query, buffer)
    return pl.read_csv(buffer.getvalue(), schema=dict(schema))
