"""The assets from raw files to the canonical tables."""

from contextlib import suppress
from dataclasses import asdict
from functools import partial

import dagster as dg
import polars as pl

from reviewrank_dagster.core import schemas
from reviewrank_dagster.core.database import scan_parquet
from reviewrank_dagster.core.schemas import COUNT, TEXT, Column, Table
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.defs.dataset_input import (
    build_dataset_input,
    describe_sudden_loss,
    open_temp_database,
    validate_update_modes,
)
from reviewrank_dagster.defs.delivery import clear_destinations
from reviewrank_dagster.defs.resources import ArtifactCacheResource
from reviewrank_dagster.defs.run_outcome import get_outcome
from reviewrank_dagster.defs.specs import build_check_spec, get_asset_arguments
from reviewrank_dagster.defs.status import INGESTION, get_source_version
from reviewrank_dagster.defs.step import AssetEvents, Build, Metadata, Step, build_check_result
from reviewrank_dagster.errors import InputsChangedError, ReviewrankError
from reviewrank_dagster.sources.review_changes import Comparison, compare_reviews
from reviewrank_dagster.storage import additions, input_log, releases, takedown
from reviewrank_dagster.storage.artifact_cache import Artifact
from reviewrank_dagster.storage.data_directory import Dataset

MAX_PROBLEM_SHARE = 0.05
RAW_FILES = Table(
    "raw_files",
    "The files in raw/NAME/ in order of arrival, with a hash of each. Everything else follows from them.",
    (Column("file", TEXT), Column("bytes", COUNT), Column("sha256", TEXT)),
)


def write_file_list(build: Build, dataset: Dataset, hashes: dict[str, str], fingerprint: str) -> Metadata:
    if not hashes:
        raise ReviewrankError(f"{dataset.raw}: the dataset has no files.")
    sizes = [(dataset.raw / name).stat().st_size for name in hashes]
    files = pl.DataFrame({"file": list(hashes), "bytes": sizes, "sha256": list(hashes.values())})
    files.write_parquet(build.get_output_path("raw_files"))
    return {"files": len(sizes), "bytes": sum(sizes), "fingerprint": fingerprint}


