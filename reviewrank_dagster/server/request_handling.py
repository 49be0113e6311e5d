"""Authorizes requests, and parses their bodies."""

import ipaddress
import secrets
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from fastapi import HTTPException, Request
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from reviewrank_dagster.api import InvalidReviewError, NewReview
from reviewrank_dagster.server.messages import MAX_BODY_BYTES, ScoresRequest

# pydantic appends the member of a union to an error's location.
UNION_MEMBER_NAMES = ("str", "int")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def authorize_request(request: Request, token: str | None) -> None:
    if token is None:
        # Without this, any web page could read the API through a domain that resolves to 127.0.0.1.
        header = request.headers.get("host", "")
        if not is_loopback(header[1:].partition("]")[0] if header.startswith("[") else header.partition(":")[0]):
            raise HTTPException(403, "The Host header must be a loopback address unless REVIEWRANK_API_TOKEN is set.")
        return
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secrets.compare_digest(credentials.strip().encode("latin-1"), token.encode()):
        message = "The Authorization header must be `Bearer` and the value of REVIEWRANK_API_TOKEN."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


async def read_body(request: Request) -> bytearray:
    """Stops reading at MAX_BODY_BYTES, with or without a Content-Length header."""
    too_large = HTTPException(413, f"body is larger than {MAX_BODY_BYTES:,} bytes.")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "body is incomplete.") from None
    return body


def parse_reviews(body: bytearray) -> list[NewReview]:
    try:
        request = ScoresRequest.model_validate_json(body)
    except ValidationError as error:
        raise convert_validation_error(error.errors()[0]) from None
    reviews = []
    for index, review in enumerate(request.reviews):
        fields = {name: value for name, value in review if value is not None}
        try:
            if review.date is not None:
                fields["date"] = _parse_date(review.date)
            reviews.append(NewReview(**fields))
        except InvalidReviewError as error:
            raise InvalidReviewError(f"reviews[{index}].{error.field_path}", error.cause) from None
    return reviews


def convert_validation_error(detail: Mapping[str, Any]) -> InvalidReviewError:
    location = list(detail["loc"])
    if detail["type"] != "extra_forbidden" and location and location[-1] in UNION_MEMBER_NAMES:
        location.pop()
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location).removeprefix(".")
    causes = {"missing": "is required", "extra_forbidden": "is not a field"}
    return InvalidReviewError(path or "body", causes.get(detail["type"], f"is invalid: {detail['msg']}"))


def _parse_date(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise InvalidReviewError("date", "must be ISO 8601, such as 2024-01-31 or 2024-01-31T18:30:00+01:00") from None
