"""One real server and one browser for a module. A console error or an outside request fails the test."""

import shutil
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.processes import Processes
from tests.web.visit import ADMIN_KEY, Visit

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium, args=OFFLINE)) as browser,
    ):
        yield browser


@pytest.fixture(scope="module")
def docs_origin():
    """Serves docs/, as a site on another origin."""
    handler = partial(SimpleHTTPRequestHandler, directory=Path(__file__).parents[2] / "docs")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def http(browser, docs_origin, tmp_path_factory):
    """An admin's client. It waits for `browser` so that a skipped module starts no server."""
    folder = tmp_path_factory.mktemp("dashboard")
    with closing(Processes(f"sqlite:///{folder}/rankwise.db", folder)) as processes:
        _, client = processes.serve(RANKWISE_API_KEY=ADMIN_KEY, RANKWISE_CORS_ORIGINS=docs_origin)
        client.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
        yield client.http


@pytest.fixture
def visit(browser, http, docs_origin):
    with closing(browser.new_context()) as context:
        visit = Visit(context.new_page(), str(http.base_url).rstrip("/"), docs_origin)
        yield visit
    assert visit.faults == []
