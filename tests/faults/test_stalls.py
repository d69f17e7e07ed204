"""PostgreSQL sessions that freeze, or that the server ends while they are idle."""

import os
import signal
from contextlib import closing

import psycopg
import pytest

from rankwise.errors import Unavailable
from rankwise.store import deadlines
from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from tests.databases import on_postgresql
from tests.processes import eventually
from tests.service import LUNCH, running_service

REQUESTS = {
    "a read on the event loop": lambda service: service.recommended("E"),
    "a read in a thread": lambda service: service.stored("E"),
    "a write": lambda service: service.rate(("A", "Korean", 9)),
    "readiness": lambda service: service.http.get("/readyz").raise_for_status().json(),
}


@pytest.fixture(autouse=True)
def short_deadlines(monkeypatch):
    monkeypatch.setattr(deadlines, "READ_SECONDS", 0.3)
    monkeypatch.setattr(deadlines, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr("rankwise.api.application.TIDY_SECONDS", 3600)  # It would meet the fault first.


def sessions(admin):
    others = "datname = current_database() AND backend_type = 'client backend' AND pid != pg_backend_pid()"
    return [pid for (pid,) in admin.execute(f"SELECT pid FROM pg_stat_activity WHERE {others}")]


def test_frozen_backends_are_replaced(cluster, tmp_path):
    with closing(Database(cluster.url)) as database, psycopg.connect(cluster.url, autocommit=True) as admin:
        migrate(database)
        with running_service(database, tmp_path / "cache") as service:
            service.rate(*LUNCH)
            for request in REQUESTS.values():
                answer = request(service)
                frozen = sessions(admin)
                try:
                    for pid in frozen:
                        os.kill(pid, signal.SIGSTOP)
                    assert request(service) == answer
                    assert set(sessions(admin)) > set(frozen)
                finally:
                    for pid in frozen:
                        os.kill(pid, signal.SIGCONT)


@on_postgresql
def test_sessions_that_timed_out_while_idle_are_replaced(service, database_url):
    service.rate(*LUNCH)
    with psycopg.connect(database_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET idle_session_timeout = '300ms'")
        service.database.close()
        for request in REQUESTS.values():
            answer = request(service)
            eventually(lambda: not sessions(admin), seconds=20)
            assert request(service) == answer


@on_postgresql
def test_a_slow_read_in_a_thread_still_ends(database):
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT 1 FROM pg_sleep(0.9)").scalar() == 1


@on_postgresql
def test_a_write_that_loses_its_session_does_not_go_on_in_another(database, database_url):
    def write_in_two_steps():
        with database.write() as connection:
            pid = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
            admin.execute("SELECT pg_terminate_backend(%s, 5000)", [pid])
            connection.exec_driver_sql("CREATE TABLE second_step ()")

    with psycopg.connect(database_url, autocommit=True) as admin:
        with pytest.raises(Unavailable):
            write_in_two_steps()
        assert admin.execute("SELECT to_regclass('second_step')").fetchone() == (None,)
