"""Runs work over shards of rows, one shard to a core. Most of a fit is sums over shards of users."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import loky
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

_Result = TypeVar("_Result")
_Array = TypeVar("_Array", bound=NDArray[Any])

# Work is counted in scales of about a nanosecond. With less than this, waking a thread does not pay.
MIN_SHARD_WORK = 200_000
_POOL_NAME = "shards"
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_holders = 0
_alone = ContextVar("alone", default=False)


@cache
def core_count() -> int:
    """The cores that this process may use, given its affinity and its container's CPU quota."""
    return int(loky.cpu_count())


def even_shards(rows: int, work_per_row: int) -> list[int]:
    """Bounds of shards with equally many rows."""
    count = min(_shard_count(rows * work_per_row), max(rows, 1))
    return [rows * shard // count for shard in range(count + 1)]


def scan_shards(rows: int) -> list[int]:
    """Bounds for one request's scan. Other requests want the cores too, so only a long one is split."""
    return even_shards(rows, 2) if rows > MIN_SHARD_WORK else [0, rows]


def entry_shards(starts: NDArray[np.int64], least: int = 1) -> list[int]:
    """Bounds of shards of sparse rows with about equally many entries, and at `least` so many."""
    entries = int(starts[-1])
    count = min(_shard_count(entries), entries // max(least, 1))
    inner = (int(np.searchsorted(starts, entries * shard // count)) for shard in range(1, count))
    return [0, *inner, len(starts) - 1]


def map_shards(task: Callable[[int, int], _Result], bounds: list[int]) -> list[_Result]:
    """`task(first, stop)` of each shard, in shard order."""
    if len(bounds) == 2:
        return [task(*bounds)]
    own, *others = pairwise(bounds)
    # A pool thread that waited for the pool could wait for ever.
    if threading.current_thread().name.startswith(_POOL_NAME):
        return [task(*shard) for shard in (own, *others)]
    pending = [_pool(os.getpid()).submit(task, *shard) for shard in others]
    return [task(*own), *(future.result() for future in pending)]


def sum_shards(task: Callable[[int, int], _Array], bounds: list[int]) -> _Array:
    """The sum of `task(first, stop)` over the shards. It is taken in their order, so that it repeats
    exactly."""
    total, *others = map_shards(task, bounds)
    for other in others:
        np.add(total, other, out=total)
    return total


def on_one_thread(task: Callable[..., _Result], *arguments: Any) -> _Result:
    """Run a task without splitting it, where the other cores have tasks of their own."""
    token = _alone.set(True)
    try:
        with single_threaded_blas():
            return task(*arguments)
    finally:
        _alone.reset(token)


def _shard_count(work: int) -> int:
    return 1 if work < 2 * MIN_SHARD_WORK or _alone.get() else min(core_count(), work // MIN_SHARD_WORK)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(core_count(), thread_name_prefix=_POOL_NAME)


@cache
def _blas_controller() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, and only loaded ones can be limited)

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS on one thread. Idle BLAS threads spin, and take cores from the shards. The limit is
    process-wide, so the first holder sets it and the last one lifts it."""
    global _blas_holders
    with _blas_lock:
        if _blas_holders == 0:
            _blas_limit.enter_context(_blas_controller().limit(limits=1, user_api="blas"))
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if _blas_holders == 0:
                _blas_limit.close()
