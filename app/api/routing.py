"""How requests reach handlers: by their raw path, from an admitted caller, with input in bounds."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.access.callers import Visitor
from app.api.access.permissions import PERMISSIONS
from app.api.observation import ROUTE_LABEL
from app.api.problems import MEDIA_TYPE, Problem, problem
from app.errors import Invalid, TooLarge
from app.limits import MAX_JSON_BYTES, MAX_TOKEN_BYTES

DATASET = "/v1/datasets/{dataset}"


def router(tag: str, prefix: str = DATASET) -> APIRouter:
    errors = {
        "description": "A problem document",
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    return APIRouter(prefix=prefix, tags=[tag], route_class=StrictRoute, responses={"default": errors})


class RawPath:
    """Route on the path as sent. Decoded first, the %2F in an id would lead to another handler."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode("latin-1")
        await self.app(scope, receive, send)


class StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = {field.alias for field in get_flat_params(self.dependant)} - self.param_convertors.keys()

        permission = PERMISSIONS[self.name]

        async def checked(request: Request) -> Response:
            request.scope[ROUTE_LABEL] = self.path
            caller = request.state.caller = await request.app.state.gate.admit(request, permission)
            if unknown := request.query_params.keys() - known:
                choices = (
                    f"This route takes: {', '.join(sorted(known))}." if known else "This route takes none."
                )
                raise Invalid("unknown_parameter", f"There is no query parameter {min(unknown)!r}. {choices}")
            if self.body_field:
                limit = MAX_TOKEN_BYTES if isinstance(caller, Visitor) else MAX_JSON_BYTES
                body = b"".join([part async for part in bounded_body(request, limit)])
                media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
                if body and media_type != "application/json":
                    detail = "Add the header 'Content-Type: application/json'. With curl, use --json for -d."
                    return problem(415, "json_content_type_required", detail)
                request = _ParsedRequest(request, body)
            return await handle(request)

        return checked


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
    """orjson is faster than FastAPI's parser, and refuses NaN, lone surrogates and deep nesting."""

    def __init__(self, request: Request, body: bytes) -> None:
        super().__init__(request.scope, request.receive)
        self._body = body
        try:
            self._json = orjson.loads(body) if body else None
        except orjson.JSONDecodeError as error:
            raise Invalid("invalid_json", f"The body is not valid JSON: {error}") from error
