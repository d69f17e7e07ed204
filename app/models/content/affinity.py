"""The affinity, extended to cold items: as the targets of a list, and as its sources."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from app.linalg.jit import Matrix, Vector, kernel, read_only, unchecked
from app.linalg.quantized import dots, quantize_rows
from app.models.affinity import Affinity, query_of
from app.models.content.blends import Blends
from app.models.sources import ALL, CENTRED, Sources

# What it adds to a neighbour's affinity, in a cold item's blend, that the user has that very neighbour.
OWN, OWN_CENTRED = 30.0, 0.5
# In a small catalogue, any blend holds some of the user's items by chance.
MAX_OWN_PER_ITEM = 0.05
# A cold source is replaced by its few nearest neighbours, whose own affinity rises by up to ALIKE.
SOURCE_NEIGHBORS, ALIKE = 8, 4.0


class ColdTargets(NamedTuple):
    """The blends of the terms of an affinity that depend on the target, so that a cold item costs about as
    much to score as a fitted one. The last three are the weights of each of `neighbors`."""

    vectors: Matrix[np.int8]
    scales: Vector[np.float32]
    baseline: Vector[np.float32]
    neighbors: Vector[np.int32]
    starts: Vector[np.int64]
    targets: Vector[np.int32]
    weights: Vector[np.float32]

    @staticmethod
    def of(affinity: Affinity, blends: Blends) -> "ColdTargets":
        """The targets for some blends of the affinity's items."""
        weights = scipy.sparse.csr_array(blends.matrix * affinity.target_scales).tocsc()
        used = np.flatnonzero(np.diff(weights.indptr)).astype(np.int32)
        weights = weights[:, used]
        vectors, scales = quantize_rows(np.ascontiguousarray(weights @ affinity.vectors_of(used)))
        return ColdTargets(
            read_only(vectors),
            read_only(scales.astype(np.float32)),
            read_only((weights @ affinity.baseline[used]).astype(np.float32)),
            read_only(used),
            read_only(weights.indptr.astype(np.int64)),
            read_only(weights.indices.astype(np.int32)),
            read_only(weights.data.astype(np.float32)),
        )


def with_habits(
    affinity: Affinity, sources: Sources, habits: NDArray[np.float32]
) -> tuple[Affinity, Sources]:
    """An affinity and sources in which each source's affinity to itself is raised by `habits`."""
    return affinity._replace(repeat_gain=1.0), sources._replace(habits=habits.astype(np.float32))


def toward_cold(affinity: Affinity, sources: Sources) -> tuple[Affinity, Sources]:
    """What scores the neighbours in a blend. An item like one of the user's own is no repeat, so habits give
    way to the weights of the sources."""
    weights, own = sources.weights, min(OWN, MAX_OWN_PER_ITEM * len(affinity.scales))
    return with_habits(affinity, sources, own * (weights[ALL] + OWN_CENTRED * weights[CENTRED]))


@kernel
def _cold_affinities(affinity: Affinity, sources: Sources, cold: ColdTargets) -> NDArray[np.float32]:
    query = query_of(affinity, sources)
    out = dots(cold.vectors, np.arange(len(cold.scales), dtype=np.int32), query.vector)
    scales, baseline, neighbors = cold.scales, cold.baseline, cold.neighbors
    starts, targets, weights = cold.starts, cold.targets, cold.weights
    scale, gain, linked = np.float32(query.scale), np.float32(query.baseline), query.linked
    for at in range(len(out)):
        out[at] = out[at] * scale * scales[at] + gain * baseline[at]
    for at in range(len(neighbors)):
        strength = linked[np.uint32(neighbors[at])]
        if strength != 0:
            for entry in range(starts[at], starts[at + 1]):
                out[np.uint32(targets[entry])] += strength * weights[entry]
    return out


cold_affinities = unchecked(_cold_affinities)
"""Each cold item's blend of the affinities of its neighbours."""


def spread(
    affinity: Affinity, sources: Sources, cold: NDArray[np.bool_], blends: Blends, at: NDArray[np.intp]
) -> tuple[Affinity, Sources, "scipy.sparse.csr_array"]:
    """Hand the weights of the `cold` sources, whose blends are `at` these indices, on to their nearest
    neighbours. Also gives each old source's part in each new one: (new, old)."""
    weights, fitted = blends.weights[at, :SOURCE_NEIGHBORS], np.flatnonzero(~cold)
    owners, ranks = np.nonzero(weights)
    old = np.append(fitted, np.flatnonzero(cold)[owners])
    items, new = np.unique(
        np.append(sources.items[fitted], blends.rows[at[owners], ranks]), return_inverse=True
    )
    parts = np.append(np.ones(len(fitted)), weights[owners, ranks] / weights.sum(axis=1)[owners])
    handed = scipy.sparse.csr_array((parts.astype(np.float32), (new, old)), shape=(len(items), len(cold)))

    kept, given = new[: len(fitted)], parts * sources.weights[ALL, old]
    repeats = np.zeros((len(sources.repeats), len(items)), np.float32)
    repeats[:, kept] = sources.repeats[:, fitted]
    alike = ALIKE * weights[owners, ranks] / weights[owners, 0] * sources.weights[ALL, old[len(fitted) :]]
    habits = np.bincount(new, np.append(affinity.repeat_gain * sources.habits[fitted], alike), len(items))
    spread_weights = np.ascontiguousarray((handed @ sources.weights.T).T)
    sources = sources._replace(items=items.astype(np.int32), weights=spread_weights, repeats=repeats)
    origins = scipy.sparse.csr_array((given / np.bincount(new, given)[new], (new, old)), shape=handed.shape)
    return *with_habits(affinity, sources, habits.astype(np.float32)), origins