@dg.asset(deps=["dataset_files", "sources"], **get_asset_arguments(__name__, INGESTION, "python", RAW_FILES))
def raw_files(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    with cache.open_step(context) as step:
        # Taken before the files are read, so that a change during the run leaves the dataset out of date.
        source_version = get_source_version(step.dataset)
        log = input_log.read_log(step.dataset) if step.is_owner else input_log.InputLog()
        hashes = {entry.path: entry.sha256 for entry in log.entries if entry.path}
        fingerprint = input_log.compute_input_fingerprint(step.dataset, log)
        artifact = step.build("Listing the files", write_file_list, step.dataset, hashes, fingerprint)
        yield from step.report(artifact, source_version=source_version)


def _read_listed_log(build: Build, dataset: Dataset) -> input_log.InputLog:
    """The input log, which must be the one that `raw_files` listed."""
    log = input_log.read_log(dataset)
    if input_log.compute_input_fingerprint(dataset, log) != build.inputs["raw_files"].metadata["fingerprint"]:
        raise InputsChangedError(
            f"{dataset.raw}: the files changed while they were read. Run again once they are fully written."
        )
    return log


def write_canonical_tables(build: Build, dataset: Dataset, reader_settings: ReaderSettings) -> Metadata:
    from reviewrank_dagster.sources.ingest import ingest_dataset

    dataset_input = build_dataset_input(dataset, _read_listed_log(build, dataset))
    try:
        summary = ingest_dataset(
            partial(open_temp_database, dataset, build.connect),
            dataset_input,
            reader_settings,
            build.output_directory,
            build.previous.directory if build.previous else None,
        )
    finally:
        # A file that is being written can also be the cause of a read error.
        _read_listed_log(build, dataset)
    reviews = scan_parquet(build.get_output_path("reviews"))
    counts = reviews.select(votes=pl.coalesce("total_votes", "helpful_votes").sum())
    return summary.to_metadata() | counts.collect().row(0, named=True)


def _build_and_commit(step: Step) -> Artifact:
    """Commits the open provisional add if its files are accepted, and otherwise rolls it back."""
    reader_settings = ReaderSettings.model_validate(
        step.settings.model_dump(include=set(ReaderSettings.model_fields), exclude_unset=True)
    )
    log = input_log.load_log(step.dataset) if step.is_owner else input_log.InputLog()
    try:
        artifact = step.build("Reading the files", write_canonical_tables, step.dataset, reader_settings)
        validate_update_modes(log, artifact.directory)
    except ReviewrankError as error:
        if not isinstance(error, InputsChangedError):
            additions.roll_back_provisional_add(step.dataset, log.transaction)
        raise
    additions.commit_provisional_add(step.dataset, log.transaction)
    return artifact


def _compare_with_release(dataset: Dataset, reviews: Artifact) -> Comparison:
    """A release whose reviews are damaged gives way to the one before it."""
    older_directories = [release.path for release in reversed(releases.list_releases(dataset))]
    for directory in (dataset.published / "current", *older_directories):
        with suppress(pl.exceptions.PolarsError, OSError):
            return compare_reviews(directory, reviews.directory)
    return compare_reviews(None, reviews.directory)


def check_problem_rows(reviews: Artifact) -> dg.AssetCheckResult:
    problem_count, row_count = reviews.metadata["problem_rows"], reviews.metadata["rows"]
    share = problem_count / max(row_count, 1)
    finding = f"{problem_count:,} of {row_count:,} rows ({share:.1%}) could not be read or had an impossible value."
    return build_check_result(
        "few_problem_rows", share <= MAX_PROBLEM_SHARE, finding, asset="problems", share_of_rows=share
    )


def check_loss(step: Step, comparison: Comparison) -> dg.AssetCheckResult:
    finding = describe_sudden_loss(step.dataset, comparison, step.settings.max_loss)
    return build_check_result(
        "no_sudden_loss",
        finding is None,
        finding or "No unexpected loss of reviews or votes.",
        asset="reviews",
        blocking=True,
        **{f"lost_{loss.unit}": max(loss.lost_count, 0) for loss in comparison.losses},
    )


@dg.multi_asset(
    specs=[
        dg.AssetSpec(
            table.name, deps=["raw_files", "settings"], **get_asset_arguments(__name__, INGESTION, "duckdb", table)
        )
        for table in (schemas.REVIEWS, schemas.USERS, schemas.ITEMS, schemas.PROBLEMS)
    ],
    check_specs=[
        build_check_spec("few_problem_rows", "problems", "At most 5% of the input's rows had a problem."),
        build_check_spec(
            "no_sudden_loss",
            "reviews",
            "The input has not lost a large share of the published reviews or votes.",
            blocking=True,
        ),
    ],
)
def reviews(context: dg.AssetExecutionContext, cache: ArtifactCacheResource) -> AssetEvents:
    """Reads the files into the four canonical tables."""
    with cache.open_step(context) as step:
        artifact = _build_and_commit(step)
        comparison = _compare_with_release(step.dataset, artifact)
        counts = asdict(comparison.counts)
        if any(count for name, count in counts.items() if name != "unchanged"):
            get_outcome().review_changes = counts
        loss_check = check_loss(step, comparison)
        if step.is_owner and loss_check.passed and not artifact.metadata["reviews"]:
            # No release can replace the current one, and the takedown must still be complete.
            takedown.unpublish_dataset(step.dataset, artifact)
            clear_destinations(step.dataset, step.settings)
            raise takedown.EmptyDatasetError(step.dataset, artifact)
        checks = [check_problem_rows(artifact), loss_check]
        yield from step.report(artifact, checks, {f"reviews_{name}": count for name, count in counts.items()})
