"""Commands and routes on a table of ratings."""

from collections.abc import Callable

import polars as pl

from benchmarks.generated import generate_catalogue, generate_ratings, with_dates
from benchmarks.speed.breadth.timings import Timings, median_seconds, time_commands
from benchmarks.speed.measure import timed
from rankwise.linalg.sparse import SparseRows
from rankwise.timestamps import SECOND
from tests.processes import Processes
from tests.service import Client

# Users, items and ratings.
SIZES = {"small": (1_000, 1_700, 100_000), "large": (40_000, 25_000, 5_000_000)}
HEAVY_RATINGS = 20_000
LISTS = 2_000


def timings(processes: Processes, size: str) -> Timings:
    ratings = generate_ratings(*SIZES[size], seed=1)
    yield from _commands(processes, ratings)
    _, client = processes.serve("api")
    yield from _reads(client)
    yield from _scenarios(client)
    yield from _writes(client, ratings)
    client.delete()


def _commands(processes: Processes, ratings: SparseRows) -> Timings:
    columns = {"user": ratings.entry_rows(), "item": ratings.columns, "rating": ratings.values}
    seconds = with_dates(ratings).all_times() // SECOND
    pl.DataFrame(columns | {"timestamp": seconds}).write_csv(processes.folder / "ratings.csv")
    generate_catalogue(ratings.width).write_csv(processes.folder / "items.csv")
    yield from time_commands(
        processes,
        "--help",
        "import shop ratings.csv",
        "import shop items.csv --items",
        "fit shop",
        "predict shop 1 2",
        "recommend shop 1",
        "neighbors shop --item 1",
        "precision shop",
        "export shop out.csv",
        "export shop out.csv --what vectors",
        "export shop out.csv --what recommendations",
    )


def _reads(client: Client) -> Timings:
    token = client.post("/tokens", {"user": 1})["token"]
    requests: dict[str, Callable[[int], object]] = {
        "Top-10 with a token": lambda _: client.call(
            "GET", "/users/1/recommendations", headers={"authorization": f"Bearer {token}"}
        ),
        "Top-10 for an unknown user": lambda n: client.recommended(f"nobody-{n}"),
        "Top-10 for a cart": lambda n: client.post("/recommendations", {"ratings": [{"item": n}]}),
        "Top-10 for a group of five": lambda n: client.post(
            "/recommendations", {"users": [*range(5 * n, 5 * n + 5)]}
        ),
        "A page of predictions": lambda n: client.get(f"/users/{n}/predictions"),
        "A user's ratings": lambda n: client.get(f"/users/{n}/ratings"),
        "User neighbours": lambda n: client.get(f"/users/{n}/neighbors"),
        "Item neighbours": lambda n: client.get(f"/items/{n}/neighbors"),
        "A user's own items again": lambda n: client.get(f"/users/{n}/again"),
        "Trending over 30 days": lambda _: client.get("/trending", days=30),
        **{
            f"Related items, {kind}": lambda n, kind=kind: client.get(f"/items/{n}/related", kind=kind)
            for kind in ("similar", "together", "next")
        },
        "A title search": lambda n: client.get("/items", q=f"item {n}99"),
    }
    lists = {
        "Top-10": {},
        "Top-10 with filters": {"tag": "t1", "without_tag": "u1"},
        "Top-10 with a condition": {"filter": "price < 50 AND brand != 'b1'"},
        "Top-10 with a boost": {"boost": '{"when": "price > 80", "by": 2}'},
        "Top-10 with max_per": {"max_per": '{"brand": 1}'},
        "Top-10 with diversity": {"diversity": 0.3},
        "Top-10 with fields": {"fields": "brand,price"},
        "Top-10 explained": {"explain": True},
        "Top-1000": {"limit": 1000},
        **{
            f"Top-10 by {order}": {"rank_by": order} for order in ("rating", "similar_users", "similar_items")
        },
    }
    for name, options in lists.items():
        yield name, median_seconds(lambda n, options=options: client.recommended(n, **options))
    for name, request in requests.items():
        yield name, median_seconds(request)
    for path in (
        "/popular",
        "/top-rated",
        "/trending",
        "/precision",
        "/suspects",
        "/models",
        "/activity",
        "",
    ):
        yield f"GET {path or 'the dataset'}", median_seconds(lambda _, path=path: client.get(path))
    yield "GET /health", timed(lambda: client.get("/health"))[0]
    yield "GET /export", timed(lambda: client.get("/export"))[0]


