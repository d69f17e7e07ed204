"""Routes for health checks and for Prometheus."""

from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from rankwise.api import metrics
from rankwise.api.access import Anyone, GlobalReadKey
from rankwise.api.routing import AdmittedRoute, in_thread
from rankwise.schemas import Answer

router = APIRouter(tags=["Health"], route_class=AdmittedRoute)


class Health(Answer):
    """The answer of a health check."""

    status: Literal["ok"] = "ok"


@router.get("/healthz", openapi_extra={"security": []})
async def check_alive(call: Anyone) -> Health:
    """The process is running."""
    return Health()


@router.get("/readyz", openapi_extra={"security": []})
async def check_ready(call: Anyone) -> Health:
    """The database answers, takes writes, and has this release's schema."""
    await call.run(call.database.check_ready)
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
async def report_metrics(call: GlobalReadKey) -> Response:
    """Counters and gauges in Prometheus' text format."""
    return Response(await in_thread(metrics.report, call), media_type=CONTENT_TYPE_LATEST)
