"""The code location that workspace.yaml and `dg` load."""

import dagster as dg

from reviewrank_dagster.defs.factory import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    return build_definitions()
