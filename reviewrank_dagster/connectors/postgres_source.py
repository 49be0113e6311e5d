"""Fetches a Postgres query into Parquet: whole, or with a cursor column only the rows that changed.

A high-water mark (`cursor > last value`) misses rows that share the last value or commit late. So each fetch compares
a hash of every row's key and cursor with the previous fetch's. The newest rows are also compared by content, as a row
can be updated twice within the cursor's resolution.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import psycopg
from psycopg import sql

from reviewrank_dagster.connectors.fetch_state import QueryState
from reviewrank_dagster.connectors.postgres import compose_statement, copy_to_file, fetch_frame, open_transaction
from reviewrank_dagster.core.database import write_batches
from reviewrank_dagster.core.settings.connectors import POSTGRES_PREFIXES, SourceSettings
from reviewrank_dagster.errors import ReviewrankError

RECENT_ROW_COUNT = 10_000
DEFAULT_KEY_COLUMNS = ("review_id", "id")
HASH_SCHEMA = dict.fromkeys(("key_hash", "version_hash", "row_hash"), pl.Int64())
# Also the largest row that can be read.
CSV_BLOCK_BYTES = 16 * 2**20


@dataclass(frozen=True)
class QueryResult:
    state: QueryState
    # One row of HASH_SCHEMA per row of the query. Empty without a cursor column.
    hashes: pl.DataFrame
    row_count: int
    is_snapshot: bool


def has_changed(source: SourceSettings, state: QueryState, timeout_seconds: float) -> bool:
    url = source.resolve_url(POSTGRES_PREFIXES)
    with open_transaction(url, read_only=True, timeout_seconds=timeout_seconds) as connection:
        return _Query(connection, source).compute_checksum(state.recent_cursor) != state.checksum


def fetch_query(
    source: SourceSettings,
    state: QueryState | None,
    previous_hashes: pl.LazyFrame | None,
    output_path: Path,
    *,
    detect_deletes: bool = True,
) -> QueryResult | None:
    """Writes the rows to `output_path`. Returns None, and writes nothing, if the result has not changed."""
    with open_transaction(source.resolve_url(POSTGRES_PREFIXES), read_only=True) as connection:
        query = _Query(connection, source)
        previous_cursor = state.recent_cursor if state else None
        checksum = query.compute_checksum(previous_cursor) if state or not source.cursor_column else ""
        if state and checksum == state.checksum:
            return None
        if not source.cursor_column:
            row_count = query.write_rows(output_path, None)
            return QueryResult(QueryState(checksum=checksum), pl.DataFrame(schema=HASH_SCHEMA), row_count, True)
        recent_cursor = query.find_recent_cursor()
        hashes = query.fetch_hashes([recent_cursor, previous_cursor])
        # Only a snapshot can express that a row was deleted.
        previous = None if previous_hashes is None else previous_hashes.collect()
        if previous is None or (detect_deletes and _has_deleted_keys(previous, hashes)):
            versions = None
        else:
            versions = _find_changed_versions(previous, hashes)
        new_state = QueryState(checksum=query.compute_checksum(recent_cursor), recent_cursor=recent_cursor)
        return QueryResult(new_state, hashes, query.write_rows(output_path, versions), versions is None)


def _has_deleted_keys(previous: pl.DataFrame, current: pl.DataFrame) -> bool:
    return not previous["key_hash"].is_in(current["key_hash"].implode()).all()


def _find_changed_versions(previous: pl.DataFrame, current: pl.DataFrame) -> pl.Series:
    # Without a key column, rows with the same cursor value have the same version hash.
    counts = [frame.group_by("version_hash").len() for frame in (current, previous)]
    added = counts[0].join(counts[1], "version_hash", "left").filter(pl.col("len") > pl.col("len_right").fill_null(0))
    edited = current.drop_nulls("row_hash").join(previous.select("row_hash"), "row_hash", "anti")
    return pl.concat([added["version_hash"], edited["version_hash"]]).unique()


class _Query:
    """A source's query within one snapshot."""

    def __init__(self, connection: psycopg.Connection, source: SourceSettings) -> None:
        self._connection = connection
        self._query = sql.SQL((source.query or "").strip().rstrip(";") + "\n")
        described = connection.execute(compose_statement("describe_query", query=self._query)).description or []
        self._names = [column.name for column in described]
        if duplicates := sorted({name for name in self._names if self._names.count(name) > 1}):
            raise ReviewrankError(f"the query has more than one column named {duplicates[0]!r}; give each an alias")
        for setting, name in (("cursor_column", source.cursor_column), ("key_column", source.key_column)):
            if name and name not in self._names:
                raise ReviewrankError(f"{setting} {name!r} is not a column of the query: {', '.join(self._names)}")
        type_ids = [column.type_code for column in described]
        array_types = {row[0] for row in connection.execute(compose_statement("array_types", type_ids=type_ids))}
        self._array_names = [column.name for column in described if column.type_code in array_types]
        key = source.key_column or next((name for name in DEFAULT_KEY_COLUMNS if name in self._names), None)
        self._key, self._cursor = (
            sql.Identifier("source_row", name) if name else sql.SQL("null::text")
            for name in (key, source.cursor_column)
        )

    def compute_checksum(self, recent_cursor: str | None) -> str:
        return self._fetch_value(compose_statement("checksum", hashes=self._compose_hashes([recent_cursor])))

    def find_recent_cursor(self) -> str | None:
        return self._fetch_value(
            compose_statement("recent_cursor", query=self._query, cursor=self._cursor, row_count=RECENT_ROW_COUNT)
        )

    def fetch_hashes(self, recent_cursors: list[str | None]) -> pl.DataFrame:
        return fetch_frame(self._connection, self._compose_hashes(recent_cursors), HASH_SCHEMA)

    def write_rows(self, output_path: Path, versions: pl.Series | None) -> int:
        """Writes the rows with these version hashes, or all. Values are text, in which Postgres loses nothing."""
        columns = sql.SQL(", ").join(
            sql.SQL("array_to_json({0}::text[]) as {0}" if name in self._array_names else "{0}::text").format(
                sql.Identifier(name)
            )
            for name in self._names
        )
        statement = compose_statement(
            "changed_rows",
            columns=columns,
            query=self._query,
            version_hash=self._compose_version_hash(),
            is_snapshot=versions is None,
            versions=[] if versions is None else versions.to_list(),
        )
        csv_path = output_path.with_suffix(".csv")
        with csv_path.open("wb") as file:
            row_count = copy_to_file(self._connection, statement, file)
        _convert_to_parquet(csv_path, output_path, self._names, self._array_names)
        csv_path.unlink()
        return row_count

    def _compose_version_hash(self) -> sql.Composed:
        return sql.SQL("hashtextextended(row({}, {})::text, 0)").format(self._key, self._cursor)

    def _compose_hashes(self, recent_cursors: list[str | None]) -> sql.Composed:
        # An untyped literal takes the type of the cursor column.
        conditions = [sql.SQL("{} >= {}").format(self._cursor, value) for value in recent_cursors]
        return compose_statement(
            "row_hashes",
            query=self._query,
            key=self._key,
            cursor=self._cursor,
            version_hash=self._compose_version_hash(),
            is_recent=sql.SQL(" or ").join(conditions),
        )

    def _fetch_value(self, statement: sql.Composed) -> Any:
        return self._connection.execute(statement).fetchall()[0][0]


def _convert_to_parquet(csv_path: Path, output_path: Path, names: list[str], array_names: list[str]) -> None:
    import pyarrow as pa
    from pyarrow import csv

    # In COPY's CSV, only an unquoted empty field is NULL.
    conversion = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    parsing = csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    with csv.open_csv(csv_path, csv.ReadOptions(block_size=CSV_BLOCK_BYTES), parsing, conversion) as reader:
        batches = (pl.DataFrame(batch) for part in ([reader.schema.empty_table()], reader) for batch in part)
        decoded = (
            batch.with_columns(batch[name].str.json_decode(pl.List(pl.String)) for name in array_names)
            for batch in batches
        )
        write_batches(decoded, output_path)
