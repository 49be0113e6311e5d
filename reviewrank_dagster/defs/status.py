"""Decides what is out of date from stored state alone: it reads no table and does not import Dagster."""

from collections.abc import Collection, Mapping
from functools import cached_property

from reviewrank_dagster.core.partitions import get_dataset_partition_key
from reviewrank_dagster.core.settings.dataset import Settings
from reviewrank_dagster.core.settings.reader import ReaderSettings
from reviewrank_dagster.defs.code_versions import get_code_version, get_product_version
from reviewrank_dagster.errors import ReviewrankError
from reviewrank_dagster.storage import input_log, registry, releases
from reviewrank_dagster.storage.artifact_cache import Artifact
from reviewrank_dagster.storage.data_directory import DataDirectory, Dataset
from reviewrank_dagster.storage.dataset_settings import load_dataset_settings
from reviewrank_dagster.storage.files import compute_fingerprint
from reviewrank_dagster.storage.partition_state import read_partition_state

INGESTION, FEATURES, TRAINING, SERVING, STUDY = "ingestion", "features", "training", "serving", "study"
RANK_JOB, REFRESH_JOB, STUDY_JOB = "rank_reviews", "refresh_scores", "study_papers"
JOB_GROUPS = {
    RANK_JOB: (INGESTION, FEATURES, TRAINING, SERVING),
    REFRESH_JOB: (INGESTION, FEATURES, SERVING),
    STUDY_JOB: (INGESTION, FEATURES, STUDY),
}
RETRAINING_VOTE_SHARE = 0.05
# A takedown must not wait for training, so exclusions are not among these.
TRAINING_SETTINGS = {"trees", "max_training_reviews", *ReaderSettings.model_fields} - {
    "exclude_reviews",
    "exclude_users",
}
# These overrides permit something once, and do not change what is computed.
PERMISSION_OVERRIDES = ("max_loss", "retrain")

Overrides = Mapping[str, bool | int | float]


def get_source_version(dataset: Dataset) -> str:
    """Changes with the dataset's files, its settings, and the product's code."""
    return compute_fingerprint(input_log.get_input_stats(dataset), get_product_version())


def get_training_version(settings: Settings) -> str:
    values = settings.model_dump(mode="json", include=TRAINING_SETTINGS)
    return compute_fingerprint(values, get_code_version("defs.features", "defs.training"))


def select_output_overrides(overrides: Overrides) -> dict[str, bool | int | float]:
    return {name: value for name, value in overrides.items() if name not in PERMISSION_OVERRIDES}


def sort_by_model_dependency(data_directory: DataDirectory, names: list[str]) -> list[str]:
    """Datasets that borrow a model come after those that may lend one."""

    def is_borrower(name: str) -> bool:
        try:
            return load_dataset_settings(data_directory.get_dataset(name)).model_from is not None
        except ReviewrankError:
            return False  # Its own run reports the error.

    return sorted(names, key=is_borrower)


