"""PostgreSQL as it is deployed: failing over, pooled, limited, and with other defaults."""

import asyncio
import os
import shutil
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest
from sqlalchemy import make_url

from rankwise.errors import RankwiseError, Unavailable
from rankwise.settings import DEFAULT_POOL_SIZE, Settings
from rankwise.store import database as connections
from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from tests.databases import on_postgresql
from tests.processes import eventually, free_port, listens
from tests.service import LUNCH, running_service, two_camps

pytestmark = on_postgresql


@pytest.fixture
def database_url(unmigrated_url):
    """The tables are made under the conditions that each test sets."""
    return unmigrated_url


@pytest.fixture
def admin(database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        yield connection


@pytest.fixture
def serving(tmp_path):
    @contextmanager
    def serve(url, **settings):
        with closing(Database.of(Settings(database_url=url, **settings))) as database:
            migrate(database)
            with running_service(database, tmp_path / "cache") as service:
                yield service

    return serve


@pytest.fixture
def role(admin, database_url):
    """The URL of a role with no rights, and as many connections as one process opens by default."""
    name = f"role_{uuid.uuid4().hex}"
    admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'test' CONNECTION LIMIT {DEFAULT_POOL_SIZE}")
    admin.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    yield make_url(database_url).set(username=name, password="test").render_as_string(hide_password=False)
    admin.execute(f"DROP OWNED BY {name}; DROP ROLE {name}")


@pytest.fixture
def pgbouncer(database_url, folder):
    """The URL of a PgBouncer that hands each transaction to the next of three server sessions."""
    if not shutil.which("pgbouncer"):
        pytest.skip("pgbouncer is not on PATH")
    url, port = make_url(database_url), free_port()
    (folder / "users").write_text(f'"{url.username}" "{url.password or ""}"\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={url.host} port={url.port or 5432}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = trust\nauth_file = {folder}/users\n"
        "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
    )
    owner = "postgres" if os.geteuid() == 0 else None  # PgBouncer refuses to run as root
    with subprocess.Popen(["pgbouncer", "--quiet", folder / "pgbouncer.ini"], user=owner) as server:
        try:
            eventually(lambda: listens(port), seconds=10)
            yield url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        finally:
            server.kill()


def crowd(service, clients=40):
    """Many clients write and read at once. Every request must succeed, and every write be kept."""

    def visit(n):
        service.rate((f"new{n}", "i0", 5))
        service.call("PUT", f"/items/i{n}", json={"title": f"Film {n}"})
        assert service.recommended(f"new{n}")
        return service.stored(f"new{n}")

    with ThreadPoolExecutor(clients) as pool:
        assert list(pool.map(visit, range(clients))) == [{"i0": 5}] * clients


def test_a_read_only_spell_is_a_503_and_then_over(service, admin):
    def set_read_only(state):
        """Sessions keep the state that they began with, as they keep their server in a failover."""
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = {state}")

    service.rate(*LUNCH)
    set_read_only("on")
    service.database.close()
    assert service.rate(("E", "Korean", 1), status=503)["code"] == "database_unavailable"
    assert service.http.get("/readyz").status_code == 503
    with service.database.read(), service.database.read():  # leaves several such sessions in the pool
        assert service.stored("E") == {"Pizza": 9, "Chinese": 7}

    set_read_only("off")
    service.http.get("/readyz")  # one failure replaces them all
    assert service.http.get("/readyz").status_code == 200
    with service.database.read(), service.database.read():
        service.rate(("E", "Korean", 1))
    assert service.stored("E")["Korean"] == 1


def test_after_a_failover_the_event_loop_leaves_the_demoted_server_too(service, admin):
    def reading_session():
        return asyncio.run(service.database.dialect.point_read_on_loop("SELECT pg_backend_pid()", ()))

    service.rate(*LUNCH)
    admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = on")
    service.database.close()
    with service.database.read():
        demoted = reading_session()
    service.rate(("E", "Korean", 1), status=503)
    again = reading_session()
    assert again != demoted
    # The address moves only now, so no write fails on the server that the loop has reached.
    admin.execute(f"ALTER DATABASE {admin.info.dbname} SET default_transaction_read_only = off")
    service.rate(("E", "Korean", 1))
    assert reading_session() != again


def test_one_read_replaces_every_connection_of_the_loop_that_a_restart_cut(database_url, admin):
    async def before_and_after():
        def two_at_once():
            reads = (database.dialect.point_read_on_loop("SELECT 1", ()) for _ in range(2))
            return asyncio.gather(*reads)

        await two_at_once()
        others = "datname = current_database() AND pid != pg_backend_pid()"
        admin.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
        assert await database.dialect.point_read_on_loop("SELECT 1", ()) == [(1,)]
        return await two_at_once()

    with closing(Database(database_url)) as database:
        assert asyncio.run(before_and_after()) == [[(1,)]] * 2


def test_users_whose_rows_are_slow_to_read_hold_up_nobody_else(service, admin):
    shops = [service.other(f"shop{n}") for n in range(3)]
    for shop in shops:
        shop.rate(*LUNCH)
        shop.recommended("E")
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'ratings'::regclass"
    with ThreadPoolExecutor(len(shops)) as pool:
        with admin.transaction():
            admin.execute("LOCK ratings")
            lists = [pool.submit(shop.recommended, "E") for shop in shops]
            eventually(lambda: admin.execute(waiting).fetchone() == (len(shops),), seconds=10)
            assert shops[0].get("/popular")["items"]
        assert all(each.result() for each in lists)


def test_reads_on_the_event_loop_queue_for_a_connection_but_not_for_ever(database_url, monkeypatch):
    async def three_at_once(seconds):
        reads = (
            database.dialect.point_read_on_loop("SELECT 1 FROM pg_sleep(%s)", [seconds]) for _ in range(3)
        )
        return await asyncio.gather(*reads, return_exceptions=True)

    async def quick_and_slow():
        return await three_at_once(0), await three_at_once(1.2)

    monkeypatch.setattr(connections, "POOL_WAIT_SECONDS", 1)
    with closing(Database(database_url)) as database:
        quick, (*slow, refused) = asyncio.run(quick_and_slow())
    assert (quick, slow, refused.code) == ([[(1,)]] * 3, [[(1,)]] * 2, "database_unavailable")


def test_everything_works_through_pgbouncer_in_transaction_mode(pgbouncer, serving):
    with serving(pgbouncer) as service:
        service.upload("user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in two_camps()))
        service.fit()
        crowd(service)
        assert len(service.get("/export").text.splitlines()) == 1 + len(two_camps()) + 40


def test_statements_are_prepared_unless_a_pooler_is_in_between(database_url, pgbouncer):
    async def prepared(url):
        with closing(Database(url)) as database:
            count, sql = "SELECT count(*) FROM pg_prepared_statements", database.dialect
            counts = [sql.point_read(count, ()) + await sql.point_read_on_loop(count, ()) for _ in range(10)]
            return [found > 0 for (found,) in counts[-1]]

    assert (asyncio.run(prepared(database_url)), asyncio.run(prepared(pgbouncer))) == (
        [True] * 2,
        [False] * 2,
    )


def test_requests_queue_for_a_limited_role_whatever_the_default_isolation(role, admin, serving):
    name = make_url(role).username
    admin.execute(f"GRANT CREATE ON SCHEMA public TO {name}")
    admin.execute(f"ALTER ROLE {name} SET default_transaction_isolation = 'repeatable read'")
    with serving(role) as service:
        service.load(two_camps())
        crowd(service)


def test_the_smallest_pool_fits_and_replaces_a_damaged_model_under_load(database_url, admin, serving):
    with serving(database_url, database_pool_size=3) as service:
        service.load(two_camps())
        service.fit()
        # The reader that finds the damage drops the model, in a write, while the others wait for it.
        newest = "SELECT id FROM models WHERE version = 2"
        assert admin.execute(f"UPDATE model_chunks SET data = 'x' WHERE owner_id = ({newest})").rowcount
        with ThreadPoolExecutor(10) as pool:
            answers = pool.map(lambda _: service.get("/precision"), range(10))
            assert {answer["model_version"] for answer in answers} == {1}


def test_slow_readers_leave_room_for_writes_and_point_reads(database, monkeypatch):
    monkeypatch.setattr(connections, "POOL_WAIT_SECONDS", 0.1)
    refused, done = threading.Semaphore(0), threading.Event()

    def read_slowly():
        try:
            with database.read():
                done.wait()
        except Unavailable:
            refused.release()

    with ThreadPoolExecutor(DEFAULT_POOL_SIZE) as pool:
        try:
            for _ in range(DEFAULT_POOL_SIZE):
                pool.submit(read_slowly)
            assert refused.acquire(timeout=10)
            with database.write():
                assert database.dialect.point_read("SELECT 1", ()) == [(1,)]
        finally:
            done.set()


def refusal_at_start(url):
    with closing(Database(url)) as database, pytest.raises(RankwiseError) as refusal:
        migrate(database)
    (line,) = refusal.value.detail.splitlines()
    return line


def test_a_role_that_may_not_create_tables_is_told_so(role):
    assert "permission denied for schema public" in refusal_at_start(role)


def test_a_database_that_is_missing_or_not_utf8_is_named_as_such(database_url, admin):
    name = f"{admin.info.dbname}_ascii"
    url = make_url(database_url).set(database=name).render_as_string(hide_password=False)
    assert f'"{name}" does not exist' in refusal_at_start(url)
    admin.execute(f"CREATE DATABASE {name} ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
    try:
        assert "SQL_ASCII" in refusal_at_start(url)
    finally:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
