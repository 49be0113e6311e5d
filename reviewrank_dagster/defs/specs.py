"""The arguments that every asset and check has in common."""

from typing import Any

import dagster as dg

from reviewrank_dagster.core.schemas import Table
from reviewrank_dagster.defs.code_versions import get_code_version
from reviewrank_dagster.defs.metadata import declare_table
from reviewrank_dagster.defs.partitions import PARTITION_SET


def get_asset_arguments(module_name: str, group: str, kind: str, table: Table | None = None) -> dict[str, Any]:
    """For `dg.asset` and `dg.AssetSpec`. The output of an asset with a `table` is validated against it."""
    arguments = {
        "partitions_def": PARTITION_SET,
        "group_name": group,
        "kinds": {kind},
        "code_version": get_code_version(module_name),
    }
    return arguments | ({"description": table.description, "metadata": declare_table(table)} if table else {})


def build_check_spec(name: str, asset: str, description: str, *, blocking: bool = False) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(
        name, asset=asset, description=description, blocking=blocking, partitions_def=PARTITION_SET
    )
