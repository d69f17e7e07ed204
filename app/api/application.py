"""Puts the API together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware

from app.api import dashboard, problems
from app.api.access.gate import Gate
from app.api.batcher import Batcher
from app.api.express import Express
from app.api.observation import Observation
from app.api.point_reads import PointReads
from app.api.routes import ROUTES
from app.api.routing import RawPath, StrictRoute
from app.errors import Unavailable
from app.serving.snapshots import Snapshots
from app.settings import Settings
from app.store.database import Database
from app.store.heads import read_heads
from app.store.posting import store_posts

TIDY_SECONDS = 1.0


def create_app(settings: Settings, database: Database) -> FastAPI:
    app = FastAPI(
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
    app.state.heads = PointReads(database, read_heads)
    app.state.loader = Batcher(app.state.reader.load)
    app.state.poster = Batcher(partial(store_posts, database))
    app.state.gate = Gate(settings, database)
    for routes in ROUTES:
        app.include_router(routes.router)
    dashboard.install(app)
    problems.install(app)
    app.add_middleware(
        Express, routes=[r for module in ROUTES for r in module.router.routes if isinstance(r, StrictRoute)]
    )
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type", "X-Request-Id"],
            expose_headers=["Retry-After", "X-Request-Id"],
        )
    app.add_middleware(Observation)
    app.add_middleware(RawPath)
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    app.openapi()["security"] = [{"key": []}, {}]
    return app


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
