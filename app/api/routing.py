"""How requests reach handlers: by their raw path, from an admitted caller, with input in bounds."""

from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope

from app.api.access.callers import Caller, Visitor
from app.api.access.gate import Gate
from app.api.access.permissions import PERMISSIONS
from app.api.observation import ROUTE_LABEL
from app.api.problems import MEDIA_TYPE, Problem
from app.errors import Invalid, TooLarge, WrongType
from app.limits import MAX_JSON_BYTES, MAX_JSON_NODES, MAX_JSON_VALUES, MAX_TOKEN_BYTES
from app.store.heads import Head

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


@dataclass(slots=True)
class Screened:
    caller: Caller | None
    head: Head | None
    """Read along with a stored key."""
    query: dict[str, list[str]]
    body: bytes = b""
    parsed: Any = None


class StrictRoute(APIRoute):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._permission = PERMISSIONS[self.name]
        self._known = {
            field.alias for field in get_flat_params(self.dependant)
        } - self.param_convertors.keys()

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_screened(request: Request) -> Response:
            screened = await self.screen(request.app.state.gate, request.scope, request.receive)
            request.state.caller = screened.caller
            return await handle(_ParsedRequest(request, screened) if self.body_field else request)

        return handle_screened

    async def screen(self, gate: Gate, scope: Scope, receive: Receive) -> Screened:
        scope[ROUTE_LABEL], headers = self.path, dict(scope["headers"])
        caller, head = await gate.admit(headers, scope["path_params"], self._permission)
        screened = Screened(caller, head, self._known_parameters(scope["query_string"]))
        if self.body_field:
            limit = MAX_TOKEN_BYTES if isinstance(caller, Visitor) else MAX_JSON_BYTES
            screened.body = b"".join([part async for part in bounded_body(Request(scope, receive), limit)])
            screened.parsed = _parse_json(screened.body, headers.get(b"content-type", b""))
        return screened

    def _known_parameters(self, query_string: bytes) -> dict[str, list[str]]:
        query = parse_qs(query_string.decode("latin-1"), keep_blank_values=True) if query_string else {}
        if not self._known.issuperset(query):
            choices, unknown = ", ".join(sorted(self._known)) or "none", min(query.keys() - self._known)
            detail = f"There is no query parameter {unknown!r}. This route takes {choices}."
            raise Invalid("unknown_parameter", detail)
        return query


def _parse_json(body: bytes, content_type: bytes) -> Any:
    if not body:
        return None
    if content_type.partition(b";")[0].strip().lower() != b"application/json":
        detail = "Add the header 'Content-Type: application/json'. With curl, use --json for -d."
        raise WrongType("json_content_type_required", detail)
    # Parsed, an empty list takes twenty times its text, so count before parsing.
    if len(body) > MAX_JSON_NODES and (
        body.count(b",") > MAX_JSON_VALUES or sum(map(body.count, (b"[", b"{", b":"))) > MAX_JSON_NODES
    ):
        detail = (
            f"The body may hold {MAX_JSON_VALUES:,} values, and {MAX_JSON_NODES:,} lists, objects and fields."
            " Send it in parts."
        )
        raise TooLarge("body_too_large", detail)
    try:
        # orjson is faster than FastAPI's parser, and refuses NaN, lone surrogates and deep nesting.
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise Invalid("invalid_json", f"The body is not valid JSON: {error}") from error


async def bounded_body(request: Request, limit: int) -> AsyncIterator[bytes]:
    announced, received = int(request.headers.get("content-length", 0)), 0
    if announced <= limit:
        async for part in request.stream():
            if (received := received + len(part)) > limit:
                break
            yield part
    if max(announced, received) > limit:
        raise TooLarge("body_too_large", f"The body may be up to {limit // 2**20:,} MiB. Send it in parts.")


class _ParsedRequest(Request):
    def __init__(self, request: Request, screened: Screened) -> None:
        super().__init__(request.scope, request.receive)
        self._body, self._json = screened.body, screened.parsed
