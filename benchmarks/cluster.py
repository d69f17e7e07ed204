"""Cold fits on Dask beside the local one: `python -m benchmarks.cluster MILLIONS --database-url URL`.

The scheduler and its one-thread workers run on loopback. The table is that of `benchmarks.scale`, and stays
in the database for the next run. Peak memory is read from /proc, so this needs Linux.
"""

import argparse
import re
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client

from benchmarks.scale import generate_csv, gigabytes
from rankwise.store import datasets, fits, models
from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from rankwise.timestamps import SECOND
from tests.processes import RANKWISE, Processes, eventually, free_port


def load_once(processes: Processes, database: Database, name: str, millions: int) -> None:
    with database.read() as connection:
        if (dataset := datasets.find(connection, name)) and dataset.rating_count:
            return
    with (path := processes.folder / "ratings.csv").open("wb") as file:
        file.writelines(generate_csv(millions))
    subprocess.run([RANKWISE, "import", name, path], env=processes.environment, check=True)
    path.unlink()


def cold_fit(
    processes: Processes, database: Database, name: str, workers: int
) -> tuple[Any, float, dict[str, float], Counter[str | None]]:
    """The model's summary, the fit's seconds, each process's peak, and about what each stage sent."""
    sent: Counter[str | None] = Counter({"before": loopback_gigabytes()})
    with database.write() as connection:
        models.withdraw(connection, dataset := datasets.get(connection, name, lock=True))
        job = fits.request(connection, dataset)

    def is_over() -> bool:
        with database.read() as connection:
            fit = fits.get(connection, dataset, job.id)
        sent[fit.stage] += loopback_gigabytes() - sent.total()
        if fit.error:
            raise SystemExit(fit.error)
        return fit.finished_at is not None

    started, environment = {}, {}
    with ExitStack() as stack:
        if workers:
            address = f"tcp://127.0.0.1:{(port := free_port())}"
            environment = {"RANKWISE_DASK_SCHEDULER": address, "RANKWISE_CLUSTER_MIN_RATINGS": "0"}
            started["scheduler"] = processes.dask_scheduler(port)
            started |= {f"worker {n}": processes.dask_worker(port) for n in range(workers)}
            client = stack.enter_context(Client(address))
            client.wait_for_workers(workers)
            client.run(exec, "import rankwise.worker.fitting")  # as the workers of a standing cluster have
        started["coordinator"] = processes.start("worker", **environment)
        eventually(is_over, seconds=7200, pause=0.5)
        peaks = {role: gigabytes(process.pid) for role, process in started.items()}
    for process in started.values():
        process.kill()
    with database.read() as connection:
        fit = fits.get(connection, dataset, job.id)
        seconds = (fit.finished_at - fit.started_at) / SECOND
        return models.published(connection, dataset)[0].summary, seconds, peaks, sent


def loopback_gigabytes() -> float:
    return int(re.findall(r"lo:\s*(\d+)", Path("/proc/net/dev").read_text())[0]) / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("millions", type=int)
    parser.add_argument("--database-url", required=True)
    parser.add_argument("--workers", type=int, nargs="*", default=[0, 2, 4], help="0 is the local fit")
    arguments = parser.parse_args()
    name, results = f"cluster-{arguments.millions}", {}
    with (
        TemporaryDirectory() as folder,
        closing(Processes(arguments.database_url, Path(folder))) as processes,
        closing(Database(arguments.database_url)) as database,
    ):
        migrate(database)
        processes.environment |= {"RANKWISE_LEASE_SECONDS": "60", "RANKWISE_LOG_LEVEL": "warning"}
        load_once(processes, database, name, arguments.millions)
        for workers in arguments.workers:
            summary, seconds, peaks, sent = cold_fit(processes, database, name, workers)
            summary["seconds"]["publish"] = seconds - sum(summary["seconds"].values())
            quality = summary["quality"]
            results[workers] = seconds, max(peaks.values())
            print(f"{summary['engine']}, {workers} workers, {summary['ratings']:,} ratings: {seconds:.1f} s")
            print(f"  RMSE {quality['ratings']['rmse']:.4f}, NDCG@10 {quality['lists']['ndcg']:.4f}")
            print("  peaks in GB:", ", ".join(f"{role} {peak:.2f}" for role, peak in peaks.items()))
            print(f"  the model takes {summary['bytes'] / 1e9:.2f} GB")
            for stage, taken in summary["seconds"].items():
                print(f"  {stage}: {taken:.1f} s, {sent[stage]:.1f} GB over loopback", flush=True)
    for workers, (seconds, peak) in results.items():
        if workers and (local := results.get(0)):
            print(f"{workers} workers: {seconds / local[0]:.2f}x the time, {peak / local[1]:.0%} of the peak")
    return 0


if __name__ == "__main__":
    sys.exit(main())
