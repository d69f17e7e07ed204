"""The HTTP/1.1 that the server speaks. It is uvicorn's, with three changes.

An offer to upgrade is declined without losing the body. An answer leaves in one packet. A request that
cannot be parsed gets a problem document too.
"""

import asyncio
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from rankwise.api import problems

_DETAIL = "The request is not valid HTTP, or its URL is over 64 KiB. POST long lists of ids."


class Protocol(HttpToolsProtocol):
    """One client's connection."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Write through a cork from now on."""
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, _Corked(transport, self.loop))

    def data_received(self, data: bytes) -> None:
        """Parse what has arrived, which starts a task for each request in it."""
        if self.timeout_keep_alive_task:
            self.timeout_keep_alive_task.cancel()
        try:
            self._parse(data)
        except httptools.HttpParserError:
            self.logger.warning("Invalid HTTP request received.")
            self.send_400_response(_DETAIL)

    def _parse(self, data: bytes | memoryview) -> None:
        """Java's client and `curl --http2` send `Upgrade: h2c`. The parser then skips the body, as if it were
        in the new protocol. So such a request is parsed again, without that header."""
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as upgrade:
                end_of_head = upgrade.args[0]
            if self.parser.get_method() == b"CONNECT":
                raise httptools.HttpParserError("This is not a proxy")

            head = self._head_without_upgrade()
            # The old parser would ignore whatever follows a request with `Connection: close`.
            self.parser = httptools.HttpRequestParser(self)
            self.parser.set_dangerous_leniencies(lenient_data_after_close=True)  # as uvicorn's own has
            self.parser.feed_data(head)
            data = memoryview(data)[end_of_head:]

    def _head_without_upgrade(self) -> bytes:
        version = self.parser.get_http_version().encode()
        request_line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, version)
        headers = [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([request_line, *headers, b"", b""])

    def on_headers_complete(self) -> None:
        """Start the request, unless it is about to be parsed again."""
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        """End the request's body, unless the parser only skipped it."""
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        """Refuse a request before it reaches the application, and close its connection."""
        response = problems.problem(400, "invalid_http", msg, {"Connection": "close"})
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
