"""Puts the API together."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api import dashboard, problems
from app.api.access.gate import Gate
from app.api.batcher import Batcher
from app.api.express import Express
from app.api.observation import Observation
from app.api.routes import (
    credentials,
    datasets,
    fits,
    health,
    items,
    linalg,
    models,
    neighbors,
    precision,
    predictions,
    ratings,
    recommendations,
    transfer,
    users,
)
from app.api.routing import StrictRoute
from app.errors import Unavailable
from app.serving.snapshots import Snapshots
from app.settings import Settings
from app.store.database import Database
from app.store.heads import read_heads
from app.store.posting import store_posts

TIDY_SECONDS = 1.0
# Plain segments only, since the prefix is repeated in HTML and in Location.
_PREFIX = re.compile(rb"(/[\w.~-]+)+")
# In the order that /docs shows them.
ROUTES = (
    datasets,
    ratings,
    transfer,
    recommendations,
    predictions,
    neighbors,
    precision,
    items,
    users,
    fits,
    models,
    credentials,
    linalg,
    health,
)


class Application(FastAPI):
    express: Express
    short_way: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            # Route on the path as sent. Decoded first, the %2F in an id would lead to another handler.
            scope["path"] = scope["raw_path"].decode("latin-1")
            if self.express.takes(scope):
                return await self.short_way(scope, receive, send)
            _restore_prefix(scope)
        return await super().__call__(scope, receive, send)

    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"key": []}, {}]
        return schema


def create_app(settings: Settings, database: Database) -> Application:
    app = Application(
        title="Rankwise",
        summary="Imputed ratings, recommendations, neighbours, and what each rank costs.",
        version=version("rankwise"),
        lifespan=_lifespan,
        redirect_slashes=False,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.database = database
    app.state.reader = Snapshots(database, settings.cache_dir, int(settings.model_memory_mb * 2**20))
    # SQLite answers in less time than a thread takes to wake, and its readers never wait for a lock.
    app.state.heads = Batcher(partial(read_heads, database), blocks=not database.is_sqlite)
    app.state.loader = Batcher(app.state.reader.load)
    app.state.poster = Batcher(lambda queue, posts: store_posts(database, queue[0], posts))
    app.state.gate = Gate(settings, database, app.state.heads)
    for routes in ROUTES:
        app.include_router(routes.router)
    dashboard.install(app)
    strict = [route for module in ROUTES for route in module.router.routes if isinstance(route, StrictRoute)]
    problems.install(app, strict)
    app.express, around = Express(strict, app.state), partial(_with_middleware, origins=settings.cors_origins)
    app.short_way = around(app.express)
    app.add_middleware(around)
    return app


def _restore_prefix(scope: Scope) -> None:
    """Put back the path prefix that a proxy stripped, so that /docs and Location link through the proxy."""
    prefix = dict(scope["headers"]).get(b"x-forwarded-prefix", b"").rstrip(b"/")
    if _PREFIX.fullmatch(prefix):
        scope["root_path"] = prefix.decode()
        scope["path"] = scope["root_path"] + scope["path"]


def _with_middleware(app: ASGIApp, origins: tuple[str, ...]) -> ASGIApp:
    if origins:
        app = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "X-Request-Id"],
            expose_headers=["Retry-After", "X-Request-Id"],
        )
    return Observation(app)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async def tidy_forever() -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            with suppress(Unavailable):
                await run_in_threadpool(app.state.reader.tidy)

    task = asyncio.create_task(tidy_forever())
    yield
    task.cancel()
