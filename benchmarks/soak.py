"""Two API replicas and two workers under a mixed load, while one of each is killed again and again.

    python -m benchmarks.soak [--database-url URL] [--minutes 10] [--kills 100]

The load is of ratings, typed events, and lists from a scenario with credited clicks.
The other replica and worker live throughout, so that their memory can be watched. Needs the `dev` extra.
"""

import argparse
import csv
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.load import Load
from tests.processes import Processes, free_port
from tests.service import Client, listed, two_camps

ITEMS = 200
# The last quarter's resident memory may exceed the second quarter's by this share.
FLAT = 0.1
SHOPPERS_PER_CLIENT = 500
LOG_LAG_SECONDS = 3


class Shoppers(Load):
    """Users who are shown a scenario's lists, and send events. The first replica is the one that lives.

    An event is sent again until it is acknowledged, which its id makes safe. So each must be stored once.
    """

    def __init__(self, replicas: Sequence[Client], clients: int, pause: float) -> None:
        super().__init__(replicas, clients, ITEMS, pause)
        self._events: list[tuple[str, str, str, str]] = []
        replicas[0].save_scenario(
            "home", rotate=0.2, variants={"a": {"share": 0.5}, "b": {"share": 0.5, "diversity": 0.3}}
        )

    def lost_writes(self, client: Client) -> list[tuple[str, ...]]:
        """The events that are not stored as they were acknowledged."""
        rows = csv.DictReader(client.get("/export/events").text.splitlines())
        stored = [(row["user"], row["item"], row["type"], row["id"]) for row in rows]
        if len(stored) > len(self._events):
            self.faults.append(f"{len(stored)} events are stored, of {len(self._events)} sent")
        return sorted(set(self._events).difference(stored))

    def check_credits(self, client: Client) -> None:
        """A killed replica may lose its latest lists, so only the other's lead to a credited purchase.
        Every one of those must count."""
        time.sleep(LOG_LAG_SECONDS)
        variants = client.get("/scenarios/home/stats")["variants"]
        clicks, purchases = (sum(variant[name] for variant in variants) for name in ("clicks", "purchases"))
        print(f"credits counted: {clicks} of {self.counts['clicks']} clicks, {purchases} purchases")
        if purchases != self.counts["purchases"] or not purchases <= clicks <= self.counts["clicks"]:
            self.faults.append(f"{clicks} clicks and {purchases} purchases were counted")

    def _run(self, client: int) -> None:
        dice = random.Random(client)
        bought: set[tuple[str, str]] = set()
        while not self._stop.is_set():
            user = f"shopper{client}-{dice.randrange(SHOPPERS_PER_CLIENT)}"
            reply = self._send(dice, "GET", f"/users/{user}/recommendations", params={"scenario": "home"})
            if not (reply and (items := listed(reply.json()))):
                continue
            if any((user, item) in bought for item in items):
                self.faults.append(f"{user} was shown an item that they had bought")
            item, credit = dice.choice(items), reply.json()["recommendation_id"]
            self._track(dice, user, item, "click", credit)
            self._count("clicks")
            self._track(dice, user, dice.choice(items), dice.choice(["view", "cart", "dislike"]), None)
            if reply.url.port == self.replicas[0].http.base_url.port:
                self._track(dice, user, item, "purchase", credit)
                self._count("purchases")
                bought.add((user, item))
            time.sleep(self._pause)

    def _track(self, dice: random.Random, user: str, item: str, kind: str, credit: str | None) -> None:
        event_id = f"{dice.getrandbits(64):x}"
        event = {"user": user, "item": item, "type": kind, "id": event_id, "recommendation_id": credit}
        while not self._send(dice, "POST", "/events", json=event):
            if self.faults:
                return
        self._events.append((user, item, kind, event_id))
        self._count("events")


def resident_megabytes(pid: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1024


def soak(processes: Processes, seconds: float, kills: int) -> bool:
    port = free_port()
    steady_api, steady = processes.serve("api")
    frail_api, frail = processes.serve("api", port=port)
    steady_worker, frail_worker = processes.start("worker"), processes.start("worker")
    steady.prefix = frail.prefix = f"/v1/datasets/soak-{int(time.time())}"
    for start in range(0, len(rows := two_camps(users=500, items=ITEMS)), 10_000):
        steady.rate(*rows[start : start + 10_000])
    steady.post("/fits", wait=True)

    memory: dict[str, list[float]] = {"API": [], "worker": []}
    began = time.monotonic()
    with (
        Load([steady, frail], clients=4, items=ITEMS, pause=0.02) as raters,
        Shoppers([steady, frail], clients=2, pause=0.05) as shoppers,
    ):
        for kill in range(kills):
            time.sleep(max(0.5, began + seconds * (kill + 1) / kills - time.monotonic()))
            memory["API"].append(resident_megabytes(steady_api.pid))
            memory["worker"].append(resident_megabytes(steady_worker.pid))
            victim = frail_worker if kill % 2 else frail_api
            victim.kill()
            victim.wait()
            if kill % 2:
                frail_worker = processes.start("worker")
            else:
                frail_api, _ = processes.serve("api", port=port)

    lost = raters.lost_writes(steady) + shoppers.lost_writes(steady)
    shoppers.check_credits(steady)
    faults, last = raters.faults + shoppers.faults, steady.post("/fits", wait=True)
    print(f"{time.monotonic() - began:.0f} s, {kills} kills, {last['model_version']} models published")
    print(f"outcomes: {dict(raters.counts + shoppers.counts)}")
    print(f"lost writes: {len(lost)}; stale reads and unexpected answers: {len(faults)} {faults[:3]}")
    flat = True
    for name, samples in memory.items():
        quarters = [statistics.median(samples[n * kills // 4 : (n + 1) * kills // 4]) for n in range(4)]
        print(f"{name} memory by quarter, MB: {', '.join(f'{value:.0f}' for value in quarters)}")
        flat &= quarters[3] <= (1 + FLAT) * quarters[1]
    steady.delete()
    return flat and not lost and not faults and last["status"] == "succeeded"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--database-url", help="default: a temporary SQLite file")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--kills", type=int, default=100)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        url = options.database_url or f"sqlite:///{folder}/rankwise.db"
        with closing(Processes(url, Path(folder))) as processes:
            processes.environment |= {"RANKWISE_LOG_LEVEL": "warning", "RANKWISE_LEASE_SECONDS": "5"}
            return 0 if soak(processes, 60 * options.minutes, max(options.kills, 4)) else 1


if __name__ == "__main__":
    sys.exit(main())
