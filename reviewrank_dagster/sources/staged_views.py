"""Exposes the staged files as relations of a connection."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from reviewrank_dagster.core.database import Connection, escape_glob
from reviewrank_dagster.core.schemas import FEATURE_PREFIX, FLAG, NUMBER, TEXT
from reviewrank_dagster.sources.columns import SCHEMAS
from reviewrank_dagster.sources.decoding import Notice
from reviewrank_dagster.sources.staging_cache import SourceTable
from reviewrank_dagster.sources.staging_query import render_sql

# A row's position is its staged file's index, shifted by this many bits, plus its row number in that file.
POSITION_SHIFT = 40
# A feature is numeric or boolean if this share of its values parses as such. The other values become null.
MIN_TYPED_SHARE = 0.9
FEATURE_MACROS = {NUMBER: "parse_finite_number", FLAG: "parse_boolean", TEXT: "null_if_blank"}


def _index_staged_files(tables: list[SourceTable], selected: list[bool]) -> dict[str, list[int | None]]:
    """Returns, for each staged file, the index in `tables` of each of its members."""
    sources: dict[str, dict[int, int]] = defaultdict(dict)
    for source, (table, is_selected) in enumerate(zip(tables, selected, strict=True)):
        if is_selected:
            sources[table.staged_name][table.member] = source
    return {name: [members.get(m) for m in range(1, max(members) + 1)] for name, members in sources.items()}


def _infer_feature_types(db: Connection, columns: list[str]) -> dict[str, tuple[pl.DataType, int]]:
    """Returns each column's type, decided on the rows of all files, and how many of its values lack that type."""
    types: dict[str, tuple[pl.DataType, int]] = {}
    (counts,) = db.execute(render_sql("feature_counts", columns=columns)).fetchall()
    for column, (value_count, number_count, boolean_count) in zip(columns, counts, strict=True):
        # A column of only 0 and 1 is numeric, so that a later 2 does not change its type.
        dtype, typed_count = (FLAG, boolean_count) if boolean_count > number_count else (NUMBER, number_count)
        types[column] = (
            (dtype, value_count - typed_count) if typed_count >= MIN_TYPED_SHARE * value_count else (TEXT, 0)
        )
    return types


def create_staged_views(
    db: Connection,
    tables: list[SourceTable],
    directory: Path,
    feature_types: Mapping[str, pl.DataType] | None,
    has_skipped_tables: bool,
) -> list[Notice]:
    """Creates staged_reviews, staged_users, staged_items, staged_files and rejected.

    `feature_types` overrides the inferred type of each feature column in it. With `has_skipped_tables`, the staged
    files also have rows of tables that are not in `tables`.
    """

    def render_view(template: str, selected: list[bool], suffix: str, **variables: object) -> str:
        index = _index_staged_files(tables, selected)
        paths = [escape_glob(directory / f"{name}{suffix}") for name in index]
        return render_sql(template, paths=paths, sources=list(index.values()), shift=POSITION_SHIFT, **variables)

    def create_table_view(table_type: str, feature_macros: dict[str, str]) -> None:
        selected = [table.table_type == table_type for table in tables]
        variables = {"table_type": table_type, "columns": list(SCHEMAS[table_type]), "feature_macros": feature_macros}
        db.execute(render_view("staged_view", selected, ".parquet", has_skipped_tables=has_skipped_tables, **variables))

    for table_type in SCHEMAS:
        create_table_view(table_type, {})
    db.execute(render_view("rejected_rows", [table.has_rejects for table in tables], ".rejects"))
    names = dict.fromkeys(table.staged_name for table in tables if table.table_type == "reviews")
    rows = [(str(directory / f"{name}.parquet"), index << POSITION_SHIFT) for index, name in enumerate(names)]
    db.register("staged_files", pl.DataFrame(rows, {"path": pl.String, "first_position": pl.Int64}, orient="row"))

    features = sorted({c for table in tables for c in table.input_columns if c.startswith(FEATURE_PREFIX)})
    if not features:
        return []
    types = _infer_feature_types(db, features)
    types |= {column: (dtype, 0) for column, dtype in (feature_types or {}).items() if column in types}
    create_table_view("reviews", {column: FEATURE_MACROS[dtype] for column, (dtype, _) in types.items()})
    return [
        Notice(f"{invalid_count:,} value(s) are not {dtype}", "set to null", column)
        for column, (dtype, invalid_count) in types.items()
        if invalid_count
    ]
