"""Import, fit and serve ever larger tables on SQLite: `python -m benchmarks.scale [MILLIONS ...]`.

Each million dated ratings brings 10,000 users and 1,000 items. Peak memory is read from Linux's /proc.
"""

import argparse
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.generated import FIRST_SECOND, SPAN_SECONDS
from benchmarks.speed.measure import timed
from tests.processes import Processes
from tests.service import Client

USERS_PER_MILLION, ITEMS_PER_MILLION = 10_000, 1_000
COMMUNITIES = 200
DRAWS = 1.08  # for each rating wanted, since some draws repeat


def generate_csv(millions: int) -> Iterator[bytes]:
    """Half of a user's items are hits, and half are their community's favourites. Cheap at any size."""
    random, items = np.random.default_rng(0), millions * ITEMS_PER_MILLION
    traits, leanings = random.normal(0, 0.6, (items, 4)), random.normal(0, 0.6, (COMMUNITIES, 4))
    offsets = random.integers(0, items, COMMUNITIES)
    for part in range(millions):
        activity = random.lognormal(0, 1, USERS_PER_MILLION)
        users = np.repeat(
            np.arange(USERS_PER_MILLION), 1 + (activity / activity.sum() * DRAWS * 1e6).astype(int)
        )
        community = random.integers(0, COMMUNITIES, USERS_PER_MILLION)[users]
        places = (items * random.random(len(users)) ** 3).astype(int)
        rated = np.where(random.random(len(users)) < 0.5, places, (places + offsets[community]) % items)
        opinions = random.normal(3.4 + np.sum(traits[rated] * leanings[community], axis=1), 0.7)
        begins = random.random(USERS_PER_MILLION)
        progress = random.random(USERS_PER_MILLION)[users] * random.random(len(users))
        columns = {
            "user": users + part * USERS_PER_MILLION,
            "item": rated,
            "rating": opinions.round().clip(1, 5),
            "timestamp": FIRST_SECOND + SPAN_SECONDS * (begins[users] + (1 - begins[users]) * progress),
        }
        frame = pl.DataFrame(columns).cast(pl.Int32).unique(["user", "item"], maintain_order=True)
        yield frame.write_csv(include_header=part == 0).encode()


def gigabytes(pid: int, field: str = "VmHWM") -> float:
    """Resident memory, mapped files included: by default at its peak."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e9


def measure(processes: Processes, millions: int) -> None:
    path = processes.folder / "ratings.csv"
    with path.open("wb") as file:
        file.writelines(generate_csv(millions))
    (api, client), worker = processes.serve("api"), processes.start("worker")
    client.http.timeout = 3600
    with path.open("rb") as file:
        importing = timed(lambda: client.upload(iter(lambda: file.read(2**20), b"")))[0]
    state = client.get()
    print(f"{state['ratings']:,} ratings, {state['users']:,} users, {state['items']:,} items")
    print(f"  import: {importing:.1f} s, API peak {gigabytes(api.pid):.2f} GB", flush=True)
    _fit(client, "fit", api.pid, worker.pid)
    for route in ("recommendations", "neighbors"):
        seconds = median(timed(lambda url=f"/users/{n}/{route}": client.get(url))[0] for n in range(20))
        print(f"  {route}: {seconds * 1000:.1f} ms")
    _fit(client, "fit beside the served model", api.pid, worker.pid)


def _fit(client: Client, name: str, *pids: int) -> None:
    """With requests coming in, so that the API keeps its model."""
    together = 0.0
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(timed, lambda: client.post("/fits", wait=True))
        while wait([fitting], timeout=0.1).not_done:
            together = max(together, sum(gigabytes(pid, "VmRSS") for pid in pids))
            client.recommended(1001)
    seconds, fit = fitting.result()
    if fit["status"] != "succeeded":
        raise SystemExit(f"the fit ended as {fit}")
    peaks = ", ".join(f"{gigabytes(pid):.2f}" for pid in pids)
    print(f"  {name}: {seconds:.1f} s, {together:.2f} GB together; API's and worker's peaks so far {peaks}")
    print(f"  stages: {client.get()['model']['seconds']}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("millions", type=int, nargs="*", default=[1, 10, 100])
    for millions in parser.parse_args().millions:
        with (
            TemporaryDirectory() as folder,
            closing(Processes(f"sqlite:///{folder}/rankwise.db", Path(folder))) as processes,
        ):
            processes.environment |= {"RANKWISE_LEASE_SECONDS": "20", "RANKWISE_LOG_LEVEL": "warning"}
            measure(processes, millions)


if __name__ == "__main__":
    main()
