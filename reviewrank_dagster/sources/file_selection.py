"""The entries of a dataset's input log as the merge sees them, and which of them must be read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from reviewrank_dagster.sources.reading import InputFile


@dataclass(frozen=True)
class InputEntry:
    """One version of one input file. Lists of entries are in order of precedence, lowest first."""

    entry_id: int
    name: str
    # None once compaction has absorbed the file.
    file: InputFile | None
    arrival: int = 0
    # None for a file that was not added through a source.
    source_id: str | None = None
    # The arrival of the add that replaced this version.
    replaced_at: int | None = None
    # The file is the output of compaction, and is read verbatim.
    is_compacted: bool = False


@dataclass(frozen=True)
class DatasetInput:
    entries: Sequence[InputEntry]
    erased_review_ids: Sequence[str] = ()
    erased_user_keys: Sequence[str] = ()


@dataclass(frozen=True)
class FileSelection:
    entries: list[InputEntry]
    skipped_snapshots: Sequence[str] = ()


def order_files_by_name(paths: Mapping[str, Path]) -> DatasetInput:
    """The input of files that arrive together."""
    names = sorted(paths, key=lambda name: (PurePosixPath(name).name, name))
    return DatasetInput([InputEntry(index, name, InputFile(name, paths[name])) for index, name in enumerate(names)])


def _select_required_entries(entries: Sequence[InputEntry]) -> list[InputEntry]:
    """A replaced copy only tells which reviews to withdraw from other sources, so without one it is not read."""
    first_arrivals: dict[str | None, int] = {}
    for entry in entries:
        if not entry.is_compacted:
            first_arrivals.setdefault(entry.source_id, entry.arrival)
    earliest_sources = list(first_arrivals.items())[:2]
    return [
        entry
        for entry in entries
        if entry.file
        and (
            entry.replaced_at is None
            or any(source != entry.source_id and arrival < entry.replaced_at for source, arrival in earliest_sources)
        )
    ]


def _list_snapshot_selections(entries: Sequence[InputEntry]) -> Iterator[FileSelection]:
    """A snapshot is one top-level file, archive or directory. Each selection has one earlier snapshot more."""
    snapshots = defaultdict(list)
    for entry in entries:
        if entry.file and entry.replaced_at is None:
            top_level_name, _, member_name = entry.name.partition("/")
            # Each version of a top-level file is a snapshot of its own.
            snapshots[top_level_name, entry.source_id, None if member_name else entry.entry_id].append(entry)
    keys = sorted(snapshots, key=lambda key: (snapshots[key][-1].arrival, key[0], snapshots[key][-1].entry_id))
    for start in reversed(range(max(len(keys), 1))):
        entry_ids = {entry.entry_id for key in keys[start:] for entry in snapshots[key]}
        selected_entries = [entry for entry in entries if entry.entry_id in entry_ids]
        yield FileSelection(selected_entries, list(dict.fromkeys(key[0] for key in keys[:start])))


def list_file_selections(entries: Sequence[InputEntry], is_snapshot_mode: bool) -> Iterator[FileSelection]:
    """At least one selection. The first one that holds reviews is the dataset's input."""
    if is_snapshot_mode:
        yield from _list_snapshot_selections(entries)
    else:
        yield FileSelection(_select_required_entries(entries))
