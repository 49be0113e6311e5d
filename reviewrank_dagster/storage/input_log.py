"""The ordered log of a dataset's input files, which is stored beside them in raw/NAME/.

A change that creates directories writes the log first, with a `Transaction`, and then renames them into raw/NAME/.
A reader that finds one of those directories missing rolls the log back, so a kill leaves all of a change or none.
"""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

from pydantic import BaseModel

from reviewrank_dagster.core.settings.section import SETTINGS_FILE
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import compute_fingerprint, write_atomically, write_json
from reviewrank_dagster.storage.input_files import (
    get_file_stat,
    hash_raw_files,
    list_files_with_settings,
)

LOG_FILE = ".input-log.json"
STORED_COPY_PATH = re.compile(r"added-([0-9a-f]{8})/(.+)", re.DOTALL)
COMPACTION_SOURCE_ID = "compaction"
# Stored format 1 applied these to the whole dataset, whichever file they were added with.
FORMAT_1_READER_SETTINGS = ("columns", "date_order", "encoding", "stars_out_of")
FORMAT_1_SETTINGS_FILE = ".format-1-settings.toml"


class LogEntry(BaseModel):
    """One version of one input file. `arrival`, `listed_at` and `replaced_at` are values of `InputLog.clock`."""

    entry_id: int
    arrival: int
    name: str
    sha256: str
    # Relative to the raw directory. Entries with equal bytes share a path. None once compaction has absorbed the file.
    path: str | None
    # Identifies the added path or the connector. None for a file that the user put into the raw directory.
    source_id: str | None = None
    # The stored copy of the dataset.toml that was added with the file.
    settings_path: str | None = None
    # The file is read with FORMAT_1_SETTINGS_FILE instead.
    has_format_1_settings: bool = False
    # The latest add of the source that included this version.
    listed_at: int = 0
    # The first add of the source in replace mode that did not include it.
    replaced_at: int | None = None

    @property
    def reader_settings_path(self) -> str | None:
        return FORMAT_1_SETTINGS_FILE if self.has_format_1_settings else self.settings_path


class ModeCheck(BaseModel):
    """A source that was added again without an update mode, and the entries of its two latest listings."""

    source_name: str
    previous_entry_ids: list[int]
    entry_ids: list[int]


class Transaction(BaseModel):
    previous_entries: list[LogEntry]
    new_directories: list[str]
    # A provisional transaction stays open until its files have been read, and is rolled back if they cannot be.
    is_provisional: bool = False
    mode_checks: list[ModeCheck] = []
    # Stored copies to delete on commit.
    obsolete_paths: list[str] = []


class InputLog(BaseModel):
    # Counts the changes to the log. No file time decides an order, so a copy of the directory reads the same.
    clock: int = 0
    last_entry_id: int = 0
    entries: list[LogEntry] = []
    erased_review_ids: list[str] = []
    # Hashes, so that the log does not name an erased author.
    erased_user_keys: list[str] = []
    transaction: Transaction | None = None

    def append_entry(self, name: str, sha256: str, path: str, source_id: str | None) -> LogEntry:
        self.last_entry_id += 1
        entry = LogEntry(
            entry_id=self.last_entry_id,
            arrival=self.clock,
            listed_at=self.clock,
            name=name,
            sha256=sha256,
            path=path,
            source_id=source_id,
        )
        self.entries.append(entry)
        return entry

    def list_settings_paths(self) -> list[str]:
        """The dataset.toml of each source's latest add, oldest first."""
        entries = sorted(self.entries, key=lambda entry: entry.listed_at)
        latest_entries = {entry.source_id: entry for entry in entries}
        paths = [e.settings_path for e in entries if e is latest_entries[e.source_id] and e.settings_path]
        return list(reversed(dict.fromkeys(reversed(paths))))


def get_source_id(source: Path | str) -> str:
    """A path's id is the suffix of the directory that stored format 1 copied it to."""
    return compute_fingerprint(str(source))[:8] if isinstance(source, Path) else compute_fingerprint(source)


def get_name_sort_key(name: str) -> tuple[str, str]:
    """Orders the files that arrive together."""
    return PurePosixPath(name).name, name


