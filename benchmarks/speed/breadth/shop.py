"""Commands and routes on a shop's events: pages, previews, health, and the ways to mend a log."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import polars as pl

from benchmarks.generated import generate_catalogue, generate_events
from benchmarks.speed.breadth.timings import Timings, median_seconds, time_commands
from benchmarks.speed.measure import timed
from tests.processes import Processes
from tests.service import Client

# Users, items and events.
SIZES = {"small": (5_000, 2_000, 50_000), "large": (200_000, 100_000, 2_000_000)}
DAY_SECONDS = 86_400
OTHER_DATASETS = 200


def timings(processes: Processes, size: str) -> Timings:
    users, items, count = SIZES[size]
    events = generate_events(users, items, count, until=int(time.time()), seed=1)
    yield from _commands(processes, events, generate_catalogue(items))
    _, client = processes.serve("api")
    yield from _reads(client)
    yield from _mending(client, events)
    yield from _watching(client)
    client.delete()


def _commands(processes: Processes, events: pl.DataFrame, catalogue: pl.DataFrame) -> Timings:
    events.write_csv(processes.folder / "events.csv")
    catalogue.write_csv(processes.folder / "items.csv")
    orders = events.filter(type="purchase").join(catalogue, on="item")
    orders = orders.select("title", "price", order_id="session", customer_id="user", product_id="item")
    orders.write_csv(processes.folder / "orders.csv")
    yield from time_commands(
        processes,
        "import shop events.csv",
        "import shop events.csv --dry-run",
        "import shop events.csv --dry-run --where type='cart'",
        "import shop orders.csv --items",
        "import shop items.csv --items",
        "fit shop",
        "health shop",
        "trending shop",
        "related shop 1",
        "again shop 1",
        "imports shop",
        "delete-events shop --item 1 --dry-run",
    )


def _reads(client: Client) -> Timings:
    kinds = ("recommendations", "because", "trending", "popular", "again")
    page = [{"list": kind} for kind in kinds]
    draft = {"filter": "price < 50", "boost": [{"when": "price > 30", "by": 2}], "max_per": {"brand": 2}}
    preview = {"row": {"list": "recommendations", "scenario": "new"}, "draft": draft}

    def rank_a_search(found: int, user: int) -> None:
        client.post("/recommendations", {"user": user, "candidates": [*range(0, 3 * found, 3)], "keep": True})

    requests: dict[str, Callable[[int], object]] = {
        "Top-10": client.recommended,
        "Top-10 explained": lambda n: client.recommended(n, explain=True),
        "Top-10 by trending": lambda n: client.recommended(n, rank_by="trending"),
        "A page of five rows": lambda n: client.post("/page", {"user": n, "rows": page}),
        "A page of ten rows": lambda n: client.post("/page", {"user": n, "rows": 2 * page}),
        "100 candidates, with keep": partial(rank_a_search, 100),
        "10,000 candidates, with keep": partial(rank_a_search, 10_000),
        "Popular, less a user's own": lambda n: client.get("/popular", user=n, include_rated=False),
        "The users for an item": lambda n: client.get(f"/items/{n}/users"),
        "10,000 users for an item": lambda n: client.get(f"/items/{n}/users", limit=10_000),
        "A preview of a draft": lambda n: client.post("/preview", {"user": n} | preview),
        "A search of users": lambda n: client.get("/users", q=n),
        "Activity over 30 days": lambda _: client.get("/activity"),
        "Activity over a year": lambda _: client.get("/activity", days=366),
    }
    for name, request in requests.items():
        yield name, median_seconds(request)


def _mending(client: Client, events: pl.DataFrame) -> Timings:
    end = events["timestamp"].max() - DAY_SECONDS
    start = end - DAY_SECONDS
    day = events.filter(pl.col("timestamp").is_between(start, end, closed="left"))
    period = {"replace_from": _spelled(start), "replace_to": _spelled(end)}
    corrected = day.head(len(day) * 9 // 10).write_csv()
    yield "Replace a day, dry run", timed(lambda: client.upload(corrected, dry_run=True, **period))[0]
    seconds, report = timed(lambda: client.upload(corrected, **period))
    yield "Replace a day", seconds
    yield "Undo that", timed(lambda: client.delete(f"/imports/{report['id']}", status=200))[0]

    newcomers = events.tail(len(events) // 10).with_columns(user=pl.format("new-{}", "user")).write_csv()
    seconds, report = timed(lambda: client.upload(newcomers))
    yield "Import a tenth more, of new users", seconds
    yield "The first top-10 after that", timed(lambda: client.recommended(1))[0]
    yield "Undo that import", timed(lambda: client.delete(f"/imports/{report['id']}", status=200))[0]
    yield "The first top-10 after the undo", timed(lambda: client.recommended(1))[0]

    selections = {
        "a user's events": {"user": day["user"][0]},
        "a session's events": {"session": day["session"][-1]},
        "an item's events": {"item": 1},
        "a day's events": {"from": _spelled(start), "to": _spelled(end)},
        "every cart": {"type": "cart"},
    }
    for name, selection in selections.items():
        delete = partial(client.delete, "/events", status=200, **selection)
        yield f"Count {name}", timed(partial(delete, dry_run=True))[0]
        yield f"Delete {name}", timed(partial(delete, purge=True))[0]
    yield "The first top-10 after those", timed(lambda: client.recommended(1))[0]


def _watching(client: Client) -> Timings:
    def health_after_an_event(user: int) -> None:
        client.send((user, 2, "view"))
        client.get("/health")

    def scrape(_: int) -> None:
        client.http.get("/metrics").raise_for_status()

    yield "Send one event, then health", median_seconds(health_after_an_event)
    yield "Health, with nothing new", median_seconds(lambda _: client.get("/health"))
    yield "GET /metrics", median_seconds(scrape)

    others = [Client(client.http, f"other-{number}") for number in range(OTHER_DATASETS)]
    for other in others:
        other.rate(*((user, item, 3) for user in range(20) for item in range(10)))
    yield f"GET /metrics, {OTHER_DATASETS} more datasets, all changed", timed(lambda: scrape(0))[0]
    yield f"GET /metrics, {OTHER_DATASETS} more datasets", median_seconds(scrape)
    for other in others:
        other.delete()


def _spelled(second: int) -> str:
    return datetime.fromtimestamp(second, UTC).isoformat()
