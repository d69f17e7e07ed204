"""Makes the databases of release 1 that test_upgrade.py opens, and records what that release answered.

Run it in a checkout of commit 123d0e2, with an empty PostgreSQL database:

    PYTHONPATH=. python -P PATH/TO/make_release_1.py postgresql://user@host/empty
"""

import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from app.store.database import Database
from app.store.migrate import migrate
from app.transfer import merging

from tests.service import LUNCH, running_service, two_camps

HERE = Path(__file__).parent
PREDICTED = [
    {"user": user, "item": f"i{n}"} for user in ("u0", "u1", "u3", "u9", "late", "nobody") for n in range(9)
]


class Crash(Exception):
    pass


def crash(stage, done, total):
    raise Crash


def fill(films):
    films.configure(scale=[1, 5], max_rank=16)
    films.rate(*((*row, 1_600_000_000 + n) for n, row in enumerate(two_camps())))
    films.post(
        "/items", [{"item": f"i{n}", "title": f"Film {n}", "tags": ["odd"][: n % 2]} for n in range(42)]
    )
    films.post("/items", {"item": "i7", "hidden": True, "metadata": {"price": 9.5}})
    films.fit()
    films.call("PUT", "/models/pin", json={"version": 1})
    films.rate(("late", "i1", 5, 1_700_000_000), ("u0", "i3", 1.5, 1_700_000_000))
    films.call("PUT", "/excluded-users/u9", status=204)
    films.fit()

    lunch, plays = films.other("lunch"), films.other("plays")
    lunch.upload("user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in LUNCH))
    lunch.fit()
    plays.configure(feedback="events", max_rank=16)
    liked = [row for row in two_camps() if row[2] > 3]
    plays.rate(*((*row, 1_600_000_000 + n) for n, row in enumerate(liked + liked[::3])))
    plays.upload("user,item,plays\nu0,i0,40\nu1,i2,2.5\n")
    plays.fit()

    real = merging.merge_staged
    with (
        patch("app.transfer.grouping.ROWS_PER_CHUNK", 10),
        patch("app.transfer.importing.merge_staged", lambda database, job, *_: real(database, job, crash)),
    ):
        for name, feedback in (("half", "ratings"), ("half-events", "events")):
            films.other(name).configure(feedback=feedback)
            rows = "".join(
                f"{u},{i},{r},{1_600_000_000 + n}\n" for n, (u, i, r) in enumerate(two_camps(8, 10))
            )
            with suppress(Crash):
                films.other(name).upload("user,item,rating,timestamp\n" + rows, status=500)
    return films.http.post("/v1/keys", json={"scope": "read", "dataset": "films"}).json()["key"]


def answers(films, database):
    merging.resume_abandoned(database, -1)
    names = ("films", "lunch", "plays", "half", "half-events")
    return {
        "exports": {
            f"{name}{path}": films.other(name).get(path).text
            for name in names
            for path in ("/export", "/export/items")
        },
        "pairs": PREDICTED,
        "predictions": films.post("/predictions", {"pairs": PREDICTED})["predictions"],
        "lunch": films.other("lunch").predicted("E"),
        "neighbors": films.get("/users/u1/neighbors", limit=60)["neighbors"],
        "precision": films.get("/precision"),
    }


def make(kind, url, dump):
    with TemporaryDirectory() as cache, closing(Database(url)) as database:
        migrate(database)
        with running_service(database, Path(cache)) as service:
            key = fill(films := service.other("films"))
            stored = {"sql": dump(), "key": key, **answers(films, database)}
    (HERE / f"release-1-{kind}.json.gz").write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


def dump_postgresql():
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", sys.argv[1]]
    lines = subprocess.check_output(command, text=True).splitlines()
    return "\n".join(line for line in lines if not line.startswith(("--", "\\")))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        file = f"{folder}/rankwise.db"
        make("sqlite", f"sqlite:///{file}", lambda: "\n".join(sqlite3.connect(file).iterdump()))
    make("postgresql", sys.argv[1], dump_postgresql)