def _get_log_path(dataset: Dataset) -> Path:
    """A raw directory that is read-only, or a link to a directory elsewhere, has its log in input-logs/."""
    external_path = dataset.data_directory.root / "input-logs" / f"{dataset.name}.json"
    is_read_only = dataset.raw.exists() and not os.access(dataset.raw, os.W_OK)
    is_external = external_path.exists() or dataset.raw.is_symlink() or is_read_only
    return external_path if is_external else dataset.raw / LOG_FILE


def _read_log_file(dataset: Dataset) -> tuple[Path, bytes]:
    if not (path := _get_log_path(dataset)).exists():
        path = dataset.raw / LOG_FILE
    try:
        return path, path.read_bytes()
    except FileNotFoundError:
        return path, b"{}"


def _parse_log(path: Path, content: bytes) -> InputLog:
    try:
        return InputLog.model_validate(json.loads(content))
    except ValueError as error:
        raise ReviewrankError(
            f"{path}: the input log is corrupt. Restore it from a backup. Deleting it also works, but forgets the "
            "order of the files, the replacements and the erasures."
        ) from error


# A run loads the log dozens of times, and one of 20,000 files takes a fifth of a second to parse.
_parse_shared_log = lru_cache(maxsize=1)(_parse_log)


def load_log(dataset: Dataset) -> InputLog:
    """The log as stored, which may be behind the files. Callers share it, so only `edit_log` may change one."""
    return _parse_shared_log(*_read_log_file(dataset))


def save_log(dataset: Dataset, log: InputLog) -> None:
    # The json module, unlike pydantic, encodes file names that are not valid Unicode.
    with write_atomically(_get_log_path(dataset)) as temp_path:
        write_json(temp_path, log.model_dump(exclude_defaults=True))


def roll_back_transaction(dataset: Dataset, log: InputLog, transaction: Transaction) -> None:
    for name in transaction.new_directories:
        if (dataset.raw / name).exists():
            dataset.data_directory.delete_directory(dataset.raw / name)
    log.entries, log.transaction = transaction.previous_entries, None


def _commit_transaction(dataset: Dataset, log: InputLog, transaction: Transaction) -> None:
    for name in transaction.obsolete_paths:
        (dataset.raw / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):
                (dataset.raw / parent).rmdir()
    log.transaction = None


def _resolve_transaction(dataset: Dataset, log: InputLog) -> None:
    if not (transaction := log.transaction):
        return
    if not all((dataset.raw / name).exists() for name in transaction.new_directories):
        roll_back_transaction(dataset, log, transaction)
    elif not transaction.is_provisional:
        _commit_transaction(dataset, log, transaction)


def _parse_raw_path(path: str) -> tuple[str | None, str]:
    """The source id and the name of a file that has no log entry."""
    match = STORED_COPY_PATH.fullmatch(path)
    return (match[1], match[2]) if match else (None, path)


def _reconcile_entries(dataset: Dataset, log: InputLog, hashes: Mapping[str, str]) -> None:
    """Updates `log` for the files that were deleted, renamed, overwritten or dropped into the raw directory."""
    logged_paths = {entry.path for entry in log.entries}
    renamed_paths = {sha256: path for path, sha256 in hashes.items() if path not in logged_paths}
    entries = []
    for entry in log.entries:
        if entry.source_id is None and entry.path not in hashes and entry.sha256 in renamed_paths:
            entry.name = entry.path = renamed_paths.pop(entry.sha256)
        if entry.path is not None:
            # An overwritten file arrives again. A stored copy that the user edits keeps its order.
            if entry.path not in hashes or (entry.source_id is None and hashes[entry.path] != entry.sha256):
                continue
            entry.sha256 = hashes[entry.path]
        if entry.settings_path and not (dataset.raw / entry.settings_path).exists():
            entry.settings_path = None
        if entry.has_format_1_settings:
            entry.has_format_1_settings = (dataset.raw / FORMAT_1_SETTINGS_FILE).exists()
        entries.append(entry)
    log.entries = entries
    new_paths = sorted(
        hashes.keys() - {entry.path for entry in entries},
        # Stored format 1 ordered files of equal name by modification time.
        key=lambda path: (get_name_sort_key(_parse_raw_path(path)[1]), (dataset.raw / path).stat().st_mtime_ns, path),
    )
    log.clock += bool(new_paths)
    for path in new_paths:
        source_id, name = _parse_raw_path(path)
        log.append_entry(name, hashes[path], path, source_id)
    for entry in log.entries:
        if entry.source_id and entry.path and not entry.settings_path:
            # Also finds a dataset.toml that the user writes into the directory of a stored copy.
            settings_path = f"{PurePosixPath(entry.path).parts[0]}/{SETTINGS_FILE}"
            if entry.path.startswith(f"added-{entry.source_id}/") and (dataset.raw / settings_path).exists():
                entry.settings_path = settings_path


