"""The way of every request: find its route, admit it, check its input, call its service, send the answer.

FastAPI's own routing, dependency solving and thread pool cost more than a recommendation does. So it serves
only the pages, and writes the OpenAPI document from the same routes.
"""

import asyncio
import inspect
import logging
import random
import re
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import suppress
from functools import partial
from http import HTTPMethod
from tempfile import TemporaryFile
from typing import Any, get_args, get_origin
from urllib.parse import parse_qs, unquote

import orjson
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python
from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import logs
from app.api import problems
from app.api.access import Gate
from app.api.health import answers_by, request_seconds_by
from app.api.routes import Route
from app.errors import Invalid, TooLarge, WrongType
from app.limits import MAX_FILE_BYTES, MAX_JSON_BYTES, MAX_JSON_NODES, MAX_JSON_VALUES, MAX_TOKEN_BYTES
from app.schemas import Id
from app.services.exports import Download
from app.services.models import FitState, request_fit
from app.services.runtime import Call, Checked
from app.serving.recommend import ItemList

log = logging.getLogger(__name__)

Headers = dict[bytes, bytes]

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl", "parquet": "application/vnd.apache.parquet"}
_METHODS = set(HTTPMethod)
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
# Plain segments only, since the prefix is repeated in HTML and in Location.
_PREFIX = re.compile(rb"(/[\w.~-]+)+")
_ID = TypeAdapter(Id).validator
_JSON = (b"content-type", b"application/json")
_to_json = partial(orjson.dumps, default=to_jsonable_python, option=orjson.OPT_UTC_Z)


