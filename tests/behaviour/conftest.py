import shutil
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from itertools import count

import pytest

from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from tests.behaviour.lists import load
from tests.service import running_service

FILE = "rankwise.db"


@contextmanager
def serving(folder):
    with closing(Database(f"sqlite:///{folder / FILE}")) as database:
        migrate(database)
        with running_service(database, folder / "cache") as service:
            yield service


@pytest.fixture(scope="session")
def fitted_folder(tmp_path_factory):
    """Each site is loaded and fitted once, in a database of its own."""

    @cache
    def folder_of(site):
        folder = tmp_path_factory.mktemp(str(site))
        with serving(folder) as service:
            load(service, site, site.rows)
        return folder

    return folder_of


@pytest.fixture
def open_site(fitted_folder, tmp_path):
    """Serves a copy of a fitted site, which the test may change."""
    numbers = count()
    with ExitStack() as stack:

        def open_copy(site):
            folder = shutil.copytree(fitted_folder(site), tmp_path / str(next(numbers)))
            return stack.enter_context(serving(folder))

        yield open_copy
