"""Settings that name external sources and destinations."""

import re
from typing import Self
from urllib.parse import parse_qs, urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from reviewrank_dagster.core.environment import get_variable
from reviewrank_dagster.core.settings.section import Section
from reviewrank_dagster.errors import ReviewrankError

POSTGRES_PREFIXES = ("postgresql://", "postgres://")
OBJECT_STORAGE_PREFIXES = ("s3://", "gs://", "az://")
# Postgres truncates longer identifiers.
MAX_IDENTIFIER_BYTES = 63


class Endpoint(Section):
    """A URL, given directly or through an environment variable. Validation errors never quote it."""

    model_config = ConfigDict(hide_input_in_errors=True)

    url: str | None = Field(default=None, description="A URL without a password.")
    url_env: str | None = Field(default=None, description="The environment variable that holds the URL.")

    @field_validator("url")
    @classmethod
    def reject_credentials(cls, url: str | None) -> str | None:
        if url is None:
            return None
        if not url.startswith(prefixes := (*OBJECT_STORAGE_PREFIXES, *POSTGRES_PREFIXES)):
            raise ValueError(f"url must start with one of {', '.join(prefixes)}")
        if url.startswith(POSTGRES_PREFIXES):
            has_credentials = bool(re.search(r"://[^/]*:.*@", url)) or any(
                "password" in name for name in parse_qs(urlsplit(url).query)
            )
        else:
            has_credentials = bool(re.search(r"://[^/]*[:@]|\?", url))
        if has_credentials:
            raise ValueError("url must not hold credentials; put it in an environment variable and set url_env")
        return url

    @field_validator("url_env")
    @classmethod
    def validate_variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("url_env must be the name of an environment variable, such as SHOP_DATABASE_URL")
        return name

    @model_validator(mode="after")
    def require_one_url(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("set exactly one of url and url_env")
        return self

    @property
    def label(self) -> str:
        """Names the endpoint in messages, without credentials."""
        return self.url or f"${self.url_env}"

    def resolve_url(self, prefixes: tuple[str, ...]) -> str:
        url = self.url or get_variable(self.url_env or "")
        if not url:
            raise ReviewrankError(f"the environment variable {self.url_env} is not set")
        if not url.strip().startswith(prefixes):
            hint = "" if prefixes == POSTGRES_PREFIXES else "; a Postgres source needs a query"
            raise ReviewrankError(f"the URL must start with {' or '.join(prefixes)}{hint}")
        return url.strip()


class SourceSettings(Endpoint):
    """A Postgres source if it has a `query`, else a prefix in object storage."""

    query: str | None = Field(default=None, min_length=1, description="A Postgres query.")
    cursor_column: str | None = Field(default=None, min_length=1, description="Changes whenever its row does.")
    key_column: str | None = Field(default=None, min_length=1, description="Default: review_id, else id.")

    @model_validator(mode="after")
    def require_query(self) -> Self:
        if self.cursor_column and not self.query:
            raise ValueError("cursor_column needs a query")
        if self.key_column and not self.cursor_column:
            raise ValueError("key_column needs a cursor_column")
        return self


class DestinationSettings(Endpoint):
    # `schema` is a method of BaseModel.
    model_config = ConfigDict(serialize_by_alias=True)

    schema_name: str = Field(default="reviewrank", alias="schema", description="The Postgres schema to write to.")

    @field_validator("schema_name")
    @classmethod
    def validate_schema_name(cls, name: str) -> str:
        if not 0 < len(name.encode()) <= MAX_IDENTIFIER_BYTES or "\0" in name:
            raise ValueError(f"schema must have 1 to {MAX_IDENTIFIER_BYTES} bytes, and no NUL")
        return name


class ConnectorSettings(Section):
    """`[[sources]]` and `[[destinations]]`. Honoured only in the dataset's own dataset.toml."""

    model_config = ConfigDict(hide_input_in_errors=True)

    sources: list[SourceSettings] = Field(default=[], description="Where input is fetched from.")
    destinations: list[DestinationSettings] = Field(default=[], description="Where each release is delivered.")
