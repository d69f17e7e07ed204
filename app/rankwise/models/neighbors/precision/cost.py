"""What a rank costs: the memory of its vectors, and the time of one search."""

from functools import partial
from timeit import repeat

import numpy as np

from rankwise.caches import drop_oldest
from rankwise.models.neighbors.svd import Axis, CosineSearch, NeighborSvd

NEIGHBORS, QUERIES, SHAPES_KEPT = 10, 5, 1000
Line = tuple[float, float]
"""Milliseconds at rank 0, and for each further rank."""
_lines: dict[tuple[int, ...], Line] = {}


def vector_bytes(space: NeighborSvd, rank: int) -> int:
    """Of the users' and the items' vectors, with their quantised copies."""
    numbers = (len(space.user_vectors) + len(space.item_vectors)) * rank
    return numbers * (space.item_vectors.itemsize + space.item_quantized.itemsize)


def time_search(space: NeighborSvd, axis: Axis) -> Line:
    """The line through a search of a single vector and one of every vector at the highest rank. A
    process times each shape once, so that the figure does not jitter from fit to fit."""
    shape = (space.user_vectors if axis == "users" else space.item_vectors).shape
    if shape not in _lines:
        search = space.search(axis, len(space.values))
        of_one = CosineSearch.of(search.vectors[:1], search.quantized[:1], search.rank)
        idle, whole = _timed(of_one), _timed(search)
        _lines[shape] = idle, max(whole - idle, 0) / search.rank
        drop_oldest(_lines, SHAPES_KEPT)
    return _lines[shape]


def search_ms(line: Line, rank: int) -> float:
    """The time of a search at any rank."""
    return round(line[0] + line[1] * rank, 4)


def _timed(search: CosineSearch) -> float:
    eligible = np.ones(len(search.vectors), bool)
    queries = search.vectors[np.random.default_rng(0).integers(len(eligible), size=QUERIES)]
    runs = (
        repeat(partial(search.nearest, query[None], eligible[None], NEIGHBORS), number=1, repeat=3)
        for query in queries
    )
    return 1000 * float(np.median([min(seconds) for seconds in runs]))
