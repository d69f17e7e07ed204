"""The database goes back in time under a running service: a failover that loses writes, and restores."""

import shutil
import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest

from rankwise.errors import Unavailable
from rankwise.services import exports
from rankwise.services.call import Call
from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from rankwise.worker import fitting, progress
from rankwise.worker.loop import fit_next
from tests.processes import eventually
from tests.service import listed, running_service, two_camps


@contextmanager
def serving(url, tmp_path):
    with closing(Database(url)) as database:
        migrate(database)
        with running_service(database, tmp_path / "cache") as service:
            yield service


def shown(client, **params):
    """The title of each item on a list that has room for all."""
    answer = client.get("/users/nobody/recommendations", limit=100, **params)
    return {entry["item"]: entry["title"] for entry in answer["items"]}


def write_what_will_be_lost(client):
    for number in range(3):
        client.post("/items", {"item": f"lost{number}", "title": "Lost"})
    client.save_scenario("home", exclude=["i2"])
    assert "lost0" in shown(client, scenario="home")


def check_that_it_is_forgotten(client):
    """These writes take the keys and revisions that the lost ones had."""
    client.post("/items", {"item": "new", "title": "New"})
    client.post("/items", {"item": "i1", "hidden": True})
    client.save_scenario("home", exclude=["i3"])
    expected = {f"i{number}": None for number in range(40) if number not in (1, 3)}
    assert shown(client, scenario="home") == expected | {"new": "New"}


def test_a_promoted_standby_that_missed_writes(cluster, standby, forks_on, tmp_path):
    def scalar(server, query):
        with psycopg.connect(server.url) as connection:
            return connection.execute(query).fetchone()[0]

    hosts = f"host=127.0.0.1:{cluster.port}&host=127.0.0.1:{standby.port}"
    with forks_on(f"postgresql://rankwise@/postgres?{hosts}&target_session_attrs=read-write") as forks:
        _, client = forks.serve("api")
        with serving(cluster.url, tmp_path) as beside:
            beside.load(two_camps())
            position = scalar(cluster, "SELECT pg_current_wal_lsn()")
            eventually(lambda: scalar(standby, f"SELECT pg_last_wal_replay_lsn() >= '{position}'"))
            standby.crash()
            write_what_will_be_lost(client)
            beside.fit()
        assert client.get("/popular")["model_version"] == 2
        model_id = scalar(cluster, "SELECT model_id FROM datasets")
        lost_model = tmp_path / "rankwise-cache" / f"{model_id}.model"
        assert lost_model.exists()

        cluster.crash()
        standby.start()
        standby.promote()
        check_that_it_is_forgotten(client)
        assert client.get("/popular")["model_version"] == 1
        eventually(lambda: not lost_model.exists(), seconds=30)


@pytest.fixture(params=["pg_restore", "sqlite in place", "sqlite by a new file"])
def restorable(request, tmp_path, folder):
    """A database's URL, and functions that back it up and restore it."""
    if request.param == "pg_restore":
        cluster = request.getfixturevalue("cluster")
        dump = folder / "dump"
        return (
            cluster.url,
            lambda: cluster.run("pg_dump", "--format=custom", "--file", dump, cluster.url),
            lambda: cluster.run(
                "pg_restore", "--clean", "--if-exists", "--single-transaction", "--dbname", cluster.url, dump
            ),
        )
    file = tmp_path / "rankwise.db"
    copy = tmp_path / "copy.db"

    def back_up():
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("VACUUM INTO ?", [str(copy)])

    def restore_in_place():
        with closing(sqlite3.connect(copy)) as source, closing(sqlite3.connect(file)) as target:
            source.backup(target)

    def replace_file():
        for path in tmp_path.glob("rankwise.db*"):
            path.unlink()
        shutil.copy(copy, file)

    return f"sqlite:///{file}", back_up, restore_in_place if "in place" in request.param else replace_file


def test_a_restore_under_a_running_service(restorable, tmp_path):
    url, back_up, restore = restorable
    with serving(url, tmp_path) as service:
        service.load(two_camps())
        back_up()
        write_what_will_be_lost(service)
        restore()
        check_that_it_is_forgotten(service)
        service.flush()
        with serving(url, tmp_path) as fresh:
            assert shown(fresh) == shown(service)
            with fresh.database.read() as connection:  # The lost scenario had the same id.
                assert connection.exec_driver_sql("SELECT count(*) FROM logged_lists").scalar() == 1


def test_a_fit_does_not_publish_what_it_read_before_a_restore(restorable, tmp_path, monkeypatch):
    """The backup holds the fit's lease, but not the rating that the fit then reads."""
    url, back_up, restore = restorable
    load_data = fitting.load_data

    def load_a_rating_that_is_then_lost(*arguments):
        back_up()
        service.rate(("u0", "i0", 1))
        data = load_data(*arguments)
        restore()
        return data

    monkeypatch.setattr(progress, "RENEWAL_SECONDS", 60)
    monkeypatch.setattr(fitting, "load_data", load_a_rating_that_is_then_lost)
    with serving(url, tmp_path) as service:
        service.rate(*two_camps())
        with pytest.raises(Unavailable, match="restored"):
            fit_next(service.database, 600)
        assert service.get("/models")["models"] == []
        monkeypatch.setattr(fitting, "load_data", load_data)
        assert fit_next(service.database, 600)
        assert listed(service.get("/users/u0/recommendations"))


def test_an_export_breaks_off_at_a_restore(restorable, tmp_path):
    url, back_up, restore = restorable
    with serving(url, tmp_path) as service:
        service.rate(*two_camps())
        back_up()
        download = exports.export_file(Call(service.runtime), "shop", exports.RatingsExport())
        restore()
        with pytest.raises(Unavailable, match="restored"):
            list(download.content)


def test_a_dump_is_not_served_until_all_its_rows_are_restored(cluster, folder, tmp_path):
    def restore(*sections):
        cluster.run("pg_restore", *sections, "--dbname", cluster.url, folder / "dump")

    with serving(cluster.url, tmp_path) as service:
        service.load(two_camps())
        cluster.run("pg_dump", "--format=custom", "--file", folder / "dump", cluster.url)
        with psycopg.connect(cluster.url) as connection:
            connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        service.get("/popular", status=503)
        restore("--section=pre-data", "--section=data")
        assert "being restored" in service.get("/popular", status=503)["detail"]
        service.rate(("u0", "i0", 1), status=503)
        restore("--section=post-data")
        assert len(shown(service)) == 40
