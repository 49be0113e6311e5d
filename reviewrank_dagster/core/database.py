"""Runs the files in sql/ on an in-memory DuckDB."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from pathlib import Path

import duckdb
import polars as pl

from reviewrank_dagster.core import resource_limits

Connection = duckdb.DuckDBPyConnection
Connect = Callable[[], AbstractContextManager[Connection]]

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel carries sql/ inside the package; a checkout has it alongside.
SQL_ROOT = PACKAGE_DIRECTORY / "sql" if (PACKAGE_DIRECTORY / "sql").is_dir() else PACKAGE_DIRECTORY.parent / "sql"
ROW_GROUP_SIZE = 25_000
# The limit has DuckDB give up early on making a dictionary of whole reviews.
PARQUET_OPTIONS = f"""format parquet, row_group_size {ROW_GROUP_SIZE}, write_bloom_filter false,
    string_dictionary_page_size_limit 262144"""
# DuckDB advises sql() over execute(), but that plans a query twice, which costs a small one more than the copy.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result")


@cache
def load_sql(name: str) -> str:
    return (SQL_ROOT / f"{name}.sql").read_text(encoding="utf-8").strip().removesuffix(";")


def quote_identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_literal(text: str | Path) -> str:
    """For the places where DuckDB takes no parameter, such as a view's body."""
    return "'" + str(text).replace("'", "''") + "'"


def escape_glob(path: Path) -> str:
    """DuckDB reads every path as a glob."""
    return re.sub(r"([*?\[])", r"[\1]", str(path))


def format_parquet_source(path: Path) -> str:
    return f"read_parquet({quote_literal(escape_glob(path))}, hive_partitioning = false)"


def scan_parquet(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def select_matching(rows: pl.LazyFrame, keys: pl.Series) -> pl.LazyFrame:
    """The rows whose column `keys.name` is among `keys`. A scan with `is_in` hashes them again for each row group."""
    return rows.join(keys.to_frame().lazy(), keys.name, "semi", maintain_order="left")


@contextmanager
def open_connection(temp_directory: Path | None, connect: Connect = duckdb.connect) -> Iterator[Connection]:
    """A connection that keeps to this run's share of the machine and spills into `temp_directory`."""
    with connect() as db:
        db.execute(f"""
            set threads = {resource_limits.get_thread_count()};
            set memory_limit = '{resource_limits.get_duckdb_megabytes()}MB';
            set temp_directory = {quote_literal(temp_directory / "spill" if temp_directory else "")};
            set enable_external_file_cache = false;
            set autoinstall_known_extensions = false;
            set enable_progress_bar = false;
            set timezone = 'UTC';
        """)
        yield db


def create_parquet_view(db: Connection, name: str, path: Path) -> None:
    """Shows a Parquet file as `name`, with each row's number as `position`."""
    db.execute(
        f"create or replace view {name} as select *, file_row_number as position from {format_parquet_source(path)}"
    )


def fetch_frame(db: Connection, query: str, parameters: dict[str, object] | None = None) -> pl.DataFrame:
    return pl.DataFrame(db.execute(query, parameters).to_arrow_table())


def write_query(db: Connection, query: str, path: Path, parameters: dict[str, object] | None = None) -> None:
    # The compression is as small as snappy, and twice as fast to write and to read.
    options = f"{PARQUET_OPTIONS}, compression zstd, compression_level -5"
    db.execute(f"copy (\n{query}\n) to {quote_literal(path)} ({options})", parameters)


def write_table(rows: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """With the options that are the fastest to write and to read."""
    rows.lazy().sink_parquet(path, compression="lz4", statistics=False, row_group_size=2 * ROW_GROUP_SIZE)


def gather_lazily(rows: pl.DataFrame, indices: pl.Series) -> pl.LazyFrame:
    """`rows[indices]` for the streaming engine, which then never holds the whole result."""
    rows = rows.rechunk()
    gathered = pl.col("index").map_batches(
        lambda batch: rows[batch].to_struct(), pl.Struct(rows.schema), is_elementwise=True
    )
    return pl.LazyFrame({"index": indices}).select(gathered.struct.unnest())


@contextmanager
def open_batch_writer(path: Path, *, is_published: bool = False) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yields a function that appends a frame, which must be called at least once.

    A published file gets statistics, and a compression that any reader supports.
    Others get the options that are the fastest.
    """
    import pyarrow.parquet as pq

    options = {"compression": "snappy" if is_published else "lz4", "write_statistics": is_published}
    writer = None

    def write_batch(batch: pl.DataFrame) -> None:
        nonlocal writer
        for rows in batch.iter_slices(ROW_GROUP_SIZE) if len(batch) else [batch]:
            table = rows.to_arrow()
            writer = writer or stack.enter_context(
                pq.ParquetWriter(path, table.schema, use_dictionary=False, **options)
            )
            writer.write_table(table)

    with ExitStack() as stack:
        yield write_batch


def write_batches(batches: Iterator[pl.DataFrame], path: Path) -> None:
    """Writes at least one batch, holding one at a time."""
    with open_batch_writer(path) as write_batch:
        for batch in batches:
            write_batch(batch)
