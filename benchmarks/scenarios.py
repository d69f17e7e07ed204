"""What logging costs: `python -m benchmarks.scenarios [DATABASE_URL]`. Needs `wrk`.

Personal lists are asked for over HTTP, in turns plainly and with a scenario of two variants that change
nothing.
"""

import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.speed.wrk import Target
from tests.processes import Processes

ITEMS, USERS, EVENTS = 5_000, 20_000, 400_000
ROUNDS, SECONDS, ALLOWED_COST, ALLOWED_LAG = 3, 4, 0.2, 2


def events(random: np.random.Generator) -> str:
    """Each user keeps to a stretch of the catalogue."""
    users = random.integers(USERS, size=EVENTS)
    items = (users % 50 * 100 + random.zipf(1.2, EVENTS)) % ITEMS
    times = 1_600_000_000 + 30 * np.arange(EVENTS)
    return pl.DataFrame({"user": users, "item": items, "timestamp": times}).write_csv()


def main(url: str | None = None) -> int:
    with (
        TemporaryDirectory() as folder,
        closing(Processes(url or f"sqlite:///{folder}/r.db", Path(folder))) as processes,
    ):
        processes.environment |= {"RANKWISE_LOG_LEVEL": "warning", "RANKWISE_API_KEY": "benchmark"}
        _, client = processes.serve("api")
        client.http.headers["Authorization"], client.http.timeout = "Bearer benchmark", 600
        client.prefix = "/v1/datasets/logging-benchmark"
        client.upload(events(np.random.default_rng(0)), feedback="events")
        processes.run("fit", "logging-benchmark").check_returncode()
        client.save_scenario("logged", variants={"a": {"share": 0.5}, "b": {"share": 0.5}})
        target = Target(client.http.base_url.port, "benchmark", USERS, ITEMS)

        def rate(query: str, seconds: int = SECONDS) -> float:
            path = f"{client.prefix}/users/USER/recommendations{query}"
            per_second = target.load(path, seconds=seconds).per_second
            time.sleep(ALLOWED_LAG)  # so that no run pays for the log of the one before
            return per_second

        rate("", seconds=2)
        runs = np.array([[rate(""), rate("?scenario=logged")] for _ in range(ROUNDS)])
        plain, logged = runs.mean(axis=0)
        cost, each = 1 - logged / plain, ", ".join(f"{1 - b / a:.0%}" for a, b in runs)
        print(f"{plain:,.0f} lists a second plain, {logged:,.0f} logged: logging costs {cost:.0%} ({each})")
        began, stats = time.perf_counter(), client.get("/scenarios/logged/stats")
        seconds, counted = time.perf_counter() - began, sum(each["lists"] for each in stats["variants"])
        print(
            f"Of about {logged * ROUNDS * SECONDS:,.0f} lists, {counted:,} were counted, in {seconds:.2f} s"
        )
        client.delete()
    return int(cost > ALLOWED_COST)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
