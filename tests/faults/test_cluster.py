"""Fits on a real Dask scheduler and workers, some of which die."""

import re
import threading

import pytest
from distributed import Client, Event, fire_and_forget
from pydantic import ValidationError

from rankwise import timestamps
from rankwise.settings import ClusterPolicy, Settings
from rankwise.store import fits
from rankwise.worker import cluster, fitting
from rankwise.worker.loop import fit_next
from tests.databases import on_postgresql, on_sqlite
from tests.processes import eventually, free_port
from tests.service import two_camps

ROWS = [(*row, 1_600_000_000 + 60 * n) for n, row in enumerate(two_camps(200, 40))]


def start_cluster(processes, workers, **environment):
    port = free_port()
    started = [
        processes.dask_scheduler(port),
        *(processes.dask_worker(port, **environment) for _ in range(workers)),
    ]
    with Client(f"tcp://127.0.0.1:{port}", set_as_default=False) as client:
        eventually(lambda: len(client.nthreads()) == workers)
    return ClusterPolicy(f"tcp://127.0.0.1:{port}", 0), *started


def fit_on(service, policy):
    job = service.post("/fits", status=202)
    assert fit_next(service.database, 60, policy)
    return service.get(f"/fits/{job['id']}")


def ratings_of_a_few(service):
    return {item: each["rating"] for item, each in service.predicted("u0").items()}


def kill_at(monkeypatch, victims):
    """Kill each process just after its stage has begun."""
    begin = fitting.Progress.begin

    def begin_and_kill(progress, stage):
        begin(progress, stage)
        if victim := victims.pop(stage, None):
            threading.Timer(0.02, victim.kill).start()

    monkeypatch.setattr(fitting.Progress, "begin", begin_and_kill)


@on_postgresql
def test_a_killed_worker_costs_only_time_and_a_lost_scheduler_only_that_fit(service, processes, monkeypatch):
    service.load(ROWS)
    local = ratings_of_a_few(service)
    policy, scheduler, worker, _ = start_cluster(processes, 2)

    kill_at(monkeypatch, victims := {"ratings": worker})
    assert fit_on(service, policy)["status"] == "succeeded"
    assert (worker.wait(), service.get()["model"]["engine"]) == (-9, "dask")
    assert ratings_of_a_few(service) == pytest.approx(local, abs=0.02)

    victims["validation_ratings"] = scheduler
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 2)
    assert "scheduler was lost" in fit_on(service, policy)["error"]
    assert "cannot be reached" in fit_on(service, policy)["error"]
    assert service.get("/users/u0/recommendations")["model_version"] == 2
    monkeypatch.setattr(fits, "database_time", lambda _: timestamps.now() + timestamps.DAY)
    assert fit_next(service.database, 60, policy._replace(min_ratings=10**6))
    assert service.get()["model"]["engine"] == "local"


@on_sqlite
def test_a_cluster_that_cannot_work_fails_the_fit_and_says_why(service, processes, monkeypatch):
    service.rate(*ROWS)
    policy, _, worker = start_cluster(processes, 1, RANKWISE_DATABASE_URL="sqlite:///other.db")
    assert "RANKWISE_DATABASE_URL" in fit_on(service, policy)["error"]
    worker.kill()
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
    assert "no workers" in fit_on(service, policy)["error"]


def pause(policy, count):
    """Lower some workers' memory limits, so that Dask pauses them. Returns once it has."""

    def lower_limit(dask_worker):
        dask_worker.memory_manager.memory_limit = 1

    def running():
        workers = client.scheduler_info()["workers"]
        return [address for address, worker in workers.items() if worker["status"] == "running"]

    with Client(policy.scheduler, set_as_default=False) as client:
        victims = running()[:count]
        client.run(lower_limit, workers=victims)
        eventually(lambda: not set(victims) & set(running()))


@on_sqlite
def test_a_paused_worker_is_passed_over_or_named_as_the_cause(service, processes, monkeypatch):
    def pause_a_worker_that_has_tasks(self, task, inputs, arguments):
        """Its first task keeps it busy until it has paused, so that the others wait behind that one."""
        monkeypatch.setattr(cluster.DaskCluster, "run", run)
        with Client(policy.scheduler, set_as_default=False) as client:
            victim = next(iter(client.scheduler_info()["workers"]))
            gate = Event(client=client)
            fire_and_forget(client.submit(gate.wait, workers=[victim], priority=100))
            eventually(lambda: client.call_stack().get(victim))
            handles = run(self, task, inputs, arguments)
            eventually(lambda: len(client.processing()[victim]) > 1)
            pause(policy, 1)
            gate.set()
        return handles

    service.rate(*ROWS)
    policy, *_ = start_cluster(processes, 2, DASK_DISTRIBUTED__WORKER__MEMORY__SPILL="False")
    run = cluster.DaskCluster.run
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 2)
    monkeypatch.setattr(cluster.DaskCluster, "run", pause_a_worker_that_has_tasks)
    assert re.search("worker tcp://.* paused at its memory limit", fit_on(service, policy)["error"])
    assert fit_on(service, policy)["status"] == "succeeded"
    pause(policy, 1)
    assert "Every Dask worker has been paused" in fit_on(service, policy)["error"]


def test_beyond_loopback_a_scheduler_needs_tls():
    for address in (
        "tcp://127.0.0.1:8786",
        "tcp://localhost:8786",
        "tcp://[::1]:8786",
        "tls://dask.example:8786",
    ):
        assert Settings(dask_scheduler=address).cluster_policy().scheduler == address
    for address in (
        "tcp://dask.example:8786",
        "tcp://192.0.2.1:8786",
        "dask.example:8786",
        "tcp://127.0.0.1",
    ):
        with pytest.raises(ValidationError, match="tls://"):
            Settings(dask_scheduler=address)
