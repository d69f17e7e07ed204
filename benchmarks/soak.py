"""Two API replicas and two workers under a mixed load, while one of each is killed again and again.

    python -m benchmarks.soak [--database-url URL] [--minutes 10] [--kills 100]

The load is of ratings, typed events, pages, lists from a scenario with credited clicks, imports that are
undone, and new items whose live counts are read back. Every answer is checked.
The other replica and worker live throughout, so that their memory can be watched. Needs the `dev` extra.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.soak_loads import ITEMS, Importers, Shoppers, Trendsetters
from tests.load import Load
from tests.processes import Processes, free_port
from tests.service import two_camps

# A fit takes memory for a moment, and more as the data grows. A leak raises the least that a process holds.
# In the last quarter, that may exceed the second quarter's by this share.
FLAT = 0.1
SAMPLE_SECONDS = 0.5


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
        Importers([steady, frail], clients=1, pause=3) as importers,
        Trendsetters([steady, frail], clients=1, pause=0.2) as trendsetters,
    ):
        for kill in range(kills):
            wait = began + seconds * (kill + 1) / kills - time.monotonic()
            for _ in range(max(1, round(wait / SAMPLE_SECONDS))):
                time.sleep(SAMPLE_SECONDS)
                memory["API"].append(resident_megabytes(steady_api.pid))
                memory["worker"].append(resident_megabytes(steady_worker.pid))
            victim = frail_worker if kill % 2 else frail_api
            victim.kill()
            victim.wait()
            if kill % 2:
                frail_worker = processes.start("worker")
            else:
                frail_api, _ = processes.serve("api", port=port)

    loads = [raters, shoppers, importers, trendsetters]
    lost = [write for load in loads for write in load.lost_writes(steady)]
    shoppers.check_credits(steady)
    faults = [fault for load in loads for fault in load.faults]
    outcomes = sum((load.counts for load in loads), Counter())
    faults += [f"no {name} were checked" for name in ("pages", "undos", "live counts") if not outcomes[name]]
    last = steady.post("/fits", wait=True)
    print(f"{time.monotonic() - began:.0f} s, {kills} kills, {last['model_version']} models published")
    print(f"outcomes: {dict(outcomes)}")
    print(f"lost writes: {len(lost)}; stale reads and unexpected answers: {len(faults)} {faults[:3]}")
    flat = True
    for name, samples in memory.items():
        quarters = np.array_split(samples, 4)
        ranges = ", ".join(f"{quarter.min():.0f} to {quarter.max():.0f}" for quarter in quarters)
        print(f"{name} memory by quarter, MB: {ranges}")
        flat &= quarters[3].min() <= (1 + FLAT) * quarters[1].min()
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
