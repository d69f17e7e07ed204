"""The most relevant items for one user, exactly, without scoring every item.

Any few items set a bar that the top of the list must reach. An item stays in the running only if the bound
on its affinity reaches the bar, then if its affinity does, and only then is its chance of liking worked out.
"""

from functools import partial

import numpy as np
from numpy import ascontiguousarray as _dense
from numpy.typing import NDArray

from app.model.compute.blocks import map_blocks, scan_blocks
from app.model.compute.kernels import Matrix, Vector, kernel, unchecked
from app.model.compute.leaders import best_first, eligible_leaders, marked
from app.model.imputation.liking import Liking, forecasts_and_chances
from app.model.lists.affinity import Affinity, affinities_at, may_reach, pull_of
from app.model.lists.relevance import relevance

Contenders = tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.float64]]
"""Items, their relevance, and their forecasts, which break ties."""


def most_relevant(
    affinity: Affinity,
    liking: Liking,
    taste: NDArray[np.float32],
    items: NDArray[np.int32],
    ratings: NDArray[np.float32],
    eligible: NDArray[np.bool_],
    limit: int,
) -> Contenders:
    """The top `limit` eligible items, best first, for the user with this `taste` (1, t) who gave `items`
    these `ratings`. Items with no affinity at all are left out."""
    if len(eligible) < len(affinity.steps) or limit < 1:
        raise ValueError("expected an entry of eligible for each item, and a positive limit")
    user = _dense(taste, np.float32), _dense(items, np.int32), _dense(ratings, np.float32)
    search = partial(_search_directly, affinity, liking, *user, _dense(eligible, bool), limit)
    blocks = map_blocks(search, scan_blocks(len(affinity.steps)))
    if len(blocks) == 1:
        return blocks[0]
    rows, relevances, forecasts = map(np.concatenate, zip(*blocks, strict=True))
    return _top(rows, relevances, forecasts, limit)


@kernel
def _top(
    rows: Vector[np.int32], relevances: Vector[np.float32], forecasts: Vector[np.float64], limit: int
) -> Contenders:
    order = best_first(relevances.astype(np.float64), forecasts, rows, limit)
    return rows[order], relevances[order], forecasts[order]


@kernel
def _assess(
    liking: Liking,
    taste: Matrix[np.float32],
    chance_power: float,
    rows: Vector[np.int32],
    affinities: Vector[np.float32],
    chosen: Vector[np.int32],
) -> Contenders:
    own_rows, own_affinities = np.empty(len(chosen), np.int32), np.empty(len(chosen), np.float32)
    for place, position in enumerate(chosen):
        own_rows[place], own_affinities[place] = rows[position], affinities[position]
    forecasts, chances = forecasts_and_chances(liking, taste, own_rows)
    return own_rows, relevance(own_affinities, chances, chance_power), forecasts


@kernel
def _bar(
    liking: Liking,
    taste: Matrix[np.float32],
    chance_power: float,
    rows: Vector[np.int32],
    affinities: Vector[np.float32],
    eligible: Vector[np.bool_],
    limit: int,
) -> float:
    """A relevance that `limit` of the eligible `rows` reach, or 0."""
    leading = eligible_leaders(affinities, eligible, 2 * limit)
    relevances = _assess(liking, taste, chance_power, rows, affinities, leading)[1]
    best = eligible_leaders(relevances, np.ones(len(relevances), np.bool_), limit)
    return float(relevances[best[-1]]) if len(best) == limit else 0.0


@kernel
def _search(
    affinity: Affinity,
    liking: Liking,
    taste: Matrix[np.float32],
    items: Vector[np.int32],
    ratings: Vector[np.float32],
    eligible: Vector[np.bool_],
    limit: int,
    first: int,
    stop: int,
) -> Contenders:
    pull, power, hits = pull_of(affinity, items, ratings), affinity.chance_power, affinity.hits
    open_hits = np.empty(len(hits), np.bool_)
    for place, hit in enumerate(hits):
        open_hits[place] = eligible[hit]
    bar = _bar(liking, taste, power, hits, affinities_at(affinity, pull, hits), open_hits, limit)

    running = may_reach(affinity, pull, bar, first, stop)
    for place in range(len(running)):
        running[place] &= eligible[np.uint64(first + place)]
    rows = marked(running, first)
    affinities = affinities_at(affinity, pull, rows)
    running = np.empty(len(rows), np.bool_)
    for place in range(len(rows)):
        running[place] = affinities[place] > 0 and affinities[place] >= bar
    chosen = marked(running, 0)
    if len(chosen) > 8 * limit:  # The hits were a poor guide.
        bar = _bar(liking, taste, power, rows, affinities, running, limit)
        for place in chosen:
            running[place] = affinities[place] >= bar
        chosen = marked(running, 0)
    found, relevances, forecasts = _assess(liking, taste, power, rows, affinities, chosen)
    return _top(found, relevances, forecasts, limit)


_search_directly = unchecked(_search)
