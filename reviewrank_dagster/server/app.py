"""The routes of the HTTP API."""

from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, FastAPI, Path, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from reviewrank_dagster.api import InvalidReviewError
from reviewrank_dagster.server import messages
from reviewrank_dagster.server.catalog import LoadedRelease, ReleaseCatalog
from reviewrank_dagster.server.request_handling import (
    authorize_request,
    convert_validation_error,
    parse_reviews,
    read_body,
)

# Further requests wait their turn. Bounds memory, and leaves CPU time for the picks.
MAX_CONCURRENT_SCORING_COUNT = 2
ERROR_DESCRIPTIONS = {
    401: "The bearer token is missing or wrong.",
    403: "No token is configured, and the Host header is not a loopback address.",
    404: "There is no such dataset or item.",
    413: f"The body is larger than {messages.MAX_BODY_BYTES:,} bytes.",
    422: "A parameter or a field of the body is invalid.",
    503: "The release or its model could not be loaded.",
}

DatasetName = Annotated[str, Path(description="The dataset's name.")]
ItemId = Annotated[str, Path(description="The `item_id`, percent-encoded.")]

router = APIRouter(
    prefix="/v1/datasets/{name}",
    responses={
        code: {"model": messages.ErrorResponse, "description": text} for code, text in ERROR_DESCRIPTIONS.items()
    },
)


async def _get_release(request: Request, name: str) -> LoadedRelease:
    catalog: ReleaseCatalog = request.app.state.catalog
    if release := catalog.find_release(name):
        return release
    if not catalog.is_published(name):
        raise HTTPException(404, f"No dataset named {name!r} has a release.")
    await to_thread.run_sync(catalog.refresh_dataset, name)
    if release := catalog.find_release(name):
        return release
    raise HTTPException(503, f"The release of {name!r} could not be loaded; the server's log has the cause.")


def _get_item_index(release: LoadedRelease, item: str) -> int:
    if (item_index := release.index.find_item_index(item)) is None:
        raise HTTPException(404, f"Release {release.name} has no item {item!r}.")
    return item_index


@router.get("/items/{item:path}/recommendations", response_model=messages.RecommendationsResponse)
async def get_recommendations(request: Request, name: DatasetName, item: ItemId) -> JSONResponse:
    """An item's picks and topics."""
    release = await _get_release(request, name)
    item_index = _get_item_index(release, item)
    return JSONResponse(
        {
            "release": release.name,
            "recommendations": release.index.list_recommendations(item_index),
            "topics": release.index.list_topics(item_index),
        }
    )


@router.get("/items/{item:path}/reviews", response_model=messages.ReviewsResponse)
async def list_reviews(
    request: Request,
    name: DatasetName,
    item: ItemId,
    limit: Annotated[int, Query(ge=1, le=messages.MAX_PAGE_SIZE)] = 20,
    offset: Annotated[int, Query(ge=0)] = 0,
    stars: Annotated[int | None, Query(ge=1, le=5, description="Compared with the rating, rounded half up.")] = None,
    topic: Annotated[str | None, Query(description="One of the item's topics.")] = None,
) -> JSONResponse:
    """A page of an item's reviews with text, in `rank` order."""
    release = await _get_release(request, name)
    reviews, total = release.index.list_reviews(
        _get_item_index(release, item), limit=limit, offset=offset, stars=stars, topic=topic or None
    )
    return JSONResponse({"release": release.name, "total": total, "reviews": reviews})


@router.post(
    "/scores",
    response_model=messages.ScoresResponse,
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": {"$ref": "#/components/schemas/ScoresRequest"}}},
        }
    },
)
async def score_reviews(request: Request, name: DatasetName) -> JSONResponse:
    """Scores new reviews. They are not stored."""
    body = await read_body(request)
    release = await _get_release(request, name)
    if (ranker := release.ranker) is None:
        raise HTTPException(503, f"The model of {name!r} could not be loaded; the server's log has the cause.")
    limiter = request.app.state.scoring_limiter
    scores = await to_thread.run_sync(lambda: ranker.score_many(parse_reviews(body)), limiter=limiter)
    return JSONResponse({"release": release.name, "scores": list(map(asdict, scores))})


async def get_health(request: Request) -> messages.HealthResponse:
    """Needs no token."""
    return messages.HealthResponse(status="degraded" if request.app.state.catalog.list_failed_names() else "ok")


async def _handle_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        detail = error.errors()[0]
        # The location starts with "query" or "path".
        error = convert_validation_error({**detail, "loc": detail["loc"][1:]})
    if isinstance(error, InvalidReviewError):
        return JSONResponse({"error": str(error), "field": error.field_path}, 422)
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail, "field": None}, error.status_code, error.headers)
    return JSONResponse({"error": "The request failed; the server's log has the cause.", "field": None}, 500)


def create_app(catalog: ReleaseCatalog, token: str | None) -> FastAPI:
    # The interactive documentation pages load scripts from a CDN.
    app = FastAPI(
        title="reviewrank",
        version=version("reviewrank"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.catalog, app.state.scoring_limiter = catalog, CapacityLimiter(MAX_CONCURRENT_SCORING_COUNT)

    async def authorize(request: Request) -> None:
        authorize_request(request, token)

    # HTTPBearer only declares the scheme in the OpenAPI schema.
    schemes = [Depends(HTTPBearer(auto_error=False))] if token else []
    app.include_router(router, dependencies=[Depends(authorize), *schemes])
    app.get("/health")(get_health)
    for error_type in (RequestValidationError, InvalidReviewError, HTTPException, Exception):
        app.add_exception_handler(error_type, _handle_error)
    # FastAPI does not see this model: the route reads its own body, to enforce the size limit.
    request_schema: dict[str, Any] = messages.ScoresRequest.model_json_schema(
        ref_template="#/components/schemas/{model}"
    )
    app.openapi()["components"]["schemas"].update(request_schema.pop("$defs"), ScoresRequest=request_schema)
    return app
