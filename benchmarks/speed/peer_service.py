"""The peer of the HTTP paths: the FastAPI service that a user would write around implicit, Surprise and
SQLAlchemy. It has Rankwise's paths and ids.

It is given every advantage that costs no effort. Reads stay on the event loop and skip FastAPI's encoder.
It checks no key, its tables start empty, and it remembers new events in memory, as only one process can.
"""

import os
import signal
import socket
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import orjson
import sqlalchemy as sql
import uvicorn
from fastapi import FastAPI, Response
from pydantic import BaseModel
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits
from typing_extensions import TypedDict

from benchmarks.speed import peers
from benchmarks.speed.wrk import Target
from rankwise.linalg.sparse import SparseRows
from tests.processes import eventually, free_port, listens

SURPRISE_STRIDE = 20
POSTGRESQL_CONNECTIONS = 32

_TABLES = sql.MetaData()
_RATINGS = sql.Table(
    "peer_ratings",
    _TABLES,
    sql.Column("user_id", sql.Text, primary_key=True),
    sql.Column("item_id", sql.Text, primary_key=True),
    sql.Column("rating", sql.Double),
    sql.Column("at", sql.Double),
    sqlite_with_rowid=False,
)
_EVENTS = sql.Table(
    "peer_events",
    _TABLES,
    sql.Column("user_id", sql.Text, index=True),
    sql.Column("item_id", sql.Text),
    sql.Column("type", sql.Text),
    sql.Column("at", sql.Double),
)
_RATE = sql.text(
    "INSERT INTO peer_ratings VALUES (:user, :item, :rating, :at)"
    " ON CONFLICT (user_id, item_id) DO UPDATE SET rating = excluded.rating, at = excluded.at"
)
_TRACK = sql.text("INSERT INTO peer_events VALUES (:user, :item, :type, :at)")


class Rating(BaseModel):
    user: str
    item: str
    rating: float


class Event(BaseModel):
    user: str
    item: str
    type: str


class Pair(TypedDict):
    user: str
    item: str


class Pairs(BaseModel):
    pairs: list[Pair]


class Peer(NamedTuple):
    """The peer on one database."""

    one_process: Target
    two_processes: Target
    """For reads only."""


def is_postgresql(url: str | None) -> bool:
    return bool(url and not url.startswith("sqlite"))


@contextmanager
def running(ratings: SparseRows, urls: Sequence[str | None]) -> Iterator[list[Peer]]:
    """Train the peers once, and serve them on each database."""
    ports = free_port(), free_port()
    with TemporaryDirectory() as folder:
        own = [
            str(url) if is_postgresql(url) else f"sqlite:///{Path(folder, f'{number}.db')}"
            for number, url in enumerate(urls)
        ]
        server = get_context("spawn").Process(target=_serve, args=(ratings, own, *ports))
        server.start()
        try:
            eventually(lambda: listens(ports[0]) or not server.is_alive(), seconds=600, pause=0.2)
            shape = ratings.height, ratings.width
            yield [
                Peer(*(Target(port, "none", *shape, f"/{number}", server.pid) for port in ports))
                for number in range(len(urls))
            ]
        finally:
            os.kill(server.pid, signal.SIGINT)
            server.join()
            for engine in map(_engine, own):
                _TABLES.drop_all(engine)
                engine.dispose()


def _serve(ratings: SparseRows, urls: list[str], port: int, port_of_pair: int) -> None:
    engines = {str(number): _engine(url) for number, url in enumerate(urls)}
    for engine in engines.values():
        _TABLES.drop_all(engine)
        _TABLES.create_all(engine)
    app = _service(ratings, engines)
    run = partial(uvicorn.run, app, log_level="warning", access_log=False, proxy_headers=False)
    with threadpool_limits(1), socket.create_server(("127.0.0.1", port_of_pair)) as shared:
        # The pair share one listening socket, as uvicorn's own workers do, and the trained model.
        shared.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in range(2):
            get_context("fork").Process(target=partial(run, fd=shared.fileno()), daemon=True).start()
        run(port=port)


