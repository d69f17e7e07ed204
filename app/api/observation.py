"""Gives each request an id, a latency sample and a line in the log.

Only the route's template is recorded: a path or a query would put users' ids in the log.
"""

import logging
import random
import re
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import logs
from app.api.metrics import request_seconds_by
from app.api.problems import problem

log = logging.getLogger(__name__)

ROUTE_LABEL = "rankwise.route"
_METHODS = set(HTTPMethod)
_HEADER = b"x-request-id"
_USABLE_ID = re.compile(rb"[\w.-]{1,64}")


class Observation:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 0
        given = dict(scope["headers"]).get(_HEADER, b"")
        request_id = given if given and _USABLE_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)
        logs.request_id.set(request_id.decode())

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], (_HEADER, request_id)]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except Exception:
            if status:
                raise  # the connection is cut, so that a broken download cannot pass for a whole one
            log.exception("The request failed")
            detail = (
                f"Rankwise failed on this request. The server's log says why, under {request_id.decode()}."
            )
            await problem(500, "internal_error", detail)(scope, receive, send_with_id)
        finally:
            _record(scope, status, time.perf_counter() - began)
        return None


def _record(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in _METHODS else "other"
    route = scope.get(ROUTE_LABEL, "other")
    request_seconds_by(method, route, status).observe(seconds)
    level = logging.INFO if status >= 400 or method in ("PUT", "DELETE") else logging.DEBUG
    if log.isEnabledFor(level):
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 6)}
        log.log(level, "Answered", extra={"fields": fields})
