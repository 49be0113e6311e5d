"""The only module that reads environment variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from reviewrank_dagster.errors import ReviewrankError

PREFIX = "REVIEWRANK_"


class Environment(BaseSettings):
    """Each field is the variable REVIEWRANK_FIELD. docs/operations.md describes them."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data: Path = Path("data")
    webhook: SecretStr | None = None
    api_token: SecretStr | None = None
    settle_seconds: int = Field(default=30, ge=0)
    fresh_hours: float = Field(default=2, ge=0)
    history_days: float | None = Field(default=None, gt=0)
    parallel_runs: int | None = Field(default=None, ge=1)
    threads: int | None = Field(default=None, ge=1)
    duckdb_mb: int | None = Field(default=None, ge=1)
    postgres_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    ui_url: str | None = None


_parsed: dict[tuple[str | None, ...], Environment] = {}
_NAMES = [f"{PREFIX}{name.upper()}" for name in Environment.model_fields]


def get_environment() -> Environment:
    """Parsed again only when a variable changes, as hot paths ask for the thread count."""
    values = tuple(map(os.environ.get, _NAMES))
    if values not in _parsed:
        try:
            _parsed[values] = Environment()
        except ValidationError as error:
            detail = error.errors()[0]
            raise ReviewrankError(f"{PREFIX}{str(detail['loc'][0]).upper()}: {detail['msg']}.") from None
    return _parsed[values]


def is_debug() -> bool:
    """Not a field of `Environment`: it is needed to report that another variable is invalid."""
    return bool(os.environ.get(f"{PREFIX}DEBUG"))


def get_variable(name: str) -> str | None:
    """A variable that a setting names, such as `url_env`. Empty counts as unset."""
    return os.environ.get(name) or None


def set_variables(**values: str) -> None:
    """For this process and its children."""
    os.environ.update(values)


@contextmanager
def override_variables(**values: str) -> Iterator[None]:
    """For the children that start within the block."""
    previous_values = {name: os.environ.pop(name) for name in values if name in os.environ}
    set_variables(**values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        set_variables(**previous_values)
