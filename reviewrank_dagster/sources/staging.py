"""The one pass over the input: writes each table's parsed columns to Parquet files."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path

import duckdb

from reviewrank_dagster.core import database
from reviewrank_dagster.core.database import Connection, escape_glob, load_sql
from reviewrank_dagster.core.resource_limits import get_thread_count
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.discovery import MappedTable
from reviewrank_dagster.sources.formats.json_records import format_field_sql
from reviewrank_dagster.sources.formats.row_limits import create_row_limit_error
from reviewrank_dagster.sources.formats.table import RawTable
from reviewrank_dagster.sources.item_paths import derive_item_id
from reviewrank_dagster.sources.mapping import choose_mapping
from reviewrank_dagster.sources.staging_cache import SourceTable, compute_cache_key
from reviewrank_dagster.sources.staging_query import QueryPlan, plan_query, render_sql, render_staging_query

FILES_PER_QUERY = 500
# An input file of this size gets staged files of its own, so that a change to another file does not invalidate them.
LARGE_FILE_BYTES = 8 * 2**20
MAX_BUFFERED_BYTES = 128 * 2**20
# DuckDB's other errors are about the machine. Corruption inside a Parquet file raises the base class.
CORRUPTION_ERRORS = (duckdb.InvalidInputException, duckdb.ConversionException, duckdb.Error)


@dataclass
class StagingTask:
    table: MappedTable
    # The cache key and size of the input file, and the table's index in that file.
    file_key: str
    file_bytes: int
    table_index: int
    result: SourceTable | None = None


def choose_thread_count(tables: list[RawTable]) -> int:
    """To keep the rows' order, DuckDB's threads each buffer a whole part of the input. A single thread streams it."""
    return 1 if any(table.indivisible_bytes > MAX_BUFFERED_BYTES for table in tables) else get_thread_count()


def _convert_error(error: duckdb.Error, tables: list[RawTable]) -> ReviewrankError:
    table = next((table for table in tables if str(table.path) in str(error)), tables[0])
    if "maximum_object_size" in str(error) or "Maximum line size" in str(error):
        return create_row_limit_error(table.name, limits.JSON_RECORD_BYTES if table.is_json else limits.CSV_ROW_BYTES)
    cause = re.sub(r"^[\w ]+ Error: | in file \".*\"| Parse errors cannot.*", "", str(error).splitlines()[0])
    # DuckDB's message may quote the input.
    return ReviewrankError(f"{table.name}: the file is damaged or cut off.", examples=cause)


def describe_table(task: StagingTask, staged_name: str = "", member: int = 0, has_rejects: bool = False) -> SourceTable:
    raw_table, settings, mapping = task.table.raw_table, task.table.settings, task.table.mapping
    input_columns = {}
    for column, expression in mapping.expressions.items():
        # A layout's column that this JSON file lacks is staged as null, but the table does not fill it.
        names = tuple(name for name in expression.names if name in raw_table.columns)
        if names or not expression.names or re.search("file_stem|path_item_id|'0'", expression.sql):
            input_columns[column] = names
    return SourceTable.model_validate(
        {
            "name": raw_table.name,
            "table_type": mapping.layout.holds,
            "layout_name": mapping.layout.name,
            "input_columns": input_columns,
            "header": tuple(raw_table.columns),
            "path_item_id": derive_item_id(raw_table.file.name),
            "date_order": settings.date_order,
            "default_date_order": mapping.layout.date_order,
            "stars_out_of": mapping.stars_out_of,
            "configured_columns": settings.columns,
            "notices": raw_table.notices + mapping.notices,
            "is_moderation_tentative": mapping.is_moderation_tentative,
            "secondary_reason": mapping.secondary_reason,
            "ambiguity_message": mapping.ambiguity_message,
            "staged_name": staged_name,
            "member": member,
            "has_rejects": has_rejects,
            "is_large": task.file_bytes >= LARGE_FILE_BYTES,
            "raw_table": raw_table,
        }
    )


class Stager:
    """Writes staged files into `directory`, with one query for all tables that have the same plan."""

    def __init__(self, db: Connection, directory: Path, features: list[str]) -> None:
        self._db, self._directory, self._features = db, directory, features

    def run_tasks(self, tasks: list[StagingTask]) -> None:
        """Sets each task's `result`."""
        groups = defaultdict(list)
        for task in tasks:
            groups[plan_query(task.table), task.file_bytes >= LARGE_FILE_BYTES and task.file_key].append(task)
        for (plan, _), group in groups.items():
            for batch in batched(group, FILES_PER_QUERY, strict=False):
                self._stage_batch(plan, list(batch))

    def _stage_batch(self, plan: QueryPlan, tasks: list[StagingTask]) -> None:
        name = compute_cache_key([(task.file_key, task.table_index) for task in tasks])
        path, raw_tables = self._directory / f"{name}.parquet", [task.table.raw_table for task in tasks]
        query = render_staging_query(plan, [task.table for task in tasks])
        self._db.execute("set variable paths = $paths", {"paths": [escape_glob(table.path) for table in raw_tables]})
        self._db.execute(f"set threads = {choose_thread_count(raw_tables)}")
        try:
            self._db.execute(render_sql("copy_staged", query=query, path=path, options=database.PARQUET_OPTIONS))
        except duckdb.Error as error:
            if type(error) not in CORRUPTION_ERRORS:
                raise
            raise _convert_error(error, raw_tables) from None
        self._db.execute(f"set threads = {get_thread_count()}")
        if raw_tables[0].is_json and self._add_late_keys(plan, tasks, path):
            path.unlink()
            self.run_tasks(tasks)
            return
        has_rejects = plan.scan.format == "csv" and self._write_rejects(raw_tables, path.with_suffix(".rejects"))
        for member, task in enumerate(tasks, 1):
            task.result = describe_table(task, name, member, has_rejects)

    def _add_late_keys(self, plan: QueryPlan, tasks: list[StagingTask], path: Path) -> bool:
        """Remaps the tables with keys that their first records lack. Returns whether any plan changed."""
        is_changed = False
        for member, keys in self._db.execute(load_sql("staging/late_keys"), {"path": escape_glob(path)}).fetchall():
            table = tasks[member - 1].table
            columns = table.raw_table.columns
            if late_columns := {
                key: format_field_sql([key]) for key in keys if key.isprintable() and key not in columns
            }:
                table.raw_table = replace(table.raw_table, columns=columns | late_columns)
                mapping = choose_mapping(table.raw_table, table.settings, self._features)
                table.mapping = table.mapping if mapping.layout.holds == "nothing" else mapping
                is_changed |= plan_query(table) != plan
        return is_changed

    def _write_rejects(self, tables: list[RawTable], path: Path) -> bool:
        """Returns whether the CSV reader rejected any row."""
        scan = tables[0].scan
        has_rejects = bool(self._db.table("reject_errors").limit(1).fetchall())
        if has_rejects:
            parameters = {
                "paths": [str(table.path) for table in tables],
                "header_line": scan.skipped_row_count + 1,
                "separator": scan.separator,
                "width": len(scan.header),
                "row_megabytes": limits.CSV_ROW_BYTES // 2**20,
            }
            database.write_query(self._db, load_sql("staging/rejected"), path, parameters)
        self._db.execute("drop table reject_errors; drop table reject_scans")
        return has_rejects
