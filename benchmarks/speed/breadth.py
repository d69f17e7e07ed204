"""The commands and routes that have no peer, on a small and a large table that nothing was tuned to."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import polars as pl

from app.linalg.sparse import SparseRows
from benchmarks.generated import generate_ratings
from benchmarks.speed.measure import timed
from tests.processes import Processes
from tests.service import Client

# Users, items and ratings.
SIZES = {"small": (1_000, 1_700, 100_000), "large": (40_000, 25_000, 5_000_000)}
HEAVY_RATINGS = 20_000
REPEATS = 7

Timings = Iterator[tuple[str, float]]


def time_everything_else(url: str | None) -> None:
    table = defaultdict(list)
    for size in SIZES.values():
        ratings = generate_ratings(*size, seed=1)
        with (
            TemporaryDirectory() as folder,
            closing(Processes(url or f"sqlite:///{folder}/rankwise.db", Path(folder))) as processes,
        ):
            processes.environment |= {"RANKWISE_LOG_LEVEL": "warning", "RANKWISE_LEASE_SECONDS": "20"}
            timings = list(_commands(processes, ratings))
            _, client = processes.serve("api")
            for name, seconds in [*timings, *_reads(client), *_writes(client, ratings)]:
                table[name].append(seconds)
            client.delete()
    print(f"{'Milliseconds':<44}", *(f"{name:>10}" for name in SIZES))
    for name, row in table.items():
        print(f"{name:<44}", *(f"{seconds * 1000:>10,.1f}" for seconds in row), flush=True)


def _commands(processes: Processes, ratings: SparseRows) -> Timings:
    columns = {"user": ratings.entry_rows(), "item": ratings.columns, "rating": ratings.values}
    pl.DataFrame(columns).write_csv(processes.folder / "ratings.csv")
    catalogue = pl.DataFrame({"item": range(ratings.width)}).with_columns(
        title=pl.format("Item {}", "item"), tags=pl.format("t{}|u{}", pl.col("item") % 20, pl.col("item") % 7)
    )
    catalogue.write_csv(processes.folder / "items.csv")
    for command in (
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
    ):
        seconds, finished = timed(lambda command=command: processes.run(*command.split()))
        finished.check_returncode()
        yield f"rankwise {command.replace('shop ', '').replace('out.csv ', '')}", seconds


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
        "A title search": lambda n: client.get("/items", q=f"item {n}99"),
    }
    lists = {
        "Top-10": {},
        "Top-10 with filters": {"tag": "t1", "without_tag": "u1"},
        "Top-10 explained": {"explain": True},
        "Top-1000": {"limit": 1000},
        **{
            f"Top-10 by {order}": {"rank_by": order} for order in ("rating", "similar_users", "similar_items")
        },
    }
    for name, options in lists.items():
        yield name, _median(lambda n, options=options: client.recommended(n, **options))
    for name, request in requests.items():
        yield name, _median(request)
    for path in ("/popular", "/top-rated", "/precision", "/suspects", "/models", ""):
        yield f"GET {path or 'the dataset'}", _median(lambda _, path=path: client.get(path))
    yield "GET /export", timed(lambda: client.get("/export"))[0]


def _writes(client: Client, ratings: SparseRows) -> Timings:
    yield "Rate one item", _median(lambda n: client.rate((n, n, 4)))
    yield "Top-10 for a user who has just rated", _median(client.recommended)
    yield (
        "Edit one item, then top-10",
        _median(lambda n: (client.post("/items", {"item": n, "title": "New"}), client.recommended(100 + n))),
    )
    rows = [("heavy", item, 1 + item % 5) for item in range(min(ratings.width, HEAVY_RATINGS))]
    yield "Rate every item, up to 20,000", timed(lambda: [client.rate(*rows[half::2]) for half in (0, 1)])[0]
    yield "Top-10 for that user", _median(lambda _: client.recommended("heavy", include_rated=True))
    yield (
        "Top-10 for that user, explained",
        _median(lambda _: client.recommended("heavy", include_rated=True, explain=True)),
    )
    yield "Neighbours of that user", _median(lambda _: client.get("/users/heavy/neighbors"))
    yield "One prediction for that user", _median(lambda n: client.predicted("heavy", n))
    yield "Erase that user", timed(lambda: client.delete("/users/heavy"))[0]
    yield (
        "Erase the most rated item",
        timed(lambda: client.delete(f"/items/{ratings.column_counts().argmax()}", purge=True))[0],
    )


def _median(request: Callable[[int], object]) -> float:
    return median(timed(lambda n=n: request(n))[0] for n in range(1, REPEATS + 1))
