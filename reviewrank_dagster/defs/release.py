"""The one asset that switches the current release."""

import dagster as dg

from reviewrank_dagster.core.links import link_file
from reviewrank_dagster.core.table_files import list_segment_paths
from reviewrank_dagster.defs.alerts import send_alert
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.serving import RELEASED_ASSETS, describe_ranking
from reviewrank_dagster.defs.specs import get_asset_arguments
from reviewrank_dagster.defs.status import SERVING
from reviewrank_dagster.defs.step import AssetEvents, Build, Metadata, Step
from reviewrank_dagster.storage import releases, studies, takedown
from reviewrank_dagster.storage.artifact_cache import Artifact, prune_artifacts
from reviewrank_dagster.storage.partition_state import list_referenced_directories
from reviewrank_dagster.storage.views import refresh_views


def link_tables(build: Build, is_synthetic: bool) -> Metadata:
    for name, stored_names in RELEASED_ASSETS.items():
        for table_name, stored_name in stored_names.items():
            link_file(build.inputs[name].get_path(table_name), build.get_output_path(stored_name))
    reviews = build.inputs["reviews"]
    for path in list_segment_paths(reviews.path):
        link_file(path, build.output_directory / path.name)
    # The next run's loss guard reads it.
    link_file(reviews.get_path("lineage"), build.get_output_path("lineage"))
    record = releases.ReleaseRecord(inputs=reviews.key, synthetic=is_synthetic, **describe_ranking(build.inputs))
    return {"record": record.model_dump(mode="json"), "scored_reviews": record.scored_reviews, "items": record.items}


def _publish(step: Step, artifact: Artifact) -> releases.Release:
    dataset, previous = step.dataset, releases.find_current_release(step.dataset)
    if previous and previous.record.key == artifact.key:
        return previous
    record = releases.ReleaseRecord(**artifact.metadata["record"] | {"key": artifact.key})
    if not previous or releases.has_removed_reviews(
        Artifact(previous.path, "reviews").scan(), artifact.scan("reviews")
    ):
        for report in dataset.published.glob("reports/*.html"):
            report.unlink(missing_ok=True)
    release = releases.publish_release(dataset, artifact.directory, record)
    counts = {"scored_reviews": record.scored_reviews, "items": record.items}
    message = f"Release {release.path.name}: {record.scored_reviews:,} reviews of {record.items:,} items."
    send_alert(
        "release published",
        message,
        step.run.partition_key,
        step.context.run.run_id,
        {"release": release.path.name, **counts},
    )
    return release


@dg.asset(deps=["settings", *RELEASED_ASSETS], **get_asset_arguments(__name__, SERVING, "parquet"))
def release(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """Publishes the tables together, by switching the link published/NAME/current. Then prunes the cache."""
    with cache.open_step(context) as step:
        artifact = step.build("Assembling the release", link_tables, step.settings.synthetic)
        dataset = step.dataset
        if step.is_owner:
            _publish(step, artifact)
            reviews = step.inputs["reviews"]
            takedown.delete_outdated_releases(dataset)
            studies.withdraw_outdated(dataset, reviews.key, reviews.scan())
            prune_artifacts(
                dataset, {"reviews": reviews.key}, list_referenced_directories(dataset) | {artifact.directory}
            )
            refresh_views(dataset.data_directory)
        metadata = {
            "release": releases.get_current_release(dataset).path.name,
            "path": dg.MetadataValue.path(dataset.published / "current"),
        }
        yield from step.report(artifact, metadata=metadata)
