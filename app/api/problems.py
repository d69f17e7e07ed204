"""Every error leaves as an RFC 9457 problem document."""

import errno
import os
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Route

from app.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    RankwiseError,
    TooFrequent,
    TooLarge,
    Unauthorized,
    Unavailable,
    WrongType,
)

MEDIA_TYPE = "application/problem+json"
_STATUSES = {
    Invalid: 422,
    TooLarge: 413,
    WrongType: 415,
    NotFound: 404,
    Conflict: 409,
    Unavailable: 503,
    Unauthorized: 401,
    Forbidden: 403,
    TooFrequent: 429,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}
_MISTAKES_NAMED = 5


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(description="Stable, for programs.", examples=["dataset_not_found"])
    detail: str = Field(description="What to change.", examples=["There is no dataset 'lunch'."])


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(document.model_dump_json(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def refusal(error: Exception) -> Response:
    if not isinstance(error, RankwiseError):
        return problem(400, "body_cut_off", "The request ended early. Nothing was stored.")
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return problem(status, error.code, error.detail)


def malformed(errors: Sequence[Any], within: tuple[str, ...] = ()) -> Invalid:
    return Invalid(
        "invalid_request", _describe([{**error, "loc": (*within, *error["loc"])} for error in errors])
    )


def install(app: FastAPI, routes: Sequence[Route]) -> None:
    @app.exception_handler(RankwiseError)
    @app.exception_handler(ClientDisconnect)
    async def refused(_: Request, error: Exception) -> Response:
        return refusal(error)

    @app.exception_handler(OSError)
    async def out_of_space(_: Request, error: OSError) -> Response:
        # Polars passes on the message of an OS error without its number.
        if not any(os.strerror(number) in str(error) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            raise error
        return problem(503, "disk_full", "The server's temporary folder is full. Nothing was stored.")

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return refusal(malformed(error.errors()))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = {404: "route_not_found", 405: "method_not_allowed"}.get(error.status_code, "bad_request")
        path, prefix = request.scope["path"], request.base_url.path.rstrip("/")
        detail = f"{error.detail}: {request.method} {path}. The routes are listed at {prefix}/docs."
        if error.status_code == 405:
            return problem(405, code, detail, {"Allow": _allowed_methods(routes, path.removeprefix(prefix))})
        return problem(error.status_code, code, detail, error.headers)


def _allowed_methods(routes: Sequence[Route], path: str) -> str:
    """The Allow header of a path. The router's own names the methods of only one of the path's routes."""
    matching = (route for route in routes if route.path_regex.fullmatch(path))
    # A path outside the API is a page or a file.
    methods = {method for route in matching for method in route.methods or ()} or {"GET"}
    return ", ".join(sorted(methods | {"HEAD"} if "GET" in methods else methods))


def _describe(errors: Sequence[Any]) -> str:
    def sentence(error: Any) -> str:
        place = "".join(
            f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"] if "[" not in str(p)
        )
        unknown = error["type"] == "extra_forbidden"
        message = "there is no such field" if unknown else error["msg"].removeprefix("Value error, ")
        return f"{place[1:201]}: {message}"

    more = f"; and {len(errors) - _MISTAKES_NAMED} more" if len(errors) > _MISTAKES_NAMED else ""
    return "; ".join(map(sentence, errors[:_MISTAKES_NAMED])) + more
