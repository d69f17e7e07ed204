"""Every user's top-10 from the library, against implicit's batch `recommend`, among 100,000 items.

Each side fits the same events with its defaults, runs on every core, and leaves out what a user has taken.
Ours also ranks each shortlist, and returns ids and titles where the peer returns indices. The peer
gets the better of one BLAS thread and one for each core, whatever the environment says.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import rankwise
from benchmarks.generated import generate_events
from benchmarks.speed import peers
from benchmarks.speed.measure import report, timed
from rankwise.linalg.shards import core_count

USERS, ITEMS, EVENTS = 20_000, 100_000, 1_000_000
LIMIT = 10
WARM_UP_USERS = 200
RUNS = 2


class Cost(NamedTuple):
    """The seconds of one run."""

    elapsed: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.elapsed:.1f} s ({self.cpu:.1f} s of CPU)"


def among_many_items() -> None:
    events = generate_events(USERS, ITEMS, EVENTS)
    users = events["user"].unique().sort().to_numpy()
    model = rankwise.fit(events)
    matrix = csr_matrix((np.ones(len(events), np.float32), events["user", "item"].to_numpy().T))
    peer = peers.fit_implicit(matrix)

    ours = _best_run(lambda some: len(model.recommend(some, LIMIT)), users)
    runs = []
    for threads in {1, core_count()}:
        with threadpool_limits(threads, "blas"):
            runs.append(_best_run(lambda some: peer.recommend(some, matrix[some], LIMIT)[0].size, users))
    theirs = min(runs)
    path = f"The lists of {len(users):,} users among {events['item'].n_unique():,} items"
    report(path, str(ours), f"implicit, {theirs}", theirs.elapsed / ours.elapsed, 2)


def _best_run(recommend: Callable[[np.ndarray], int], users: np.ndarray) -> Cost:
    """`recommend` makes some users' lists, and returns the number of their entries."""
    recommend(users[:WARM_UP_USERS])
    costs = []
    for _ in range(RUNS):
        cpu_before = time.process_time()
        elapsed, entries = timed(lambda: recommend(users))
        costs.append(Cost(elapsed, time.process_time() - cpu_before))
        assert entries == LIMIT * len(users)
    return min(costs)
