"""The code location of `reviewrank ui`. The processes that load it belong to this product, so they are tuned."""

import dagster as dg

from reviewrank_dagster.core.resource_limits import tune_interpreter
from reviewrank_dagster.defs.factory import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    tune_interpreter()
    return build_definitions()
