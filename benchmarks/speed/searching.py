"""Exact top-10 searches among a million vectors, in process, against implicit on the same vectors.

The vectors are random and of about equal length, which leaves our bounds nothing to rule out.
"""

from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed.measure import report, timed
from rankwise.data.interactions import Histories, History
from rankwise.linalg.jit import read_only
from rankwise.linalg.quantized import quantize_rows
from rankwise.linalg.shards import core_count
from rankwise.models.lists.affinity import Affinity
from rankwise.models.lists.item_weights import WEIGHTS_PER_ITEM, ItemWeights, no_weights
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.normalizer import Normalizer
from rankwise.models.lists.scorer import Asks, ListScorer
from rankwise.models.lists.tail import Tail
from rankwise.models.lists.transitions import no_transitions
from rankwise.models.lists.trend import NO_TREND
from rankwise.models.neighbors.svd import CosineSearch
from rankwise.training.lists import HITS

SIZE, RANK, QUERIES, RATED = 1_000_000, 128, 50, 150

Search = Callable[[int], np.ndarray]


def among_a_million() -> None:
    from implicit.als import AlternatingLeastSquares

    random, eligible, ones = np.random.default_rng(0), np.ones(SIZE, bool), np.ones(RATED, np.float32)
    vectors = random.standard_normal((SIZE, RANK), np.float32)
    quantized, scales = quantize_rows(vectors)
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(factors=RANK)

    peer.user_factors, users = vectors, CosineSearch.of(vectors, quantized, RANK)
    _compare(
        "Neighbours among 1M users",
        lambda n: users.nearest(vectors[None, n], eligible[None], 10)[0][0],
        lambda n: peer.similar_users(n)[0],
    )

    # A model holds its item vectors as quantized, so the peer gets the vectors that these stand for.
    peer.item_factors = quantized * scales.astype(np.float32)[:, None]
    rated = np.sort(random.integers(0, SIZE, (QUERIES + 1, RATED), np.int32))
    peer.user_factors = peer.item_factors[rated].sum(axis=1)
    histories = [
        History(items, ones, np.zeros(RATED, np.int64), np.zeros(RATED, np.uint8)) for items in rated
    ]
    affinity = _plain_affinity(quantized, scales, np.linalg.norm(peer.item_factors, axis=1), random)
    traits = np.zeros((SIZE, 4), np.float32)
    model = ListModel(Normalizer(0.0, 1.0, 0.0), affinity, NO_TREND, traits, np.ones(SIZE, np.int64), None)
    scorer = ListScorer(model, None, Tail(model, None))
    _compare(
        "Top-10 among 1M items",
        lambda n: scorer.top(Asks(Histories.of([histories[n]]), eligible[None]), 10).leading(10)[0],
        lambda n: peer.recommend(n, None, filter_already_liked_items=False)[0],
    )


def _plain_affinity(
    quantized: np.ndarray, scales: np.ndarray, lengths: np.ndarray, random: np.random.Generator
) -> Affinity:
    """All the usual work, with weights that leave the bare product of vectors."""
    ones, zeros, shape = (
        read_only(np.ones(SIZE, np.float32)),
        read_only(np.zeros(SIZE, np.float32)),
        (SIZE, WEIGHTS_PER_ITEM),
    )
    return Affinity(
        vectors=read_only(quantized),
        scales=read_only(scales.astype(np.float32)),
        lengths=read_only(lengths),
        hits=read_only(np.argsort(-lengths)[:HITS].astype(np.int32)),
        gains=ones[:RANK],
        item_weights=ItemWeights(
            read_only(random.integers(0, SIZE, shape, np.int32)), read_only(np.ones(shape, np.float32))
        ),
        item_weight_gain=0.0,
        baseline=zeros,
        target_scales=ones,
        weights=ones,
        slopes=zeros,
        transitions=no_transitions(SIZE),
        together=no_weights(SIZE),
        repeat_gain=0.0,
    )


def _compare(path: str, ours: Search, theirs: Search) -> None:
    (own, found), runs = _run(ours), []
    for threads in {1, core_count()}:
        with threadpool_limits(threads, "blas"):
            runs.append(_run(theirs))
    other, expected = min(runs)
    recall = np.mean([len(mine & true) / len(true) for mine, true in zip(found, expected, strict=True)])
    ratio = other / own if recall >= 0.99 else 0
    report(f"{path}, recall {recall:.3f}", f"{own:.1f} ms", f"implicit, {other:.1f} ms", ratio, 2)


def _run(search: Search) -> tuple[float, list[set[int]]]:
    """Milliseconds for each query, and what each found."""
    search(QUERIES)
    seconds, found = timed(lambda: [search(n) for n in range(QUERIES)])
    return seconds / QUERIES * 1000, [set(rows.tolist()) for rows in found]