@contextmanager
def edit_log(dataset: Dataset) -> Iterator[InputLog]:
    """Yields the log, reconciled with the raw directory and exclusively locked, and saves it if it has changed."""
    with dataset.acquire_lock("input-log"):
        log_file = _read_log_file(dataset)
        log, stored_log = _parse_log(*log_file), _parse_shared_log(*log_file)
        _resolve_transaction(dataset, log)
        if dataset.raw.is_dir():
            _reconcile_entries(dataset, log, hash_raw_files(dataset))
        yield log
        _resolve_transaction(dataset, log)
        if log != stored_log:
            save_log(dataset, log)


def read_log(dataset: Dataset) -> InputLog:
    """The log, reconciled with the raw directory."""
    with edit_log(dataset) as log:
        return log


def _read_format_1_settings(path: Path) -> dict[str, object]:
    """Empty for an absent or invalid file. The dataset's next run reports the latter."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError, ValueError:
        return {}
    return {name: value for name, value in values.items() if name in FORMAT_1_READER_SETTINGS}


def _format_toml_value(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_format_toml_value(k)} = {_format_toml_value(v)}" for k, v in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def migrate_dataset(dataset: Dataset) -> None:
    """Logs the files of stored format 1 with the order and the settings that it read them with. Idempotent."""
    values: dict[str, object] = {}
    for path in sorted(dataset.raw.glob(f"added-*/{SETTINGS_FILE}")):
        values |= _read_format_1_settings(path)
    overridden_names = _read_format_1_settings(dataset.raw / SETTINGS_FILE)
    values = {name: value for name, value in values.items() if name not in overridden_names}
    with edit_log(dataset) as log:
        entries = [
            entry
            for entry in log.entries
            if values != (_read_format_1_settings(dataset.raw / entry.settings_path) if entry.settings_path else {})
        ]
        if entries:
            with write_atomically(dataset.raw / FORMAT_1_SETTINGS_FILE) as temp_path:
                lines = (f"{name} = {_format_toml_value(value)}\n" for name, value in values.items())
                temp_path.write_text("".join(lines), encoding="utf-8")
        for entry in entries:
            entry.has_format_1_settings = True


def list_added_settings_paths(dataset: Dataset) -> list[Path]:
    """For `load_settings`. Reads the stored log only, so it takes no lock and hashes nothing."""
    log = load_log(dataset)
    if not log.entries:
        return sorted(dataset.raw.glob(f"added-*/{SETTINGS_FILE}"))
    return [path for name in log.list_settings_paths() if (path := dataset.raw / name).exists()]


def compute_input_fingerprint(dataset: Dataset, log: InputLog) -> str:
    """Changes when the files, their order, the settings added with them or the erasures do."""
    settings_paths = sorted({path for entry in log.entries if (path := entry.reader_settings_path)})
    return compute_fingerprint(
        [entry.model_dump(exclude={"listed_at"}) for entry in log.entries],
        [(dataset.raw / path).read_bytes().hex() for path in settings_paths],
        log.erased_review_ids,
        log.erased_user_keys,
    )


def _stat_files(dataset: Dataset) -> dict[str, list[int]]:
    return {name: get_file_stat(path) for name, path in list_files_with_settings(dataset.raw).items() if path.exists()}


def get_input_stats(dataset: Dataset) -> dict[str, object]:
    """Changes whenever the input does, without hashing a file. Reconciling the log does not change it."""
    log = load_log(dataset)
    versions = [(e.entry_id, e.replaced_at) for e in log.entries if e.source_id]
    return {**_stat_files(dataset), LOG_FILE: json.dumps([versions, log.erased_review_ids, log.erased_user_keys])}


def get_last_change_time(dataset: Dataset) -> float | None:
    """When a file or setting was last written, added or removed. None for a dataset without input files."""
    paths = list_files_with_settings(dataset.raw).values()
    if all(path.name == SETTINGS_FILE for path in paths):
        return None
    return max(path.stat().st_ctime for path in {dataset.raw, *paths, *dataset.raw.rglob("*/")} if path.exists())
