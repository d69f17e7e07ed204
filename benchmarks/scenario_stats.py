"""Times a scenario's statistics over a long log on SQLite, and what the log's running counts cost to keep.

    python -m benchmarks.scenario_stats [--lists 10000000] [--users 1000000]

The log is 30 days of two variants. A tenth of the lists are clicked, and one in fifty has revenue. Writing
them one flush at a time would take minutes, so they are made in SQL, and counted as an upgrade counts a
stored log.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from alembic.migration import MigrationContext
from alembic.operations import Operations
from alembic.script import ScriptDirectory
from fastapi.testclient import TestClient

from rankwise import timestamps
from rankwise.api.application import create_app
from rankwise.services.runtime import Runtime
from rankwise.settings import Settings
from rankwise.store import list_log, schema, schema_version
from rankwise.store.database import Database
from rankwise.store.list_log import ListId, LoggedList
from rankwise.store.migrate import migrate
from rankwise.timestamps import DAY

D = "/v1/datasets/shop"
FLUSH = 2000
WRITES = 200

# Squaring makes some users see far more lists than others.
_FILL = """
WITH RECURSIVE drawn (n, place, luck) AS (
    SELECT 0, 0.5, 1 UNION ALL
    SELECT n + 1, abs(random()) / 9.3e18, abs(random() % 50) FROM drawn WHERE n + 1 < :lists
), shown AS (SELECT n, luck, 1 + CAST(place * place * :users AS INTEGER) AS viewer FROM drawn)
INSERT INTO logged_lists (
    dataset_id, scenario_id, served_at, nonce, viewer, variant, item_keys, other_item_keys, comparison,
    clicked, purchased, revenue
)
SELECT 1, 1, :start + n * :gap, 0, viewer, char(97 + viewer % 2), x'', zeroblob(40), 1,
    luck < 5, luck = 0, (luck = 0) * (1 + n % 97) FROM shown
"""
_COMPARE_ALL = (
    "UPDATE viewer_tallies SET comparison = 1, compared_lists = lists, compared_clicks = clicks,"
    " compared_purchases = purchases",
    "INSERT INTO user_histogram SELECT 1, 1, 1, variant, lists, clicks, purchases, users FROM user_histogram",
)


def fill(database: Database, lists: int, users: int) -> None:
    """Give the one scenario its log, all of it in the present comparison."""
    sizes = {"lists": lists, "users": users, "start": timestamps.now() - 30 * DAY, "gap": 30 * DAY // lists}
    migration = ScriptDirectory(schema_version.scripts()).get_revision("0006").module
    with database.write() as connection:
        connection.exec_driver_sql("PRAGMA cache_size = -500000")
        connection.exec_driver_sql(_FILL, sizes)
        for table in (schema.period_tallies, schema.viewer_tallies, schema.user_histogram):
            table.drop(connection)
        with Operations.context(MigrationContext.configure(connection)):
            migration.tally_lists()
        for statement in _COMPARE_ALL:
            connection.exec_driver_sql(statement)
    database.close()  # so that no connection keeps that cache


def report(name: str, work: Callable[[], object], times: int) -> None:
    """Print the median and the longest time of some work, and its median time on a processor."""
    waits = []
    busy = []
    for _ in range(times):
        began = time.perf_counter()
        began_busy = time.process_time()
        work()
        waits.append(1000 * (time.perf_counter() - began))
        busy.append(1000 * (time.process_time() - began_busy))
    median = statistics.median
    print(f"{name}: {median(waits):.1f} ms, at most {max(waits):.1f}; CPU {median(busy):.1f} ms", flush=True)


def flush(database: Database, users: int) -> None:
    """Log what a busy process shows in half a second."""
    viewers = random.sample(range(1, users), FLUSH)
    lists = [
        LoggedList(ListId(1, timestamps.now(), viewer), viewer, "ab"[viewer % 2], 1, b"", bytes(40), 0)
        for viewer in viewers
    ]
    list_log.append(database, 1, lists)


def time_writes(http: TestClient) -> None:
    """Time single events, from those that the log ignores to those that change its revenue."""
    users = [f"user-{number}" for number in range(WRITES)]
    shown = [http.get(f"{D}/popular", params={"scenario": "home", "user": user}).json() for user in users]
    time.sleep(2)
    kinds = {
        "A view with no id": [{"type": "view"}] * WRITES,
        "A purchase that follows no click": [{"price": 5}] * WRITES,
        "A click": [{"type": "click", "recommendation_id": each["recommendation_id"]} for each in shown],
        "A purchase that follows a click": [{"price": 5}] * WRITES,
    }
    for name, events in kinds.items():
        bodies = [{"user": user, "item": "tea", **event} for user, event in zip(users, events, strict=True)]
        report(name, partial(_post_next, http, bodies), WRITES)


def _post_next(http: TestClient, bodies: list[dict[str, object]]) -> None:
    http.post(f"{D}/events", json=bodies.pop()).raise_for_status()


def _read_stats(http: TestClient, query: str) -> None:
    http.get(f"{D}/scenarios/home/stats?{query}").raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lists", type=int, default=10_000_000)
    parser.add_argument("--users", type=int, default=1_000_000)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/log.db")
        migrate(database)
        settings = Settings(cache_dir=Path(folder))
        runtime = Runtime(settings, database)
        with TestClient(create_app(settings, runtime), base_url="http://127.0.0.1") as http:
            http.post(f"{D}/events", json={"user": "first", "item": "tea"})
            http.put(f"{D}/scenarios/home", json={"variants": {"a": {"share": 0.5}, "b": {"share": 0.5}}})
            fill(Database(f"sqlite:///{folder}/log.db"), sizes.lists, sizes.users)
            print(f"{Path(folder, 'log.db').stat().st_size / sizes.lists:.0f} bytes a list")

            for query in ("metric=clicks", "metric=revenue", "days=7"):
                report(f"Statistics, {query}", partial(_read_stats, http, query), 5)
            variants = http.get(f"{D}/scenarios/home/stats").json()["variants"]
            print({name: sum(each[name] for each in variants) for name in ("lists", "users", "purchases")})
            report(f"Logging {FLUSH:,} lists", partial(flush, database, sizes.users), 10)
            time_writes(http)


if __name__ == "__main__":
    main()
