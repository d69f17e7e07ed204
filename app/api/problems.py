"""Every error leaves as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.errors import Conflict, Invalid, NotFound, RankwiseError, TooLarge, Unavailable

MEDIA_TYPE = "application/problem+json"
_STATUSES = {Invalid: 422, TooLarge: 413, NotFound: 404, Conflict: 409, Unavailable: 503}
_MISTAKES_NAMED = 5


class Problem(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(description="Stable, for programs.", examples=["dataset_not_found"])
    detail: str = Field(description="What to change.", examples=["There is no dataset 'lunch'."])


def problem(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    document = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(RankwiseError)
    async def refused(_: Request, error: RankwiseError) -> Response:
        headers = {"Retry-After": "1"} if isinstance(error, Unavailable) else None
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return problem(status, error.code, error.detail, headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        return problem(422, "invalid_request", _describe(error.errors()))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = {404: "route_not_found", 405: "method_not_allowed"}.get(error.status_code, "bad_request")
        detail = f"{error.detail}: {request.method} {request.scope['path']}. The routes are listed at /docs."
        return problem(error.status_code, code, detail, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def cut_off(_: Request, __: ClientDisconnect) -> Response:
        return problem(400, "body_cut_off", "The request ended early. Nothing was stored.")

    @app.exception_handler(Exception)
    async def crashed(_: Request, __: Exception) -> Response:
        return problem(500, "internal_error", "Rankwise failed on this request. The server's log says why.")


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
