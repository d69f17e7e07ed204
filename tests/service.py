"""A client for one dataset, and the tables that many tests share."""

from contextlib import contextmanager

import numpy as np
from fastapi.testclient import TestClient

from rankwise.api.application import create_app
from rankwise.services.runtime import Runtime
from rankwise.settings import Settings
from rankwise.worker.loop import fit_next

FOODS = ["Korean", "Pizza", "Hamburger", "Chinese"]
LUNCH_TABLE = {
    "A": [9, 2, 1, 8],
    "B": [8, 5, 6, 10],
    "C": [7, 9, 8, 9],
    "D": [2, 3, 4, 8],
    "E": [None, 9, None, 7],
}
LUNCH = [
    (user, food, rating)
    for user, row in LUNCH_TABLE.items()
    for food, rating in zip(FOODS, row, strict=True)
    if rating is not None
]


def two_camps(users=60, items=40, seed=0):
    """Even users like and mostly rate even items; odd users, odd ones."""
    random = np.random.default_rng(seed)
    return [
        (f"u{user}", f"i{item}", int(random.integers(4, 6) if alike else random.integers(1, 3)))
        for user in range(users)
        for item in range(items)
        if random.random() < (0.6 if (alike := user % 2 == item % 2) else 0.2)
    ]


def camp(name):
    return int(name[1:]) % 2


def listed(answer):
    return [entry["item"] for entry in answer["items"]]


class Client:
    """Paths are relative to the dataset. A call fails the test unless it gets the status expected."""

    def __init__(self, http, dataset="shop"):
        self.http, self.prefix = http, f"/v1/datasets/{dataset}"

    def call(self, method, path="", *, status=200, **options):
        reply = self.http.request(method, self.prefix + path, **options)
        assert reply.status_code == status, reply.text
        return reply.json() if reply.content and reply.headers["content-type"].endswith("json") else reply

    def get(self, path="", *, status=200, **params):
        return self.call("GET", path, status=status, params=params)

    def post(self, path, body=None, *, status=200, **params):
        return self.call("POST", path, status=status, json=body, params=params)

    def delete(self, path="", *, status=204, **params):
        return self.call("DELETE", path, status=status, params=params)

    def configure(self, *, status=200, **settings):
        return self.call("PUT", status=status, json=settings)

    def rate(self, *rows, status=200):
        names = ("user", "item", "rating", "timestamp")
        return self.post("/ratings", [dict(zip(names, row, strict=False)) for row in rows], status=status)

    def track(self, rows):
        """Store events from rows of user, item, type, timestamp and session."""
        names = ("user", "item", "type", "timestamp", "session")
        events = [{name: value for name, value in zip(names, row, strict=False) if value} for row in rows]
        for first in range(0, len(events), 10_000):
            self.post("/events", events[first : first + 10_000])

    def send(self, *rows, status=200):
        names = ("user", "item", "type", "weight", "timestamp", "session", "id")
        return self.post("/events", [dict(zip(names, row, strict=False)) for row in rows], status=status)

    def events(self, user, *fields):
        """A user's events, as sorted tuples of these fields."""
        found = self.get(f"/users/{user}/events", limit=10_000)["events"]
        return sorted((tuple(event[name] for name in fields) for event in found), key=str)

    def save_scenario(self, name, *, status=200, **options):
        return self.call("PUT", f"/scenarios/{name}", status=status, json=options)

    def upload(self, content, path="/import", *, status=200, **params):
        return self.call("POST", path, status=status, content=content, params=params)

    def stored(self, user):
        return {
            row["item"]: row["rating"] for row in self.get(f"/users/{user}/ratings", limit=10_000)["ratings"]
        }

    def predicted(self, user, *items):
        return {row["item"]: row for row in self.get(f"/users/{user}/predictions", item=items)["predictions"]}

    def recommended(self, user, **params):
        return listed(self.get(f"/users/{user}/recommendations", **params))

    def pages(self, path, field, **params):
        while True:
            page = self.get(path, **params)
            yield page[field]
            if not page["next_cursor"]:
                return
            params["cursor"] = page["next_cursor"]


class Service(Client):
    def __init__(self, http, runtime, dataset="shop"):
        super().__init__(http, dataset)
        self.runtime, self.database = runtime, runtime.database

    def other(self, dataset):
        return Service(self.http, self.runtime, dataset)

    def fit(self, expect="succeeded"):
        job = self.post("/fits", status=202)
        while job["status"] == "queued":
            assert fit_next(self.database, lease_seconds=60)
            job = self.get(f"/fits/{job['id']}")
        assert job["status"] == expect, job
        return job

    def flush(self):
        """Write the lists shown so far to the log."""
        self.http.portal.call(self.runtime.caches.shown.flush)

    def load(self, rows, **settings):
        self.configure(**settings)
        self.rate(*rows)
        return self.fit()


@contextmanager
def running_service(database, cache_dir, **settings):
    settings = Settings(cache_dir=cache_dir, **settings)
    runtime = Runtime(settings, database)
    with TestClient(create_app(settings, runtime), base_url="http://127.0.0.1") as http:
        yield Service(http, runtime)
