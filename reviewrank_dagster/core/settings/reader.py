"""Settings that decide how files are read."""

import codecs
import io
from fnmatch import fnmatchcase
from typing import Literal

from pydantic import Field, field_validator

from reviewrank_dagster.core.settings.section import Section

MAX_FEATURE_COUNT = 100


class FormatSettings(Section):
    """Valid at the top of dataset.toml and in a `[[files]]` entry."""

    columns: dict[str, str] = Field({}, description="Canonical column name to the file's column name.")
    date_order: Literal["day-first", "month-first"] | None = Field(None, description="How to parse 03/04/2020.")
    encoding: str | None = Field(None, description="The encoding of text files. Default: detected.")
    stars_out_of: int = Field(5, ge=2, le=100, description="The maximum rating.")

    @field_validator("encoding")
    @classmethod
    def _normalize_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(io.TextIOWrapper(io.BytesIO(), name).encoding).name
        except LookupError:
            raise ValueError(f"{name} is not a text encoding") from None


class FileSettings(FormatSettings):
    """The settings that apply to one file."""

    table: Literal["reviews", "items", "users", "skip"] | None = Field(None, description="Default: detected.")
    records: str | None = Field(None, description="In JSON, the dotted path to the records. Default: detected.")


class FileRule(FileSettings):
    """A `[[files]]` entry."""

    pattern: str = Field(min_length=1, description="A glob, matched against any consecutive parts of a file's path.")

    def matches_path(self, path: str) -> bool:
        """Case-insensitive. A pattern that matches a directory or an archive matches every file in it."""
        path, pattern = path.casefold(), self.pattern.casefold().strip("/")
        parts, width = path.split("/"), pattern.count("/") + 1
        segments = ("/".join(parts[start : start + width]) for start in range(len(parts)))
        return any(segment == pattern or fnmatchcase(segment, pattern) for segment in segments)


class ReaderSettings(FormatSettings):
    """The settings that decide the canonical tables."""

    files: list[FileRule] = Field([], description="Settings for the files that match a pattern.")
    features: list[str] = Field([], max_length=MAX_FEATURE_COUNT, description="Input columns that the model may use.")
    snapshots: bool = Field(False, description="Each export is complete, so only the last one is read.")
    exclude_reviews: list[str] = Field([], description="Review ids to leave out everywhere.")
    exclude_users: list[str] = Field([], description="Authors to leave out everywhere.")

    def resolve_file_settings(self, path: str, added_settings: ReaderSettings | None = None) -> FileSettings:
        """`added_settings` is the dataset.toml that was added with the file at `path`.

        The more specific layer wins, and `columns` are merged by key. The dataset's own `[[files]]` come last, so
        they can correct a dataset.toml that is already stored.
        """
        rules = [*(added_settings.files if added_settings else ()), *self.files]
        layers = [self, *filter(None, [added_settings]), *(rule for rule in rules if rule.matches_path(path))]
        values: dict[str, object] = {}
        for layer in layers:
            values |= {name: getattr(layer, name) for name in layer.model_fields_set & set(FileSettings.model_fields)}
        columns = {column: name for layer in layers for column, name in layer.columns.items()}
        return FileSettings.model_validate(values | {"columns": columns})
