"""The peers of the HTTP paths: a bare FastAPI route around implicit, Surprise in process, and the drivers."""

import sqlite3
import time
from contextlib import closing
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
import psycopg
import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

from app.linalg.sparse import SparseRows
from benchmarks.speed import peers
from benchmarks.speed.measure import timed
from benchmarks.speed.wrk import Rate, Target
from tests.processes import eventually, free_port

SECONDS = 3
SURPRISE_USERS = 10_000


def implicit_rate(ratings: SparseRows) -> Rate:
    port, spawn = free_port(), get_context("spawn")
    server = spawn.Process(target=_serve_implicit, args=(ratings, port), daemon=True)
    server.start()

    def ready() -> bool:
        try:
            return httpx2.get(f"http://127.0.0.1:{port}/0", trust_env=False).is_success
        except httpx2.TransportError:
            return False

    try:
        eventually(ready, seconds=600, pause=0.5)
        return Target(port, "none", ratings.height, ratings.width).load("/USER")
    finally:
        server.terminate()


def _serve_implicit(ratings: SparseRows, port: int) -> None:
    matrix, app = peers.as_scipy(ratings), FastAPI()
    model = peers.fit_implicit(matrix)

    @app.get("/{user}")
    async def recommend(user: int) -> dict[str, list[int] | list[float]]:
        items, scores = model.recommend(user, matrix[user])
        return {"items": items.tolist(), "scores": scores.tolist()}

    with threadpool_limits(1, "blas"):
        uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


def surprise_seconds(ratings: SparseRows, pairs: int) -> float:
    """Training longer, or on more users, would not make `test` any faster."""
    from surprise import SVD

    some = ratings.take(np.arange(min(ratings.height, SURPRISE_USERS)))
    model, random = (
        SVD(n_epochs=1, random_state=0).fit(peers.surprise_trainset(some)),
        np.random.default_rng(0),
    )
    asked = [
        (user, item, 3.0) for user, item in random.integers(0, (some.height, some.width), (pairs, 2)).tolist()
    ]
    return min(timed(lambda: model.test(asked))[0] for _ in range(7))


def bare_commits_per_second(url: str | None) -> float:
    with TemporaryDirectory() as folder:
        if url and not url.startswith("sqlite"):
            connection, marks = psycopg.connect(url, autocommit=True), "%s, %s"
        else:
            connection, marks = sqlite3.connect(Path(folder, "bare.db"), isolation_level=None), "?, ?"
            connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        with closing(connection):
            connection.execute(
                "CREATE TABLE bare (who int, what int, rating float8, PRIMARY KEY (who, what))"
            )
            deadline = time.perf_counter() + SECONDS
            for row in count():
                if time.perf_counter() > deadline:
                    break
                connection.execute(f"INSERT INTO bare VALUES ({marks}, 4)", (row * 7919 % 70_000, row))
            connection.execute("DROP TABLE bare")
    return row / SECONDS
