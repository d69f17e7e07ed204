"""What a quiet shop costs to run: `python -m benchmarks.upkeep FILE [--seconds 300]`.

The file's events are imported into a PostgreSQL server of the benchmark's own, and `rankwise serve` gets one
event and one list a second. One more fit is then asked for, and measured by itself. A day has few fits, so
their number is not measured: it comes from playing the schedule forward over a day.

Needs the `dev` extra, and RANKWISE_TEST_POSTGRESQL_PROGRAMS set to the folder of `initdb`.
"""

import argparse
import random
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from rankwise.store import datasets, schedule
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.timestamps import SECOND
from tests.faults.conftest import Cluster
from tests.processes import Processes, eventually
from tests.service import Client, listed

DAY_SECONDS = 86_400
MAX_CORE_SHARE = 0.03
MAX_FITS_A_DAY = 24
# Long enough for a new model to be loaded, and for what it replaces to be swept.
SETTLE_SECONDS = 5


@dataclass
class Usage:
    """What was spent in a stretch of time."""

    seconds: float
    rankwise_cpu: float
    postgresql_cpu: float
    log_bytes: int
    """Written to PostgreSQL's write-ahead log."""


class Meter:
    """Measures the processes of Rankwise and of PostgreSQL."""

    def __init__(self, database: Database, rankwise_pid: int, postgresql_pid: int) -> None:
        self._database = database
        self._rankwise = psutil.Process(rankwise_pid)
        self._postgresql = psutil.Process(postgresql_pid)

    @contextmanager
    def measuring(self) -> Iterator[Usage]:
        """The block's usage, which is filled in as it ends. It starts at a checkpoint, after which each page
        that changes is logged whole."""
        with self._database.read() as connection:
            connection.exec_driver_sql("CHECKPOINT")
        before = self._totals()
        usage = Usage(0, 0, 0, 0)
        yield usage
        for name, total in vars(self._totals()).items():
            setattr(usage, name, total - getattr(before, name))

    def _totals(self) -> Usage:
        with self._database.read() as connection:
            position = connection.exec_driver_sql("SELECT pg_current_wal_lsn() - '0/0'").scalar_one()
        return Usage(time.monotonic(), cpu_of(self._rankwise), cpu_of(self._postgresql), int(position))


def cpu_of(leader: psutil.Process) -> float:
    """The CPU seconds of a process and its descendants, those that have ended included."""
    times = [process.cpu_times() for process in (leader, *leader.children(recursive=True))]
    return sum(each.user + each.system + each.children_user + each.children_system for each in times)


def visit(shop: Client, users: list[str], items: list[str], seconds: int) -> None:
    """Each second, a customer buys an item and is shown their list."""
    choices = random.Random(0)
    began = time.monotonic()
    for second in range(1, seconds + 1):
        user = choices.choice(users)
        shop.post("/events", {"user": user, "item": choices.choice(items), "type": "purchase"})
        assert shop.recommended(user)
        time.sleep(max(0, began + second - time.monotonic()))


def fit_and_serve(shop: Client, user: str) -> None:
    version = shop.post("/fits", wait=True)["model_version"]
    eventually(lambda: shop.get(f"/users/{user}/recommendations")["model_version"] == version, pause=0.5)
    time.sleep(SETTLE_SECONDS)


def seconds_between_fits(fitted: Dataset) -> int:
    """How long the schedule lets a dataset that was just fitted take an event a second."""
    for second in range(1, DAY_SECONDS):
        written = replace(
            fitted,
            revision=fitted.revision + second,
            change_count=fitted.change_count + second,
            event_count=fitted.event_count + second,
            unfitted_since=fitted.fitted_at,
        )
        if schedule.next_fit_at(written) <= fitted.fitted_at + second * SECOND:
            return second
    return DAY_SECONDS


def report(steady: Usage, fit: Usage, fits_a_day: float) -> bool:
    """Print the figures, and return whether they meet the goals. The fit's include some seconds of idling."""

    def core_share(name: str) -> float:
        return getattr(steady, name) / steady.seconds + getattr(fit, name) * fits_a_day / DAY_SECONDS

    event_bytes = steady.log_bytes / steady.seconds
    model_bytes = fit.log_bytes * fits_a_day / DAY_SECONDS
    print(
        f"Measured between fits: Rankwise {steady.rankwise_cpu / steady.seconds:.2%} of a core, "
        f"PostgreSQL {steady.postgresql_cpu / steady.seconds:.2%}, {event_bytes:,.0f} bytes logged an event"
    )
    print(
        f"Measured for one fit: Rankwise {fit.rankwise_cpu:.1f} s of CPU, "
        f"PostgreSQL {fit.postgresql_cpu:.1f} s, {fit.log_bytes / 1e6:.1f} MB logged"
    )
    print(
        f"Worked out for a day: {fits_a_day:.1f} fits, Rankwise {core_share('rankwise_cpu'):.2%} of a core, "
        f"PostgreSQL {core_share('postgresql_cpu'):.2%}, "
        f"{event_bytes + model_bytes:,.0f} bytes logged an event, models included"
    )
    return core_share("rankwise_cpu") < MAX_CORE_SHARE and fits_a_day <= MAX_FITS_A_DAY


def measure(cluster: Cluster, processes: Processes, database: Database, file: Path, seconds: int) -> bool:
    server, shop = processes.serve()
    postgresql_pid = int((cluster.data / "postmaster.pid").read_text().split()[0])
    meter = Meter(database, server.pid, postgresql_pid)

    shop.configure(feedback="events")
    shop.upload(file.read_bytes())
    with database.read() as connection:  # or autovacuum would do it during the measurement
        connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM ANALYZE")
    users = shop.get("/users", limit=1000)["users"]
    fit_and_serve(shop, users[0])
    items = listed(shop.get("/popular", limit=1000))
    visit(shop, users, items, SETTLE_SECONDS)

    before = shop.get()
    with meter.measuring() as steady:
        visit(shop, users, items, seconds)
    fit_count = shop.get()["model_version"] - before["model_version"]
    print(f"{before['events']:,} events, a model of {before['model']['bytes'] / 1e6:.1f} MB")
    print(f"Fits in {seconds} s: {fit_count}")

    with meter.measuring() as fit:
        fit_and_serve(shop, users[0])
    with database.read() as connection:
        fitted = datasets.get(connection, before["name"])
    return report(steady, fit, DAY_SECONDS / seconds_between_fits(fitted))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seconds", type=int, default=300, help="default: from one checkpoint to the next")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        folder.chmod(0o777)  # PostgreSQL may run as another user.
        cluster = Cluster(folder)
        stack.callback(cluster.crash)
        processes = stack.enter_context(closing(Processes(cluster.url, folder)))
        processes.environment["RANKWISE_LOG_LEVEL"] = "warning"
        del processes.environment["RANKWISE_LEASE_SECONDS"]
        database = stack.enter_context(closing(Database(cluster.url)))
        return 0 if measure(cluster, processes, database, options.file, options.seconds) else 1


if __name__ == "__main__":
    sys.exit(main())
