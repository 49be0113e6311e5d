"""Failures as users are meant to see them."""

import re
from pathlib import Path


class ReviewrankError(Exception):
    """A failure whose message names the cause and, where there is one, the fix.

    `examples` may quote cell values. Only the terminal prints it: it never reaches Dagster's history or a webhook.
    """

    def __init__(self, message: str, examples: str | None = None) -> None:
        super().__init__(message)
        self.examples = examples


class DamagedFileError(ReviewrankError):
    """A stored file is missing, truncated or differs from its manifest."""


class InputsChangedError(ReviewrankError):
    """A dataset's files changed while they were being read. The commands run again."""


class CheckFailedError(ReviewrankError):
    """A blocking check failed. The message is its finding."""


# By a pattern of the message, as DuckDB, Polars and SQLite each raise their own exception type.
RESOURCE_ERROR_MESSAGES = {
    "(?i)no space left on device|disk is full|disk quota exceeded|disk I/O error": (
        "the disk is full or failing. Free some space and run again; what was published is unharmed."
    ),
    "^Out of Memory Error": (
        "a query exceeded DuckDB's memory limit, as reviews that average over 20 KB can. "
        "Raise REVIEWRANK_DUCKDB_MB and run again; what was published is unharmed."
    ),
}


def _describe_resource_error(error: BaseException) -> str | None:
    return next((text for pattern, text in RESOURCE_ERROR_MESSAGES.items() if re.search(pattern, str(error))), None)


def is_expected_error(error: BaseException) -> bool:
    """Whether `describe_error` gives a message of this product's, rather than a library's."""
    return isinstance(error, ReviewrankError) or bool(
        _describe_resource_error(error) or getattr(error, "strerror", None)
    )


def describe_error(error: BaseException, path: Path | None = None) -> str:
    """One line. `path` is named where the error names no file itself."""
    if isinstance(error, ReviewrankError):
        return str(error)
    prefix = f"{path}: " if path else ""
    if description := _describe_resource_error(error):
        return f"{prefix}{description}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{prefix}{error.strerror}."
    return f"{prefix}{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"


def format_for_terminal(error: BaseException) -> str:
    examples = error.examples if isinstance(error, ReviewrankError) else None
    return f"{describe_error(error)} Example: {examples}" if examples else describe_error(error)
