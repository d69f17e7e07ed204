import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import numpy as np

from tests.databases import on_sqlite
from tests.load import Load
from tests.processes import eventually
from tests.service import two_camps


def large_csv(users=3000):
    """Enough that a fit, or a merge, lasts long enough to be interrupted."""
    random = np.random.default_rng(0)
    rows = (
        f"u{u},i{i},{1 + (u + i) % 5}\n" for u in range(users) for i in random.choice(600, 50, replace=False)
    )
    return ("user,item,rating\n" + "".join(rows)).encode()


def start_worker_once_the_lease_is_over(forks):
    """One that came sooner would find nothing abandoned, and fit the whole dataset before it looked again."""
    time.sleep(float(forks.environment["RANKWISE_LEASE_SECONDS"]))
    forks.start("worker")


def test_killing_an_api_under_writes_loses_none_that_was_acknowledged(forks, service):
    service.load(two_camps())
    victim, client = forks.serve("api")
    with Load([client, service]) as load:
        load.wait_for("writes", 40)
        victim.kill()
        load.wait_for("unreachable", 5)
        load.wait_for("writes", 10)
    assert load.faults == []
    assert load.lost_writes(service) == []


def test_the_fit_of_a_killed_or_frozen_worker_is_taken_over(forks, service, database):
    def interrupt(worker, signal_number):
        job = service.post("/fits", status=202)
        eventually(lambda: service.get(f"/fits/{job['id']}")["status"] == "running", pause=0.005)
        with database.dialect.sole_writer():  # frozen while writing, a process would hold all of SQLite
            worker.send_signal(signal_number)
        assert service.get(f"/fits/{job['id']}")["status"] == "running"
        return job["id"]

    def version_from(fit_id):
        return eventually(lambda: service.get(f"/fits/{fit_id}")["model_version"])

    service.upload(large_csv(users=1000))
    orphan = interrupt(forks.start("worker"), signal.SIGKILL)
    assert service.get("/users/u0/recommendations")["basis"] == "popular"
    sleeper = forks.start("worker")
    assert version_from(orphan) == 1

    frozen = interrupt(sleeper, signal.SIGSTOP)
    heir = forks.start("worker")
    assert version_from(frozen) == 2
    heir.terminate()
    assert heir.wait(60) == 0
    sleeper.send_signal(signal.SIGCONT)
    # Once the sleeper has done a later fit, it is past the one that it lost.
    assert service.post("/fits", wait=True)["model_version"] == 3
    assert [model["version"] for model in service.get("/models")["models"]] == [3, 2, 1]


def test_an_import_whose_api_was_killed_is_finished_by_a_worker(forks, service):
    def upload():
        with suppress(httpx2.TransportError):
            client.upload(large_csv(users=6000))

    service.configure()
    victim, client = forks.serve("api")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(upload)
        eventually(lambda: service.get()["ratings"], pause=0.005)
        victim.kill()
    assert service.get("/imports")["imports"][0]["status"] == "merging"
    start_worker_once_the_lease_is_over(forks)
    eventually(lambda: service.get("/imports")["imports"][0]["status"] == "succeeded")
    assert service.get()["ratings"] == service.get("/imports")["imports"][0]["accepted"] == 300_000


def test_an_undo_whose_api_was_killed_is_finished_by_a_worker(forks, service):
    def undo():
        with suppress(httpx2.TransportError):
            client.delete(f"/imports/{import_id}")

    def the_import():
        return service.get("/imports")["imports"][0]

    service.rate(("u0", "own", 3), *(("u1", f"i{n}", 2.5) for n in range(600)))
    before = service.get("/export").text
    import_id = service.upload(large_csv())["id"]
    victim, client = forks.serve("api")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(undo)
        eventually(lambda: the_import()["removed"], pause=0.005)
        victim.kill()
    assert the_import()["status"] == "undoing"
    start_worker_once_the_lease_is_over(forks)
    eventually(lambda: the_import()["status"] == "undone")
    assert service.get("/export").text == before


@on_sqlite
def test_sigterm_lets_a_request_finish_and_leaves_no_child(processes, service):
    def slow_body():
        yield b"user,item,rating\na,x,1\n"
        begun.set()
        stopping.wait(60)
        yield b"b,x,2\n"

    def refuses_connections():
        try:
            client.http.get("/healthz", headers={"connection": "close"})
        except httpx2.TransportError:
            return True

    begun, stopping = threading.Event(), threading.Event()
    server, client = processes.serve()
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(client.upload, slow_body())
        begun.wait(60)
        client.http.get("/readyz")
        server.terminate()
        eventually(refuses_connections)
        stopping.set()
        assert upload.result()["accepted"] == 2
    assert server.wait(60) == 0
    assert not processes.group(server)
    assert service.stored("b") == {"x": 2}
