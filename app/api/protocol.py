"""The HTTP protocol that the server speaks: an answer leaves in one packet, and a request that cannot be
parsed gets a problem document too."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.api import problems

_DETAIL = "The request is not valid HTTP, or its URL is over 64 KiB. POST long lists of ids."


class Protocol(HttpToolsProtocol):
    """Uvicorn's protocol, which sends head and body apart, and whose own refusal is plain text."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Write through a cork from now on."""
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Corked(transport, self.loop))

    def send_400_response(self, msg: str) -> None:
        """Refuse a request before it reaches the application, and close its connection."""
        response = problems.problem(400, "invalid_http", _DETAIL, {"Connection": "close"})
        headers = (
            b"%s: %s\r\n" % header for header in (*self.server_state.default_headers, *response.raw_headers)
        )
        self.transport.write(b"".join([STATUS_LINE[400], *headers, b"\r\n", response.body]))
        self.transport.close()


class _Corked:
    """A transport that joins the writes of one turn of the event loop, since each costs a system call."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop, self.is_closing = transport, loop, transport.is_closing
        self._held: list[bytes] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if not self.is_closing():
            self._transport.writelines(held)
