"""The soak's traffic, beside the raters of `tests/load.py`. Each client owns its users, so it knows what
every answer about them must be."""

import csv
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any

import httpx2

from tests.load import Load
from tests.service import Client, listed

ITEMS = 200
SHOPPERS_PER_CLIENT = 500
LOG_LAG_SECONDS = 3
PAGE = [
    {"list": "again", "limit": ITEMS},
    {"list": "because"},
    {"list": "recommendations"},
    {"list": "trending"},
    {"list": "popular"},
]
RATINGS_PER_FILE = 40
NEW_ITEM = "new"
RATERS_PER_NEW_ITEM = 40


class _Persistent(Load):
    """A load whose requests are safe to send twice, so that none is left in doubt."""

    def __init__(self, replicas: Sequence[Client], clients: int, pause: float) -> None:
        super().__init__(replicas, clients, ITEMS, pause)

    def _insist(self, dice: random.Random, method: str, path: str, **options: Any) -> httpx2.Response | None:
        """Send a request until it is answered. None if the load has met a fault."""
        while True:
            reply = self._send(dice, method, path, **options)
            if reply or self.faults:
                return reply


class Shoppers(_Persistent):
    """Users who are shown a scenario's lists and a page, and send events. The first replica is the one that
    lives.

    An event is sent again until it is acknowledged, which its id makes safe. So each must be stored once.
    """

    def __init__(self, replicas: Sequence[Client], clients: int, pause: float) -> None:
        super().__init__(replicas, clients, pause)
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
        bought: defaultdict[str, set[str]] = defaultdict(set)
        while not self._stop.is_set():
            user = f"shopper{client}-{dice.randrange(SHOPPERS_PER_CLIENT)}"
            reply = self._send(dice, "GET", f"/users/{user}/recommendations", params={"scenario": "home"})
            if not reply:
                continue
            if bought[user].intersection(listed(reply.json())):
                self.faults.append(f"{user} was shown an item that they had bought")
            # An event on a trendsetter's item would upset its count.
            items = [item for item in listed(reply.json()) if not item.startswith(NEW_ITEM)]
            if not items:
                continue
            item, credit = dice.choice(items), reply.json()["recommendation_id"]
            self._track(dice, user, item, "click", credit)
            self._count("clicks")
            self._track(dice, user, dice.choice(items), dice.choice(["view", "cart", "dislike"]), None)
            if reply.url.port == self.replicas[0].http.base_url.port:
                self._track(dice, user, item, "purchase", credit)
                self._count("purchases")
                bought[user].add(item)
            self._check_page(dice, user, bought[user])
            time.sleep(self._pause)

    def _check_page(self, dice: random.Random, user: str, bought: set[str]) -> None:
        reply = self._send(dice, "POST", "/page", json={"user": user, "rows": PAGE})
        if not reply:
            return
        again, *others = (listed(row) for row in reply.json()["rows"])
        offered = [item for row in others for item in row]
        disliked = {item for who, item, kind, _ in self._events if who == user and kind == "dislike"}

        if len({*again, *offered}) < len(again) + len(offered):
            self.faults.append(f"{user}'s page has an item in two rows")
        if bought.intersection(offered):
            self.faults.append(f"{user}'s page offers an item that they had bought")
        if not bought - disliked <= set(again) <= bought:
            self.faults.append(f"{user} bought {sorted(bought)}, and `again` has {sorted(again)}")
        if not all(others[1:]):  # `because` is empty until the user likes something
            self.faults.append(f"{user}'s page has an empty row")
        self._count("pages")

    def _track(self, dice: random.Random, user: str, item: str, kind: str, credit: str | None) -> None:
        event_id = f"{dice.getrandbits(64):x}"
        event = {"user": user, "item": item, "type": kind, "id": event_id, "recommendation_id": credit}
        if self._insist(dice, "POST", "/events", json=event):
            self._events.append((user, item, kind, event_id))
            self._count("events")


class Importers(_Persistent):
    """Files that replace some of a user's ratings and bring a new user, each of which is then undone.

    A file goes to the replica that lives. Its undo goes to either, and so may be cut short by a kill.
    """

    def _run(self, client: int) -> None:
        dice = random.Random(client)
        steady = self.replicas[0]
        regular = f"regular{client}"
        before = self._draw_ratings(dice)
        steady.rate(*((regular, item, rating) for item, rating in before.items()))
        self._possible |= {(regular, item): {rating} for item, rating in before.items()}

        while not (self._stop.wait(self._pause) or self.faults):
            newcomer = f"newcomer{dice.getrandbits(64):x}"
            imported = self._draw_ratings(dice)
            rows = [f"{user},{item},{imported[item]}" for user in (regular, newcomer) for item in imported]
            report = steady.upload("\n".join(["user,item,rating", *rows]), overwrite=True)
            self._expect(dice, regular, before | imported, "an import")
            self._expect(dice, newcomer, imported, "an import")

            self._insist(dice, "DELETE", f"/imports/{report['id']}")
            self._expect(dice, regular, before, "an undo")
            self._expect(dice, newcomer, {}, "an undo")
            self._count("undos")

    @staticmethod
    def _draw_ratings(dice: random.Random) -> dict[str, int]:
        return {f"i{item}": dice.randint(1, 5) for item in dice.sample(range(ITEMS), RATINGS_PER_FILE)}

    def _expect(self, dice: random.Random, user: str, ratings: dict[str, int], step: str) -> None:
        """A user's list must lack just the items that they have rated, and predictions must show those
        ratings."""
        items = [f"i{item}" for item in range(ITEMS)]
        predictions = self._insist(dice, "GET", f"/users/{user}/predictions", params={"item": items})
        shown = self._insist(dice, "POST", "/recommendations", json={"user": user, "candidates": items})
        if not (predictions and shown):
            return
        observed = {
            row["item"]: row["observed"] for row in predictions.json()["predictions"] if row["observed"]
        }
        if observed != ratings:
            self.faults.append(f"{user} has the wrong ratings after {step}")
        if set(listed(shown.json())) != set(items).difference(ratings):
            self.faults.append(f"{user} has the wrong list after {step}")


class Trendsetters(_Persistent):
    """Users who rate a new item one after another. Either replica must count each of them in its next answer,
    and only once, however the fits fall between them."""

    def _run(self, client: int) -> None:
        dice = random.Random(client)
        for turn in count():
            if self._stop.wait(self._pause):
                return
            launch, earlier_raters = divmod(turn, RATERS_PER_NEW_ITEM)
            item = f"{NEW_ITEM}{client}-{launch}"
            user = f"trendsetter{client}-{earlier_raters}"
            if self._insist(dice, "POST", "/ratings", json={"user": user, "item": item, "rating": 4}):
                self._possible[user, item] = {4}
                self._expect(dice, item, earlier_raters + 1)

    def _expect(self, dice: random.Random, item: str, raters: int) -> None:
        reply = self._insist(dice, "GET", "/popular", params={"candidates": item})
        if not reply:
            return
        counted = [entry["score"] for entry in reply.json()["items"]]
        if counted != [raters]:
            self.faults.append(f"{item} has {raters} raters, and /popular counts {counted}")
        self._count("live counts")
