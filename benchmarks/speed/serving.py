"""A real service on loopback, with a stored key: from the import, through fits, to each busy route."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median
from subprocess import Popen
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
import orjson
import polars as pl

from benchmarks.generated import with_dates
from benchmarks.speed import peer_service
from benchmarks.speed.measure import report, timed
from benchmarks.speed.wrk import Rate, Request, Target
from rankwise.linalg.sparse import SparseRows
from rankwise.timestamps import SECOND
from tests.processes import Processes
from tests.service import Client

PAIRS, BATCHES = 10_000, 9
# The two services take turns, so that a slow spell of the machine falls on both.
ROUNDS, SECONDS = 2, 2
ADMIN_KEY = "benchmark"

TOP = Request("/users/USER/recommendations")
NEIGHBORS = Request("/items/ITEM/neighbors")
RATING = Request("/ratings", '{"user": "USER", "item": "ITEM", "rating": 4}')
EVENT = Request("/events", '{"user": "USER", "item": "ITEM", "type": "purchase"}')


@dataclass(frozen=True)
class Row:
    """A load that both services are put under, and the ratio that is its goal."""

    name: str
    requests: Sequence[Request]
    peer: str
    goal: float
    connections: int = 16
    peer_requests: Sequence[Request] = ()
    """If they differ."""


def rows(*, postgresql: bool) -> list[Row]:
    """The reads come first, while the model has seen every user."""
    mixed = [EVENT, Request(TOP.path, same_user=True), TOP, TOP, TOP]
    return [
        Row("Top-10", [TOP], "implicit", 1.5 if postgresql else 2),
        Row("Item neighbours", [NEIGHBORS], "implicit", 2),
        Row("Related items", [Request("/items/ITEM/related")], "implicit", 2, peer_requests=[NEIGHBORS]),
        Row("One prediction", [Request("/users/USER/predictions?item=ITEM")], "Surprise", 1),
        Row("Top-10, with an event in every five requests", mixed, "SQLAlchemy and implicit", 3),
        Row("Single ratings", [RATING], "SQLAlchemy", 3, connections=32),
        Row("Single events", [EVENT], "SQLAlchemy", 3, connections=32),
    ]


def over_http(ratings: SparseRows, urls: Sequence[str | None]) -> None:
    columns = {"user": ratings.entry_rows(), "item": ratings.columns, "rating": ratings.values}
    frame = pl.DataFrame(columns | {"timestamp": with_dates(ratings).all_times() // SECOND})
    file = frame.write_csv().encode()
    with peer_service.running(ratings, urls) as peers:
        for url, peer in zip(urls, peers, strict=True):
            print("PostgreSQL" if peer_service.is_postgresql(url) else "SQLite", flush=True)
            with (
                TemporaryDirectory() as folder,
                closing(Processes(url or f"sqlite:///{folder}/rankwise.db", Path(folder))) as processes,
            ):
                processes.environment |= {"RANKWISE_API_KEY": ADMIN_KEY, "RANKWISE_LOG_LEVEL": "warning"}
                del processes.environment["RANKWISE_LEASE_SECONDS"]
                _on_one_database(processes, file, peer, through_a_fit=peer is peers[0])


def _on_one_database(processes: Processes, file: bytes, peer: Target, *, through_a_fit: bool) -> None:
    server, client, _ = _start(processes, peer)
    _import_and_fit(client, file)
    server.terminate()
    server.wait()

    # With no worker, no refit takes the cores from either service.
    seconds, (server, client, target) = timed(lambda: _start(processes, peer, "api"))
    print(f"Restart to ready: {seconds:.1f} s (target 3 s)")
    _wait_for_model(client)
    compare_batches(target, peer)
    for row in rows(postgresql=peer_service.is_postgresql(processes.environment["RANKWISE_DATABASE_URL"])):
        compare(row, target, peer)
    if through_a_fit:  # last, since it changes the model
        client.post("/fits", status=202)
        server.terminate()
        server.wait()
        _, client, target = _start(processes, peer)
        print(f"Top-10 during a fit and its model's swap: {_until_refitted(client, target)}")
    client.delete()


def compare(row: Row, ours: Target, peer: Target) -> None:
    """Report one row. Each round starts at other users."""
    sides = (ours, row.requests), (peer, row.peer_requests or row.requests)
    runs = [
        [
            target.cycle(requests, row.connections, SECONDS, first=turn * target.users // ROUNDS)
            for target, requests in sides
        ]
        for turn in range(ROUNDS)
    ]
    own, theirs = (
        Rate(mean(run.per_second for run in side), max(run.p99_ms for run in side))
        for side in zip(*runs, strict=True)
    )
    report(row.name, str(own), f"{row.peer}, {theirs}", own.per_second / theirs.per_second, row.goal)


def compare_batches(ours: Target, peer: Target) -> None:
    """Report the median time of one request for many predictions."""
    random, seconds = np.random.default_rng(0), []
    with httpx2.Client(trust_env=False, timeout=60) as http:

        def ask(target: Target, body: bytes) -> None:
            url = f"http://127.0.0.1:{target.port}{target.prefix}/predictions"
            headers = {"content-type": "application/json", "authorization": f"Bearer {target.key}"}
            http.post(url, content=body, headers=headers).raise_for_status()

        for _ in range(BATCHES):
            pairs = random.integers(0, (ours.users, ours.items), (PAIRS, 2)).tolist()
            body = orjson.dumps({"pairs": [{"user": str(user), "item": str(item)} for user, item in pairs]})
            seconds.append([timed(partial(ask, target, body))[0] for target in (ours, peer)])
    own, theirs = (1000 * median(side) for side in zip(*seconds, strict=True))
    report("10,000 predictions", f"{own:.0f} ms", f"Surprise, {theirs:.0f} ms", theirs / own, 2)


def _start(processes: Processes, peer: Target, *command: str) -> tuple[Popen[bytes], Client, Target]:
    server, client = processes.serve(*command)
    client.prefix, client.http.timeout = "/v1/datasets/speed", 3600
    client.http.headers["authorization"] = f"Bearer {ADMIN_KEY}"
    key = client.http.post("/v1/keys", json={"scope": "write", "dataset": "speed"}).json()["key"]
    return server, client, Target(client.http.base_url.port, key, peer.users, peer.items, client.prefix)


def _import_and_fit(client: Client, file: bytes) -> None:
    count = file.count(b"\n") - 1
    print(f"Import of {count:,} ratings over HTTP: {timed(partial(client.upload, file))[0]:.1f} s")
    seconds, _ = timed(lambda: (client.post("/fits", wait=True), _wait_for_model(client)))
    print(f"Fit, until the model answers: {seconds:.1f} s. Stages: {client.get()['model']['seconds']}")


def _served_version(client: Client) -> int | None:
    return client.get("/users/0/recommendations")["model_version"]


def _wait_for_model(client: Client) -> None:
    """A large model is loaded in the background, and the fit has not paid off until it answers."""
    newest = client.get()["model_version"]
    while _served_version(client) != newest:
        time.sleep(0.02)


def _until_refitted(client: Client, target: Target) -> Rate:
    """The worst rate and p99 of five-second runs."""
    version, runs = client.get()["model_version"], [target.load(TOP.path)]
    while _served_version(client) == version:
        runs.append(target.load(TOP.path))
    return Rate(min(run.per_second for run in runs), max(run.p99_ms for run in runs))
