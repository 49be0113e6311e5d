"""Removes the text and the author of withdrawn reviews from the staged files, which the next run reuses."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from reviewrank_dagster.core import database
from reviewrank_dagster.core.database import Connection, load_sql

# These get pseudonyms, from which the merge derives the same ids as before.
PSEUDONYM_COLUMNS = ("review_id", "user_id", "title")
FREE_TEXT_COLUMNS = ("text", "liked", "disliked", "invalid_values")


def _redact_file(path: Path, pseudonyms: pl.DataFrame, optional_columns: Collection[str]) -> None:
    rows = database.scan_parquet(path)
    schema = rows.collect_schema()
    pseudonym = pl.col("redaction_pseudonyms")
    is_redacted = pseudonym.is_not_null()
    replacements = [
        pl.when(is_redacted).then(pseudonym.struct[name]).otherwise(name if name in schema else None).alias(name)
        for name in PSEUDONYM_COLUMNS
    ]
    text_columns = [name for name in optional_columns if schema.get(name) == pl.String]
    deletions = [
        pl.when(~is_redacted).then(name).alias(name) for name in (*FREE_TEXT_COLUMNS, *text_columns) if name in schema
    ]
    # The file may be a hard link into the previous output, so it is replaced and not written in place.
    temp_path = path.with_suffix(".redacted")
    keyed = pseudonyms.lazy().select(
        redaction_row_index=pl.col("row_index").cast(pl.UInt32), redaction_pseudonyms=pl.struct(PSEUDONYM_COLUMNS)
    )
    rows = rows.with_row_index("redaction_row_index").join(keyed, "redaction_row_index", "left", maintain_order="left")
    rows.with_columns(*replacements, *deletions).drop(keyed.collect_schema().names()).sink_parquet(
        temp_path, compression="uncompressed", statistics=False, row_group_size=database.ROW_GROUP_SIZE
    )
    temp_path.replace(path)


def redact_staged_files(db: Connection, optional_columns: Collection[str]) -> None:
    """Rewrites only the files that hold a newly withdrawn row. Rows keep their order."""
    pseudonyms = database.fetch_frame(db, load_sql("staging/rows_to_redact"))
    for (path,), file_pseudonyms in pseudonyms.group_by("path"):
        _redact_file(Path(path), file_pseudonyms, optional_columns)


def list_stale_staged_files(db: Connection) -> set[str]:
    """The names of the staged files that must be read again, because a review that they redact has returned."""
    return {Path(path).name for (path,) in db.execute(load_sql("staging/stale_staged_files")).fetchall()}
