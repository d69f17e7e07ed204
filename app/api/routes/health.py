from typing import Literal

from app.api import routing
from app.api.context import Db
from app.api.fields import Schema
from app.store.clock import database_time

router = routing.router("Health", prefix="")


class Health(Schema):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def check_alive() -> Health:
    """The process is running."""
    return Health()


@router.get("/readyz")
def check_ready(database: Db) -> Health:
    """The database answers."""
    with database.read() as connection:
        database_time(connection)
    return Health()
