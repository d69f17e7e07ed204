"""What a long tail costs: a list's time, a restart and memory, with no event since the fit and with many."""

import argparse
import time
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

from benchmarks.generated import generate_ratings, with_dates
from rankwise.timestamps import SECOND
from tests.processes import Processes
from tests.service import Client

USERS, ITEMS = 40_000, 10_000
ROUNDS, LISTS_PER_ROUND = 9, 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="since the fit, and as many before it")
    parser.add_argument("--database-url", help="default: a temporary SQLite file")
    options = parser.parse_args()
    fitted, later = _events(options.events)
    with (
        TemporaryDirectory() as folder,
        closing(
            Processes(options.database_url or f"sqlite:///{folder}/rankwise.db", Path(folder))
        ) as processes,
    ):
        processes.environment["RANKWISE_LOG_LEVEL"] = "warning"
        del processes.environment["RANKWISE_LEASE_SECONDS"]
        server, client = processes.serve()
        for name in ("none", "many"):
            dataset = Client(client.http, name)
            dataset.configure(feedback="events", fit_every_hours=8760, max_rank=32)
            dataset.upload(fitted)
            dataset.post("/fits", wait=True)
        dataset.upload(later)
        server.terminate()
        server.wait()

        began = time.perf_counter()
        server, client = processes.serve("api")
        none = Client(client.http, "none")
        many = Client(client.http, "many")
        memory = [psutil.Process(server.pid).memory_info().rss]
        for dataset in (none, many):
            dataset.recommended("0")
            memory.append(psutil.Process(server.pid).memory_info().rss)
        print(f"From a start to the first list of both: {time.perf_counter() - began:.1f} s (goal 10 s)")
        print(f"Memory of the two datasets: {np.diff(memory) // 10**6} MB")

        rounds = [(_list_seconds(none, turn), _list_seconds(many, turn)) for turn in range(ROUNDS)]
        short, long = (1e6 * median(side) for side in zip(*rounds, strict=True))
        print(f"A list: {short:.0f} and {long:.0f} µs; ratio {long / short:.2f} (goal 1.3)")
        for dataset in (none, many):
            dataset.delete()


def _events(count: int) -> tuple[bytes, bytes]:
    """Files of the older and of the newer half of a log. The newer is by new users, so that those who ask for
    lists are the same with it and without it."""
    log = with_dates(generate_ratings(USERS, ITEMS, 2 * count))
    frame = pl.DataFrame(
        {"user": log.entry_users(), "item": log.items, "timestamp": log.all_times() // SECOND}
    )
    frame = frame.sort("timestamp")
    later = frame.tail(count).with_columns(pl.col("user") + USERS)
    return frame.head(-count).write_csv().encode(), later.write_csv().encode()


def _metric(client: Client, name: str, label: str = "") -> float:
    lines = client.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name) and label in line)


def _list_seconds(dataset: Client, seed: int) -> float:
    """The mean over one round, without the client's own time."""
    before = _metric(dataset, "rankwise_request_seconds_sum", "recommendations")
    for user in np.random.default_rng(seed).integers(USERS, size=LISTS_PER_ROUND).tolist():
        dataset.recommended(str(user))
    return (_metric(dataset, "rankwise_request_seconds_sum", "recommendations") - before) / LISTS_PER_ROUND


if __name__ == "__main__":
    main()
