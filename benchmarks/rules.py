"""What business rules cost among 100,000 items: `python -m benchmarks.rules`. Needs `wrk`.

A list with a three-term filter, a boost and `max_per` is timed beside a plain one, over HTTP on one
connection: first at rest, and then while another process changes stock 100 times a second.
"""

import multiprocessing
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import numpy as np
import orjson
import polars as pl

from benchmarks.speed.wrk import Target
from tests.processes import Processes

ITEMS, USERS, EVENTS, CHANGES_PER_SECOND, ALLOWED = 100_000, 50_000, 1_500_000, 100, 2
PLAIN = {"user": "USER"}
RULED = PLAIN | {
    "filter": "price < 80 AND stock > 0 AND brand != 'b7'",
    "boost": [{"when": "'sale' IN tags", "by": 2}],
    "max_per": {"brand": 2},
}


def item(number: int, random: np.random.Generator) -> dict:
    metadata = {"price": number % 100, "stock": int(random.integers(10)), "brand": f"b{number % 200}"}
    return {"item": str(number), "tags": ["sale"] * (number % 11 == 0), "metadata": metadata}


def events(random: np.random.Generator) -> str:
    """Each user keeps to a stretch of the catalogue, and every item is bought at least once."""
    users = random.integers(USERS, size=EVENTS)
    items = (users % 50 * 2000 + random.zipf(1.2, EVENTS)) % ITEMS
    items[:ITEMS] = np.arange(ITEMS)
    return pl.DataFrame(
        {"user": users, "item": items, "timestamp": 1_600_000_000 + 30 * np.arange(EVENTS)}
    ).write_csv()


def change_stock(url: str, seconds: float, rate: multiprocessing.Value) -> None:
    random, began, done = np.random.default_rng(1), time.monotonic(), 0
    with httpx2.Client(headers={"Authorization": "Bearer benchmark"}, trust_env=False) as http:
        while (elapsed := time.monotonic() - began) < seconds:
            time.sleep(max(done / CHANGES_PER_SECOND - elapsed, 0))
            http.post(url, json=item(int(random.integers(ITEMS)), random)).raise_for_status()
            done += 1
    rate.value = done / elapsed


def main() -> int:
    random, ratios = np.random.default_rng(0), []
    with (
        TemporaryDirectory() as folder,
        closing(Processes(f"sqlite:///{folder}/r.db", Path(folder))) as processes,
    ):
        processes.environment |= {"RANKWISE_LOG_LEVEL": "warning", "RANKWISE_API_KEY": "benchmark"}
        _, client = processes.serve("api")
        client.http.headers["Authorization"], client.http.timeout = "Bearer benchmark", 600
        client.upload(events(random), feedback="events")
        for first in range(0, ITEMS, 10_000):
            client.post("/items", [item(number, random) for number in range(first, first + 10_000)])
        processes.run("fit", "shop")
        target = Target(client.http.base_url.port, "benchmark", USERS, ITEMS)
        client.post("/recommendations", RULED)

        def compare(label: str) -> None:
            path, rates = f"{client.prefix}/recommendations", {"plain": [], "ruled": []}
            for name, body in [("plain", PLAIN), ("ruled", RULED)] * 2:
                rates[name].append(
                    target.load(path, orjson.dumps(body).decode(), connections=1, seconds=3).per_second
                )
            plain, ruled = (1000 / np.mean(each) for each in rates.values())
            ratios.append(ruled / plain)
            print(f"{label}: {plain:.2f} ms plain, {ruled:.2f} ms with rules: {ratios[-1]:.2f}x")

        compare("At rest")
        rate = multiprocessing.Value("d")
        url = str(client.http.base_url.join(f"{client.prefix}/items"))
        (writer := multiprocessing.Process(target=change_stock, args=(url, 13, rate))).start()
        compare("While stock changes")
        writer.join()
        print(f"Stock changed {rate.value:.0f} times a second")
    return int(max(ratios) > ALLOWED)


if __name__ == "__main__":
    sys.exit(main())
