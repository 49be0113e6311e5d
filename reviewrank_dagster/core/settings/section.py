"""The base class of every group of settings."""

from pydantic import BaseModel, ConfigDict

SETTINGS_FILE = "dataset.toml"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)
