"""The jobs."""

from typing import Any

import dagster as dg

from reviewrank_dagster.defs.freshness import fresh
from reviewrank_dagster.defs.status import JOB_GROUPS, RANK_JOB, REFRESH_JOB, STUDY_JOB


def _define_job(name: str, description: str) -> Any:
    selection = dg.AssetSelection.groups(*JOB_GROUPS[name]) - dg.AssetSelection.checks(fresh)
    return dg.define_asset_job(name, selection, description=description)


rank_reviews = _define_job(RANK_JOB, "Everything from raw files to recommendations, with retraining.")
refresh_scores = _define_job(REFRESH_JOB, "Scores and recommends with the published model, without retraining.")
study_papers = _define_job(STUDY_JOB, "Reruns both papers' experiments. Publishes no model.")
check_freshness = dg.define_asset_job(
    "check_freshness",
    dg.AssetSelection.checks(fresh),
    description="Checks that recommendations keep up with the files.",
)
