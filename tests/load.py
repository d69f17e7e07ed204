"""A mixed load that remembers what was acknowledged, so that lost writes and stale reads show."""

import csv
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx2

USERS_PER_CLIENT = 25
GONE = None


class Load:
    """Each client owns its users, so it knows what every read of them must return."""

    def __init__(self, replicas, clients=3, items=40, pause=0.0):
        self.replicas, self._clients, self._items, self._pause = replicas, clients, items, pause
        self.counts, self.faults = Counter(), []
        self._possible = {}  # (user, item) -> the values it may have: several while a write is in doubt
        self._stop, self._lock = threading.Event(), threading.Lock()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(self._clients)
        self._runs = [self._pool.submit(self._run, client) for client in range(self._clients)]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for run in self._runs:
            run.result()

    def lost_writes(self, client):
        rows = csv.DictReader(client.get("/export").text.splitlines())
        stored = {(row["user"], row["item"]): float(row["rating"]) for row in rows}
        return [pair for pair, values in self._possible.items() if stored.get(pair, GONE) not in values]

    def _run(self, client):
        dice = random.Random(client)
        while not self._stop.is_set():
            user = f"load{client}-{dice.randrange(USERS_PER_CLIENT)}"
            item = f"i{dice.randrange(self._items)}"
            value = GONE if dice.random() < 0.2 else round(dice.uniform(1, 5), 3)
            if self._write(dice, user, item, value):
                self._read_back(dice, user, item, value)
            time.sleep(self._pause)

    def _write(self, dice, user, item, value):
        self._possible.setdefault((user, item), {GONE}).add(value)
        if value is GONE:
            answer = self._send(dice, "DELETE", f"/users/{user}/ratings/{item}", fine=(204, 404))
        else:
            answer = self._send(dice, "POST", "/ratings", json={"user": user, "item": item, "rating": value})
        if answer:
            self._possible[user, item] = {value}
            self._count("writes")
        return answer

    def _read_back(self, dice, user, item, value):
        prediction = self._send(dice, "GET", f"/users/{user}/predictions", params={"item": item})
        if prediction and prediction.json()["predictions"][0]["observed"] != value:
            self.faults.append(f"a stale prediction for {user} and {item}")
        shown = self._send(dice, "GET", f"/users/{user}/recommendations", params={"limit": 100})
        if shown and value is not GONE and item in [entry["item"] for entry in shown.json()["items"]]:
            self.faults.append(f"{item} was recommended to {user}, who had just rated it")
        self._send(dice, "GET", f"/items/{item}/neighbors", fine=(200, 404))

    def _send(self, dice, method, path, fine=(200,), **options):
        """The reply, or None if the service was down, which it may be."""
        replica = dice.choice(self.replicas)
        try:
            reply = replica.http.request(method, replica.prefix + path, **options)
        except httpx2.TransportError:
            reply = None
        self._count(reply.status_code if reply else "unreachable")
        if reply and reply.status_code in fine:
            return reply
        if reply and not (reply.status_code == 503 and "retry-after" in reply.headers):
            self.faults.append(f"{method} {path}: {reply.status_code} {reply.text}")
        time.sleep(0.02)
        return None

    def _count(self, outcome):
        with self._lock:
            self.counts[outcome] += 1

    def wait_for(self, outcome, more):
        target, deadline = self.counts[outcome] + more, time.monotonic() + 120
        while self.counts[outcome] < target:
            assert time.monotonic() < deadline, (self.counts, self.faults[:3])
            time.sleep(0.02)