def _engine(url: str) -> sql.Engine:
    """Each statement is a durable commit of its own."""
    if is_postgresql(url):
        address = sql.make_url(url).set(drivername="postgresql+psycopg")
        return sql.create_engine(address, isolation_level="AUTOCOMMIT", pool_size=POSTGRESQL_CONNECTIONS)
    # With one connection, writers queue for it, and none sleeps in SQLite's busy handler.
    engine = sql.create_engine(url, isolation_level="AUTOCOMMIT", pool_size=1, max_overflow=0)
    with engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        connection.exec_driver_sql("PRAGMA synchronous = FULL")
    return engine


def _service(ratings: SparseRows, engines: dict[str, sql.Engine]) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False})
    matrix, names = peers.as_scipy(ratings), list(map(str, range(ratings.width)))
    als, svd = peers.fit_implicit(matrix), _fit_surprise(ratings)
    als.num_threads = 1  # a team of threads only slows one user's solve
    rows, columns = {str(row): row for row in range(ratings.height)}, {n: c for c, n in enumerate(names)}
    recent: dict[tuple[str, str], list[int]] = defaultdict(list)

    def listed(items: Any, scores: Any) -> Response:
        found = zip(items.tolist(), scores.tolist(), strict=True)
        return _json({"items": [{"item": names[item], "score": score} for item, score in found]})

    @app.get("/{database}/users/{user}/recommendations")
    async def recommend(database: str, user: str) -> Response:
        row, new = rows[user], recent.get((database, user), [])
        own = slice(*matrix.indptr[row : row + 2])
        items, values = matrix.indices[own], matrix.data[own]
        if new:
            items, values = np.append(items, np.int32(new)), np.append(values, np.ones(len(new), np.float32))
        seen = csr_matrix((values, items, np.int32([0, len(items)])), (1, len(names)))
        return listed(*als.recommend(row, seen, recalculate_user=bool(new)))

    @app.get("/{database}/items/{item}/neighbors")
    async def similar(item: str) -> Response:
        items, scores = als.similar_items(columns[item], N=11)
        return listed(items[1:], scores[1:])  # the first is the item itself

    @app.get("/{database}/users/{user}/predictions")
    async def predict(user: str, item: str) -> Response:
        return _json({"user": user, "item": item, "rating": float(svd.predict(user, item).est)})

    @app.post("/{database}/predictions")
    async def predict_pairs(body: Pairs) -> Response:
        found = svd.test([(pair["user"], pair["item"], None) for pair in body.pairs])
        return _json({"predictions": [{"user": p.uid, "item": p.iid, "rating": float(p.est)} for p in found]})

    @app.post("/{database}/ratings")
    def rate(database: str, body: Rating) -> Response:
        with engines[database].connect() as connection:
            connection.execute(_RATE, vars(body) | {"at": time.time()})
        return _json({"accepted": 1})

    @app.post("/{database}/events")
    def track(database: str, body: Event) -> Response:
        with engines[database].connect() as connection:
            connection.execute(_TRACK, vars(body) | {"at": time.time()})
        recent[database, body.user].append(columns[body.item])
        return _json({"accepted": 1})

    return app


def _fit_surprise(ratings: SparseRows) -> Any:
    """A model that knows every user and item. More ratings or epochs would not change its speed."""
    from surprise import SVD, Dataset, Reader

    users = ratings.entry_rows()
    firsts = [np.unique(ids, return_index=True)[1] for ids in (users, ratings.columns)]
    kept = np.unique(np.concatenate([*firsts, np.arange(0, len(users), SURPRISE_STRIDE)]))
    rows = zip(*(column[kept].tolist() for column in (users, ratings.columns, ratings.values)), strict=True)
    reader = Reader(rating_scale=(float(ratings.values.min()), float(ratings.values.max())))
    trainset = Dataset(reader).construct_trainset([(str(u), str(i), value, None) for u, i, value in rows])
    return SVD(n_epochs=1, random_state=0).fit(trainset)


def _json(content: object) -> Response:
    return Response(orjson.dumps(content), media_type="application/json")
