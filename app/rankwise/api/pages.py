"""The dashboard and the API reference. They are files that hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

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


class _GuardedFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_FILE_HEADERS)
        return response


_dashboard_files = _GuardedFiles(directory=_DASHBOARD)


async def show_dashboard(request: Request) -> Response:
    """The dashboard's one page."""
    return await _dashboard_files.get_response("index.html", request.scope)


async def show_reference(request: Request) -> Response:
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


router = APIRouter(include_in_schema=False)
router.add_route("/", show_dashboard)
router.add_route("/docs", show_reference)
router.mount("/web", _dashboard_files)
router.mount("/swagger-ui", _GuardedFiles(packages=[("fastapi_offline", "static")]))
