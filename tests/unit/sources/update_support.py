"""Drives a dataset's input log and merge without Dagster."""

import shutil
import tempfile
from functools import partial
from pathlib import Path

from reviewrank_dagster.core.table_files import scan_whole_table
from reviewrank_dagster.defs.dataset_input import build_dataset_input, open_temp_database, validate_update_modes
from reviewrank_dagster.sources.compaction import write_compacted_file
from reviewrank_dagster.sources.erasure import build_erasures
from reviewrank_dagster.sources.ingest import ingest_dataset
from reviewrank_dagster.storage import additions, input_log, takedown
from reviewrank_dagster.storage.data_directory import DataDirectory
from reviewrank_dagster.storage.dataset_settings import load_dataset_settings


class DatasetDriver:
    def __init__(self, directory):
        self.directory = directory
        self.dataset = DataDirectory.locate(directory / "data").get_dataset("shop")
        self.output_directory = None

    def create_directory(self):
        return Path(tempfile.mkdtemp(dir=self.directory))

    def write_file(self, name, content):
        path = self.directory / "exports" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return path

    def add_file(self, name, content, mode="append", is_provisional=False):
        listing = additions.list_source_path(self.dataset, self.write_file(name, content), mode)
        additions.add_listings(self.dataset, [listing], is_provisional)

    def drop_file(self, name, content):
        (self.dataset.raw / name).parent.mkdir(parents=True, exist_ok=True)
        (self.dataset.raw / name).write_text(content)
        input_log.read_log(self.dataset)

    def _get_arguments(self, log):
        settings, open_database = load_dataset_settings(self.dataset), partial(open_temp_database, self.dataset)
        dataset_input = build_dataset_input(self.dataset, log)
        return open_database, dataset_input, settings, self.create_directory(), self.output_directory

    def ingest(self):
        """Returns the reviews by id. Reuses the staged files of the previous call."""
        log = input_log.read_log(self.dataset)
        arguments = self._get_arguments(log)
        self.summary, self.output_directory = ingest_dataset(*arguments), arguments[3]
        validate_update_modes(log, self.output_directory)
        reviews = self.read_table("reviews").sort("review_id")
        assert reviews["review_id"].is_unique().all() and len(reviews) == self.summary.reviews
        return reviews

    def read_table(self, name):
        return scan_whole_table(self.output_directory / f"{name}.parquet").collect()

    def erase(self, review_ids=(), user_ids=()):
        reviews_path = self.output_directory and self.output_directory / "reviews.parquet"
        erasures = build_erasures(review_ids, user_ids, reviews_path)
        takedown.record_erasures(
            self.dataset,
            [erasure.stored_value for erasure in erasures if erasure.kind == "review"],
            [erasure.stored_value for erasure in erasures if erasure.kind != "review"],
        )

    def compact(self):
        log = input_log.read_log(self.dataset)
        result = write_compacted_file(*self._get_arguments(log))
        fingerprint = input_log.compute_input_fingerprint(self.dataset, log)
        takedown.replace_stored_copies(self.dataset, result.path, result.absorbed_entry_ids, fingerprint)
        return result

    def copy_without_timestamps(self):
        """Continues with a copy of raw/ alone, written in reverse name order."""
        dataset = DataDirectory.locate(self.create_directory()).get_dataset("shop")
        for path in sorted(filter(Path.is_file, self.dataset.raw.rglob("*")), reverse=True):
            target = dataset.raw / path.relative_to(self.dataset.raw)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        self.dataset, self.output_directory = dataset, None
