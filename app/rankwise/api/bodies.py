"""Reads a request's body, as JSON or as a file, within the limits on its size."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from tempfile import TemporaryFile
from typing import Any, BinaryIO

import orjson
from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope

from rankwise.errors import Invalid, TooLarge, WrongType
from rankwise.limits import MAX_FILE_BYTES, MAX_JSON_BYTES, MAX_JSON_NODES, MAX_JSON_VALUES, MAX_TOKEN_BYTES
from rankwise.services.call import Call

Headers = dict[bytes, bytes]

_GZIP_MAGIC = b"\x1f\x8b"


async def read_json(scope: Scope, receive: Receive, call: Call) -> Any:
    """The parsed body. An empty one stands for null."""
    headers = dict(scope["headers"])
    content = await _read(headers, receive, call)
    return _parse(content, headers) if content else None


async def with_json(request: Request, call: Call, *, is_required: bool) -> Request:
    """The request with its body read and parsed as by `read_json`, for FastAPI to validate. A body that is
    not required may be empty, and FastAPI then uses its default."""
    headers = dict(request.scope["headers"])
    content = await _read(headers, request.receive, call)
    if content:
        return _ParsedRequest(request, content, _parse(content, headers))
    return _ParsedRequest(request, b"null" if is_required else b"", None)


@asynccontextmanager
async def upload(request: Request, call: Call) -> AsyncIterator[BinaryIO]:
    """The body in a temporary file. That has no name, so not even a killed process leaves it behind."""
    # An import can take minutes, and must not hold up the dataset's other writes.
    call.quota = (call.quota, "imports")
    with TemporaryFile() as file:
        async for part in _parts(dict(request.scope["headers"]), request.receive, MAX_FILE_BYTES):
            await call.run(partial(file.write, part))
        file.flush()
        yield file


class _ParsedRequest(Request):
    def __init__(self, request: Request, content: bytes, parsed: Any) -> None:
        super().__init__(request.scope, request.receive)
        self._content = content
        self._parsed = parsed

    async def body(self) -> bytes:
        return self._content

    async def json(self) -> Any:
        return self._parsed


async def _read(headers: Headers, receive: Receive, call: Call) -> bytes:
    limit = MAX_TOKEN_BYTES if call.visitor else MAX_JSON_BYTES
    return b"".join([part async for part in _parts(headers, receive, limit)])


async def _parts(headers: Headers, receive: Receive, limit: int) -> AsyncIterator[bytes]:
    """The body as it arrives. One that is too long, or shorter than announced, raises an error."""
    announced = int(headers.get(b"content-length", 0))
    if announced > limit:
        raise _too_long(limit)

    received = 0
    has_more = True
    while has_more:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        part = message.get("body", b"")
        received += len(part)
        if received > limit:
            raise _too_long(limit)
        yield part
        has_more = message.get("more_body", False)

    if received < announced:
        raise ClientDisconnect


def _too_long(limit: int) -> TooLarge:
    return TooLarge("body_too_large", f"The body may be up to {limit // 2**20:,} MiB. Send it in parts.")


def _parse(content: bytes, headers: Headers) -> Any:
    media_type = headers.get(b"content-type", b"").partition(b";")[0]
    if media_type.strip().lower() != b"application/json":
        detail = "Add the header 'Content-Type: application/json'. With curl, use --json for -d."
        raise WrongType("json_content_type_required", detail)
    if len(content) > MAX_JSON_NODES:
        _check_value_count(content)

    try:
        return orjson.loads(content)  # It refuses NaN, lone surrogates and deep nesting.
    except orjson.JSONDecodeError as error:
        is_encoded = headers.get(b"content-encoding", b"identity") != b"identity"
        if is_encoded or content.startswith(_GZIP_MAGIC):
            detail = "Send JSON uncompressed. Only an import takes gzip."
            raise WrongType("compressed_body", detail) from error
        raise Invalid("invalid_json", f"The body is not valid JSON: {error}") from error


def _check_value_count(content: bytes) -> None:
    """Parsed, an empty list takes twenty times its text, so count before parsing."""
    values = content.count(b",")
    nodes = sum(content.count(sign) for sign in (b"[", b"{", b":"))
    if values > MAX_JSON_VALUES or nodes > MAX_JSON_NODES:
        most = f"{MAX_JSON_VALUES:,} values, and {MAX_JSON_NODES:,} lists, objects and fields"
        raise TooLarge("body_too_large", f"The body may hold {most}. Send it in parts.")
