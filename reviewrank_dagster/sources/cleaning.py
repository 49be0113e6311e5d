"""Installs the SQL functions that turn a file's text into typed values."""

import html
from html.entities import html5

import polars as pl
import pyarrow as pa

from reviewrank_dagster.core.database import SQL_ROOT, Connection, load_sql

ENTITY = r"&#?[A-Za-z0-9]{1,31};"


def decode_entities(texts: pa.Array) -> pa.Array:
    """Looks each distinct entity up once, and replaces them all in one pass."""
    series = pl.Series(texts)
    matches = series.str.extract_all(ENTITY).explode().drop_nulls().unique()
    # html.unescape alone would also read the start of an unknown name: "&copyright;" as "©right;".
    entities = [entity for entity in matches if entity[1] == "#" or entity[1:] in html5]
    decoded = series.str.replace_many(entities, [html.unescape(entity) for entity in entities]) if entities else series
    return decoded.to_arrow(compat_level=pl.CompatLevel.oldest())


def install_functions(db: Connection) -> None:
    db.create_function("decode_entities", decode_entities, ["varchar"], "varchar", type="arrow")  # type: ignore
    # The numeric prefix orders each macro after those that it calls.
    db.execute(";\n".join(load_sql(f"macros/{file.stem}") for file in sorted((SQL_ROOT / "macros").glob("*.sql"))))