class Dispatcher:
    """The ASGI application. What matches no route goes to `pages`."""

    def __init__(self, routes: Iterable[Route], gate: Gate, pages: ASGIApp) -> None:
        self._gate, self._pages, self._endpoints = gate, pages, list(map(_Endpoint, routes))
        # By method and last segment, or None where that is an id.
        self._by_ending: dict[tuple[str, str | None], list[_Endpoint]] = defaultdict(list)
        for endpoint in self._endpoints:
            last = endpoint.route.path.rpartition("/")[2]
            self._by_ending[endpoint.route.method, None if "{" in last else last].append(endpoint)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request, and give it an id, a latency sample and a line in the log."""
        if scope["type"] != "http":
            return await self._pages(scope, receive, send)
        began, status, headers = time.perf_counter(), 0, dict(scope["headers"])
        given = headers.get(b"x-request-id")
        request_id = given if given and _REQUEST_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)
        logs.request_id.set(request_id.decode())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        path = scope["raw_path"].decode("latin-1")
        endpoint, ids = self._find("GET" if scope["method"] == "HEAD" else scope["method"], path)
        try:
            if endpoint:
                await self._answer(endpoint, ids, headers, scope, receive, send_with_id)
            else:
                await self._unrouted(path, headers, scope, receive, send_with_id)
        except Checked:
            await StreamingResponse((), media_type="application/json")(scope, receive, send_with_id)
        except Exception as error:
            if status:
                raise  # the connection is cut, so that a broken download cannot pass for a whole one
            await problems.response_to(error)(scope, receive, send_with_id)
        finally:
            # Only the route's template is recorded: a path or a query would put users' ids in the log.
            _record(
                scope["method"],
                endpoint.route.path if endpoint else "other",
                status,
                time.perf_counter() - began,
            )
        return None

    def _find(self, method: str, path: str) -> tuple["_Endpoint | None", dict[str, str]]:
        for ending in (path.rpartition("/")[2], None):
            for endpoint in self._by_ending.get((method, ending), ()):
                if match := endpoint.route.pattern.fullmatch(path):
                    return endpoint, {name: _decoded(segment) for name, segment in match.groupdict().items()}
        return None, {}

    async def _answer(
        self,
        endpoint: "_Endpoint",
        ids: dict[str, str],
        headers: Headers,
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        route = endpoint.route
        call = await self._gate.admit(headers, ids.get("dataset"), ids.get("user"), route.permission)
        call.checks_only = scope["method"] == "HEAD"
        arguments = endpoint.read_url(ids, scope["query_string"])
        if endpoint.body:
            limit = MAX_TOKEN_BYTES if call.visitor else MAX_JSON_BYTES
            content = b"".join([part async for part in _body(receive, headers, limit)])
            parsed = _parse_json(content, headers) if content else {} if route.body_is_optional else None
            arguments["body"] = _validated(endpoint.body, parsed, "body")
        if "file" in route.hints:
            answer = await _call_with_upload(route, call, arguments, _body(receive, headers, MAX_FILE_BYTES))
        elif route.service is request_fit:
            answer = await _unless_disconnected(route.service(call, **arguments), receive)
        elif endpoint.is_async:
            answer = await route.service(call, **arguments)
        else:
            answer = await call.run(partial(route.service, call, **arguments))

        if route.counted:
            bases = (
                [answer.basis] if isinstance(answer, ItemList) else [p["basis"] for p in answer.predictions]
            )
            for basis in set(bases):
                answers_by(basis).inc(bases.count(basis))
        if response := _special_response(route, answer, headers, scope):
            return await response(scope, receive, send)
        content = _to_json(answer)
        start = [_JSON, (b"content-length", b"%d" % len(content))]
        await send({"type": "http.response.start", "status": 200, "headers": start})
        return await send({"type": "http.response.body", "body": content})

    async def _unrouted(
        self, path: str, headers: Headers, scope: Scope, receive: Receive, send: Send
    ) -> None:
        prefix = _proxy_prefix(headers)
        if methods := {e.route.method for e in self._endpoints if e.route.pattern.fullmatch(path)}:
            await problems.unrouted(405, scope["method"], prefix, path, methods)(scope, receive, send)
        else:
            await self._pages({**scope, "root_path": prefix, "path": prefix + path}, receive, send)


class _Endpoint:
    """A route with the validators of its input."""

    def __init__(self, route: Route) -> None:
        self.route, self.is_async = route, inspect.iscoroutinefunction(route.service)
        self.body = TypeAdapter(route.hints["body"]).validator if "body" in route.hints else None
        schema = route.hints.get("query")
        fields = schema.model_fields if schema else {}
        self._query = TypeAdapter(schema).validator if schema else None
        self._no_query = {"query": schema()} if schema else {}
        self._known = {*fields, *route.query_ids}
        self._repeated = {name for name, field in fields.items() if _is_list(field.annotation)}

    def read_url(self, ids: dict[str, str], query_string: bytes) -> dict[str, Any]:
        """The service's arguments that come from the path and the query."""
        arguments: dict[str, Any] = self._no_query.copy()
        if query_string or self.route.query_ids:
            sent = parse_qs(query_string.decode("latin-1"), keep_blank_values=True)
            if not self._known.issuperset(sent):
                choices, unknown = ", ".join(sorted(self._known)) or "none", min(sent.keys() - self._known)
                raise Invalid(
                    "unknown_parameter",
                    f"There is no query parameter {unknown!r}. This route takes {choices}.",
                )
            query = {name: values if name in self._repeated else values[-1] for name, values in sent.items()}
            for name in self.route.query_ids:
                arguments[name] = _validated(_ID, query.pop(name, None), "query", name)
            if self._query:
                arguments["query"] = _validated(self._query, query, "query")
        for name, value in ids.items():
            arguments[name] = _validated(_ID, value, "path", name)
        return arguments


def _decoded(segment: str) -> str:
    """An id from a path. A NUL, or bytes that are not UTF-8, would fail the query that other requests share,
    so they become something else that no id has."""
    if "%" not in segment:
        return segment
    with suppress(UnicodeDecodeError):
        return unquote(segment, errors="strict").replace("\0", "\x01")
    return "\x01"


def _validated(validator: Any, value: Any, *place: str) -> Any:
    try:
        return validator.validate_python(value)
    except ValidationError as error:
        raise problems.malformed(error.errors(), place) from None


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


