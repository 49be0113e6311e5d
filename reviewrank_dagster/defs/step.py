"""One asset's access to its declared inputs and to the cache."""

import dataclasses
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate

import dagster as dg
from pydantic import BaseModel

from reviewrank_dagster.core import database
from reviewrank_dagster.core.links import link_file
from reviewrank_dagster.core.partitions import Partition
from reviewrank_dagster.core.records import STARTER_NAME, ModelSelection
from reviewrank_dagster.core.resource_limits import release_free_memory
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.defs import metadata as asset_metadata
from reviewrank_dagster.defs.alerts import send_alert
from reviewrank_dagster.defs.partition_run import PartitionRun
from reviewrank_dagster.defs.run_outcome import get_outcome
from reviewrank_dagster.defs.status import select_output_overrides
from reviewrank_dagster.errors import CheckFailedError, ReviewrankError
from reviewrank_dagster.storage import artifact_cache, registry
from reviewrank_dagster.storage.artifact_cache import Artifact, ArtifactRecord
from reviewrank_dagster.storage.data_directory import Dataset
from reviewrank_dagster.storage.files import compute_fingerprint, write_json
from reviewrank_dagster.storage.manifest import FileEntry
from reviewrank_dagster.storage.partition_state import AssetState

progress = logging.getLogger("reviewrank.progress")
# Dependencies that are not passed to a build function whole. A step passes on the values that it needs from them.
PARAMETER_ASSETS = {"dataset_files", "dataset_toml", "sources", "settings", "partitions", "published_model"}

Metadata = dict[str, Any]
AssetEvents = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


@dataclass(frozen=True)
class Build:
    """What a build function gets besides its parameters."""

    output_directory: Path
    # The asset's declared dependencies, by name.
    inputs: Mapping[str, Artifact]
    # The latest output of the same code, for incremental work. It is not part of the cache key.
    previous: Artifact | None
    temp_directory: Path
    connect: database.Connect

    def get_output_path(self, table_name: str) -> Path:
        return self.output_directory / f"{table_name}.parquet"

    @contextmanager
    def open_database(self) -> Iterator[database.Connection]:
        with database.open_connection(self.temp_directory, self.connect) as db:
            yield db


def _serialize_parameter(value: object) -> object:
    """A parameter's contribution to the cache key. Paths are left out of it, so that a data directory can move."""
    match value:
        case Artifact():
            return value.key
        case Dataset():
            return value.name
        case BaseModel():
            return value.model_dump(mode="json")
        case Mapping():
            return {name: _serialize_parameter(item) for name, item in value.items()}
        case list() | tuple():
            return [_serialize_parameter(item) for item in value]
        case _ if dataclasses.is_dataclass(value):
            return _serialize_parameter(vars(value))
    return value


def merge_lineage(inputs: Mapping[str, Artifact]) -> dict[str, str]:
    """Refuses inputs that derive from different versions of one step, as their rows would not be aligned."""
    lineage: dict[str, str] = {}
    for name, artifact in inputs.items():
        for step_name, key in artifact.record.lineage.items():
            if lineage.setdefault(step_name, key) != key:
                raise ReviewrankError(
                    f"`{name}` and another input were built from different versions of `{step_name}`. "
                    "Materialize the upstream assets too."
                )
    return lineage


