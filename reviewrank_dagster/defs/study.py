"""The assets that rerun the two papers' experiments: one per experiment, and one for the page."""

from importlib.metadata import version
from typing import Any

import dagster as dg
import polars as pl

from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.schemas import METRICS, TEXT_KEY, Table
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.defs.features import FEATURE_INPUTS, open_feature_reader
from reviewrank_dagster.defs.metadata import get_page_url
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.specs import get_asset_arguments
from reviewrank_dagster.defs.status import STUDY
from reviewrank_dagster.defs.step import AssetEvents, Build, Metadata
from reviewrank_dagster.storage import releases, studies
from reviewrank_dagster.study import report
from reviewrank_dagster.study.experiments import EXPERIMENTS, PAPERS, Experiment, ExperimentContext
from reviewrank_dagster.study.results import ExperimentResult

PAGE_FILE = "study.html"
COMMON_DEPENDENCIES = ("reviews", *FEATURE_INPUTS, "partitions", "settings")
STUDY_REPORT = Table(
    "study_report", "Every experiment on one HTML page, and their figures for `metrics`.", METRICS.columns
)


def run_experiment(
    build: Build, experiment: Experiment, partition: Partition, setting_values: dict[str, Any]
) -> Metadata:
    settings, input_directories = (
        Settings(**setting_values),
        {name: build.inputs[name].directory for name in experiment.dependencies},
    )
    with build.open_database() as db:
        reader = open_feature_reader(build.inputs, "reviews")
        result = experiment.run(
            ExperimentContext(reader, partition, settings, db, input_directories, build.output_directory)
        )
    result.save(build.output_directory)
    rows = [(partition.key, *row) for row in result.metric_rows]
    pl.DataFrame(rows, schema=METRICS.schema, orient="row").write_parquet(build.get_output_path(experiment.name))
    warning = {"Synthetic data": report.SYNTHETIC_WARNING} if settings.synthetic else {}
    return {"skipped": bool(result.skipped), "markdown": {experiment.name: warning | result.to_markdown()}}


def define_experiment_asset(experiment: Experiment) -> dg.AssetsDefinition:
    paper = PAPERS[experiment.paper]
    table = Table(experiment.name, f"{paper}. {experiment.description}", METRICS.columns)

    @dg.asset(
        name=experiment.name,
        deps=[*experiment.dependencies, *COMMON_DEPENDENCIES],
        **get_asset_arguments(__name__, STUDY, "scikitlearn", table),
    )
    def experiment_asset(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
        with cache.open_step(context, per_partition=True) as step:
            values = step.settings.select_values("synthetic", *experiment.setting_names)
            yield from step.report(
                step.build(
                    f"{paper}: {experiment.title.lower()}", run_experiment, experiment, step.get_partition(), values
                )
            )

    return experiment_asset


experiment_assets = [define_experiment_asset(experiment) for experiment in EXPERIMENTS]


def write_study_report(build: Build, partition: Partition, is_synthetic: bool, package_version: str) -> Metadata:
    artifacts = [build.inputs[experiment.name] for experiment in EXPERIMENTS]
    results = {artifact.name: ExperimentResult.load(artifact.directory) for artifact in artifacts}
    pl.concat(artifact.scan() for artifact in artifacts).sink_parquet(build.get_output_path("study_report"))
    page = report.render_study(partition, results, is_synthetic, package_version)
    (build.output_directory / PAGE_FILE).write_text(page, encoding="utf-8")
    covered_reviews = open_feature_reader(build.inputs).read_partition(partition, ["review_id", TEXT_KEY])
    covered_reviews.drop("item_id").write_parquet(build.get_output_path("covered"))
    summary = report.build_summary(results, is_synthetic)
    return {
        "summary": summary,
        "markdown": {
            "study_report": {
                "In short": "\n\n".join([*summary, report.PROTOCOL_DESCRIPTION]),
                "Claims": report.format_claims(results),
            }
        },
    }


@dg.asset(
    deps=[*(experiment.name for experiment in EXPERIMENTS), *COMMON_DEPENDENCIES],
    **get_asset_arguments(__name__, STUDY, "html", STUDY_REPORT),
)
def study_report(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context, per_partition=True) as step:
        dataset, key = step.dataset, step.run.partition_key
        artifact = step.build(
            "Writing the study",
            write_study_report,
            step.get_partition(),
            step.settings.synthetic,
            version("reviewrank"),
        )
        studies.record_coverage(dataset, key, step.inputs["reviews"].key, artifact.get_path("covered"))
        step.publish_file(artifact.path, releases.get_metrics_path(dataset, key, "study"))
        step.publish_file(artifact.directory / PAGE_FILE, releases.get_study_path(dataset, key))
        yield from step.report(
            artifact, metadata={"study": dg.MetadataValue.url(get_page_url("studies", dataset.name, key))}
        )
