"""The bodies of requests and responses, from which the OpenAPI schema is generated."""

from datetime import datetime
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, create_model

from reviewrank_dagster.core import schemas
from reviewrank_dagster.storage.export import REVIEW_DISPLAY_COLUMNS

MAX_BODY_BYTES = 2 * 2**20
MAX_BATCH_SIZE = 1_000
MAX_PAGE_SIZE = 100
PYTHON_TYPES: dict[pl.DataType, Any] = {
    schemas.TEXT: str,
    schemas.COUNT: int,
    schemas.NUMBER: float,
    schemas.FLAG: bool,
    schemas.TIME: datetime,
}
NON_NULL_COLUMNS = ("review_id", "item_id", "side", "rank", "score", "predicted", "model", "text", "topic")


def _create_row_model(name: str, table: schemas.Table, review_columns: tuple[str, ...] = ()) -> Any:
    columns = [*table.columns, *(column for column in schemas.REVIEWS.columns if column.name in review_columns)]
    fields: dict[str, Any] = {
        column.name: (
            PYTHON_TYPES[column.dtype] if column.name in NON_NULL_COLUMNS else PYTHON_TYPES[column.dtype] | None,
            Field(description=column.description or None),
        )
        for column in columns
    }
    return create_model(name, **fields)


Score: Any = _create_row_model("Score", schemas.SCORES)
Topic: Any = _create_row_model("Topic", schemas.TOPICS)
Recommendation: Any = _create_row_model("Recommendation", schemas.RECOMMENDATIONS, REVIEW_DISPLAY_COLUMNS)
RankedReview: Any = _create_row_model("RankedReview", schemas.SCORES, REVIEW_DISPLAY_COLUMNS)


class ReleaseResponse(BaseModel):
    release: str = Field(description="The release that all of the response comes from.")


class RecommendationsResponse(ReleaseResponse):
    recommendations: list[Recommendation]
    topics: list[Topic]


class ReviewsResponse(ReleaseResponse):
    total: int = Field(description="How many reviews match, on all pages.")
    reviews: list[RankedReview]


class ScoresResponse(ReleaseResponse):
    scores: list[Score]


class HealthResponse(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="degraded: a current release could not be loaded.")


class ErrorResponse(BaseModel):
    error: str
    field: str | None = Field(description="The parameter or the path in the body that is invalid.")


type Identifier = str | int


class NewReviewBody(BaseModel):
    """Checks the JSON types only. `NewReview` validates the values, as it does for the Python API."""

    model_config = ConfigDict(extra="forbid", strict=True)

    item_id: Identifier
    text: Annotated[str, Field(json_schema_extra={"minLength": 1})]
    stars: Annotated[float, Field(json_schema_extra={"minimum": 1, "maximum": 5})] | None = None
    user_id: Identifier | None = None
    title: str | None = None
    review_id: Identifier | None = Field(default=None, description="Default: a random id.")
    date: str | None = Field(default=None, description="ISO 8601; UTC without an offset. Default: now.")
    other: dict[str, Any] | None = Field(default=None, description="Other columns of `reviews`, or of `features`.")


class ScoresRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    reviews: list[NewReviewBody] = Field(max_length=MAX_BATCH_SIZE)
