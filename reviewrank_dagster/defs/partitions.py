"""The one dynamic partition set: a key per dataset, city, category, and category in a city."""

import warnings

import dagster as dg

from reviewrank_dagster.core.partitions import parse_dataset_name

# Partitioned checks and observed sources are not yet stable in Dagster, and its notices mean nothing to our users.
warnings.filterwarnings("ignore", category=dg.PreviewWarning)
warnings.filterwarnings("ignore", category=dg.BetaWarning)

PARTITION_SET_NAME = "reviewrank"
PARTITION_SET = dg.DynamicPartitionsDefinition(name=PARTITION_SET_NAME)


def sync_partitions(instance: dg.DagsterInstance, dataset_name: str, keys: list[str]) -> None:
    """Registers `keys`, and deletes the dataset's other partitions."""
    registered = [
        key for key in instance.get_dynamic_partitions(PARTITION_SET_NAME) if parse_dataset_name(key) == dataset_name
    ]
    if new_keys := [key for key in keys if key not in registered]:
        instance.add_dynamic_partitions(PARTITION_SET_NAME, new_keys)
    for key in set(registered) - set(keys):
        instance.delete_dynamic_partition(PARTITION_SET_NAME, key)
