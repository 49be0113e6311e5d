"""Random sequences of operations on a dataset agree with an in-memory model of it."""

import os
import random
from contextlib import suppress
from copy import deepcopy
from functools import partial
from itertools import count

import pytest
from text_search import find_files_containing
from update_support import DatasetDriver

from reviewrank_dagster.storage import additions, input_log, takedown

REVIEW_IDS = [f"r{number}" for number in range(11, 19)]
OPERATIONS = ("add", "add", "update", "update", "replace", "replace", "erase", "compact", "copy", "kill", "drop")
# Set to a higher number to search more sequences.
SEEDS = range(int(os.environ.get("UPDATE_SEQUENCE_COUNT", "2")))


class DatasetModel:
    def __init__(self):
        self.reviews, self.source_review_ids, self.rejected_ids, self.erased_ids = {}, {}, set(), set()

    def add_rows(self, source, rows, is_replacement=False):
        known_ids = self.source_review_ids.setdefault(source, set())
        for review_id in known_ids - rows.keys() if is_replacement else ():
            known_ids.remove(review_id)
            self.reviews.pop(review_id, None)
        known_ids.update(rows)
        self.reviews |= rows

    def list_rows(self):
        withdrawn_ids = self.rejected_ids | self.erased_ids
        return sorted((review_id, *row) for review_id, row in self.reviews.items() if review_id not in withdrawn_ids)

    def compact(self):
        self.reviews = {review_id: (text, votes) for review_id, text, votes in self.list_rows()}


class SimulatedKill(BaseException):
    pass


def run_until_kill(function, operation_count, monkeypatch):
    """Fails every rename and deletion from number `operation_count` on, so that no cleanup happens either."""
    counter = count()

    def wrap(operation):
        def run_operation(*arguments, **options):
            if next(counter) >= operation_count:
                raise SimulatedKill
            return operation(*arguments, **options)

        return run_operation

    with monkeypatch.context() as patch, suppress(SimulatedKill):
        for name in ("rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, wrap(getattr(os, name)))
        function()


def format_rows(rows):
    lines = (f"{review_id},item,author-{review_id},{text},{votes}\n" for review_id, (text, votes) in rows.items())
    return "review_id,item_id,user_id,text,helpful_votes\n" + "".join(lines)


def get_rows(driver):
    return driver.ingest().select("review_id", "text", "helpful_votes").rows()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_sequence_agrees_with_the_model(tmp_path, monkeypatch, seed):
    generator, driver, model = random.Random(seed), DatasetDriver(tmp_path), DatasetModel()
    driver.add_file("first.csv", format_rows(first_rows := {"r10": ("Text r10 first.", 0)}))
    model.add_rows("first.csv", first_rows)
    for step, operation in enumerate(generator.sample(OPERATIONS, len(OPERATIONS)), start=1):
        source, review_ids = generator.choice(["a.csv", "b.csv"]), generator.sample(REVIEW_IDS, 4)
        rows = {review_id: (f"Text {review_id} of step {step}.", step) for review_id in review_ids}
        if operation in ("add", "replace"):
            driver.add_file(source, format_rows(rows), "append" if operation == "add" else "replace")
            model.add_rows(source, rows, operation == "replace")
        elif operation == "drop":
            driver.drop_file("dropped.csv", format_rows(rows))
            model.add_rows("dropped.csv", rows)
        elif operation == "update":
            voted_id, rejected_id = review_ids[:2]
            lines = f"{voted_id},{100 + step},\n{rejected_id},,rejected\n"
            driver.add_file("updates.csv", f"review_id,helpful_votes,review_status\n{lines}")
            model.rejected_ids.add(rejected_id)
            if voted_id in model.reviews:
                model.reviews[voted_id] = (model.reviews[voted_id][0], 100 + step)
        elif operation == "erase":
            driver.erase(review_ids[:1], [f"author-{review_ids[1]}"])
            model.erased_ids |= set(review_ids[:2])
        elif operation == "compact":
            driver.compact()
            model.compact()
        elif operation == "copy":
            driver.copy_without_timestamps()
        else:
            changed_model, entry_count = deepcopy(model), len(input_log.read_log(driver.dataset).entries)
            changed_model.add_rows(source, rows, is_replacement=True)
            arguments = source, format_rows(rows), "replace"
            run_until_kill(partial(driver.add_file, *arguments), generator.randrange(4), monkeypatch)
            model = changed_model if len(input_log.read_log(driver.dataset).entries) > entry_count else model
        assert get_rows(driver) == model.list_rows(), f"step {step}: {operation}"
    for review_id in set(REVIEW_IDS) - {row[0] for row in model.list_rows()}:
        assert not find_files_containing(driver.output_directory, f"Text {review_id}")


def read_stored_state(dataset):
    log = input_log.read_log(dataset)
    return [
        (entry.name, entry.replaced_at, entry.path and (dataset.raw / entry.path).read_text()) for entry in log.entries
    ]


@pytest.mark.parametrize("change", ["add", "compact"])
def test_a_kill_at_any_file_operation_leaves_all_of_a_change_or_none(tmp_path, monkeypatch, change):
    def apply_change(driver):
        if change == "add":
            paths = [driver.write_file(name, f"new {name}") for name in ("a.csv", "b.csv")]
            listings = [additions.list_source_path(driver.dataset, path, "replace") for path in paths]
            additions.add_listings(driver.dataset, listings)
        else:
            fingerprint = input_log.compute_input_fingerprint(driver.dataset, input_log.read_log(driver.dataset))
            takedown.replace_stored_copies(driver.dataset, driver.write_file("c.parquet", "all"), {1, 2}, fingerprint)

    states = []
    for operation_count in range(20):
        driver = DatasetDriver(tmp_path / str(operation_count))
        driver.add_file("a.csv", "first a")
        driver.add_file("a.csv", "second a")
        initial_state = read_stored_state(driver.dataset)
        run_until_kill(partial(apply_change, driver), operation_count, monkeypatch)
        states.append(read_stored_state(driver.dataset))
    assert states[0] == initial_state != states[-1]
    assert all(state in (initial_state, states[-1]) for state in states)
