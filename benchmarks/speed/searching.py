"""Exact top-10 searches among a million vectors, in process, against implicit on the same vectors."""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from app.model.blocks import core_count
from app.model.leaders import eligible_leaders
from app.model.lists.affinity import Affinity
from app.model.lists.enthusiasm import Yardstick
from app.model.lists.links import LINKS_PER_ITEM, Links
from app.model.space import nearest
from benchmarks.speed.measure import report, timed

SIZE, RANK, QUERIES, RATED = 1_000_000, 128, 20, 150


def among_a_million() -> None:
    from implicit.als import AlternatingLeastSquares

    random, eligible, ones = np.random.default_rng(0), np.ones(SIZE, bool), np.ones(SIZE, np.float32)
    whole = random.integers(-(2**15), 2**15, (SIZE, RANK), np.int16)
    vectors = whole * np.float32(2**-15)
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(factors=RANK)
    peer.user_factors = peer.item_factors = vectors
    links = Links(
        random.integers(0, SIZE, (SIZE, LINKS_PER_ITEM), np.int32),
        np.ones((SIZE, LINKS_PER_ITEM), np.float32),
    )
    affinity = Affinity(
        whole, ones / 2**15, ones[:RANK], links, 0.1, ones, ones, ones, ones, Yardstick(0.0, 1.0), 0.0
    )
    rated = np.sort(random.integers(0, SIZE, (QUERIES + 1, RATED), np.int32))

    def compare(path: str, ours: Callable[[int], object], theirs: Callable[[int], object]) -> None:
        own, other = _milliseconds(ours), []
        for threads in {1, core_count()}:
            with threadpool_limits(threads, "blas"):
                other.append(_milliseconds(theirs))
        report(path, f"{own:.1f} ms", f"implicit, {min(other):.1f} ms", min(other) / own, 2)

    compare(
        "Top-10 among 1M items",
        lambda n: eligible_leaders(affinity.of_user(rated[n], ones[:RATED]), eligible, 50),
        lambda n: peer.recommend(n, None, filter_already_liked_items=False),
    )
    compare(
        "Neighbours among 1M users",
        lambda n: nearest(vectors, vectors[n], RANK, eligible, 10),
        lambda n: peer.similar_users(n),
    )


def _milliseconds(search: Callable[[int], object]) -> float:
    search(QUERIES)
    return timed(lambda: [search(n) for n in range(QUERIES)])[0] / QUERIES * 1000
