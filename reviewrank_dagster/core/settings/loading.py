"""Reads dataset.toml files."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from reviewrank_dagster.core.settings.connectors import ConnectorSettings
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.core.settings.reader import FormatSettings
from reviewrank_dagster.core.settings.section import SETTINGS_FILE
from reviewrank_dagster.errors import ReviewrankError

# In a dataset.toml that was added with a file, these do not apply to the dataset.
NON_INHERITED_SETTINGS = {*FormatSettings.model_fields, "files", *ConnectorSettings.model_fields}
CUMULATIVE_SETTINGS = ("exclude_reviews", "exclude_users")
# These describe a site's export, not one file, so `score` takes them from the files that were added.
SCORING_SETTINGS = {"columns", "date_order", "stars_out_of"}
BOUND_LABELS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def _find_section(location: Sequence[int | str]) -> type[BaseModel]:
    """Returns the model of the innermost TOML table on the path `location`."""
    section: type[BaseModel] = Settings
    for key in location:
        if field := section.model_fields.get(str(key)):
            types = (field.annotation, *get_args(field.annotation))
            section = next((t for t in types if isinstance(t, type) and issubclass(t, BaseModel)), section)
    return section


def _format_validation_error(error: ValidationError) -> str:
    detail = error.errors()[0]
    location = detail["loc"]
    name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location).removeprefix(".")
    fields = _find_section(location[:-1]).model_fields
    if detail["type"] == "extra_forbidden":
        return f"{name}: not a setting. The settings are {', '.join(fields)}."
    field = fields.get(str(location[-1])) if location else None
    bounds = [
        f"{label} {getattr(constraint, key)}"
        for constraint in (field.metadata if field else ())
        for key, label in BOUND_LABELS.items()
        if hasattr(constraint, key)
    ]
    cause = detail["msg"].removeprefix("Value error, ").rstrip(".")
    if bounds:
        is_range_error = detail["type"].startswith(("greater_than", "less_than"))
        cause = f"{f'{detail["input"]} is out of range' if is_range_error else cause}; expected {' and '.join(bounds)}"
    return f"{name}: {cause}." if name else f"{cause}."


def _validate_settings(values: Mapping[str, object], origin: Path | str) -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise ReviewrankError(f"{origin}: {_format_validation_error(error)}") from None


def read_settings_file(path: Path) -> Settings:
    try:
        return _validate_settings(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ReviewrankError(f"{path}: not valid TOML in UTF-8: {error}") from error


def load_settings(
    directory: Path,
    overrides: Mapping[str, object] | None = None,
    added_settings_paths: Sequence[Path] | None = None,
    for_scoring: bool = False,
) -> Settings:
    """Merges `added_settings_paths` (oldest first), the dataset.toml in `directory`, and `overrides`.

    A later value wins, and exclusions accumulate. `added_settings_paths` defaults to `directory`/added-*/.
    """
    if added_settings_paths is None:
        added_settings_paths = sorted(directory.glob(f"added-*/{SETTINGS_FILE}"))
    ignored_names = NON_INHERITED_SETTINGS - SCORING_SETTINGS if for_scoring else NON_INHERITED_SETTINGS
    layers = [(path, ignored_names) for path in added_settings_paths]
    merged: dict[str, Any] = {}
    for path, excluded_names in [*layers, *((path, set[str]()) for path in directory.glob(SETTINGS_FILE))]:
        for name, value in read_settings_file(path).model_dump(exclude_unset=True, exclude=excluded_names).items():
            if name in CUMULATIVE_SETTINGS:
                value = list(dict.fromkeys(merged.get(name, []) + value))
            merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
    return _validate_settings({**merged, **(overrides or {})}, SETTINGS_FILE)
