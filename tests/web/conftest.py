"""Real servers, shared by all the tests, and a real browser.

Each browser test runs twice: on SQLite at the root, and on PostgreSQL behind nginx, under a prefix. One that
is marked `on_sqlite` runs once. A console error, or a request outside the prefix, fails the test.
"""

import shutil
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.databases import empty_database
from tests.forks import Forks
from tests.service import LUNCH, Client, two_camps
from tests.web.nginx import running_nginx
from tests.web.visit import ADMIN_KEY, Visit, admin_client, fitted

DOCS = Path(__file__).parents[2] / "docs"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]


@pytest.fixture(scope="module")
def browser():
    """It lasts for one module only, since Playwright holds the thread's event loop."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium, args=OFFLINE)) as browser,
    ):
        yield browser


@pytest.fixture(scope="session")
def docs_origin():
    """Serves docs/, as a site on another origin."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=DOCS)) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def served(kind, folder, docs_origin):
    """The port of a service with a worker, on an empty database."""
    with empty_database(kind, folder) as url, closing(Forks(url, folder)) as processes:
        _, client = processes.serve(RANKWISE_API_KEY=ADMIN_KEY, RANKWISE_CORS_ORIGINS=docs_origin)
        yield client.http.base_url.port


@pytest.fixture(scope="session")
def direct(docs_origin, tmp_path_factory):
    """The origin of a service on SQLite."""
    with served("sqlite", tmp_path_factory.mktemp("direct"), docs_origin) as port:
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(scope="session")
def nginx(docs_origin, tmp_path_factory):
    """The origin of an nginx with the shipped file, in front of a service on PostgreSQL."""
    folder = tmp_path_factory.mktemp("nginx")
    with served("postgresql", folder, docs_origin) as upstream, running_nginx(folder, upstream) as origin:
        yield origin


@pytest.fixture(scope="module", params=["sqlite", "postgresql"], ids=["sqlite", "postgresql-behind-nginx"])
def database_kind(request):
    """It lasts for a module, as `http` does."""
    return request.param


@pytest.fixture(scope="module")
def http(request, database_kind, browser):
    """An admin's client. It waits for `browser` so that a skipped module starts no server."""
    fixture, prefix = ("direct", "") if database_kind == "sqlite" else ("nginx", "/rankwise")
    with admin_client(request.getfixturevalue(fixture) + prefix) as client:
        yield client


@pytest.fixture(scope="module")
def context(browser):
    """Each test has a tab of its own, and so its own key and history. They share the cache."""
    with closing(browser.new_context()) as context:
        yield context


@pytest.fixture
def visit(context, http, docs_origin, scratch):
    """It closes before `scratch` is deleted, or a poll could meet a 404."""
    with closing(context.new_page()) as page:
        visit = Visit(page, str(http.base_url).rstrip("/"), docs_origin)
        yield visit
    assert visit.faults == []


@pytest.fixture
def scratch(http):
    """A dataset that does not exist yet, and is deleted after the test."""
    yield (dataset := Client(http, "scratch"))
    http.delete(dataset.prefix)


@pytest.fixture(scope="module")
def films(http):
    """A fitted dataset with a catalogue, which every module shares."""
    films = Client(http, "films")
    if not http.get(films.prefix).is_success:
        entries = [{"item": f"i{n}", "metadata": {"price": n, "brand": "ab"[n % 2]}} for n in range(40)]
        films.post("/items", entries)
        fitted(http, "films", two_camps(), scale=[1, 5])
    return films


@pytest.fixture(scope="module")
def lunch(http):
    """Shared too, so no test may change it."""
    lunch = Client(http, "lunch")
    return lunch if http.get(lunch.prefix).is_success else fitted(http, "lunch", LUNCH)
