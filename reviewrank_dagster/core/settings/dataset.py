"""All of a dataset's settings."""

from typing import Any

from pydantic import Field

from reviewrank_dagster.core.settings.connectors import ConnectorSettings
from reviewrank_dagster.core.settings.picks import PickRules
from reviewrank_dagster.core.settings.pipeline import PipelineSettings
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.core.settings.updates import UpdateSettings


class Settings(ReaderSettings, UpdateSettings, ConnectorSettings, PipelineSettings):
    picks: PickRules = PickRules.model_validate({})
    model_from: str | None = Field(None, description="The dataset whose model serves while this one has none.")
    synthetic: bool = Field(False, description="The data is generated, and is labelled so wherever it shows.")

    def select_values(self, *names: str) -> dict[str, Any]:
        return self.model_dump(include=set(names))
