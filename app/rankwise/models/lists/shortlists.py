"""The first step of a personal list: the items of highest affinity, with what the ranker reads of each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.linalg.jit import Box, Matrix, OutCube, OutMatrix, OutVector, Vector, kernel
from rankwise.linalg.topk import top_k
from rankwise.models.lists.affinity import Affinity, HistoryItems, Query, query_of, strongest
from rankwise.models.lists.audiences import Audiences
from rankwise.models.lists.cold_items import ColdItems, blended_affinities, history_items
from rankwise.models.lists.dislikes import penalties_at
from rankwise.models.lists.features import describe
from rankwise.models.lists.normalizer import Normalizer
from rankwise.models.lists.profile import Profile, profile_of

SHORTLIST = 100


class ListArrays(NamedTuple):
    """A list model over a catalogue, in the form that kernels take."""

    affinity: Affinity
    audiences: Audiences
    cold: ColdItems
    normalizer: Normalizer
    age_times: Vector[np.int64]
    traits: Matrix[np.float32]


class Shortlists(NamedTuple):
    """The best items of n users by affinity, best first. The first SHORTLIST of each are for the ranker."""

    items: OutMatrix[np.int32]
    """(n, depth): positions, and ABSENT where they run out."""
    affinities: OutMatrix[np.float32]
    """(n, depth)."""
    features: OutCube[np.float32]
    """(n, f, SHORTLIST)."""
    penalties: OutMatrix[np.float32]
    """(n, SHORTLIST): what each log score loses for a likeness to what the user hates."""

    @staticmethod
    def empty(users: int, depth: int, feature_count: int) -> "Shortlists":
        """Shortlists with no item on them yet."""
        return Shortlists(
            np.full((users, depth), ABSENT, np.int32),
            np.zeros((users, depth), np.float32),
            np.zeros((users, feature_count, SHORTLIST), np.float32),
            np.zeros((users, SHORTLIST), np.float32),
        )


@kernel
def boxed(arrays: ListArrays) -> Box[ListArrays]:
    """The arrays as `fill_shortlists` takes them."""
    return Box(arrays)


@kernel
def _best_items(
    affinity: Affinity,
    cold: ColdItems,
    history: HistoryItems,
    query: Query,
    eligible: Vector[np.bool_],
    count: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The `count` eligible items of highest affinity, fitted or cold. A cold one with no blend has 0."""
    fitted = cold.fitted
    rows, row_affinities = strongest(affinity, query, eligible & fitted, count)
    least = row_affinities[-1] if len(rows) == count else -np.inf

    blended = blended_affinities(affinity, history, query, cold)
    rivals = np.flatnonzero((blended > least) & eligible[cold.positions])
    unplaced = np.empty(0, np.int64)
    if least < 0:
        unplaced = np.flatnonzero(eligible & ~fitted & (cold.blend_of == ABSENT))[:count]
    if not (len(rivals) or len(unplaced)):
        return rows, row_affinities

    items = np.concatenate((rows, cold.positions[rivals], unplaced.astype(np.int32)))
    affinities = np.concatenate((row_affinities, blended[rivals], np.zeros(len(unplaced), np.float32)))
    best = top_k(affinities, count)
    return items[best], affinities[best]


@kernel
def _write_penalties(
    audiences: Audiences,
    cold: ColdItems,
    hated: Vector[np.int32],
    others: Vector[np.int32],
    items: Vector[np.int32],
    out: OutVector[np.float32],
) -> None:
    """A cold item gets the blend of its neighbours' penalties."""
    columns = np.flatnonzero(cold.fitted[items])
    for at, penalty in enumerate(penalties_at(audiences, hated, others, items[columns])):
        out[columns[at]] = penalty
    for column, item in enumerate(items):
        blend = cold.blend_of[item]
        if blend != ABSENT:
            out[column] = np.sum(
                penalties_at(audiences, hated, others, cold.rows[blend]) * cold.weights[blend]
            )


@kernel
def read_history(
    box: Box[ListArrays],
    items: Vector[np.int32],
    values: Vector[np.float32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
) -> tuple[Profile, HistoryItems]:
    """The profile of the user with this History, and the same in terms of the model's rows."""
    arrays = box.value
    if len(items) and not 0 <= items.min() <= items.max() < len(arrays.cold.fitted):
        raise IndexError("no such item")
    profile = profile_of(items, values, times, types, arrays.normalizer, arrays.age_times)
    return profile, history_items(profile, arrays.cold, arrays.affinity.repeat_gain)


@kernel
def fill_shortlists(
    box: Box[ListArrays],
    starts: Vector[np.int64],
    items: Vector[np.int32],
    values: Vector[np.float32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
    eligible: Matrix[np.bool_],
    out: Shortlists,
    first: int,
    stop: int,
) -> None:
    """Fill in the shortlists of the users from `first` to `stop`, given their histories end to end and a row
    of `eligible` (n, positions) for each."""
    affinity, audiences, cold, _, _, traits = box.value
    if eligible.shape[1] != len(cold.fitted):
        raise ValueError("expected an entry of eligible for each item")
    for user in range(first, stop):
        own = slice(starts[user], starts[user + 1])
        profile, history = read_history(box, items[own], values[own], times[own], types[own])
        query = query_of(affinity, history)
        best, affinities = _best_items(affinity, cold, history, query, eligible[user], out.items.shape[1])
        for column in range(len(best)):
            out.items[user, column] = best[column]
            out.affinities[user, column] = affinities[column]

        shortlist = best[:SHORTLIST]
        features = out.features[user]
        describe(affinity, traits, cold.fitted, profile, history, shortlist, affinities[:SHORTLIST], features)

        hated = profile.hated[cold.fitted[profile.hated]]
        if len(hated):
            _write_penalties(audiences, cold, hated, history.rows, shortlist, out.penalties[user])
