"""Runs a fit's tasks on a Dask cluster. Dask recomputes, from SQL onward, whatever a lost worker held."""

import gc
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
from distributed import Client, Future

from rankwise import memory
from rankwise.errors import Unavailable
from rankwise.linalg.partitions import ClusterLost, PerPartition
from rankwise.linalg.shards import on_one_thread
from rankwise.worker import tasks
from rankwise.worker.tasks import Parcel

# How long a fit waits for a scheduler, for a cluster that has no workers, or for a worker that has paused.
PATIENCE_SECONDS, CHECK_SECONDS = 30, 1
MIN_PAUSE, MAX_PAUSE = 0.0005, 0.02
# A smaller argument goes with each task, which saves a step.
SHARED_FROM_BYTES = 2**21
FETCHED_TOGETHER = 4
MAX_GARBAGE_BYTES = 2**27


@dataclass(frozen=True)
class _Handle:
    future: Future
    worker: str
    """Where it is, unless that worker has gone."""


class DaskCluster:
    """The `Cluster` of app/rankwise/linalg/partitions.py, on Dask."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._stalled_since: dict[str, float] = {}
        self._threads = self._await_workers()
        self._garbage = 0

    @property
    def thread_count(self) -> int:
        """The number of tasks that can run at once."""
        return len(self._threads)

    def run(
        self, task: Callable[..., Any], inputs: Sequence[Sequence[_Handle]], arguments: Sequence[Any]
    ) -> list[_Handle]:
        """Start a task for each list of `inputs`: beside a single input, and otherwise on the workers in
        turn."""
        name, handles = f"{getattr(task, '__name__', 'task').strip('_')}-{uuid.uuid4().hex}", []
        varying = {at: each.values for at, each in enumerate(arguments) if isinstance(each, PerPartition)}
        common = [None if at in varying else each for at, each in enumerate(arguments)]
        shared: Parcel | Future = Parcel((partial(on_one_thread, task), common))
        owns = [
            Parcel({at: values[number] for at, values in varying.items()}) for number in range(len(inputs))
        ]
        self._make_room(sum(map(sys.getsizeof, [shared, *owns])))
        if sys.getsizeof(shared) > SHARED_FROM_BYTES:  # Not scattered, since that would die with its worker.
            shared = self._client.submit(tasks.keep, shared, pure=False)
        for number, (given, own) in enumerate(zip(inputs, owns, strict=True)):
            worker = given[0].worker if len(given) == 1 else self._threads[number % len(self._threads)]
            where = {"key": (name, number), "workers": [worker], "allow_other_workers": True}
            future = self._client.submit(tasks.run, shared, own, *(each.future for each in given), **where)
            handles.append(_Handle(future, worker))
        return handles

    def results(self, handles: Sequence[_Handle]) -> Iterator[Any]:
        """Fetch results a few at a time, so that they need not all be in memory."""
        memory.trim()
        for first in range(0, len(handles), FETCHED_TOGETHER):
            futures = [handle.future for handle in handles[first : first + FETCHED_TOGETHER]]
            self._wait(futures)
            try:
                found = self._client.gather(futures)
            except Unavailable as error:
                raise ClusterLost(
                    "A Dask worker cannot read the database. Check its RANKWISE_DATABASE_URL."
                ) from error
            yield from found
            del found

    def _wait(self, futures: list[Future]) -> None:
        """Dask's own `wait` times out by an exception, whose traceback would keep callers' arrays alive."""
        began = checked = time.monotonic()
        while not all(future.done() for future in futures):
            time.sleep(min(MIN_PAUSE + (time.monotonic() - began) / 50, MAX_PAUSE))
            if time.monotonic() > checked + CHECK_SECONDS:
                self._await_workers()
                self._check_for_stalls()
                checked = time.monotonic()

    def _make_room(self, size: int) -> None:
        """Dask keeps finished tasks' arguments in reference cycles, which are collected too seldom."""
        self._garbage += size
        if self._garbage > MAX_GARBAGE_BYTES:
            gc.collect()
            self._client.run_on_scheduler(gc.collect)
            self._client.run(gc.collect, on_error="ignore")
            self._garbage = size

    def _await_workers(self) -> list[str]:
        """A worker's address for each of the cluster's threads, but for those of stalled workers."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            workers = self._workers()
            threads = {
                address: each["nthreads"] for address, each in workers.items() if not _is_stalled(each)
            }
            if threads:
                turns = range(max(threads.values()))
                return [address for turn in turns for address in threads if turn < threads[address]]
            if time.monotonic() > deadline:
                if workers:
                    raise _out_of_memory("Every Dask worker")
                raise ClusterLost(f"The Dask cluster has had no workers for {PATIENCE_SECONDS} s.")
            time.sleep(CHECK_SECONDS)

    def _check_for_stalls(self) -> None:
        """Dask leaves a paused worker the tasks that it has been given, however long the pause lasts."""
        now = time.monotonic()
        stalled = [address for address, worker in self._workers().items() if _is_stalled(worker)]
        given = self._client.processing() if stalled else {}
        self._stalled_since = {
            address: self._stalled_since.get(address, now) for address in stalled if given.get(address)
        }
        for address, since in self._stalled_since.items():
            if now - since > PATIENCE_SECONDS:
                raise _out_of_memory(f"The Dask worker {address}")

    def _workers(self) -> dict[str, Any]:
        """What the scheduler knows of each worker, by address."""
        return dict(self._client.scheduler_info(n_workers=-1)["workers"])


def _is_stalled(worker: dict[str, Any]) -> bool:
    """Whether a worker has paused at its memory limit, and runs no task whose end could free memory."""
    counts = worker["metrics"].get("task_counts", {})
    return worker["status"] == "paused" and not counts.get("executing")


def _out_of_memory(who: str) -> ClusterLost:
    return ClusterLost(
        f"{who} has been paused at its memory limit for {PATIENCE_SECONDS} s. "
        "Raise --memory-limit, or add workers."
    )


@contextmanager
def connected(address: str) -> Iterator[DaskCluster]:
    """The cluster, for one fit. All that the fit left on it goes when the block ends."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        try:
            client = Client(address, timeout=PATIENCE_SECONDS, direct_to_workers=True)
        except OSError as error:
            raise ClusterLost("The Dask scheduler cannot be reached.") from error
        try:
            yield DaskCluster(client)
        except Exception as error:
            if client.status != "running" or isinstance(error, CancelledError):
                raise ClusterLost("The Dask scheduler was lost during the fit.") from error
            raise
        finally:
            with suppress(OSError):
                client.close(timeout=CHECK_SECONDS)
