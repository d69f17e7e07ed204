import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.databases import on_postgresql, on_sqlite
from tests.processes import eventually
from tests.service import LUNCH, two_camps


@pytest.fixture
def database_url(unmigrated_url):
    """Each of these is a first start."""
    return unmigrated_url


def test_serve_refits_by_itself_swaps_models_under_load_and_replaces_a_dead_worker(processes):
    (processes.folder / "rankwise").mkdir()
    (processes.folder / "rankwise" / "__init__.py").write_text("raise SystemExit('the wrong package')")
    server, client = processes.serve()
    client.rate(*two_camps())
    eventually(lambda: client.get()["up_to_date"])

    def read_until_done():
        versions = []
        while not done.is_set():
            versions.append(client.get("/users/u0/neighbors")["model_version"])
        return versions

    done = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read_until_done) for _ in range(2)]
        try:
            fitted = [client.post("/fits", wait=True)["model_version"] for _ in range(5)]
        finally:
            done.set()
    assert fitted == [2, 3, 4, 5, 6]
    for versions in (reader.result() for reader in readers):
        assert versions == sorted(versions)
        assert versions[0] < versions[-1]

    (worker,) = processes.group(server) - {server.pid}
    os.kill(worker, signal.SIGKILL)
    assert client.post("/fits", wait=True)["model_version"] == 7


@on_sqlite
def test_no_child_outlives_a_killed_server(processes):
    server, _ = processes.serve("serve", "--processes", "2")
    assert len(processes.group(server)) >= 4
    server.kill()
    eventually(lambda: not processes.group(server))


@on_postgresql
def test_the_api_and_a_worker_run_apart(processes):
    _, client = processes.serve("api")
    client.rate(*LUNCH)
    location = client.http.post(client.prefix + "/fits").headers["location"]
    assert client.http.get(location).json()["status"] == "queued"
    processes.start("worker")
    eventually(lambda: client.http.get(location).json()["status"] == "succeeded")


@on_sqlite
def test_nothing_opens_beyond_loopback_without_a_key(processes):
    refused = processes.run("serve", "--host", "0.0.0.0")
    assert refused.returncode == 1
    assert "RANKWISE_API_KEY" in refused.stderr
