"""Puts the API together: the dispatcher in front, and behind it the pages, which need no key."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import scipy.sparse  # noqa: F401  (a command loads it at its first use, but no request should wait for that)
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware.cors import CORSMiddleware
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from app.api import openapi, problems
from app.api.access import Gate
from app.api.dispatch import Dispatcher
from app.api.routes import ROUTES
from app.errors import Unavailable
from app.linalg.shards import single_threaded_blas
from app.services.list_buffer import flushing
from app.services.runtime import Runtime
from app.settings import Settings

TIDY_SECONDS = 1.0

_DASHBOARD = Path(__file__).parents[1] / "web"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_FILE_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # File names carry no version, so a browser must ask again or it would mix two releases.
    "Cache-Control": "no-cache",
}
_document = cache(openapi.document)


def create_app(settings: Settings, runtime: Runtime) -> ASGIApp:
    """The ASGI application of one API process."""
    app = Dispatcher(chain(*ROUTES.values()), Gate(settings, runtime), _pages(runtime))
    if not settings.cors_origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=settings.cors_origins,
        allow_methods=["*"],
        allow_headers=["*"],  # tracing libraries add their own, such as `traceparent`
        expose_headers=["Retry-After", "X-Request-Id"],
    )


class _Pages(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return _document()


class _GuardedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_FILE_HEADERS)
        return response


def _pages(runtime: Runtime) -> FastAPI:
    """The dashboard and /docs. In its lifespan the registry is kept tidy, and shown lists are logged."""

    async def tidy_forever() -> None:
        while True:
            await asyncio.sleep(TIDY_SECONDS)
            with suppress(Unavailable):
                await run_in_threadpool(runtime.tidy)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(tidy_forever())
        # A request's products are small. Shared among threads, one waits milliseconds for a busy core.
        with single_threaded_blas():
            async with flushing(lambda: runtime.caches.shown):
                yield
        task.cancel()

    async def show_dashboard(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)

    async def unrouted(request: Request, error: Any) -> Response:
        prefix = request.scope["root_path"]
        path = request.scope["raw_path"].decode("latin-1")
        return problems.unrouted(
            error.status_code, request.method, request.scope.get("app_root_path", prefix), path, {"GET"}
        )

    pages = _Pages(
        title="Rankwise",
        lifespan=lifespan,
        redirect_slashes=False,
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},
        exception_handlers={HTTPException: unrouted},
    )
    files = _GuardedFiles(directory=_DASHBOARD)
    pages.add_route("/", show_dashboard)
    pages.mount("/web", files)
    pages.add_route("/docs", _show_reference)
    pages.mount("/swagger-ui", _GuardedFiles(packages=[("fastapi_offline", "static")]))
    return pages


async def _show_reference(request: Request) -> Response:
    """Swagger UI, with its files from this server, so that it works where no CDN can be reached."""
    prefix = request.scope["root_path"]
    return get_swagger_ui_html(
        title="Rankwise API reference",
        openapi_url=f"{prefix}/openapi.json",
        swagger_js_url=f"{prefix}/swagger-ui/swagger-ui-bundle.js",
        swagger_css_url=f"{prefix}/swagger-ui/swagger-ui.css",
        swagger_favicon_url=f"{prefix}/web/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )
