from contextlib import ExitStack, closing
from functools import cache

import pytest

from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from tests.databases import empty_database
from tests.processes import Processes
from tests.service import running_service

LONGEST = ("tests/api/test_against_oracle.py", "tests/api/test_schema.py", "tests/faults/", "tests/web/")
# These test what is worked out from rows that other files read and write on both databases.
ON_SQLITE_ALONE = (
    "tests/api/test_neighbors.py",
    "tests/api/test_new_items.py",
    "tests/api/test_precision.py",
    "tests/api/test_predictions.py",
    "tests/api/test_recommendations.py",
    "tests/api/test_rules.py",
    "tests/api/test_shop_lists.py",
    "tests/api/test_strays.py",
    "tests/web/test_dashboard.py",
    "tests/web/test_files.py",
    "tests/web/test_uploads.py",
)


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as a failure")


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that no runner is left with one at the end."""
    items[:] = [item for item in items if not _is_spared(item)]
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


def _is_spared(item):
    return item.nodeid.startswith(ON_SQLITE_ALONE) and "[postgresql" in item.name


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
def database_url(request, tmp_path, migrated_url):
    """An empty database of each kind. It has its tables if the test takes `database` too."""
    like = migrated_url(request.param) if "database" in request.fixturenames else None
    with empty_database(request.param, tmp_path, like) as url:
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
