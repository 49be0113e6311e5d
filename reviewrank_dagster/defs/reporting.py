"""The asset that writes a partition's HTML report."""

import dagster as dg

from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.defs.features import FEATURE_INPUTS, open_feature_reader
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import get_asset_arguments
from reviewrank_dagster.defs.status import SERVING
from reviewrank_dagster.defs.step import AssetEvents, Build, Metadata
from reviewrank_dagster.report.markdown import format_table
from reviewrank_dagster.storage import registry, releases
from reviewrank_dagster.storage.data_directory import Dataset

PAGE_FILE = "report.html"


def write_report(
    build: Build, dataset: Dataset, partition: Partition, segments: list[Partition], is_rejected: bool
) -> Metadata:
    from reviewrank_dagster.ranking.state import load_calibration
    from reviewrank_dagster.report.assembly import assemble_report
    from reviewrank_dagster.report.context import ReportContext

    release = build.inputs["release"]
    record, metrics = releases.ReleaseRecord(**release.metadata["record"]), None
    if record.model.dataset == dataset.name:
        metrics = scan_parquet(registry.get_model_paths(dataset, record.model)[0] / "metrics.parquet").collect()
    page = assemble_report(
        ReportContext(
            partition=partition,
            release_directory=release.directory,
            feature_reader=open_feature_reader(build.inputs),
            model=record.model.model_dump(exclude_none=True),
            metrics=metrics,
            is_rejected=is_rejected,
            is_synthetic=record.synthetic,
            segments=segments,
            pick_rules=load_calibration(release.directory).rules,
        )
    )
    (build.output_directory / PAGE_FILE).write_text(page.html, encoding="utf-8")
    table = page.segment_table
    tables = {table.title.lower().replace(" ", "_"): format_table(table.header, table.rows)} if table else {}
    return {
        "items": page.item_count,
        "items_shown": page.included_item_count,
        "changed_picks": page.changed_pick_count,
        "doubtful_picks": page.doubtful_pick_count,
        "bytes": len(page.html.encode()),
        "markdown": {"report": tables},
    }


@dg.asset(
    deps=["release", *FEATURE_INPUTS, "partitions", "published_model"], **get_asset_arguments(__name__, SERVING, "html")
)
def report(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """One HTML page that opens offline: the verdict, each item's picks, and a queue of picks to check."""
    with cache.open_step(context, per_partition=True) as step:
        dataset, partition = step.dataset, step.get_partition()
        scopes = step.get_input("partitions").scan().select("city", "category").collect().rows()
        segments = [Partition(dataset.name, *scope) for scope in scopes if partition.is_dataset_level]
        decision = registry.read_registry(dataset).decisions.get(step.run.dataset_key)
        is_rejected = bool(decision and not decision.accepted and not decision.expected)
        artifact = step.build("Writing the report", write_report, dataset, partition, segments, is_rejected)
        step.publish_file(artifact.directory / PAGE_FILE, releases.get_report_path(dataset, partition.key))
        yield from step.report(artifact)
