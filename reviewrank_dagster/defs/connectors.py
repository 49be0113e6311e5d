"""The assets that fetch from external sources and deliver to external destinations."""

from dataclasses import asdict

import dagster as dg

from reviewrank_dagster.defs.delivery import DeliverySummary, deliver_current_release
from reviewrank_dagster.defs.execution import SKIP_SOURCES_TAG
from reviewrank_dagster.defs.fetching import FetchSummary, compute_fetch_version, fetch_sources
from reviewrank_dagster.defs.observation import record_observations
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import get_asset_arguments
from reviewrank_dagster.defs.status import INGESTION, SERVING


@dg.asset(deps=["settings"], **get_asset_arguments(__name__, INGESTION, "python"))
def sources(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> dg.MaterializeResult:
    """Fetches what is new in the dataset's `[[sources]]` into raw/NAME/."""
    with cache.open_step(context) as step:
        summary = FetchSummary()
        if step.is_owner and SKIP_SOURCES_TAG not in context.run.tags:
            summary = fetch_sources(step.dataset, step.settings)
        record_observations(context.instance, step.dataset, [step.run.partition_key])
        version = dg.DataVersion(compute_fetch_version(step.dataset))
        return dg.MaterializeResult(data_version=version, metadata=asdict(summary))


@dg.asset(deps=["settings", "release"], **get_asset_arguments(__name__, SERVING, "postgres"))
def destinations(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> dg.MaterializeResult:
    """Delivers the current release to the dataset's `[[destinations]]`."""
    with cache.open_step(context) as step:
        version = dg.DataVersion(step.get_input("release").key)
        summary = deliver_current_release(step.dataset, step.settings) if step.is_owner else DeliverySummary()
        return dg.MaterializeResult(data_version=version, metadata=asdict(summary))
