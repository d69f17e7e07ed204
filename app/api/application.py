"""Puts the API together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool

from app.api import problems
from app.api.access import Access
from app.api.routes import ROUTES
from app.api.routing import RawPath
from app.errors import Unavailable
from app.serving.snapshot import Snapshots
from app.settings import Settings
from app.store.database import Database

FORGET_SECONDS = 1.0


def create_app(settings: Settings, database: Database) -> FastAPI:
    app = FastAPI(
        title="Rankwise",
        summary="Imputed ratings, recommendations, neighbours, and what each rank costs.",
        version=version("rankwise"),
        lifespan=_lifespan,
        redirect_slashes=False,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.database = database
    app.state.snapshots = Snapshots(database, settings.cache_dir)
    for routes in ROUTES:
        app.include_router(routes.router)
    problems.install(app)
    app.add_middleware(Access, api_key=settings.api_key.get_secret_value() if settings.api_key else None)
    app.add_middleware(RawPath)
    app.openapi()["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    app.openapi()["security"] = [{"key": []}, {}]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async def forget_forever() -> None:
        while True:
            await asyncio.sleep(FORGET_SECONDS)
            with suppress(Unavailable):
                await run_in_threadpool(app.state.snapshots.forget_unserved)

    task = asyncio.create_task(forget_forever())
    yield
    task.cancel()
