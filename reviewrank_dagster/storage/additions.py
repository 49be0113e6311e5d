"""Adds files to a dataset's input log. An add never deletes or changes a stored file."""

import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Literal

from reviewrank_dagster.core.settings.section import SETTINGS_FILE
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import input_files, input_log
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import MIN_EARLY_SYNC_BYTES, sync_path, sync_tree, sync_while_writing
from reviewrank_dagster.storage.input_log import InputLog, LogEntry, ModeCheck, Transaction

UpdateMode = Literal["append", "replace"]


@dataclass(frozen=True)
class SourceListing:
    """The files that a source holds now."""

    # A resolved path, or a connector's logical name. Only its hash is stored.
    source: Path | str
    # Relative name to the file to copy.
    files: Mapping[str, Path]
    # None appends, after a check that the listing is not a full export with omissions.
    mode: UpdateMode | None = None
    settings_path: Path | None = None


class StoredCopyWriter:
    """Copies files into new directories under `temp_directory`, and commits those together with the log."""

    def __init__(self, dataset: Dataset, log: InputLog, temp_directory: Path) -> None:
        self._dataset, self._log, self._temp_directory = dataset, log, temp_directory
        self._previous_entries = [entry.model_copy() for entry in log.entries]
        # A file that the user put into the raw directory may be overwritten, so it is never shared.
        self._paths_by_hash = {entry.sha256: entry.path for entry in log.entries if entry.path and entry.source_id}
        for path in {entry.settings_path for entry in log.entries if entry.settings_path}:
            self._paths_by_hash[input_files.hash_file(dataset.raw / path)] = path
        self._hash_records: dict[str, dict] = {}

    def allocate_directory(self) -> str:
        names = (f"added-{number:08d}" for number in count(self._log.last_entry_id + 1))
        return next(n for n in names if not ((self._dataset.raw / n).exists() or (self._temp_directory / n).exists()))

    def store_file(self, file: Path, stored_path: str, sha256: str, stat: list[int]) -> str:
        """Returns the path of the stored copy, which is `stored_path` unless equal bytes are already stored."""
        if sha256 not in self._paths_by_hash:
            temp_path = self._temp_directory / stored_path
            temp_path.parent.mkdir(parents=True, exist_ok=True)
            with sync_while_writing(temp_path.parent) if stat[0] >= MIN_EARLY_SYNC_BYTES else nullcontext():
                shutil.copyfile(file, temp_path)
            if input_files.get_file_stat(file) != stat:
                raise ReviewrankError(f"{file}: the file changed during the copy. Add it once it is fully written.")
            self._paths_by_hash[sha256] = stored_path
            self._hash_records[stored_path] = {"stamp": input_files.get_file_stat(temp_path), "sha256": sha256}
        return self._paths_by_hash[sha256]

    def commit(
        self, is_provisional: bool = False, mode_checks: Sequence[ModeCheck] = (), obsolete_paths: Sequence[str] = ()
    ) -> None:
        if self._log.entries == self._previous_entries:
            return
        directories = sorted(self._temp_directory.iterdir())
        transaction = Transaction(previous_entries=self._previous_entries, new_directories=[])
        if is_provisional and self._log.transaction:
            transaction = self._log.transaction
        transaction.is_provisional = is_provisional
        transaction.new_directories += [directory.name for directory in directories]
        transaction.mode_checks += mode_checks
        transaction.obsolete_paths += obsolete_paths
        self._log.transaction = transaction
        sync_tree(self._temp_directory)
        input_log.save_log(self._dataset, self._log)
        self._dataset.raw.mkdir(parents=True, exist_ok=True)
        for directory in directories:
            directory.rename(self._dataset.raw / directory.name)
        sync_path(self._dataset.raw)
        input_files.hash_raw_files(self._dataset, self._hash_records)


def read_hash_and_stat(file: Path) -> tuple[str, list[int]]:
    stat = input_files.get_file_stat(file)
    return input_files.hash_file(file), stat


def _validate_name(name: str) -> None:
    path = PurePosixPath(name)
    is_hidden = any(part.startswith((".", "~$")) for part in path.parts)
    if path.is_absolute() or is_hidden or path.as_posix() != name or path.name in ("", SETTINGS_FILE):
        raise ReviewrankError(f"{name!r}: an input file's name must be a relative path, not hidden or {SETTINGS_FILE}.")
    if path.suffix in input_files.INCOMPLETE_SUFFIXES:
        raise ReviewrankError(f"{name}: the suffix {path.suffix} marks an incomplete download. Rename the file.")


