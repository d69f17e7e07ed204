"""Time an import of 10M ratings against the bare driver, and its undo: `python -m benchmarks.importing`.

The file is in the table's own order, which suits the driver best, and the driver is given ready-made keys.
"""

import argparse
import resource
import sqlite3
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psycopg
from sqlalchemy import make_url

from rankwise.store import datasets, imports, sqlite
from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from rankwise.store.undo import undo_import
from rankwise.store.writes import WriteBatch, group_commit
from rankwise.timestamps import SECOND, UNDATED
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.importing import ImportRules, import_file

DATASET = "benchmark"
RATINGS_PER_USER = 143
ROWS_PER_BATCH = 100_000
SECONDS_BETWEEN_WRITES = 0.05
REQUIRED_RATIO = 1 / 3
ALLOWED_BYTES = 10**9

UPSERT = (
    "INSERT INTO ratings (dataset_id, user_key, item_key, timestamp, rating, revision) {rows}"
    " ON CONFLICT (dataset_id, user_key, item_key)"
    " DO UPDATE SET timestamp = excluded.timestamp, rating = excluded.rating, revision = excluded.revision"
)


@dataclass
class Cost:
    rows: int = 0
    seconds: float = 0
    cpu_seconds: float = 0
    """Of this process, so without a database server's."""
    peak_bytes: int = 0

    @contextmanager
    def counting(self) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.seconds += time.perf_counter() - wall
        self.cpu_seconds += time.process_time() - cpu
        unit = 1 if sys.platform == "darwin" else 1024
        self.peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.rows / self.seconds:,.0f} rows/s, {self.cpu_seconds:.1f} CPU s"


def write_file(path: Path, count: int) -> None:
    from benchmarks.generated import generate_ratings  # It loads numba, which the importer has no need of.

    table = generate_ratings(users=max(1, count // RATINGS_PER_USER), ratings=count)
    columns = {
        "user": np.repeat(np.arange(table.height), table.counts),
        "item": table.columns,
        "rating": table.values,
        "timestamp": np.random.default_rng(0).integers(10**9, 16 * 10**8, len(table.values)),
    }
    pl.DataFrame(columns).write_csv(path)


def run_driver(url: str, path: Path) -> Cost:
    """Leaves the table empty again."""
    rows = pl.read_csv(path).select(pl.lit(0), "user", "item", pl.col("timestamp") * SECOND, "rating")
    cost = Cost(len(rows))
    (execute_many if url.startswith("sqlite") else copy_and_upsert)(url, rows, cost)
    return cost


def execute_many(url: str, rows: pl.DataFrame, cost: Cost) -> None:
    with closing(sqlite3.connect(str(make_url(url).database))) as connection:
        sqlite.configure(connection, None)
        for batch in map(pl.DataFrame.rows, rows.iter_slices(ROWS_PER_BATCH)):
            with cost.counting():
                connection.executemany(UPSERT.format(rows="VALUES (?, ?, ?, ?, ?, 1)"), batch)
        with cost.counting():
            connection.commit()
        connection.executescript("DELETE FROM ratings; VACUUM")


def copy_and_upsert(url: str, rows: pl.DataFrame, cost: Cost) -> None:
    texts = [batch.write_csv(include_header=False, separator="\t").encode() for batch in rows.iter_slices()]
    with psycopg.connect(url.replace("+psycopg", "", 1)) as connection:
        with cost.counting():
            connection.execute("CREATE TEMPORARY TABLE staged (LIKE ratings) ON COMMIT DROP")
            connection.execute("ALTER TABLE staged DROP revision")
            with connection.cursor().copy("COPY staged FROM STDIN") as copy:
                for text in texts:
                    copy.write(text)
            connection.execute(UPSERT.format(rows="SELECT *, 1 FROM staged"))
            connection.commit()
        connection.execute("TRUNCATE ratings")


def run_import(url: str, path: Path) -> Cost:
    cost = Cost()
    with closing(Database(url)) as database, cost.counting():
        cost.rows = import_file(database, DATASET, path, ReadOptions(), ImportRules()).accepted
    return cost


def run_undo(url: str) -> Cost:
    """Undoes the newest import that stands."""
    cost = Cost()
    with closing(Database(url)) as database:
        with database.read() as connection:
            job = imports.undoable(connection, datasets.get(connection, DATASET))[0]
        with cost.counting():
            cost.rows = undo_import(database, DATASET, job.id).report["removed"]
    return cost


def change_ratings(path: Path) -> None:
    pl.read_csv(path).with_columns(pl.col("rating") + 1).write_csv(path)


def time_writes(database: Database, running: Future[Cost]) -> list[float]:
    """Single ratings into the dataset that is being imported, as a request would write them."""
    seconds: list[float] = []
    while not running.done():
        post = WriteBatch([f"live-{len(seconds)}"], ["1"], [4.0], [UNDATED])
        started = time.perf_counter()
        group_commit(database, DATASET, [post])
        seconds.append(time.perf_counter() - started)
        time.sleep(SECONDS_BETWEEN_WRITES)
    return seconds


def compare(database: Database, url: str, path: Path, count: int, *, replacing: bool) -> bool:
    # A new process for each step, so that the import's peak memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as processes:
        processes.submit(write_file, path, count).result()
        driver = processes.submit(run_driver, url, path).result()
        print(f"{driver.rows:,} ratings, {path.stat().st_size / 1e6:.0f} MB of CSV\nbare driver: {driver}")
        running = processes.submit(run_import, url, path)
        writes, ours = time_writes(database, running), running.result()
        if replacing:
            processes.submit(change_ratings, path).result()
            print(f"import that replaces every row: {processes.submit(run_import, url, path).result()}")
            print(f"its undo: {processes.submit(run_undo, url).result()}")
        undone = processes.submit(run_undo, url).result()
    ratio, (median, p99) = driver.seconds / ours.seconds, np.percentile(writes, [50, 99]) * 1000
    print(f"import: {ours}")
    print(f"{ratio:.2f} of the bare driver's rate (required: {REQUIRED_RATIO:.2f})")
    print(f"peak memory: {ours.peak_bytes / 1e6:.0f} MB (allowed: {ALLOWED_BYTES / 1e6:.0f})")
    print(f"{len(writes)} single writes meanwhile: median {median:.0f} ms, p99 {p99:.0f} ms")
    print(f"undo: {undone} (required: no longer than the import)")
    complete = ours.rows == driver.rows == undone.rows
    return (
        complete
        and undone.seconds <= ours.seconds
        and ratio >= REQUIRED_RATIO
        and ours.peak_bytes < ALLOWED_BYTES
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ratings", type=int, default=10_000_000)
    parser.add_argument(
        "--database-url", help="an empty database, which is left with a dataset; by default, SQLite"
    )
    parser.add_argument("--replacing", action="store_true", help="also time a file that changes every rating")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        url = arguments.database_url or f"sqlite:///{folder}/benchmark.db"
        with closing(Database(url)) as database:
            migrate(database)
            with database.read() as connection:
                if datasets.page(connection, 0, 1):
                    parser.error("the database holds datasets, and the benchmark would empty its ratings")
            path = Path(folder, "ratings.csv")
            return int(not compare(database, url, path, arguments.ratings, replacing=arguments.replacing))


if __name__ == "__main__":
    sys.exit(main())
