import gc
from contextlib import ExitStack, closing
from functools import cache

import pytest

from rankwise.cli.processes import GC_THRESHOLD
from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from tests.databases import empty_database
from tests.forks import Forks
from tests.processes import Processes
from tests.service import running_service

LONGEST = ("tests/api/test_against_oracle.py", "tests/api/test_schema.py", "tests/faults/", "tests/web/")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as a failure")


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that no runner is left with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


def pytest_collection_finish():
    """Collect garbage as a server does. Otherwise each full collection walks every module's objects."""
    gc.set_threshold(GC_THRESHOLD)
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[2]} (--fail-on-skip)"
    return report


@pytest.fixture(scope="session")
def migrated_url(tmp_path_factory):
    """Gives the URL of a migrated database of some kind. Copying it is far quicker than migrating."""

    @cache
    def url_of(kind):
        url = databases.enter_context(empty_database(kind, tmp_path_factory.mktemp("migrated")))
        with closing(Database(url)) as database:
            migrate(database)
        return url

    with ExitStack() as databases:
        yield url_of


@pytest.fixture(params=["sqlite", "postgresql"])
def database_kind(request):
    """A test that needs a database runs on each kind, unless it is marked `on_sqlite` or `on_postgresql`."""
    return request.param


@pytest.fixture
def database_url(database_kind, tmp_path, migrated_url):
    """A database with its tables, and no dataset."""
    with empty_database(database_kind, tmp_path, like=migrated_url(database_kind)) as url:
        yield url


@pytest.fixture
def unmigrated_url(database_kind, tmp_path):
    """A database with no tables, as a first start finds it."""
    with empty_database(database_kind, tmp_path) as url:
        yield url


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        migrate(database)
        yield database


@pytest.fixture
def service(database, tmp_path):
    """The API in this process. No worker runs, so a model changes only when the test fits one."""
    with running_service(database, tmp_path / "cache") as service:
        yield service


@pytest.fixture
def replica(database_url, database, tmp_path):
    """A second API that shares nothing with `service` but the database."""
    with closing(Database(database_url)) as own, running_service(own, tmp_path / "replica") as replica:
        yield replica


@pytest.fixture
def processes(database_url, tmp_path):
    with closing(Processes(database_url, tmp_path)) as processes:
        yield processes


@pytest.fixture
def forks(database_url, tmp_path):
    """As `processes`, but quick to start."""
    with closing(Forks(database_url, tmp_path)) as forks:
        yield forks


@pytest.fixture
def forks_on(tmp_path):
    return lambda url: closing(Forks(url, tmp_path))
