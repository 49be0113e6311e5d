"""Settings that decide how files update a dataset."""

from typing import Literal

from pydantic import Field

from reviewrank_dagster.core.settings.section import Section


class UpdateSettings(Section):
    update_mode: Literal["append", "replace"] | None = Field(
        None, description="The default for a path that is added again."
    )
