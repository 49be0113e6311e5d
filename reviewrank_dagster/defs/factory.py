"""Builds the Dagster definitions. The UI, the commands and the tests all use it."""

from functools import cache

import dagster as dg
from dagster_duckdb import DuckDBResource

from reviewrank_dagster.defs import (
    connectors,
    features,
    freshness,
    ingestion,
    jobs,
    observation,
    partitioning,
    promotion,
    release,
    reporting,
    schedules,
    sensors,
    serving,
    settings,
    study,
    training,
)
from reviewrank_dagster.defs.resources import ArtifactCacheResource, RunSettings

ASSET_MODULES = (
    observation,
    settings,
    connectors,
    ingestion,
    partitioning,
    features,
    training,
    promotion,
    serving,
    release,
    reporting,
    study,
)


@cache
def build_definitions() -> dg.Definitions:
    run_settings, duckdb = RunSettings.configure_at_launch(), DuckDBResource(database=":memory:")
    return dg.Definitions(
        assets=dg.load_assets_from_modules(ASSET_MODULES),
        asset_checks=[freshness.fresh],
        jobs=[jobs.rank_reviews, jobs.refresh_scores, jobs.study_papers, jobs.check_freshness],
        sensors=[sensors.new_and_changed_files, sensors.killed_runs, sensors.history_retention],
        schedules=[schedules.nightly_retraining, schedules.hourly_freshness],
        resources={
            "cache": ArtifactCacheResource(settings=run_settings, duckdb=duckdb),
            "settings": run_settings,
            "duckdb": duckdb,
        },
        # A process per step would cost more than most steps take.
        executor=dg.in_process_executor,
    )
