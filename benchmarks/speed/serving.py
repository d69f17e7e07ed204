"""A real service on loopback, with a stored key: from the import, through fits, to each busy route."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import Popen
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
import orjson
import polars as pl

from benchmarks.generated import with_dates
from benchmarks.speed import peer_service
from benchmarks.speed.measure import report, timed
from benchmarks.speed.peer_service import Peer
from benchmarks.speed.wrk import Rate, Request, Target
from rankwise.linalg.sparse import SparseRows
from rankwise.timestamps import SECOND
from tests.processes import Processes
from tests.service import Client

PAIRS, BATCHES = 10_000, 9
# The two services take turns, so that a slow spell of the machine falls on both.
ROUNDS, SECONDS = 3, 2
TOKENS = 2_000
ADMIN_KEY = "benchmark"

TOP = Request("/users/USER/recommendations")
NEIGHBORS = Request("/items/ITEM/neighbors")
RATING = Request("/ratings", '{"user": "USER", "item": "ITEM", "rating": 4}')
EVENT = Request("/events", '{"user": "USER", "item": "ITEM", "type": "purchase"}')
PAGE = Request(
    "/page",
    '{"user": "USER", "rows": [{"list": "recommendations"}, {"list": "because"},'
    ' {"list": "related", "item": "ITEM"}, {"list": "trending"}, {"list": "popular"}]}',
)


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
    peer_requests_each: int = 1
    """How many of the peer's requests stand for one."""


READS = (
    Row("Top-10", [TOP], "implicit", 2),
    Row("A lone top-10", [TOP], "implicit", 1, connections=1),
    Row("Item neighbours", [NEIGHBORS], "implicit", 2),
    Row("Related items", [Request("/items/ITEM/related")], "implicit", 2, peer_requests=[NEIGHBORS]),
    Row("A page of five rows", [PAGE], "five top-10s", 3, peer_requests=[TOP], peer_requests_each=5),
    Row("One prediction", [Request("/users/USER/predictions?item=ITEM")], "Surprise", 1),
)
MIXED = (EVENT, Request(TOP.path, same_user=True), TOP, TOP, TOP)
WRITES = (
    Row("Top-10, with an event in every five requests", MIXED, "SQLAlchemy and implicit", 2),
    Row("Single ratings", [RATING], "SQLAlchemy", 3, connections=32),
    Row("Single events", [EVENT], "SQLAlchemy", 3, connections=32),
)
# Connections are dealt unevenly between processes, which matters less the more there are.
IN_TWO_PROCESSES = Row("Top-10, with two processes on each side", [TOP], "implicit", 2, connections=32)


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


def _on_one_database(processes: Processes, file: bytes, peers: Peer, *, through_a_fit: bool) -> None:
    """The reads come first, while the model has seen every user."""
    peer = peers.one_process
    server, client, _ = _start(processes, peer)
    _import_and_fit(client, file)
    _stop(server)

    # With no worker, no refit takes the cores from either service.
    server, client, target = _start(processes, peer, "api", "--processes", "2")
    target.load(TOP.path, connections=IN_TWO_PROCESSES.connections)  # until both have the model
    compare(IN_TWO_PROCESSES, target, peers.two_processes)
    _stop(server)

    seconds, (server, client, target) = timed(lambda: _start(processes, peer, "api"))
    print(f"Restart to ready: {seconds:.1f} s (target 3 s)")
    _wait_for_model(client)
    compare_batches(target, peer)
    for row in READS:
        compare(row, target, peer)
    compare_with_plain(client, target)
    for row in WRITES:
        compare(row, target, peer)
    if through_a_fit:  # last, since it changes the model
        client.post("/fits", status=202)
        _stop(server)
        _, client, target = _start(processes, peer)
        print(f"Top-10 during a fit and its model's swap: {_until_refitted(client, target)}")
    client.delete()


def compare(row: Row, ours: Target, peer: Target) -> None:
    """Report one row."""
    own, theirs = _in_turns(
        [(ours, row.requests), (peer, row.peer_requests or row.requests)], row.connections
    )
    ratio = own.per_second * row.peer_requests_each / theirs.per_second
    report(row.name, str(own), f"{row.peer}, {theirs}", ratio, row.goal)


def compare_with_plain(client: Client, target: Target) -> None:
    """Report the time of a top-10 with a token, and of one with `rotate`, against a plain one for the same
    users."""
    plain = replace(target, users=min(TOKENS, target.users))
    tokens = [client.post("/tokens", {"user": str(user)})["token"] for user in range(plain.users)]
    client.save_scenario("rotated", rotate=0.3)
    rotated = Request(f"{TOP.path}?scenario=rotated")
    usual, *others = _in_turns(
        [(plain, [TOP]), (replace(plain, tokens=tokens), [TOP]), (plain, [rotated])], 16
    )
    for name, rate, goal in zip(("a token", "rotate"), others, (1.2, 1.5), strict=True):
        ratio = usual.per_second / rate.per_second
        print(f"Top-10 with {name}: {rate} against {usual}: {ratio:.2f} times as long (target {goal})")


def _in_turns(sides: Sequence[tuple[Target, Sequence[Request]]], connections: int) -> list[Rate]:
    """The rate of each side. Each round starts at other users."""
    rounds = [
        [
            target.cycle(requests, connections, SECONDS, first=turn * target.users // ROUNDS)
            for target, requests in sides
        ]
        for turn in range(ROUNDS)
    ]
    return [Rate.over(runs) for runs in zip(*rounds, strict=True)]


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
    port = client.http.base_url.port
    return server, client, Target(port, key, peer.users, peer.items, client.prefix, server.pid)


def _stop(server: Popen[bytes]) -> None:
    server.terminate()
    server.wait()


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
    version = _served_version(client)  # which also waits until the new process has loaded the model
    runs = [target.load(TOP.path)]
    while _served_version(client) == version:
        runs.append(target.load(TOP.path))
    return Rate(min(run.per_second for run in runs), max(run.p99_ms for run in runs), 0)