async def _body(receive: Receive, headers: Headers, limit: int) -> AsyncIterator[bytes]:
    announced, received, more = int(headers.get(b"content-length", 0)), 0, True
    while more and max(announced, received) <= limit:
        if (message := await receive())["type"] == "http.disconnect":
            raise ClientDisconnect
        part, more = message.get("body", b""), message.get("more_body", False)
        received += len(part)
        yield part
    if max(announced, received) > limit:
        raise TooLarge("body_too_large", f"The body may be up to {limit // 2**20:,} MiB. Send it in parts.")
    if received < announced:
        raise ClientDisconnect


def _parse_json(content: bytes, headers: Headers) -> Any:
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        detail = "Add the header 'Content-Type: application/json'. With curl, use --json for -d."
        raise WrongType("json_content_type_required", detail)
    # Parsed, an empty list takes twenty times its text, so count before parsing.
    if len(content) > MAX_JSON_NODES and (
        content.count(b",") > MAX_JSON_VALUES or sum(map(content.count, (b"[", b"{", b":"))) > MAX_JSON_NODES
    ):
        most = f"{MAX_JSON_VALUES:,} values, and {MAX_JSON_NODES:,} lists, objects and fields"
        raise TooLarge("body_too_large", f"The body may hold {most}. Send it in parts.")
    try:
        return orjson.loads(content)  # It refuses NaN, lone surrogates and deep nesting.
    except orjson.JSONDecodeError as error:
        if headers.get(b"content-encoding", b"identity") != b"identity" or content.startswith(b"\x1f\x8b"):
            raise WrongType(
                "compressed_body", "Send JSON uncompressed. Only an import takes gzip."
            ) from error
        raise Invalid("invalid_json", f"The body is not valid JSON: {error}") from error


async def _call_with_upload(
    route: Route, call: Call, arguments: dict[str, Any], parts: AsyncIterator[bytes]
) -> Any:
    call.share = (
        call.share,
        "imports",
    )  # They can take minutes, and must not hold up the dataset's other writes.
    with TemporaryFile() as file:  # It has no name, so not even a killed process leaves it behind.
        async for part in parts:
            await call.run(partial(file.write, part))
        file.flush()
        return await call.run(partial(route.service, call, file=file, **arguments))


async def _unless_disconnected(waiting: Awaitable[Any], receive: Receive) -> Any:
    async def disconnection() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    answer, watcher = asyncio.ensure_future(waiting), asyncio.ensure_future(disconnection())
    try:
        await asyncio.wait((answer, watcher), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        watcher.cancel()


def _special_response(route: Route, answer: Any, headers: Headers, scope: Scope) -> Response | None:
    """The response to an answer that is not plain JSON with the status 200."""
    if answer is None:
        return Response(status_code=204)
    if isinstance(answer, Download):
        disposition = {"Content-Disposition": f'attachment; filename="{answer.name}.{answer.format}"'}
        content = () if scope["method"] == "HEAD" else answer.content
        return StreamingResponse(content, 200, disposition, MEDIA_TYPES[answer.format])
    if isinstance(answer, FitState) and route.method == "POST" and not answer.finished_at:
        location = f"{_proxy_prefix(headers)}{scope['raw_path'].decode('latin-1')}/{answer.id}"
        return Response(_to_json(answer), 202, {"Location": location}, "application/json")
    return answer if isinstance(answer, Response) else None


def _proxy_prefix(headers: Headers) -> str:
    """The path prefix that a proxy stripped, so that /docs and Location link through the proxy."""
    prefix = headers.get(b"x-forwarded-prefix", b"").rstrip(b"/")
    return prefix.decode() if _PREFIX.fullmatch(prefix) else ""


def _record(method: str, route: str, status: int, seconds: float) -> None:
    method = method if method in _METHODS else "other"
    request_seconds_by(method, route, status).observe(seconds)
    level = logging.INFO if status >= 400 or method in ("PUT", "DELETE") else logging.DEBUG
    if log.isEnabledFor(level):
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 6)}
        log.log(level, "Answered", extra={"fields": fields})
