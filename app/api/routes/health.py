from dataclasses import dataclass
from typing import Literal

from fastapi import Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from app.api import routing
from app.api.context import Db
from app.api.metrics import exposition
from app.strict import Answer

router = routing.router("Health", prefix="")


@dataclass
class Health(Answer):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def check_alive() -> Health:
    """The process is running."""
    return Health()


@router.get("/readyz")
def check_ready(database: Db) -> Health:
    """The database answers, and is not read-only."""
    database.check_ready()
    return Health()


@router.get("/metrics", response_class=PlainTextResponse)
def report_metrics(database: Db) -> Response:
    """For Prometheus."""
    return Response(exposition(database), media_type=CONTENT_TYPE_LATEST)
