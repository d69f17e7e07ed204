"""What happens around every request, whichever route takes it."""

import logging
import random
import re
import time
from http import HTTPMethod

from fastapi import Request
from fastapi.responses import StreamingResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rankwise import logs
from rankwise.api import metrics, problems
from rankwise.api.routing import AdmittedRoute
from rankwise.services.call import Checked

log = logging.getLogger(__name__)

_METHODS = set(HTTPMethod)
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
# Plain segments only, since the prefix is repeated in HTML and in Location.
_PREFIX = re.compile(rb"(/[\w.~-]+)+")


class RequestMiddleware:
    """Gives a request its id and the path to route by, turns a failure into a problem document, and records
    the answer in the metrics and the log."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        began = time.perf_counter()
        headers = dict(scope["headers"])
        request_id = _request_id(headers)
        logs.request_id.set(request_id.decode())

        # Routes match the path as it was sent. Decoded first, a %2F in an id could lead to another route.
        scope["root_path"] = _proxy_prefix(headers)
        scope["path"] = scope["root_path"] + scope["raw_path"].decode("latin-1")

        status = 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", request_id)]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Checked:  # a HEAD request whose body was never made, and so has no length
            await StreamingResponse((), media_type="application/json")(scope, receive, send_with_id)
        except Exception as error:
            if status:
                raise  # the connection is cut, so that a broken download cannot pass for a whole one
            response = problems.response_to(error, Request(scope))
            await response(scope, receive, send_with_id)
        finally:
            _record(scope, status, time.perf_counter() - began)


def _request_id(headers: dict[bytes, bytes]) -> bytes:
    given = headers.get(b"x-request-id")
    if given and _REQUEST_ID.fullmatch(given):
        return given
    return b"%016x" % random.getrandbits(64)


def _proxy_prefix(headers: dict[bytes, bytes]) -> str:
    """The path prefix that a proxy stripped, so that /docs and Location link through the proxy."""
    prefix = headers.get(b"x-forwarded-prefix", b"").rstrip(b"/")
    return prefix.decode() if prefix and _PREFIX.fullmatch(prefix) else ""


def _record(scope: Scope, status: int, seconds: float) -> None:
    """Only the route's template is recorded: a path or a query would put users' ids in the log."""
    route = scope.get("route")
    template = route.path if isinstance(route, AdmittedRoute) and status != 405 else "other"
    method = scope["method"] if scope["method"] in _METHODS else "other"
    metrics.request_seconds_by(method, template, status).observe(seconds)

    level = logging.INFO if status >= 400 or method in ("PUT", "DELETE") else logging.DEBUG
    if log.isEnabledFor(level):
        fields = {"method": method, "route": template, "status": status, "seconds": round(seconds, 6)}
        log.log(level, "Answered", extra={"fields": fields})
