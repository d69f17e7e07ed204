"""How requests reach handlers: by their raw path, from an admitted caller, with input in bounds."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.access.callers import Caller, Visitor
from app.api.access.permissions import PERMISSIONS
from app.api.observation import ROUTE_LABEL
from app.api.problems import MEDIA_TYPE, Problem
from app.errors import Invalid, TooLarge, WrongType
from app.limits import MAX_JSON_BYTES, MAX_TOKEN_BYTES

DATASET = "/v1/datasets/{dataset}"


def router(tag: str, prefix: str = DATASET) -> APIRouter:
    document = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    errors: dict[int | str, dict[str, Any]] = {
        400: {
            "description": "Not valid HTTP, or a URL over 64 KiB",
            "content": document | {"text/plain": {}},
        },
        "default": {"description": "A problem document", "content": document},
    }
    return APIRouter(prefix=prefix, tags=[tag], route_class=StrictRoute, responses=errors)


class RawPath:
    """Route on the path as sent. Decoded first, the %2F in an id would lead to another handler."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode("latin-1")
        await self.app(scope, receive, send)


class StrictRoute(APIRoute):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._permission = PERMISSIONS[self.name]
        self._known = {
            field.alias for field in get_flat_params(self.dependant)
        } - self.param_convertors.keys()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def screened(request: Request) -> Response:
            request.state.caller, body, parsed = await self.screen(request)
            return await handle(_ParsedRequest(request, body, parsed) if self.body_field else request)

        return screened

    async def screen(self, request: Request) -> tuple[Caller | None, bytes, Any]:
        """The admitted caller, and any JSON body, both as it came and parsed."""
        request.scope[ROUTE_LABEL] = self.path
        caller = await request.app.state.gate.admit(request, self._permission)
        if request.scope["query_string"] and (unknown := request.query_params.keys() - self._known):
            choices = ", ".join(sorted(self._known)) or "none"
            raise Invalid(
                "unknown_parameter",
                f"There is no query parameter {min(unknown)!r}. This route takes {choices}.",
            )
        if not self.body_field:
            return caller, b"", None
        limit = MAX_TOKEN_BYTES if isinstance(caller, Visitor) else MAX_JSON_BYTES
        body = b"".join([part async for part in bounded_body(request, limit)])
        if (
            body
            and request.headers.get("content-type", "").partition(";")[0].strip().lower()
            != "application/json"
        ):
            detail = "Add the header 'Content-Type: application/json'. With curl, use --json for -d."
            raise WrongType("json_content_type_required", detail)
        try:
            # orjson is faster than FastAPI's parser, and refuses NaN, lone surrogates and deep nesting.
            return caller, body, orjson.loads(body) if body else None
        except orjson.JSONDecodeError as error:
            raise Invalid("invalid_json", f"The body is not valid JSON: {error}") from error


async def bounded_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    refusal = TooLarge("body_too_large", f"The body may be up to {limit // 2**20:,} MiB. Send it in parts.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    received = 0
    async for part in request.stream():
        received += len(part)
        if received > limit:
            raise refusal
        yield part


class _ParsedRequest(Request):
    def __init__(self, request: Request, body: bytes, parsed: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._body, self._json = body, parsed
