"""The manifest of staged files, by which a run skips the input files that the previous run staged."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, InstanceOf, TypeAdapter

from reviewrank_dagster.core.links import link_file
from reviewrank_dagster.sources.decoding import Notice
from reviewrank_dagster.sources.formats.table import RawTable

MANIFEST_NAME = "manifest.json"
# Daily deltas are staged one per file. When this many such files exist, their inputs are staged again as one.
COMPACTION_THRESHOLD = 16


class SourceTable(BaseModel):
    """A staged table. Its stored fields hold no cell values."""

    name: str
    table_type: Literal["reviews", "users", "items"]
    layout_name: str
    # Canonical column to the input columns that fill it.
    input_columns: dict[str, tuple[str, ...]]
    header: tuple[str, ...]
    # The item of a row that names none.
    path_item_id: str
    # From the settings, and the layout's default.
    date_order: str | None
    default_date_order: str | None
    stars_out_of: int
    # The `[columns]` that apply to the table.
    configured_columns: dict[str, str]
    notices: list[Notice]
    # See mapping.ColumnMapping.
    is_moderation_tentative: bool
    secondary_reason: str | None
    ambiguity_message: str | None
    # The staged file that has the rows, the value of its `member` column for them, and whether it has a .rejects file.
    staged_name: str = ""
    member: int = 0
    has_rejects: bool = False
    # Whether the input file is large enough to have staged files of its own.
    is_large: bool = False
    # The index of the InputFile in this run's list.
    file_index: int = Field(default=0, exclude=True)
    # None if the table was staged by an earlier run.
    raw_table: InstanceOf[RawTable] | None = Field(default=None, exclude=True, repr=False)

    @property
    def columns(self) -> dict[str, str]:
        """Each canonical column that the table fills, and a description of its source."""
        return {column: ", ".join(names) or "the file's path" for column, names in self.input_columns.items()}

    @property
    def has_item_column(self) -> bool:
        return any(self.input_columns.get(column) for column in ("item_id", "item_name"))


class FileRecord(BaseModel):
    """The result of reading one input file."""

    tables: list[SourceTable] = []
    # File or table name to the reason for skipping it.
    skipped: dict[str, str] = {}


MANIFEST = TypeAdapter(dict[str, FileRecord])


def compute_cache_key(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _list_staged_names(records: Iterable[FileRecord]) -> set[str]:
    return {table.staged_name for record in records for table in record.tables}


@dataclass(frozen=True)
class StagingCache:
    """`previous_directory` must have been written by the same version of this package's code."""

    directory: Path
    previous_directory: Path | None = None

    def restore_records(self, keys: set[str]) -> dict[str, FileRecord]:
        """Returns the reusable records among `keys`, and links their staged files into `directory`."""
        self.directory.mkdir(exist_ok=True)
        if not self.previous_directory or not (self.previous_directory / MANIFEST_NAME).exists():
            return {}
        records = MANIFEST.validate_json((self.previous_directory / MANIFEST_NAME).read_bytes())
        member_counts = Counter(t.staged_name for record in records.values() for t in record.tables if not t.is_large)
        small_names = {name for name, count in member_counts.items() if count < COMPACTION_THRESHOLD}
        is_fragmented = len(small_names) >= COMPACTION_THRESHOLD and not keys <= records.keys()
        missing_names = _list_staged_names(records.values()) - {
            p.stem for p in self.previous_directory.glob("*.parquet")
        }
        invalid_names = missing_names | (small_names if is_fragmented else set())
        # A staged file is reused only whole, so dropping one input file can invalidate others in turn.
        while stale_keys := [k for k, r in records.items() if k not in keys or _list_staged_names([r]) & invalid_names]:
            invalid_names |= _list_staged_names([records.pop(key) for key in stale_keys])
        staged_names = _list_staged_names(records.values())
        for path in self.previous_directory.iterdir():
            if path.stem in staged_names:
                link_file(path, self.directory / path.name)
        return records

    def save_records(self, records: dict[str, FileRecord]) -> None:
        (self.directory / MANIFEST_NAME).write_bytes(MANIFEST.dump_json(records))
