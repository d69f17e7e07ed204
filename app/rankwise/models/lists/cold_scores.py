"""Scores the cold items of a shortlist, which the ranker may know little of.

It never sees their content, and on a site with few launches it has seen few of them at all. So a cold item is
*placed*: it gets the log score that is as high among some fitted *peers* as its affinity is.
"""

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.linalg.jit import Matrix, OutMatrix, Vector, inner_kernel, kernel
from rankwise.models.lists.shortlists import SHORTLIST, Shortlists

SOFTNESS = 0.1


@inner_kernel
def log_affinity(affinity: np.float32) -> np.float32:
    """About the logarithm of a good affinity. It stays finite through 0."""
    return np.float32(np.arcsinh(affinity / np.float32(SOFTNESS)))


@inner_kernel
def _placed(
    affinity: np.float32, peer_steps: Vector[np.float32], peer_logs: Vector[np.float32]
) -> np.float32:
    """The log score for an affinity, given the peers' log affinities and their log scores, each sorted."""
    step = log_affinity(affinity)
    if not len(peer_steps):
        return step
    above = min(int(np.searchsorted(peer_steps, step)), len(peer_steps) - 1)
    below = max(above - 1, 0)
    if not peer_steps[below] < step < peer_steps[above]:
        return np.float32(peer_logs[above] + step - peer_steps[above])
    way = (step - peer_steps[below]) / (peer_steps[above] - peer_steps[below])
    return np.float32(peer_logs[below] + way * (peer_logs[above] - peer_logs[below]))


@kernel
def place_cold_items(
    shortlists: Shortlists,
    logs: OutMatrix[np.float32],
    users: Vector[np.int64],
    peers: Shortlists,
    peer_logs: Matrix[np.float32],
    fitted: Vector[np.bool_],
    trust: float,
    min_peers: int,
) -> NDArray[np.int64]:
    """Write the `logs` of some users' cold items, and return the users who were passed over for having too
    few peers. `peers` has a shortlist for each of `users`.

    The ranker's own log score counts by `trust`. No item ends up lower than its content alone would put it,
    and a fitted one that has a blend only gains by it.
    """
    passed_over = np.zeros(len(users), np.bool_)
    for at, user in enumerate(users):
        affinities = shortlists.affinities[user]
        by_content = shortlists.by_content[user]
        cold = [
            column
            for column, item in enumerate(shortlists.items[user, :SHORTLIST])
            if item != ABSENT and (by_content[column] or (affinities[column] and not fitted[item]))
        ]
        if not cold:
            continue
        peer_items = peers.items[at, :SHORTLIST]
        peer_columns = np.flatnonzero((peer_items != ABSENT) & fitted[peer_items])
        if len(peer_columns) < min_peers:
            passed_over[at] = True
            continue

        steps = np.sort(np.array([log_affinity(peers.affinities[at, column]) for column in peer_columns]))
        sorted_logs = np.sort(peer_logs[at][peer_columns])
        for column in cold:
            penalty = shortlists.penalties[user, column]
            log = _placed(affinities[column] + by_content[column], steps, sorted_logs) - penalty
            if fitted[shortlists.items[user, column]]:
                log = max(log, logs[user, column])
            elif affinities[column]:
                log += trust * (logs[user, column] - log)
            if affinities[column] and by_content[column]:
                log = max(log, _placed(by_content[column], steps, sorted_logs) - penalty)
            logs[user, column] = log
    return users[passed_over]
