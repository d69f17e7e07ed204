"""What a process makes of the machine and the database that it starts on."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from rankwise.settings import Settings
from rankwise.store.database import Database
from tests.databases import on_sqlite
from tests.processes import Processes

COUNT_THREADS = """
import json, os, sys
os.cpu_count, os.sched_getaffinity = lambda: 32, lambda _: set(range(32))
from rankwise.cli import main

try:
    main()
finally:
    import polars, threadpoolctl
    from rankwise.linalg.shards import core_count
    blas = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
    print(json.dumps([core_count(), polars.thread_pool_size(), blas]), file=sys.stderr)
"""


@pytest.fixture
def database_url(unmigrated_url):
    """Each of these is a first start."""
    return unmigrated_url


def test_another_programs_table_is_named_in_one_line(rankwise, database_url):
    with closing(Database(database_url)) as database, database.write_any_schema() as connection:
        connection.exec_driver_sql("CREATE TABLE users (email TEXT)")
    line = rankwise.refusal("fit", "shop")
    assert "users" in line
    assert "a database of its own" in line


@on_sqlite
def test_a_server_names_a_file_that_is_no_database_in_one_line(processes):
    (processes.folder / "rankwise.db").write_text("user,item,rating\n" * 100)
    refused = processes.run("api")
    assert refused.returncode == 1
    assert refused.stderr == "rankwise: The database cannot be opened: file is not a database\n"


@on_sqlite
def test_an_old_sqlite_is_told_the_version_needed(rankwise, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    assert "needs SQLite 3.35" in rankwise.refusal("fit", "shop")


@pytest.mark.parametrize(("value", "port"), [("tcp://10.0.0.11:80", 8000), ("9000", 9000)])
def test_the_port_variable_that_kubernetes_injects_is_ignored(monkeypatch, value, port):
    monkeypatch.setenv("RANKWISE_PORT", value)
    assert Settings().port == port


@pytest.mark.parametrize("limit", ["quota", "setting"])
def test_every_thread_pool_keeps_to_one_cpu_of_a_large_host(limit, tmp_path):
    command, environment = [sys.executable, "-c", COUNT_THREADS], Processes("", tmp_path).environment
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
        environment.pop(name, None)
    if limit == "setting":
        environment["RANKWISE_THREADS"] = "1"
    else:
        # The quota as a container sees it, in a mount namespace that only this command has.
        quota = "mount -t tmpfs tmpfs /sys/fs/cgroup && echo 100000 100000 > /sys/fs/cgroup/cpu.max"
        confined = ["unshare", "--mount", "sh", "-c", f'{quota} && exec "$@"', "sh"]
        if sys.platform != "linux" or subprocess.run([*confined, "true"], capture_output=True).returncode:
            pytest.skip("mounting needs root")
        command = confined + command
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert json.loads(done.stderr) == [1, 1, 1]


@on_sqlite
def test_a_query_imports_no_library_that_it_can_do_without(processes, camps):
    heavy = {"alembic", "fastapi", "lark", "matplotlib", "polars", "psycopg"}
    heavy |= {"scipy.sparse", "scipy.special", "rankwise.training.fit"}
    queries = ["recommend u0", "predict u0", "neighbors --item i1", "precision", "trending", "related i1"]
    for command, *arguments in map(str.split, [*queries, "again u0"]):
        done = processes.run(command, "shop", *arguments, PYTHONPROFILEIMPORTTIME="1")
        assert done.returncode == 0
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "numba" in imported
        assert heavy & imported == set(), command
