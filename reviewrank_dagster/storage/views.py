"""reviewrank.duckdb: one schema of views per dataset, for analysts."""

import logging
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import duckdb

from reviewrank_dagster.core.database import (
    escape_glob,
    format_parquet_source,
    quote_identifier,
    quote_literal,
)
from reviewrank_dagster.core.schemas import REVIEWS, TEXT_KEY
from reviewrank_dagster.core.table_files import SEGMENT_SUFFIX_PATTERN, list_segment_paths
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.files import compute_fingerprint, read_json
from reviewrank_dagster.storage.releases import RECORD_FILE, RELEASED_TABLES

VIEWS_FILE = "reviewrank.duckdb"
RELEASE_CHANGED_MESSAGE = "A new release was published during this query. Run it again."


def _format_reviews_query(path: Path) -> str:
    if not list_segment_paths(path):
        return f"select * exclude ({TEXT_KEY}) from {format_parquet_source(path)}"
    pattern = quote_literal(escape_glob(path.with_suffix("")) + SEGMENT_SUFFIX_PATTERN)
    leading_columns = ", ".join(takewhile(lambda name: name != "text", REVIEWS.schema))
    # Both sides are opened through the link `current`, which a run may switch in between.
    text = f"if(r.{TEXT_KEY} is not distinct from t.{TEXT_KEY}, t.text, error('{RELEASE_CHANGED_MESSAGE}'))"
    return (
        f"select {leading_columns}, {text} as text, r.* exclude ({leading_columns}, {TEXT_KEY}) "
        f"from {format_parquet_source(path)} as r "
        f"positional join read_parquet({pattern}, hive_partitioning = false) as t"
    )


def _list_view_queries(published_directory: Path) -> dict[str, str]:
    paths = {name: published_directory / "current" / f"{name}.parquet" for name in RELEASED_TABLES}
    queries = {name: f"from {format_parquet_source(path)}" for name, path in paths.items() if path.exists()}
    if "reviews" in queries:
        queries["reviews"] = _format_reviews_query(paths["reviews"])
    if any(published_directory.glob("metrics/*.parquet")):
        pattern = quote_literal(escape_glob(published_directory / "metrics") + "/*.parquet")
        queries["metrics"] = f"from read_parquet({pattern}, hive_partitioning = false)"
    return queries


def _create_views(path: Path, queries: dict[str, dict[str, str]]) -> bool:
    """Returns whether every view was created. One dataset's damaged table must not fail another's run."""
    is_complete = True
    with duckdb.connect() as db:
        db.execute(f"attach {quote_literal(path)} as views")
        for dataset_name, dataset_queries in queries.items():
            schema = f"views.{quote_identifier(dataset_name)}"
            db.execute(f"create schema if not exists {schema}")
            for name, query in dataset_queries.items():
                try:
                    db.execute(f"create or replace view {schema}.{name} as {query}")
                except duckdb.Error:
                    logging.getLogger("reviewrank").info("No view for the damaged table %s.%s.", dataset_name, name)
                    is_complete = False
        db.execute("detach views")
    return is_complete


def refresh_views(data_directory: DataDirectory) -> None:
    """Views follow each `current` link, so the file changes only with the list of tables or the directory's path."""
    target, record_path = data_directory.root / VIEWS_FILE, data_directory.root / "cache" / "views.json"
    with data_directory.acquire_lock("views"):
        directories = [
            path.parents[1] for path in sorted(data_directory.root.glob(f"published/*/current/{RECORD_FILE}"))
        ]
        queries = {directory.name: _list_view_queries(directory) for directory in directories}
        with suppress(FileNotFoundError):
            if read_json(record_path) == compute_fingerprint(queries, target.stat().st_size):
                return
        with data_directory.write_atomically(target) as temp_path:
            is_complete = _create_views(temp_path, queries)
        data_directory.save_json(
            record_path, compute_fingerprint(queries, target.stat().st_size) if is_complete else ""
        )
