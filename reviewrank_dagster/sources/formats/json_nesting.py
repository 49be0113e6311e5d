"""Finds the records in nested JSON, each with the fields of the objects that enclose it."""

import heapq
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from reviewrank_dagster.sources import limits
from reviewrank_dagster.sources.column_aliases import MIN_SCORE, count_known_columns, score_name
from reviewrank_dagster.sources.name_parsing import normalize_column_name, parse_column_name

type Record = dict[str, Any]
type KeyPath = tuple[str, ...]

# Longer strings of an enclosing object, such as descriptions, are not copied into its records.
MAX_PARENT_VALUE_LENGTH = 500
MAX_SCORED_FIELDS = 200
WRAPPER_SAMPLE_SIZE = 20
REVIEW_ROLES = ("stars", "date", "user_id", "helpful_votes", "title")


def iterate_fields(record: Record, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yields every field of `record` and of the objects in it. A list is one field."""
    for key, value in record.items():
        if key.isprintable():
            yield (*path, key), value
            if isinstance(value, dict) and len(path) + 1 < limits.JSON_DEPTH:
                yield from iterate_fields(value, (*path, key))


def flatten_record(record: Record) -> dict[str, str]:
    """Returns the values that are neither null nor objects as text, by dotted name."""
    return {
        ".".join(path): json.dumps(value, default=str) if isinstance(value, list) else str(value)
        for path, value in iterate_fields(record)
        if value is not None and not isinstance(value, dict)
    }


def exceeds_depth(value: Any, remaining_depth: int) -> bool:
    if isinstance(value, dict):
        return not remaining_depth or any(exceeds_depth(child, remaining_depth - 1) for child in value.values())
    return isinstance(value, list) and any(exceeds_depth(child, remaining_depth) for child in value[:1])


def _is_keyed_by_id(value: Record) -> bool:
    """Whether `value` maps ids to records or to lists of records, as opposed to field names to values."""
    items = list(islice(value.items(), WRAPPER_SAMPLE_SIZE))
    if items and all(isinstance(child, list) for _, child in items):
        return not any(parse_column_name(key).concepts - {"item", "id", "sku"} for key, _ in items) and (
            len(items) > 1 or any(map(str.isdigit, items[0][0]))
        )
    if not items or not all(isinstance(child, dict) and child for _, child in items):
        return False
    first_key, first = items[0]
    if len(items) == 1:
        return any(map(str.isdigit, first_key)) or first_key in first.values()
    return all(2 * len(first.keys() & child.keys()) > min(len(first), len(child)) for _, child in items)


def _iterate_nested_records(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Record]]:
    """Yields the first record of each collection in `value`, at any depth."""
    if len(path) > limits.JSON_DEPTH or not isinstance(value, dict | list):
        return
    if isinstance(value, dict) and not _is_keyed_by_id(value):
        for key, child in value.items():
            yield from _iterate_nested_records(child, (*path, key))
        return
    children = value.values() if isinstance(value, dict) else value
    if first := next((child for child in islice(children, WRAPPER_SAMPLE_SIZE) if child), None):
        if isinstance(first, dict):
            yield path, first
        yield from _iterate_nested_records(first, (*path, "") if isinstance(value, dict) else path)


@lru_cache(maxsize=2**12)
def _is_reviews_key(key: str) -> bool:
    return "reviews" in key.casefold() and parse_column_name(key).concepts <= {"review", "user", "item"}


def _has_reviews_key(value: Record) -> bool:
    return any(
        _is_reviews_key(key) and (not child or any(_iterate_nested_records(child)))
        for key, child in value.items()
        if isinstance(child, dict | list)
    )


def _select_parent_fields(value: Record, depth: int = 0) -> Record:
    fields: Record = {}
    for key, child in value.items():
        if isinstance(child, dict):
            if depth < 2 and not _is_keyed_by_id(child):
                fields[key] = _select_parent_fields(child, depth + 1)
        elif isinstance(child, list):
            if child and len(child) <= WRAPPER_SAMPLE_SIZE and isinstance(child[0], str):
                fields[key] = child
        elif not isinstance(child, str) or len(child) <= MAX_PARENT_VALUE_LENGTH:
            fields[key] = child
    return fields


@lru_cache(maxsize=2**10)
def _score_field_names(
    names: tuple[str, ...], string_names: tuple[str, ...], configured: tuple[str, ...]
) -> tuple[int, int]:
    normalized = set(map(normalize_column_name, configured))
    has_text = any(
        normalize_column_name(name) in normalized
        or max(score_name(role, name) for role in ("text", "liked")) >= MIN_SCORE
        for name in string_names
    )
    role_count = sum(any(score_name(role, name) >= MIN_SCORE for name in names) for role in REVIEW_ROLES)
    return has_text * (1 + role_count), count_known_columns(names, configured)


class RecordFinder:
    """Collects records by their dotted path. `configured_names` are the values of `[columns]`."""

    def __init__(self, configured_names: Iterable[str], records_path: str | None = None) -> None:
        self.records: dict[str, list[Any]] = defaultdict(list)
        self.has_records_path = False
        self._configured_names = tuple(filter(None, configured_names))
        self._records_path = records_path
        self._wrapper_paths: dict[KeyPath, bool] = {}

    def score_record(self, record: Record) -> tuple[int, int]:
        """Returns how many parts of a review the record has (0 without text), and its count of known names."""
        # An object keyed by id has a field for each field of each record, so only the shallowest are scored.
        shallowest = heapq.nsmallest(MAX_SCORED_FIELDS, iterate_fields(record), key=lambda field: len(field[0]))
        fields = {".".join(path): value for path, value in shallowest if len(path) <= 3}
        string_names = tuple(name for name, value in fields.items() if isinstance(value, str))
        return _score_field_names(tuple(fields), string_names, self._configured_names)

    def is_wrapper(self, value: Any) -> bool:
        """Whether a collection inside `value` looks more like reviews than `value` does."""
        if not isinstance(value, dict) or _has_reviews_key(value):
            return isinstance(value, dict)
        own_score = self.score_record(value)
        return any(
            # A keyed object's records also count as its fields, so the scores cannot be compared.
            (not path and self.score_record(record)[0])
            or (
                self.score_record(record) > own_score
                and not (own_score[0] and any(parse_column_name(key).concepts & {"comment", "reply"} for key in path))
            )
            for path, record in _iterate_nested_records(value)
        )

    def add_document(self, document: Any, is_only_document: bool) -> None:
        # The only object in a file is a wrapper even if the names in it are unknown.
        is_envelope = is_only_document and isinstance(document, dict) and not self.score_record(document)[0]
        is_envelope = is_envelope and any(_iterate_nested_records(document))
        if isinstance(document, list) or is_envelope or self._records_path or self.is_wrapper(document):
            self._visit_value(document, (), {})
        else:
            self.records[""].append(document)

    def _visit_value(self, value: Any, path: KeyPath, parent: Record) -> None:
        self.has_records_path |= ".".join(path) == self._records_path
        if isinstance(value, list):
            self._visit_collection([(None, element) for element in value], path, parent)
        elif isinstance(value, dict):
            is_on_path = self._records_path and any(self._is_on_records_path((*path, key)) for key in value)
            if not is_on_path and _is_keyed_by_id(value):
                self._visit_collection(list(value.items()), path, parent)
            else:
                self._visit_wrapper(value, path, parent)

    def _is_on_records_path(self, path: KeyPath) -> bool:
        return not self._records_path or f"{self._records_path}.".startswith(".".join(path) + ".")

    def _visit_wrapper(self, value: Record, path: KeyPath, parent: Record, key: str | None = None) -> None:
        fields = ({"key": key} if key else {}) | _select_parent_fields(value) | ({"parent": parent} if parent else {})
        for name, child in value.items():
            if len(path) < limits.JSON_DEPTH and self._is_on_records_path((*path, name)):
                self._visit_value(child, (*path, name), fields)

    def _visit_collection(self, elements: list[tuple[Any, Any]], path: KeyPath, parent: Record) -> None:
        if not any(isinstance(element, dict | list) for _, element in elements):
            return
        if self._records_path is not None:
            self._wrapper_paths[path] = ".".join(path) != self._records_path
        elif path not in self._wrapper_paths:
            self._wrapper_paths[path] = any(self.is_wrapper(element) for _, element in elements[:WRAPPER_SAMPLE_SIZE])
        for key, element in elements:
            if isinstance(element, list):
                self._visit_value(element, path, {**parent, "key": key} if key else parent)
            elif not isinstance(element, dict):
                self.records[".".join(path)].append(element)
            elif self._wrapper_paths[path] or (self._records_path is None and _has_reviews_key(element)):
                self._visit_wrapper(element, path, parent, key)
            else:
                self.records[".".join(path)].append({"parent": parent, **element} if parent else element)
