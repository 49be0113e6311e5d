"""The asset that validates a run's settings."""

import dagster as dg

from reviewrank_dagster.core.settings.pipeline import PipelineSettings
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import get_asset_arguments
from reviewrank_dagster.defs.status import INGESTION
from reviewrank_dagster.storage.files import compute_fingerprint


@dg.asset(deps=["dataset_toml"], **get_asset_arguments(__name__, INGESTION, "python"))
def settings(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> dg.MaterializeResult:
    """The settings of this run: dataset.toml, with the launchpad's overrides."""
    with cache.open_step(context) as step:
        values, metadata = step.run.settings, {"overridden": ", ".join(step.run.overrides) or "nothing"}
        if ignored_names := ", ".join(step.run.ignored_overrides):
            metadata["ignored"] = (
                f"{ignored_names}: these decide the whole dataset. Set them on {step.run.dataset_key}."
            )
            context.log.warning(f"Ignored {metadata['ignored']}")
        return dg.MaterializeResult(
            # The other settings name reviews, authors and servers.
            metadata=values.model_dump(include=set(PipelineSettings.model_fields), exclude_none=True) | metadata,
            data_version=dg.DataVersion(compute_fingerprint(values.model_dump(mode="json", exclude={"max_loss"}))),
        )