def _scenarios(client: Client) -> Timings:
    client.save_scenario("test", variants={"a": {"share": 0.5}, "b": {"share": 0.5, "filter": "price < 50"}})
    client.save_scenario("varied", rotate=0.3, explore=0.1)
    yield "Top-10 in a scenario", median_seconds(lambda n: client.recommended(n, scenario="test"))
    yield "Top-10 rotated and exploring", median_seconds(lambda _: client.recommended(1, scenario="varied"))
    shown = [client.get(f"/users/{n % 500}/recommendations", scenario="test") for n in range(LISTS)]

    def click(n: int) -> None:
        credit = {"item": shown[n]["items"][0]["item"], "recommendation_id": shown[n]["recommendation_id"]}
        client.post("/events", {"user": n, "type": "click"} | credit)

    yield "A credited click", median_seconds(click)
    yield f"The statistics of {LISTS:,} lists", median_seconds(lambda _: client.get("/scenarios/test/stats"))


def _writes(client: Client, ratings: SparseRows) -> Timings:
    yield "Rate one item", median_seconds(lambda n: client.rate((n, n, 4)))
    yield "Top-10 for a user who has just rated", median_seconds(client.recommended)
    yield (
        "Edit one item, then top-10",
        median_seconds(
            lambda n: (client.post("/items", {"item": n, "title": "New"}), client.recommended(100 + n))
        ),
    )
    yield "Send one event", median_seconds(lambda n: client.send((200 + n, n, "view")))
    yield "Top-10 for a user who has just sent one", median_seconds(lambda n: client.recommended(200 + n))
    yield "A user's events", median_seconds(lambda n: client.get(f"/users/{200 + n}/events"))
    views = [(300 + n % 500, n * 7 % ratings.width, "view") for n in range(10_000)]
    yield "Send 10,000 events", timed(lambda: client.send(*views))[0]
    yield "GET /export/events", timed(lambda: client.get("/export/events"))[0]

    def add_item(n: int) -> None:
        client.post("/items", {"item": f"new-{n}", "title": f"Item {n}", "tags": [f"t{n}", "u1"]})
        client.recommended(100 + n)

    yield "Add one item, then top-10", median_seconds(add_item)
    yield "Top-10 among new items", median_seconds(lambda n: client.recommended(900 + n))
    yield (
        "Top-10 for a cart of a new item",
        median_seconds(lambda n: client.post("/recommendations", {"ratings": [{"item": f"new-{n}"}]})),
    )
    yield "Related items of a new item", median_seconds(lambda n: client.get(f"/items/new-{n}/related"))
    rows = [("heavy", item, 1 + item % 5) for item in range(min(ratings.width, HEAVY_RATINGS))]
    yield "Rate every item, up to 20,000", timed(lambda: [client.rate(*rows[half::2]) for half in (0, 1)])[0]
    yield "Top-10 for that user", median_seconds(lambda _: client.recommended("heavy", include_rated=True))
    yield (
        "Top-10 for that user, explained",
        median_seconds(lambda _: client.recommended("heavy", include_rated=True, explain=True)),
    )
    yield "Neighbours of that user", median_seconds(lambda _: client.get("/users/heavy/neighbors"))
    yield "One prediction for that user", median_seconds(lambda n: client.predicted("heavy", n))
    yield "Erase that user", timed(lambda: client.delete("/users/heavy"))[0]
    yield (
        "Erase the most rated item",
        timed(lambda: client.delete(f"/items/{ratings.column_counts().argmax()}", purge=True))[0],
    )
