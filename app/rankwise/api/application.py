"""Puts the FastAPI application together."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from typing import Any

import scipy.sparse  # noqa: F401  (a command loads it at its first use, but no request should wait for that)
from fastapi import FastAPI
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.openapi.utils import get_openapi
from starlette.types import ASGIApp

from rankwise import __version__, memory
from rankwise.api import openapi_edits, pages
from rankwise.api.access import Gate
from rankwise.api.fast_route import FastRoute
from rankwise.api.middleware import RequestMiddleware
from rankwise.api.routes import ROUTERS
from rankwise.api.routing import AdmittedRoute
from rankwise.errors import Unavailable
from rankwise.linalg.shards import single_threaded_blas
from rankwise.services.list_buffer import flushing
from rankwise.services.runtime import Runtime
from rankwise.settings import Settings

TIDY_SECONDS = 1.0
# Each thread keeps the memory that its largest job freed, until it is trimmed.
TRIM_SECONDS = 30.0


def create_app(settings: Settings, runtime: Runtime) -> FastAPI:
    """The application of one API process."""
    app = _Application(
        lifespan=_lifespan,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.runtime = runtime
    app.state.gate = Gate(settings, runtime)

    # Routes are tried in order, so the busiest go first. `include_router` would add a level of matching,
    # which each request would pay for.
    app.router.routes[:0] = sorted(_api_routes(), key=_busiest_first)
    app.router.routes.extend(pages.router.routes)

    app.add_middleware(RequestMiddleware)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],  # tracing libraries add their own, such as `traceparent`
            expose_headers=["Retry-After", "X-Request-Id"],
        )
    return app


@cache
def openapi_document() -> dict[str, Any]:
    """What /openapi.json serves."""
    written = get_openapi(
        title="Rankwise",
        summary="Recommendations, predicted ratings, neighbours, and what each rank costs.",
        version=__version__,
        routes=_api_routes(),
    )
    return openapi_edits.for_clients(written)


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return openapi_document()

    def build_middleware_stack(self) -> ASGIApp:
        """Only the middleware that was added, without FastAPI's own five layers, which every request would
        pay for. So exception handlers do not run: `RequestMiddleware` answers every failure."""
        stack: ASGIApp = self.router
        for middleware in reversed(self.user_middleware):
            stack = middleware.cls(stack, *middleware.args, **middleware.kwargs)
        return stack


def _busiest_first(route: AdmittedRoute) -> tuple[bool, bool]:
    """A site reads more than it writes."""
    return not isinstance(route, FastRoute), route.methods != {"GET"}


def _api_routes() -> list[AdmittedRoute]:
    """The routes of every router. One that would let anyone in stops the server from starting."""
    routes = []
    for router in ROUTERS:
        for route in router.routes:
            if not isinstance(route, AdmittedRoute):
                raise TypeError(f"{route} admits nobody first. Give its router `route_class=AdmittedRoute`")
            routes.append(route)
    return routes


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """While the application runs, the registry and the heap are kept tidy, and shown lists are logged."""
    runtime: Runtime = app.state.runtime
    tidying = asyncio.create_task(_repeat(runtime.tidy, TIDY_SECONDS))
    trimming = asyncio.create_task(_repeat(memory.trim, TRIM_SECONDS))
    # A request's products are small. Shared among threads, one waits milliseconds for a busy core.
    with single_threaded_blas():
        async with flushing(lambda: runtime.caches.shown):
            yield
    tidying.cancel()
    trimming.cancel()


async def _repeat(chore: Callable[[], None], pause: float) -> None:
    while True:
        await asyncio.sleep(pause)
        with suppress(Unavailable):
            await run_in_threadpool(chore)
