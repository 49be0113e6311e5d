"""A dataset's settings: its own dataset.toml, over those that came with added files."""

from collections.abc import Mapping

from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.core.settings.loading import load_settings
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.input_log import list_added_settings_paths


def load_dataset_settings(
    dataset: Dataset, overrides: Mapping[str, object] | None = None, for_scoring: bool = False
) -> Settings:
    return load_settings(dataset.raw, overrides, list_added_settings_paths(dataset), for_scoring)
