"""A real service on loopback, with a stored key: from the import, through fits, to each busy route."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import polars as pl

from app.linalg.sparse import SparseRows
from benchmarks.speed import peer_service
from benchmarks.speed.measure import report, timed
from benchmarks.speed.wrk import Rate, Target
from tests.processes import Processes
from tests.service import Client

PAIRS = 10_000
ADMIN_KEY = "benchmark"


def over_http(ratings: SparseRows, urls: Sequence[str | None]) -> None:
    implicit = peer_service.implicit_rate(ratings)
    surprise = peer_service.surprise_seconds(ratings, PAIRS)
    for url in urls:
        postgresql = bool(url and not url.startswith("sqlite"))
        print("PostgreSQL" if postgresql else "SQLite", flush=True)
        with (
            TemporaryDirectory() as folder,
            closing(Processes(url or f"sqlite:///{folder}/rankwise.db", Path(folder))) as processes,
        ):
            processes.environment |= {"RANKWISE_API_KEY": ADMIN_KEY, "RANKWISE_LOG_LEVEL": "warning"}
            del processes.environment["RANKWISE_LEASE_SECONDS"]
            server, client, target = _start(processes, ratings)
            _fit_twice(client, ratings)
            top = f"{client.prefix}/users/USER/recommendations"
            target.load(top, seconds=1, first=ratings.height // 2)
            cold, warm = target.load(top), target.load(top)
            report(
                "Top-10, cold users",
                str(cold),
                f"implicit, {implicit}",
                cold.per_second / implicit.per_second,
                1 if postgresql else 2,
            )
            print(f"Top-10, the same users again: {warm}")
            _small_reads(client, target)
            _batch(client, ratings, surprise)
            client.configure(max_rank=127)  # so that the fit is a cold one
            client.post("/fits", status=202)
            print(f"Top-10 during a fit and its model's swap: {_until_refitted(client, target, top)}")
            client.post("/fits", wait=True)
            server.terminate()
            server.wait()

            _, _, target = _start(processes, ratings, "api", "--processes", "2")
            time.sleep(5)  # the first process to be ready answers for both
            target.load(top, seconds=1)
            print(f"Top-10 on two processes: {target.load(top)}")
            seconds, (_, client, target) = timed(lambda: _start(processes, ratings, "api"))
            print(f"Restart to ready: {seconds:.1f} s (target 3 s)")
            bare = peer_service.bare_commits_per_second(url)
            writes = target.load(f"{client.prefix}/ratings", '{"user": USER, "item": ITEM, "rating": 4}', 32)
            report("Single writes", str(writes), f"the driver, {bare:,.0f}/s", writes.per_second / bare, 2)
            client.delete()


def _start(processes: Processes, ratings: SparseRows, *command: str) -> tuple:
    server, client = processes.serve(*command)
    client.prefix = "/v1/datasets/speed"
    client.http.headers["authorization"] = f"Bearer {ADMIN_KEY}"
    key = client.http.post("/v1/keys", json={"scope": "write", "dataset": "speed"}).json()["key"]
    return server, client, Target(client.http.base_url.port, key, ratings.height, ratings.width)


def _fit_twice(client: Client, ratings: SparseRows) -> None:
    """All but a random 1% of the ratings, and then the rest."""
    frame = pl.DataFrame({"user": ratings.entry_rows(), "item": ratings.columns, "rating": ratings.values})
    late, seconds = np.random.default_rng(0).random(len(frame)) < 0.01, []
    client.http.timeout = 3600
    for part in (frame.filter(~late), frame.filter(late)):
        upload = partial(client.upload, part.write_csv().encode())
        print(f"Import of {len(part):,} ratings over HTTP: {timed(upload)[0]:.1f} s")
        seconds.append(timed(lambda: (client.post("/fits", wait=True), client.recommended(0)))[0])
        print(f"Stages: {client.get()['model']['seconds']}")
    report(
        "Refit after 1%", f"{seconds[1]:.1f} s", f"a cold fit, {seconds[0]:.1f} s", seconds[0] / seconds[1], 3
    )


def _until_refitted(client: Client, target: Target, path: str) -> Rate:
    """The worst rate and p99 of five-second runs."""
    version, runs = client.get()["model_version"], []
    while client.get("/users/0/recommendations")["model_version"] == version:
        runs.append(target.load(path))
    return Rate(min(run.per_second for run in runs), max(run.p99_ms for run in runs))


def _small_reads(client: Client, target: Target) -> None:
    empty = target.load("/healthz", seconds=3)
    for name, path in (
        ("One prediction", "/users/USER/predictions?item=ITEM"),
        ("Item neighbours", "/items/ITEM/neighbors"),
    ):
        rate = target.load(client.prefix + path, seconds=3)
        report(name, str(rate), f"our empty route, {empty}", rate.per_second / empty.per_second, 0.5)


def _batch(client: Client, ratings: SparseRows, surprise: float) -> None:
    random, headers, seconds = np.random.default_rng(0), {"content-type": "application/json"}, []
    for _ in range(7):
        pairs = random.integers(0, (ratings.height, ratings.width), (PAIRS, 2)).tolist()
        body = orjson.dumps({"pairs": [{"user": str(user), "item": str(item)} for user, item in pairs]})
        url = f"{client.prefix}/predictions"
        seconds.append(
            timed(lambda b=body, u=url: client.http.post(u, content=b, headers=headers).raise_for_status())[0]
        )
    ours = min(seconds)
    report(
        "10,000 predictions",
        f"{ours * 1000:.0f} ms",
        f"Surprise, {surprise * 1000:.0f} ms",
        surprise / ours,
        2,
    )
