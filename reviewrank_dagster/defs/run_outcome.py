"""Passes what a run's steps found to the caller in the same process, outside Dagster's history."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class RunOutcome:
    # The original exceptions, which may quote cell values.
    errors: list[Exception] = field(default_factory=list)
    # The findings of checks that failed without blocking.
    warnings: list[str] = field(default_factory=list)
    # By asset name: the metadata of the dataset-level artifacts that were built.
    built: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The reviews added, updated, unchanged and withdrawn since the release that was current when the command started.
    review_changes: dict[str, int] | None = None


current_outcome: ContextVar[RunOutcome | None] = ContextVar("current_outcome", default=None)


def get_outcome() -> RunOutcome:
    """A run that Dagster launched has no caller, and its outcome is discarded."""
    return current_outcome.get() or RunOutcome()
