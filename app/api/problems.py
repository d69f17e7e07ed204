"""Every error leaves as an RFC 9457 problem document."""

import errno
import logging
import os
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Response
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from app import errors, logs
from app.errors import Invalid, RankwiseError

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

    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(description="Stable, for programs.", examples=["dataset_not_found"])
    detail: str = Field(description="What to change.", examples=["There is no dataset 'lunch'."])


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """The response that carries one problem document."""
    document = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(document.model_dump_json(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def response_to(error: Exception) -> Response:
    """The problem document for whatever stopped a request."""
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


def unrouted(status: int, method: str, prefix: str, path: str, allowed: set[str]) -> Response:
    """The problem document for a path that does not exist, or that takes only the `allowed` methods."""
    code = {404: "route_not_found", 405: "method_not_allowed"}.get(status, "bad_request")
    detail = f"{HTTPStatus(status).phrase}: {method} {prefix}{path}. The routes are listed at {prefix}/docs."
    methods = ", ".join(sorted(allowed | {"HEAD"} if "GET" in allowed else allowed))
    return problem(status, code, detail, {"Allow": methods} if status == 405 else None)


def malformed(mistakes: Sequence[Any], within: tuple[str, ...]) -> Invalid:
    """The refusal of input that failed its schema. `within` is where in the request it stood."""
    return Invalid(
        "invalid_request", _describe([{**error, "loc": (*within, *error["loc"])} for error in mistakes])
    )


def _describe(mistakes: Sequence[Any]) -> str:
    def sentence(error: Any) -> str:
        place = "".join(
            f"[{p}]" if isinstance(p, int) else f".{p}" for p in error["loc"] if "[" not in str(p)
        )
        unknown = error["type"] == "extra_forbidden"
        message = "there is no such field" if unknown else error["msg"].removeprefix("Value error, ")
        return f"{place[1:201]}: {message}"

    more = f"; and {len(mistakes) - _MISTAKES_NAMED} more" if len(mistakes) > _MISTAKES_NAMED else ""
    return "; ".join(map(sentence, mistakes[:_MISTAKES_NAMED])) + more
