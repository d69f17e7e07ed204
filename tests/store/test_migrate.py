from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from rankwise.errors import Conflict, Invalid
from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from rankwise.store.schema import metadata
from tests.processes import eventually


@pytest.fixture
def database_url(unmigrated_url):
    """These tests run the migrations themselves."""
    return unmigrated_url


def test_the_migrated_schema_is_the_declared_one(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_each_script_is_named_for_its_revision_and_the_last_is_the_head():
    """`migrate` relies on this to tell that a database is current without loading Alembic."""
    scripts = list(ScriptDirectory(Path(__file__).parents[2] / "migrations").walk_revisions())
    assert all(Path(script.path).name.startswith(f"{script.revision}_") for script in scripts)
    assert scripts[0].path == max(script.path for script in scripts)


def test_processes_that_start_together_migrate_once(forks):
    workers = [forks.start("worker", "--heartbeat", f"alive-{n}") for n in range(3)]
    eventually(lambda: len(list(forks.folder.glob("alive-*"))) == 3 or any(w.poll() for w in workers))
    assert [worker.poll() for worker in workers] == [None] * 3


def test_a_database_from_a_newer_release_is_left_alone(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer"):
        migrate(database)


@pytest.mark.parametrize("url", ["rankwise.db", "sqlite://", "mysql://user:secret@localhost/db"])
def test_an_unusable_url_is_refused_without_being_repeated(url):
    with pytest.raises(Invalid) as refusal:
        Database(url)
    assert "secret" not in refusal.value.detail
