"""Who may call: the holder of the key or, with no key set, programs on this machine."""

import hmac
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.problems import problem

OPEN_PATHS = {"/healthz", "/readyz", "/docs", "/openapi.json"}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Access:
    def __init__(self, app: ASGIApp, api_key: str | None) -> None:
        self.app, self.api_key = app, api_key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http" and scope["path"] not in OPEN_PATHS:
            headers = Headers(scope=scope)
            refusal = _check_key(headers, self.api_key) if self.api_key else _check_local(headers)
        await (refusal or self.app)(scope, receive, send)


def _check_key(headers: Headers, api_key: str) -> Response | None:
    scheme, _, key = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and hmac.compare_digest(key.strip().encode("latin-1"), api_key.encode()):
        return None
    detail = "Send the API key in the header 'Authorization: Bearer KEY'."
    return problem(401, "unauthorized", detail, {"WWW-Authenticate": "Bearer"})


def _check_local(headers: Headers) -> Response | None:
    """A web page can reach loopback too, from its own origin or by rebinding its DNS name."""
    host = headers.get("host", "")
    if not is_loopback(_hostname(host)):
        return problem(403, "host_not_allowed", "Set RANKWISE_API_KEY to serve any host but localhost.")
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return problem(
            403, "origin_not_allowed", "Pages from other origins may not call a service with no key."
        )
    return None


def _hostname(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