def _append_listing(
    log: InputLog, writer: StoredCopyWriter, listing: SourceListing, entries_by_source: dict[str | None, list[LogEntry]]
) -> ModeCheck | None:
    """A file whose bytes equal its latest version keeps that entry, so repeating an add changes nothing."""
    source_id, directory = input_log.get_source_id(listing.source), writer.allocate_directory()
    active_entries = [entry for entry in entries_by_source[source_id] if entry.replaced_at is None]
    latest_entries = {entry.name: entry for entry in active_entries}
    last_listed_at = max((entry.listed_at for entry in active_entries), default=0)
    previous_entry_ids = [entry.entry_id for entry in active_entries if entry.listed_at == last_listed_at]
    has_format_1_settings = not listing.settings_path and any(e.has_format_1_settings for e in active_entries)
    log.clock += 1
    settings_path = None
    if listing.settings_path:
        sha256, stat = read_hash_and_stat(listing.settings_path)
        settings_path = writer.store_file(listing.settings_path, f"{directory}/{SETTINGS_FILE}", sha256, stat)
    entries = []
    for name in sorted(listing.files, key=input_log.get_name_sort_key):
        _validate_name(name)
        sha256, stat = read_hash_and_stat(listing.files[name])
        entry = latest_entries.get(name)
        if entry is None or entry.sha256 != sha256:
            path = writer.store_file(listing.files[name], f"{directory}/{name}", sha256, stat)
            entry = log.append_entry(name, sha256, path, source_id)
            entries_by_source[source_id].append(entry)
        entry.settings_path, entry.listed_at = settings_path, log.clock
        entry.has_format_1_settings = has_format_1_settings
        entries.append(entry)
    entry_ids = [entry.entry_id for entry in entries]
    omitted_entries = [entry for entry in active_entries if entry.listed_at != log.clock]
    for entry in omitted_entries if listing.mode == "replace" else ():
        entry.replaced_at = log.clock
    if listing.mode or set(previous_entry_ids) <= set(entry_ids):
        return None
    return ModeCheck(source_name=str(listing.source), previous_entry_ids=previous_entry_ids, entry_ids=entry_ids)


def add_listings(dataset: Dataset, listings: Sequence[SourceListing], is_provisional: bool = False) -> None:
    """Adds all of `listings` or, if killed, none. A provisional add joins an open one; any other commits it."""
    with input_log.edit_log(dataset) as log, dataset.data_directory.create_temp_directory() as temp_directory:
        writer = StoredCopyWriter(dataset, log, temp_directory)
        # Each object of a bucket is a source, so there can be as many listings as entries.
        entries_by_source = defaultdict(list)
        for entry in log.entries:
            entries_by_source[entry.source_id].append(entry)
        mode_checks = [_append_listing(log, writer, listing, entries_by_source) for listing in listings]
        writer.commit(is_provisional, list(filter(None, mode_checks)))


def add_files(dataset: Dataset, source_name: str, files: Mapping[str, Path], mode: UpdateMode) -> None:
    """Copies `files`, keyed by relative name, into the dataset under the logical source `source_name`.

    `mode` "append" keeps the source's earlier reviews. "replace" withdraws those that `files` no longer have.
    """
    add_listings(dataset, [SourceListing(source_name, files, mode)])


def list_source_path(dataset: Dataset, path: Path, mode: UpdateMode | None) -> SourceListing:
    """The listing of a path that the user adds. A data directory inside `path` is skipped."""
    root, source = dataset.data_directory.root, path.resolve()
    files = {
        name: file
        for name, file in input_files.list_files(source).items()
        if source.is_relative_to(root) or not file.resolve().is_relative_to(root)
    }
    if not files:
        raise ReviewrankError(f"{source}: the directory holds no files.")
    settings_path = input_files.get_settings_directory(source) / SETTINGS_FILE
    return SourceListing(source, files, mode, settings_path if settings_path.is_file() else None)


def commit_provisional_add(dataset: Dataset, transaction: Transaction | None) -> None:
    """Does nothing unless `transaction` is still open."""
    if transaction:
        with input_log.edit_log(dataset) as log:
            if log.transaction == transaction:
                log.transaction = None


def roll_back_provisional_add(dataset: Dataset, transaction: Transaction | None) -> None:
    """Removes the files of `transaction`, if it is still open, and the dataset's directory if nothing else is in it."""
    if not transaction:
        return
    with input_log.edit_log(dataset) as log:
        if log.transaction and log.transaction == transaction:
            input_log.roll_back_transaction(dataset, log, log.transaction)
    log_path = dataset.raw / input_log.LOG_FILE
    if list(dataset.raw.iterdir()) == [log_path] and not (log.erased_review_ids or log.erased_user_keys):
        dataset.data_directory.delete_directory(dataset.raw)
