"""Delivers a release to a Postgres schema in one transaction, writing only the rows that differ.

The tables are never truncated, dropped or renamed, so readers are not blocked and their grants and views survive.
"""

import io
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime

import polars as pl
import psycopg
from psycopg import sql

from reviewrank_dagster.connectors.postgres import compose_statement, fetch_frame, join_identifiers, open_transaction
from reviewrank_dagster.core import schemas
from reviewrank_dagster.core.settings.connectors import POSTGRES_PREFIXES, DestinationSettings
from reviewrank_dagster.errors import ReviewrankError

DELIVERED_TABLES = (schemas.SCORES, schemas.RECOMMENDATIONS, schemas.TOPICS)
RELEASE_TABLE = "release"
POSTGRES_TYPES = {schemas.TEXT: "text", schemas.COUNT: "bigint", schemas.NUMBER: "double precision"}
BATCH_ROW_COUNT = 50_000


@dataclass(frozen=True)
class ReleaseRow:
    """The row of the `release` table."""

    dataset: str
    release: str
    model: str
    published_at: datetime


@dataclass(frozen=True)
class DeliveryResult:
    written_row_count: int = 0
    deleted_row_count: int = 0


def deliver_release(
    destination: DestinationSettings, record: ReleaseRow, tables: Mapping[str, pl.LazyFrame]
) -> DeliveryResult:
    """`tables` has a frame for each of DELIVERED_TABLES."""
    schema = destination.schema_name
    with open_transaction(destination.resolve_url(POSTGRES_PREFIXES), read_only=False) as connection:
        # Serializes deliveries to one schema, also from other machines.
        connection.execute("select pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"reviewrank {schema}"])
        has_new_tables = _create_missing_tables(connection, schema, record.dataset)
        release_table = sql.Identifier(schema, RELEASE_TABLE)
        row = asdict(record)
        if (
            not has_new_tables
            and connection.execute(compose_statement("is_delivered", table=release_table, **row)).fetchone()
        ):
            return DeliveryResult()
        counts = [_synchronize_table(connection, schema, table, tables[table.name]) for table in DELIVERED_TABLES]
        connection.execute(compose_statement("upsert_release", table=release_table, **row))
    return DeliveryResult(*map(sum, zip(*counts, strict=True)))


def _create_missing_tables(connection: psycopg.Connection, schema: str, dataset: str) -> bool:
    """Returns whether any table was created. A table's comment records which dataset owns it."""
    owner_comment = f"Managed by reviewrank for the dataset {dataset}."
    names = [*(table.name for table in DELIVERED_TABLES), RELEASE_TABLE]
    statement = compose_statement("table_comments", schema=schema, names=names)
    comments: dict[str, str | None] = dict(connection.execute(statement).fetchall())
    for name, comment in comments.items():
        if (comment or "").partition("\n")[0] != owner_comment:
            raise ReviewrankError(
                f"{schema}.{name} exists, and reviewrank did not create it for the dataset {dataset!r}. "
                "Nothing was written. Set another schema"
            )
    # `create schema if not exists` needs the privilege to create one even when it exists.
    if not connection.execute("select 1 from pg_namespace where nspname = %s", [schema]).fetchone():
        connection.execute(sql.SQL("create schema {}").format(sql.Identifier(schema)))
    for table in DELIVERED_TABLES:
        if table.name not in comments:
            _create_table(connection, schema, table)
    if RELEASE_TABLE not in comments:
        connection.execute(compose_statement("create_release_table", table=sql.Identifier(schema, RELEASE_TABLE)))
    for name in set(names) - set(comments):
        connection.execute(sql.SQL("comment on table {} is {}").format(sql.Identifier(schema, name), owner_comment))
    return len(comments) < len(names)


def _create_table(connection: psycopg.Connection, schema: str, table: schemas.Table) -> None:
    identifier = sql.Identifier(schema, table.name)
    columns = sql.SQL(", ").join(
        sql.Identifier(column.name) + sql.SQL(" " + POSTGRES_TYPES[column.dtype]) for column in table.columns
    )
    key = join_identifiers(list(table.key))
    connection.execute(sql.SQL("create table {} ({}, primary key ({}))").format(identifier, columns, key))
    if table is schemas.SCORES:
        connection.execute(sql.SQL("create index on {} (item_id, rank)").format(identifier))


def _synchronize_table(
    connection: psycopg.Connection, schema: str, table: schemas.Table, rows: pl.LazyFrame
) -> tuple[int, int]:
    """Makes the table equal `rows`. Returns how many rows were inserted or updated, and how many were deleted."""
    identifier, names, key = sql.Identifier(schema, table.name), list(table.schema), list(table.key)
    columns = join_identifiers(names)
    # Postgres text cannot hold NUL.
    expected = rows.select(names).with_columns(pl.col(pl.String).str.replace_all("\0", "\ufffd")).collect()
    # Compared with the table itself, not with the previous release, so a missed delivery needs no special case.
    actual = fetch_frame(connection, sql.SQL("select {} from {}").format(columns, identifier), table.schema)
    changed = expected.join(actual, names, "anti", nulls_equal=True, maintain_order="left")
    deleted_keys = actual.select(key).join(expected.select(key), key, "anti")
    obsolete_keys = pl.concat([deleted_keys, changed.select(key).join(actual.select(key), key, "semi")])
    arrays = sql.SQL(", ").join(sql.SQL(f"%b::{POSTGRES_TYPES[table.schema[name]]}[]") for name in key)
    # With parameters, the driver reads each % of a statement as a placeholder.
    escaped_identifier = sql.Identifier(schema.replace("%", "%%"), table.name)
    delete = sql.SQL("delete from {} where ({}) in (select * from unnest({}))").format(
        escaped_identifier, join_identifiers(key), arrays
    )
    for batch in obsolete_keys.iter_slices(BATCH_ROW_COUNT):
        connection.execute(delete, [column.to_list() for column in batch])
    with connection.cursor().copy(sql.SQL("copy {} ({}) from stdin (format csv)").format(identifier, columns)) as copy:
        for batch in changed.iter_slices(BATCH_ROW_COUNT):
            buffer = io.BytesIO()
            batch.write_csv(buffer, include_header=False, quote_style="non_numeric")
            copy.write(buffer.getbuffer())
    if actual.is_empty():
        connection.execute(sql.SQL("analyze {}").format(identifier))
    return len(changed), len(deleted_keys)
