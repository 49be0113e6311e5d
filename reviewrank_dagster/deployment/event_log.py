"""Dagster's SQLite event log, with pooled connections. The stored format is Dagster's own."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy
from dagster import EventLogEntry
from dagster._core.storage.event_log.schema import SqlEventLogStorageMetadata
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage

MAX_OPEN_SHARDS = 8
BUSY_TIMEOUT_SECONDS = 60


class PooledEventLogStorage(SqliteEventLogStorage):
    """The base class opens a connection per event, and SQLite checkpoints the log each time that it is closed."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._engines: OrderedDict[str, sqlalchemy.Engine] = OrderedDict()
        self._engines_lock = threading.RLock()
        self._table_names: set[str] = set()
        self._asset_columns: set[str] = set()
        super().__init__(*args, **kwargs)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(inst_data=inst_data, **config_value)

    def _create_run_shard(self, engine: sqlalchemy.Engine) -> None:
        """As the base class does, but with the index's revision: loading the migration scripts is slow."""
        with self.index_connection() as index:
            revision = index.exec_driver_sql("select version_num from alembic_version").scalar_one()
        with engine.begin() as connection:
            # Most of a run's tables stay empty, and each takes a page.
            for statement in ("pragma page_size = 1024", "pragma journal_mode = wal", "begin immediate"):
                connection.exec_driver_sql(statement)
            SqlEventLogStorageMetadata.create_all(connection)
            connection.exec_driver_sql(
                "create table if not exists alembic_version (version_num varchar(32) primary key)"
            )
            connection.exec_driver_sql("insert or ignore into alembic_version values (?)", (revision,))

    def _get_engine(self, shard: str) -> sqlalchemy.Engine:
        with self._engines_lock:
            if shard not in self._engines:
                arguments = {"timeout": BUSY_TIMEOUT_SECONDS}
                engine = sqlalchemy.create_engine(self.conn_string_for_shard(shard), connect_args=arguments)
                # In WAL mode this cannot corrupt the log. A power failure may lose the last events.
                sqlalchemy.event.listen(engine, "connect", lambda db, _: db.execute("pragma synchronous = normal"))
                if shard != INDEX_SHARD_NAME and not sqlalchemy.inspect(engine).has_table("event_logs"):
                    self._create_run_shard(engine)
                self._engines[shard] = engine
                if len(self._engines) > MAX_OPEN_SHARDS:
                    self._engines.popitem(last=False)[1].dispose()
            self._engines.move_to_end(shard)
            return self._engines[shard]

    def has_table(self, table_name: str) -> bool:
        """Dagster asks before each query of a partition. Tables are never dropped."""
        if table_name not in self._table_names and super().has_table(table_name):
            self._table_names.add(table_name)
        return table_name in self._table_names

    def _has_asset_key_col_on_connection(self, conn: sqlalchemy.Connection, column_name: str) -> bool:
        """Dagster asks before each asset event. Columns are never dropped."""
        if column_name not in self._asset_columns and super()._has_asset_key_col_on_connection(conn, column_name):
            self._asset_columns.add(column_name)
        return column_name in self._asset_columns

    def has_dynamic_partition(self, partitions_def_name: str, partition_key: str) -> bool:
        """Dagster asks twice for each input of each step, and building its query takes longer than running it."""
        query = "select 1 from dynamic_partitions where partitions_def_name = ? and partition = ?"
        with self.index_connection() as index:
            return index.exec_driver_sql(query, (partitions_def_name, partition_key)).first() is not None

    @contextmanager
    def run_connection(self, run_id: str | None = None) -> Iterator[sqlalchemy.Connection]:
        with self._get_engine(str(run_id)).begin() as connection:
            yield connection

    def index_connection(self) -> Any:
        return self.run_connection(INDEX_SHARD_NAME)

    def store_event(self, event: EventLogEntry) -> None:
        super().store_event(event)
        # The UI watches this file for new events, which are written to its write-ahead log.
        os.utime(self.path_for_shard(event.run_id))

    def delete_events(self, run_id: str) -> None:
        """Also deletes the run's file, which SQLite would not shrink."""
        super().delete_events(run_id)
        with self._engines_lock:
            if engine := self._engines.pop(run_id, None):
                engine.dispose()
        for suffix in ("", "-wal", "-shm"):
            Path(self.path_for_shard(run_id) + suffix).unlink(missing_ok=True)

    def dispose(self) -> None:
        with self._engines_lock:
            while self._engines:
                self._engines.popitem()[1].dispose()
        super().dispose()
