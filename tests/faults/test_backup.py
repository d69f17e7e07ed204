from contextlib import closing

from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from tests.load import Load
from tests.service import running_service, two_camps


def check_restore(url, take_copy, tmp_path):
    """Copy a database under load, and expect the copy to answer as the original did."""

    def answers(service):
        # The default list would follow the writes of the load.
        by_rating = service.get("/users/u0/recommendations", rank_by="rating")
        return service.stored("u0"), by_rating, service.get("/items/i1")

    with closing(Database(url)) as database:
        migrate(database)
        with running_service(database, tmp_path / "before") as service:
            service.load(two_camps())
            service.post("/items", {"item": "i1", "title": "Zoë", "metadata": {"a": 1}})
            token, before = service.post("/tokens", {"user": "u0"})["token"], answers(service)
            with Load([service]) as load:
                load.wait_for("writes", 5)
                copy_url = take_copy()
    with closing(Database(copy_url)) as database:
        migrate(database)
        with running_service(database, tmp_path / "after") as service:
            assert answers(service) == before
            assert service.get()["ratings"] == len(service.get("/export").text.splitlines()) - 1
            service.call("GET", "/popular", headers={"authorization": f"Bearer {token}"})
            service.rate(("u0", "new", 1))
            assert service.fit()["model_version"] == 2


def test_a_sqlite_backup_restores(tmp_path, forks_on):
    url = f"sqlite:///{tmp_path}/rankwise.db"

    def take_copy():
        with forks_on(url) as forks:
            assert [forks.run("backup", "copy.db").returncode for _ in range(2)] == [0, 1]
        return f"sqlite:///{tmp_path}/copy.db"

    check_restore(url, take_copy, tmp_path)


def test_a_postgresql_dump_restores(cluster, folder, tmp_path):
    def take_copy():
        copy_url = cluster.url.removesuffix("postgres") + "copy"
        cluster.run("pg_dump", "--format=custom", "--file", folder / "dump", cluster.url)
        cluster.run("createdb", "--maintenance-db", cluster.url, "copy")
        cluster.run("pg_restore", "--dbname", copy_url, folder / "dump")
        return copy_url

    check_restore(cluster.url, take_copy, tmp_path)