class DatasetStatus:
    """A snapshot: create another after a run. Unreadable settings count as out of date, so that a run reports them."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.partition_key = dataset, get_dataset_partition_key(dataset.name)
        self._state = read_partition_state(dataset, self.partition_key)
        self._registry = registry.read_registry(dataset)

    @cached_property
    def source_version(self) -> str:
        return get_source_version(self.dataset)

    @cached_property
    def settings(self) -> Settings | None:
        try:
            return load_dataset_settings(self.dataset)
        except ReviewrankError:
            return None

    @cached_property
    def _reviews(self) -> Artifact | None:
        return self._state.find_artifact(self.dataset, "reviews")

    @cached_property
    def release(self) -> releases.Release | None:
        return releases.find_current_release(self.dataset)

    def list_partition_keys(self) -> list[str]:
        """The dataset's own key first."""
        partitions = self._state.find_artifact(self.dataset, "partitions")
        return partitions.metadata["keys"] if partitions else [self.partition_key]

    def _has_damage(self, partition_key: str, groups: Collection[str]) -> bool:
        assets = [
            asset
            for asset in read_partition_state(self.dataset, partition_key).assets.values()
            if asset.group in groups
        ]
        # Artifacts of an earlier source version are pruned, which is not damage.
        directories = {asset.directory for asset in assets if asset.source_version == self.source_version}
        published_files = (entry for asset in assets for entry in asset.published_files.items())
        return not (
            all(Artifact(self.dataset.cache / directory, "").is_intact for directory in directories)
            and all(entry.matches(self.dataset.published / name) for name, entry in published_files)
        )

    def is_materialized(
        self, asset_name: str, partition_key: str | None = None, overrides: Overrides | None = None
    ) -> bool:
        """Whether the asset reflects the current source version and, if they are given, `overrides`."""
        state = read_partition_state(self.dataset, partition_key) if partition_key else self._state
        asset = state.assets.get(asset_name)
        is_current = asset is not None and asset.source_version == self.source_version
        return bool(
            asset and is_current and (overrides is None or asset.overrides == select_output_overrides(overrides))
        )

    @cached_property
    def is_prepared(self) -> bool:
        is_current = self.is_materialized("features") and self.is_materialized("partitions")
        return is_current and not self._has_damage(self.partition_key, (INGESTION, FEATURES))

    @cached_property
    def is_released(self) -> bool:
        """Whether the serving assets are intact, and reflect the files, settings and code."""
        return (
            self.is_materialized("release")
            and self.is_prepared
            and not self._has_damage(self.partition_key, (SERVING,))
        )

    @cached_property
    def is_published(self) -> bool:
        """Whether the current release is intact, and reflects the files, settings, code and models in service."""
        if not (self.settings and self.release and self.is_released):
            return False
        try:
            selection = registry.select_models(self.dataset, self.settings.model_from)
        except ReviewrankError:
            return False
        artifact = self._state.find_artifact(self.dataset, "release")
        is_current = artifact and (self.release.record.key, self.release.record.model) == (artifact.key, selection)
        return bool(is_current)

    def is_report_current(self, partition_key: str, overrides: Overrides | None = None) -> bool:
        if not (self.release and self.is_published and self.is_materialized("report", partition_key, overrides)):
            return False
        report = read_partition_state(self.dataset, partition_key).find_artifact(self.dataset, "report")
        is_same_release = report is not None and report.record.lineage.get("release") == self.release.record.key
        return is_same_release and not self._has_damage(partition_key, (SERVING,))

    def is_study_current(self, partition_key: str, overrides: Overrides) -> bool:
        is_current = self.is_materialized("study_report", partition_key, overrides)
        return is_current and not self._has_damage(partition_key, (STUDY,))

    @cached_property
    def needs_first_model(self) -> bool:
        """Whether scoring should wait for training: nothing was tried yet, or the model in service is unusable."""
        version = self._registry.version
        if version is not None and registry.find_damage(self.dataset, version):
            return True
        return self.partition_key not in self._registry.decisions and not self._registry.is_pinned

    @cached_property
    def is_training_due(self) -> bool:
        """Judges votes by the last ingested reviews."""
        if self.needs_first_model or not self.settings:
            return self.needs_first_model
        if self._registry.is_pinned:
            return False
        decision = self._registry.decisions[self.partition_key]
        if decision.training_version != get_training_version(self.settings) or self._has_damage(
            self.partition_key, (TRAINING,)
        ):
            return True
        if not self._reviews or self._reviews.key == decision.reviews_key:
            return False
        changed_vote_count = abs(self._reviews.metadata["votes"] - decision.vote_count)
        is_starter_serving = self._registry.version is None and changed_vote_count > 0
        return is_starter_serving or changed_vote_count >= max(1, RETRAINING_VOTE_SHARE * decision.vote_count)

    @cached_property
    def _local_model_keys(self) -> set[str]:
        version = self._registry.version
        return set() if version is None else set(registry.list_local_models(self.dataset, version))

    def is_local_training_due(self, partition_key: str) -> bool:
        """A city or category is retrained after each training of its dataset."""
        decision, parent = (self._registry.decisions.get(key) for key in (partition_key, self.partition_key))
        if not decision or not parent or self._has_damage(partition_key, (TRAINING,)):
            return True
        if self._registry.is_pinned:
            return False
        is_lost = decision.accepted and partition_key not in self._local_model_keys
        return is_lost or decision.dataset_candidate != parent.candidate
