"""Two releases meet on one database."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from rankwise.errors import Unavailable
from rankwise.store import schema_version
from rankwise.store.database import Database
from rankwise.worker.loop import fit_next
from tests.databases import on_postgresql
from tests.processes import eventually
from tests.service import LUNCH
from tests.upgrade.releases import restore

NEWER = "UPDATE alembic_version SET version_num = '9999'"


@pytest.fixture
def database_url(unmigrated_url):
    """An earlier release's dump needs a database with no tables."""
    return unmigrated_url


def version_of(url):
    with closing(Database(url)) as database, database.read() as connection:
        return connection.exec_driver_sql(schema_version.SQL).scalar_one()


def test_a_command_leaves_an_older_schema_for_a_server_to_upgrade(database_url, forks):
    restore(1, database_url)
    refused = forks.run("predict", "films", "u0", "i0")
    assert refused.returncode == 1
    assert "start `rankwise serve`, `api` or `worker`" in refused.stderr
    if database_url.startswith("sqlite"):
        assert forks.run("backup", "copy.db").returncode == 0
        assert version_of(f"sqlite:///{forks.folder}/copy.db") == "0001"
    assert version_of(database_url) == "0001"

    forks.start("worker")
    eventually(lambda: version_of(database_url) == schema_version.current())


def test_a_process_that_finds_a_newer_schema_stops_writing_and_is_not_ready(service):
    service.load(LUNCH)
    service.post("/fits", status=202)
    with service.database.write() as connection:
        connection.exec_driver_sql(NEWER)

    refusal = service.rate(("E", "Korean", 1), status=503)
    assert refusal["code"] == "schema_mismatch"
    assert "newer Rankwise" in refusal["detail"]
    ready = service.http.get("/readyz")
    assert (ready.status_code, ready.json()["detail"]) == (503, refusal["detail"])
    with pytest.raises(Unavailable, match="newer Rankwise"):
        fit_next(service.database, 60)
    assert service.stored("E") == {"Pizza": 9, "Chinese": 7}
    assert len(service.get("/export").text.splitlines()) == 1 + len(LUNCH)

    with service.database.write_any_schema() as connection:
        connection.exec_driver_sql("ALTER TABLE datasets DROP COLUMN sweep_at")
    service.get("/popular", status=503)
    service.get(status=503)


@on_postgresql
def test_a_write_that_meets_an_upgrade_waits_for_it_and_is_refused(service, database_url):
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'alembic_version'::regclass"
    with ThreadPoolExecutor(1) as pool, psycopg.connect(database_url, autocommit=True) as admin:
        with service.database.write_any_schema() as connection:
            service.database.dialect.hold_off_writers(connection)
            write = pool.submit(service.rate, *LUNCH, status=503)
            eventually(lambda: admin.execute(waiting).fetchone()[0], seconds=10)
            connection.exec_driver_sql(NEWER)
        assert write.result()["code"] == "schema_mismatch"
