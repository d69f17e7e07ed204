"""The HTTP protocol that the server speaks, so that a request it cannot parse gets a problem document too."""

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from app.api import problems

_DETAIL = "The request is not valid HTTP, or its URL is over 64 KiB. POST long lists of ids."


class Protocol(HttpToolsProtocol):
    """Uvicorn's protocol, whose own refusal is plain text."""

    def send_400_response(self, msg: str) -> None:
        """Refuse a request before it reaches the application, and close its connection."""
        response = problems.problem(400, "invalid_http", _DETAIL, {"Connection": "close"})
        headers = (
            b"%s: %s\r\n" % header for header in (*self.server_state.default_headers, *response.raw_headers)
        )
        self.transport.write(b"".join([STATUS_LINE[400], *headers, b"\r\n", response.body]))
        self.transport.close()
