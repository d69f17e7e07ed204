"""Makes the databases of release 0.2.0 that test_release_2.py opens, and records what that release answered.

Run it in a checkout of commit 26c8f15, with an empty PostgreSQL database:

    PYTHONPATH=. python -P PATH/TO/make_release_2.py postgresql://user@host/empty
"""

import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from app.store.database import Database
from app.store.migrate import migrate

from tests.service import listed, running_service, two_camps

HERE = Path(__file__).parent
START = 1_700_000_000
HOUR = 3600
# The log of lists is kept as long as the events are, and the fixture must not grow too old.
RETAIN_DAYS = 36_500
ITEMS = 30
RATINGS = two_camps(users=40, items=ITEMS)
PREDICTED = [{"user": user, "item": f"i{n}"} for user in ("u0", "u1", "late", "nobody") for n in range(6)]
READS = ["", "/items?include_hidden=true&limit=100", "/users?limit=100", "/excluded-users", "/imports"]
READS += ["/scenarios", "/models", "/users/u0/events?limit=100", "/users/late/events"]
NEIGHBORS = ["/users/u1/neighbors", "/items/i0/neighbors", "/items/i1/neighbors?rank=2"]


def embedding(side):
    return [1.0 - side, float(side), 0.1, -0.25]


def describe(dataset):
    metadata = [{"price": n + 0.5, "in_stock": n % 3 > 0, "sizes": ["S", 38]} for n in range(ITEMS)]
    items = [
        {"item": f"i{n}", "title": f"Thing {n}", "tags": ["odd"][: n % 2], "embedding": embedding(n % 2)}
        for n in range(ITEMS)
    ]
    dataset.post("/items", [item | {"metadata": own} for item, own in zip(items, metadata, strict=True)])
    dataset.upload("item,brand,adult\ni0,Café,FALSE\ni1,007,true\n", "/import/items")
    dataset.post("/items", {"item": "i2", "hidden": True})
    dataset.post("/items", {"item": "i4", "available_until": START})
    dataset.post("/items", {"item": "i6", "available_from": "2999-01-01T00:00:00Z"})


def fit_and_pin(dataset):
    """Version 1 is pinned, and a later version holds more."""
    dataset.fit()
    dataset.call("PUT", "/models/pin", json={"version": 1})
    dataset.send(("late", "i1", "view", 1, START + 999 * HOUR))
    dataset.call("PUT", "/excluded-users/u9", status=204)
    dataset.fit()
    dataset.post("/items", {"item": "new", "embedding": embedding(1)})


def fill_shop(shop):
    shop.configure(feedback="events", max_rank=8, event_types={"scroll": "view"}, retain_days=RETAIN_DAYS)
    describe(shop)
    liked = [(user, item) for user, item, rating in RATINGS if rating > 3]
    types = ("purchase", "view", "purchase", "cart", "scroll")
    shop.track(
        (user, item, types[n % 5], START + (n * 37 % 500) * HOUR, f"visit-{user}")
        for n, (user, item) in enumerate(liked)
    )
    shop.send(
        ("u0", "i8", "purchase", 3, START, "order-1", "line-1"),
        ("u0", "i8", "return", 1, START + HOUR, "order-1", "line-2"),
        ("u0", "i3", "dislike", 1, START),
    )
    guests = "".join(f"guest-{n // 2},,i{n * 2 % 30},purchase,{START + n // 2}\n" for n in range(12))
    shop.upload("session,user,item,type,timestamp\n" + guests)
    shop.upload("user,item,plays\nu1,i1,2.5\n")
    fit_and_pin(shop)


def show_lists(shop):
    """Log a list for each of some users and for a guest. Some are clicked, and some bought from."""
    variants = {"a": {"share": 0.5}, "b": {"share": 0.5, "boost": [{"when": "price > 20", "by": 2}]}}
    options = {"limit": 3, "filter": "in_stock", "fields": ["price"], "rotate": 0.2, "public": True}
    shop.save_scenario("home", variants=variants, **options)
    shown = {f"u{n}": shop.get(f"/users/u{n}/recommendations", scenario="home") for n in range(10, 22)}
    shop.get("/popular", scenario="home")
    for user, kind in {"u10": "click", "u11": "click", "u12": "purchase", "u13": "purchase"}.items():
        event = {"user": user, "item": listed(shown[user])[0], "type": kind}
        shop.post("/events", event | {"recommendation_id": shown[user]["recommendation_id"]})
    shop.flush()
    return shown


def fill_films(films):
    films.configure(scale=[1, 5], max_rank=8, like_threshold=4)
    describe(films)
    films.rate(*((*row, START + n) for n, row in enumerate(RATINGS)))
    films.track([("u0", "i10", "view", START), ("u3", "i5", "cart", START)])
    fit_and_pin(films)
    films.rate(("late", "i1", 5, START))


def recorded(service, paths):
    return {
        name + path: service.other(name).call("GET", path) for name in ("shop", "films") for path in paths
    }


def make(kind, url, dump):
    with TemporaryDirectory() as cache, closing(Database(url)) as database:
        migrate(database)
        with running_service(database, Path(cache)) as shop:
            films = shop.other("films")
            fill_shop(shop)
            fill_films(films)
            shown = show_lists(shop)
            key = shop.http.post("/v1/keys", json={"scope": "read", "dataset": "films"}).json()["key"]
            exports = recorded(shop, ["/export", "/export/events", "/export/items"])
            stored = {
                "sql": dump(),
                "key": key,
                "keys": shop.http.get("/v1/keys").json(),
                "exports": {path: reply.text for path, reply in exports.items()},
                "reads": recorded(shop, READS),
                "neighbors": recorded(shop, NEIGHBORS),
                "pairs": PREDICTED,
                "predictions": films.post("/predictions", {"pairs": PREDICTED})["predictions"],
                "shown": shown,
                "statistics": shop.get("/scenarios/home/stats"),
            }
    (HERE / f"release-2-{kind}.json.gz").write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


def dump_postgresql():
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", sys.argv[1]]
    lines = subprocess.check_output(command, text=True).splitlines()
    return "\n".join(line for line in lines if not line.startswith(("--", "\\")))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        file = f"{folder}/rankwise.db"
        make("sqlite", f"sqlite:///{file}", lambda: "\n".join(sqlite3.connect(file).iterdump()))
    make("postgresql", sys.argv[1], dump_postgresql)
