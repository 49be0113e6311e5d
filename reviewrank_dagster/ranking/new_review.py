"""A review to score, and the validation of its fields."""

import math
import numbers
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import polars as pl

from reviewrank_dagster.core import schemas
from reviewrank_dagster.errors import ReviewrankError

MAX_COUNT = 2**31 - 1
MAX_MAGNITUDE = 1e30
MIN_YEAR, MAX_YEAR = 1900, 2200


class InvalidReviewError(ReviewrankError):
    """`field_path` names the invalid value, such as reviews[3].other.total_votes."""

    def __init__(self, field_path: str, cause: str) -> None:
        super().__init__(field_path, cause)
        self.field_path, self.cause = field_path, cause

    def __str__(self) -> str:
        return f"{self.field_path} {self.cause}."


@dataclass(frozen=True)
class NewReview:
    item_id: str
    text: str
    stars: float | None = None
    user_id: str | None = None
    title: str | None = None
    review_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    # A time without a zone is UTC.
    date: datetime = field(default_factory=lambda: datetime.now(UTC))
    # Any other columns of the `reviews` table, such as {"subscore_rooms": 4, "verified": True}, or of `features`.
    other: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _parse_fields(self)


def build_reviews_frame(reviews: Sequence[NewReview], schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Returns `reviews` as rows of a `reviews` table with `schema`, before their text is cleaned."""
    rows: dict[object, dict[str, object]] = {}
    for index, review in enumerate(reviews):
        if not isinstance(review, NewReview):
            raise InvalidReviewError(f"reviews[{index}]", f"must be a NewReview, not {type(review).__name__}")
        try:
            row = _parse_fields(review) | _parse_features(review.other, schema)
            if rows.setdefault(row["review_id"], row) is not row:
                raise InvalidReviewError("review_id", "repeats that of an earlier review")
        except InvalidReviewError as error:
            raise InvalidReviewError(f"reviews[{index}].{error.field_path}", error.cause) from None
    return pl.DataFrame(list(rows.values()), dict(schema))


def _parse_fields(review: NewReview) -> dict[str, object]:
    """Parses the values whose type is the same in every dataset."""
    names = [each.name for each in fields(NewReview) if each.name != "other"]
    row = {name: _parse_value(name, getattr(review, name), schemas.REVIEWS.schema[name]) for name in names}
    for name in ("item_id", "text", "review_id"):
        if row[name] is None:
            raise InvalidReviewError(name, "is empty")
    if not isinstance(review.other, Mapping) or not all(isinstance(name, str) for name in review.other):
        raise InvalidReviewError("other", "must be a mapping from column names to values")
    for name, raw_value in review.other.items():
        if (dtype := _get_standard_type(name)) is not None:
            value = _parse_value(f"other.{name}", raw_value, dtype)
            if row.setdefault(name, value) != value:
                raise InvalidReviewError(f"other.{name}", f"is a field of the review itself; pass it as {name}")
    helpful_votes, total_votes = row.get("helpful_votes"), row.get("total_votes")
    if isinstance(helpful_votes, int) and isinstance(total_votes, int) and helpful_votes > total_votes:
        raise InvalidReviewError("other.helpful_votes", f"is {helpful_votes}, more than total_votes ({total_votes})")
    return row


def _parse_features(other: Mapping[str, object], schema: Mapping[str, pl.DataType]) -> dict[str, object]:
    """Parses the dataset's own `features` columns, named as in the setting or as in the `reviews` table."""
    row = {}
    for name, value in other.items():
        if _get_standard_type(name) is None:
            feature_columns = [column for column in schema if column.startswith(schemas.FEATURE_PREFIX)]
            column = name if name in feature_columns else schemas.get_feature_column(name)
            if column not in feature_columns:
                cause = f"is not a column of the reviews table or a feature ({', '.join(feature_columns) or 'none'})"
                raise InvalidReviewError(f"other.{name}", cause)
            row[column] = _parse_value(f"other.{name}", value, schema[column])
    return row


def _get_standard_type(name: str) -> pl.DataType | None:
    form_types = (dtype for prefix, dtype in schemas.FORM_PREFIXES.items() if name.startswith(prefix))
    return next(form_types, schemas.REVIEWS.schema.get(name))


def _parse_value(path: str, value: object, dtype: pl.DataType) -> object:
    match dtype:
        case _ if value is None:
            return None
        case pl.String():
            return _parse_string(path, value)
        case pl.Datetime():
            return _parse_timestamp(path, value)
        case pl.List():
            if not isinstance(value, list | tuple):
                raise _build_type_error(path, "a list of strings", value)
            return [text for element in value if (text := _parse_string(path, element))]
        case pl.Boolean():
            if not isinstance(value, int | np.bool_) or value not in (0, 1):
                raise _build_type_error(path, "true or false", value)
            return bool(value)
        case _:
            return _parse_number(path, value, is_count=dtype.is_integer())


def _parse_string(path: str, value: object) -> str | None:
    # Ids are often integers in the caller's database.
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and path not in ("text", "title"):
        return str(value)
    if not isinstance(value, str):
        raise _build_type_error(path, "a string", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidReviewError(path, "holds an unpaired surrogate, which is not valid Unicode") from None
    return value.strip() or None


def _parse_timestamp(path: str, value: object) -> datetime:
    if not isinstance(value, date):
        raise _build_type_error(path, "a datetime, such as datetime(2024, 1, 31)", value)
    if not MIN_YEAR <= value.year <= MAX_YEAR:
        raise InvalidReviewError(path, f"must be in the years {MIN_YEAR} to {MAX_YEAR}, not {value.year}")
    timestamp = value if isinstance(value, datetime) else datetime.combine(value, time())
    return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


def _parse_number(path: str, value: object, *, is_count: bool) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        raise _build_type_error(path, "a number", value)
    name = path.removeprefix("other.")
    low, high = -MAX_MAGNITUDE, MAX_MAGNITUDE
    if name == "stars" or name.startswith("subscore_"):
        low, high = 1, 5
    elif is_count:
        low, high = 0, MAX_COUNT
    elif name in schemas.REVIEWS.schema:
        low = 0
    try:
        number = float(value)
    except OverflowError, ValueError:
        number = math.inf
    if not low <= number <= high:
        raise InvalidReviewError(path, f"must be from {low:.10g} to {high:.10g}, not {number:.10g}")
    if is_count and not number.is_integer():
        raise InvalidReviewError(path, f"must be an integer, not {number:.10g}")
    return int(number) if is_count else number


def _build_type_error(path: str, expected: str, value: object) -> InvalidReviewError:
    return InvalidReviewError(path, f"must be {expected}, not a value of type {type(value).__name__}")
