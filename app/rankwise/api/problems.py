"""Every error leaves as an RFC 9457 problem document."""

import errno
import logging
import os
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rankwise import errors, logs
from rankwise.errors import Invalid, RankwiseError

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_STATUSES = {
    errors.Invalid: 422,
    errors.TooLarge: 413,
    errors.WrongType: 415,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Unavailable: 503,
    errors.Unauthorized: 401,
    errors.Forbidden: 403,
    errors.TooFrequent: 429,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
_MISTAKES_NAMED = 5
_OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Problem(BaseModel):
    """An error, as RFC 9457 describes it."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(description="Stable, for programs.", examples=["dataset_not_found"])
    detail: str = Field(description="What to change.", examples=["There is no dataset 'lunch'."])


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """The response that carries one problem document."""
    document = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(document.model_dump_json(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def response_to(error: Exception, request: Request) -> Response:
    """The problem document for whatever stopped a request."""
    if isinstance(error, HTTPException):
        return _unrouted(error.status_code, request)
    if isinstance(error, RequestValidationError):
        error = malformed(_in_first_part(error.errors()))
    if isinstance(error, RankwiseError):
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return problem(status, error.code, error.detail)
    if isinstance(error, ClientDisconnect):
        return problem(400, "body_cut_off", "The request ended early. Nothing was stored.")
    # Polars passes on the message of an OS error without its number.
    if isinstance(error, OSError) and any(os.strerror(number) in str(error) for number in _OUT_OF_SPACE):
        return problem(503, "disk_full", "The server's temporary folder is full. Nothing was stored.")
    log.error("The request failed", exc_info=error)
    detail = f"Rankwise failed on this request. The server's log says why, under {logs.request_id.get()}."
    return problem(500, "internal_error", detail)


def _unrouted(status: int, request: Request) -> Response:
    """The problem document for a path that does not exist, or that does not take the request's method."""
    prefix = request.scope.get("app_root_path", request.scope["root_path"])
    path = request.scope["raw_path"].decode("latin-1")
    code = {404: "route_not_found", 405: "method_not_allowed"}.get(status, "bad_request")
    phrase = HTTPStatus(status).phrase
    detail = f"{phrase}: {request.method} {prefix}{path}. The routes are listed at {prefix}/docs."
    headers = {"Allow": _allowed_methods(request, path)} if status == 405 else None
    return problem(status, code, detail, headers)


def _allowed_methods(request: Request, path: str) -> str:
    """Those of every route with this path. FastAPI would name only the first route's."""
    methods: set[str] = set()
    for route in request.app.routes:
        if isinstance(route, APIRoute) and route.path_regex.match(path):
            methods.update(route.methods or ())
    if not methods or "GET" in methods:  # with no route, it is a file
        methods.update(("GET", "HEAD"))
    return ", ".join(sorted(methods))


def _in_first_part(mistakes: Sequence[Any]) -> list[Any]:
    """FastAPI finds the mistakes in every part of a request. A `FastRoute` stops at the first part that has
    any, and the two must answer alike."""
    parts = ("query", "path", "body")
    first = min((mistake["loc"][0] for mistake in mistakes), key=parts.index)
    return [mistake for mistake in mistakes if mistake["loc"][0] == first]


def malformed(mistakes: Sequence[Any]) -> Invalid:
    """The refusal of input that failed its schema, from pydantic's errors."""
    sentences = [_describe(mistake) for mistake in mistakes[:_MISTAKES_NAMED]]
    if len(mistakes) > _MISTAKES_NAMED:
        sentences.append(f"and {len(mistakes) - _MISTAKES_NAMED} more")
    return Invalid("invalid_request", "; ".join(sentences))


def _describe(mistake: Any) -> str:
    """Such as `body[0].rating: Input should be a valid number`."""
    steps = [step for step in mistake["loc"] if "[" not in str(step)]  # the others name a union's choices
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)

    if mistake["type"] == "extra_forbidden":
        message = "there is no such field"
    else:
        message = mistake["msg"].removeprefix("Value error, ")
    return f"{place[1:201]}: {message}"
