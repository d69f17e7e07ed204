"""The commands, routes and library calls that have no peer, on small and large tables that nothing was tuned
to."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.breadth import library, ratings, shop
from benchmarks.speed.breadth.timings import Timings
from tests.processes import Processes

SIZES = ("small", "large")


def time_everything_else(urls: Iterable[str | None]) -> None:
    for url in urls:
        _print_table("Ratings", {size: _on_database(url, ratings.timings, size) for size in SIZES})
        _print_table("A shop", {size: _on_database(url, shop.timings, size) for size in SIZES})
    _print_table("The library", {size: library.timings(size) for size in SIZES})


def _on_database(url: str | None, timings: Callable[[Processes, str], Timings], size: str) -> Timings:
    with (
        TemporaryDirectory() as folder,
        closing(Processes(url or f"sqlite:///{folder}/rankwise.db", Path(folder))) as processes,
    ):
        processes.environment |= {"RANKWISE_LOG_LEVEL": "warning", "RANKWISE_LEASE_SECONDS": "20"}
        yield from timings(processes, size)


def _print_table(title: str, columns: Mapping[str, Timings]) -> None:
    rows = defaultdict(list)
    for timings in columns.values():
        for name, seconds in timings:
            rows[name].append(seconds)
    print(f"{f'{title}, milliseconds':<52}", *(f"{size:>10}" for size in columns))
    for name, row in rows.items():
        print(f"{name:<52}", *(f"{seconds * 1000:>10,.1f}" for seconds in row), flush=True)
