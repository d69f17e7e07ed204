import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.processes import eventually
from tests.service import LUNCH, two_camps


def group(process):
    """The live processes that `process` leads, itself included."""
    table = subprocess.run(["ps", "-A", "-o", "pid=,pgid=,stat="], capture_output=True, text=True).stdout
    rows = [line.split() for line in table.splitlines()]
    return {int(pid) for pid, leader, state in rows if int(leader) == process.pid and state[0] != "Z"}


def test_serve_refits_by_itself_swaps_models_under_load_and_replaces_a_dead_worker(processes):
    (processes.folder / "app").mkdir()
    (processes.folder / "app" / "__init__.py").write_text("raise SystemExit('the wrong app')")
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

    (worker,) = group(server) - {server.pid}
    os.kill(worker, signal.SIGKILL)
    assert client.post("/fits", wait=True)["model_version"] == 7


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_server(processes, stop):
    server, _ = processes.serve()
    assert len(group(server)) == 2
    server.send_signal(stop)
    assert server.wait(60) == (0 if stop == signal.SIGTERM else -stop)
    eventually(lambda: not group(server))


def test_the_api_and_a_worker_run_apart(processes):
    _, client = processes.serve("api")
    client.rate(*LUNCH)
    location = client.http.post(client.prefix + "/fits").headers["location"]
    assert client.http.get(location).json()["status"] == "queued"
    processes.start("worker")
    eventually(lambda: client.http.get(location).json()["status"] == "succeeded")


def test_nothing_opens_beyond_loopback_without_a_key(processes):
    refused = processes.run("serve", "--host", "0.0.0.0")
    assert refused.returncode == 1
    assert "RANKWISE_API_KEY" in refused.stderr