class Step:
    """Unless `per_partition`, the asset is built once per dataset, and a city's run only reports its slice."""

    def __init__(
        self, context: dg.AssetExecutionContext, run: PartitionRun, connect: database.Connect, per_partition: bool
    ) -> None:
        self.context, self.run, self.dataset, self._connect = context, run, run.dataset, connect
        self._specs = list(context.assets_def.specs)
        self.name, self._per_partition = self._specs[0].key.path[0], per_partition
        # Whether this run builds the asset and may publish it.
        self.is_owner = per_partition or run.is_dataset_level
        own_names = {spec.key.path[0] for spec in self._specs}
        self._dependencies = {dep.asset_key.path[0] for spec in self._specs for dep in spec.deps} - own_names
        self._published_files: dict[str, FileEntry] = {}

    def _require_dependency(self, name: str) -> None:
        if name not in self._dependencies:
            raise dg.DagsterInvariantViolationError(f"`{self.name}` reads `{name}`, which is not among its deps.")

    def _find_state(self, name: str) -> AssetState | None:
        if state := self.run.read_state().assets.get(name):
            return state
        state = self.run.read_state(self.run.dataset_key).assets.get(name)
        return state if state and state.is_shared else None

    def _load_artifact(self, name: str) -> Artifact:
        state = self._find_state(name)
        if not state or not (artifact := Artifact(self.dataset.cache / state.directory, name)).is_intact:
            raise ReviewrankError(f"`{name}` has no intact output for {self.run.partition_key}. Materialize it first.")
        return artifact

    def get_input(self, name: str) -> Artifact:
        self._require_dependency(name)
        return self._load_artifact(name)

    @cached_property
    def inputs(self) -> dict[str, Artifact]:
        return {name: self.get_input(name) for name in sorted(self._dependencies - PARAMETER_ASSETS)}

    @property
    def settings(self) -> Settings:
        self._require_dependency("settings")
        return self.run.settings

    def get_partition(self) -> Partition:
        self._require_dependency("partitions")
        return self._resolve_partition()

    def _resolve_partition(self) -> Partition:
        if self.run.is_dataset_level:
            return Partition(self.dataset.name)
        partitions = self._load_artifact("partitions")
        for city, category in (
            partitions.scan().filter(partition=self.run.partition_key).select("city", "category").collect().rows()
        ):
            return Partition(self.dataset.name, city, category)
        known_keys = ", ".join(partitions.metadata["keys"])
        raise ReviewrankError(
            f"{self.run.partition_key} is not a partition of {self.dataset.name!r}. Partitions: {known_keys}."
        )

    def select_models(self) -> ModelSelection:
        self._require_dependency("published_model")
        if not self.run.is_dataset_level:
            # This run may have put a model into service. The dataset's partition scores with it.
            self.run.update_dataset_partition()
        return registry.select_models(self.dataset, self.settings.model_from)

    def build[**Parameters](
        self,
        activity: str,
        function: Callable[Concatenate[Build, Parameters], Metadata],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Artifact:
        """Calls `function` unless the cache has its output for the same code, inputs and parameters."""
        if not self.is_owner:
            return self._load_artifact(self.name)
        code_version, lineage = str(self._specs[0].code_version), merge_lineage(self.inputs)
        key = compute_fingerprint(
            self.name, self.run.partition_key, code_version, _serialize_parameter([self.inputs, args, kwargs])
        )
        step_directory = artifact_cache.get_step_directory(self.dataset, self.run.partition_key, self.name)
        if (artifact := Artifact(step_directory / key, self.name)).is_intact:
            return artifact
        activity = activity if self.run.is_dataset_level else f"{activity}: {self.run.partition_key}"
        progress.info(activity)
        start_time, previous = time.perf_counter(), artifact_cache.find_previous_artifact(step_directory, code_version)
        with (
            self.dataset.data_directory.write_directory_atomically(artifact.directory) as output_directory,
            self.dataset.data_directory.create_temp_directory() as temp_directory,
        ):
            metadata = function(
                Build(output_directory, self.inputs, previous, temp_directory, self._connect), *args, **kwargs
            )
            for spec in self._specs:
                if table := asset_metadata.get_declared_table(spec):
                    table.validate(output_directory / f"{table.name}.parquet")
            seconds = time.perf_counter() - start_time
            record = ArtifactRecord(
                metadata=metadata, seconds=seconds, code_version=code_version, lineage=lineage | {self.name: key}
            )
            write_json(output_directory / artifact_cache.RECORD_FILE, record)
        release_free_memory()
        progress.info(activity, extra={"seconds": seconds})
        if self.run.is_dataset_level:
            get_outcome().built[self.name] = metadata
        return Artifact(artifact.directory, self.name, is_reused=False)

    def publish_file(self, source: Path, target: Path) -> None:
        """Links a cached file to `target`, under published/. Losing it makes the asset outdated."""
        entry = self._published_files[target.relative_to(self.dataset.published).as_posix()] = FileEntry.from_file(
            source
        )
        if not (target.exists() and target.samefile(source) and entry.matches(target)):
            with self.dataset.data_directory.write_atomically(target) as temp_path:
                link_file(source, temp_path)

    def _record_state(self, artifact: Artifact, source_version: str | None) -> None:
        if not source_version:
            versions = {state.source_version if state else None for state in map(self._find_state, self.inputs)}
            source_version = versions.pop() if len(versions) == 1 else None
        state = self.run.read_state()
        for spec in self._specs:
            state.assets[spec.key.path[0]] = AssetState(
                directory=artifact.directory.relative_to(self.dataset.cache).as_posix(),
                group=str(spec.group_name),
                is_shared=not self._per_partition,
                source_version=source_version,
                overrides=select_output_overrides(self.run.overrides),
                published_files=self._published_files,
            )
        self.run.write_state(state)

    def report_checks(self, checks: Sequence[dg.AssetCheckResult], is_new: bool) -> Iterator[dg.AssetCheckResult]:
        """A failed check of severity ERROR fails the step with its finding. A warning is sent once, when `is_new`."""
        for check in sorted(checks, key=lambda check: check.severity == dg.AssetCheckSeverity.ERROR):
            yield check
            if not check.passed:
                finding, is_blocking = (
                    str(check.metadata["finding"].value),
                    check.severity == dg.AssetCheckSeverity.ERROR,
                )
                if is_blocking or is_new:
                    send_alert(
                        f"check {check.check_name} failed", finding, self.run.partition_key, self.context.run.run_id
                    )
                if is_blocking:
                    raise CheckFailedError(finding)
                if self.is_owner:
                    get_outcome().warnings.append(f"{self.run.partition_key}: {finding}")

    def describe_run(self) -> dict[str, str]:
        """The model in service and the settings used, for a materialization's metadata."""
        settings, version = self.run.settings, registry.read_registry(self.dataset).version
        values = settings.model_dump(include={"picks_per_side", "trees", "max_training_reviews", *self.run.overrides})
        fallback = f"borrowed from {settings.model_from}" if settings.model_from else STARTER_NAME
        return {
            "model_in_service": fallback if version is None else f"{self.dataset.name} v{version}",
            "settings": ", ".join(f"{name} = {value}" for name, value in values.items()),
        }

    def _find_slice(self) -> asset_metadata.Slice | None:
        if self.is_owner or self.name not in asset_metadata.SLICED_STEPS:
            return None
        partition, reviews = self._resolve_partition(), self._load_artifact("reviews")
        item_ids = reviews.scan("items").filter(partition.build_filter()).select("item_id").collect().to_series()
        return asset_metadata.Slice(partition, item_ids, reviews)

    def report(
        self,
        artifact: Artifact,
        checks: Sequence[dg.AssetCheckResult] = (),
        metadata: Mapping[str, Any] | None = None,
        source_version: str | None = None,
    ) -> AssetEvents:
        """Yields the materializations and checks, and makes `artifact` what downstream assets read."""
        if any(not check.passed and check.severity == dg.AssetCheckSeverity.ERROR for check in checks):
            yield from self.report_checks(checks, not artifact.is_reused)
        if self.is_owner:
            self._record_state(artifact, source_version)
        partition_slice = self._find_slice()
        for spec in self._specs:
            view = dataclasses.replace(artifact, name=spec.key.path[0])
            # MaterializeResult's own metadata would be stored a second time, with the step's output event.
            values = (
                asset_metadata.describe_artifact(self.run, view, partition_slice)
                | self.describe_run()
                | dict(metadata or {})
            )
            self.context.add_asset_metadata(values, asset_key=spec.key)
            yield dg.MaterializeResult(spec.key, data_version=dg.DataVersion(artifact.key))
        yield from self.report_checks(checks, not artifact.is_reused)


def build_check_result(
    name: str, passed: bool, finding: str, *, asset: str | None = None, blocking: bool = False, **figures: float
) -> dg.AssetCheckResult:
    """`finding` reaches Dagster's history and the webhook, so it must not quote a cell value."""
    return dg.AssetCheckResult(
        passed=passed,
        check_name=name,
        asset_key=asset,
        severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        metadata={"finding": dg.MetadataValue.text(finding), **figures},
    )
