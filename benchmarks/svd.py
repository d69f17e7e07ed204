"""Time the rank-128 SVD of 10M ratings against `scipy.sparse.linalg.svds`: `python -m benchmarks.svd`."""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds
from threadpoolctl import threadpool_limits

from app.model.blocks import core_count
from app.model.svd import truncated_svd
from benchmarks.generated import generate_ratings

RANK = 128
REPEATS = 2
REQUIRED_RATIO = 4
ALLOWED_DIFFERENCE = 1e-4


def best_time(solve: Callable[[], NDArray[np.floating]]) -> tuple[float, NDArray[np.floating]]:
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        values = solve()
        seconds.append(time.perf_counter() - started)
    return min(seconds), values


def peer_values(matrix: csr_array) -> NDArray[np.floating]:
    return np.sort(svds(matrix, RANK, random_state=0)[1])[::-1]


def main() -> int:
    ratings = generate_ratings()
    shape = ratings.height, ratings.width
    print(f"{shape[0]:,} x {shape[1]:,}, {len(ratings.values):,} ratings, rank {RANK}, best of {REPEATS}")
    ours, values = best_time(lambda: truncated_svd(ratings, RANK).values)
    print(f"truncated_svd, {core_count()} threads: {ours:.2f} s")

    peers = {}
    for dtype, threads in product(("float32", "float64"), sorted({1, core_count()})):
        matrix = csr_array(
            (ratings.values.astype(dtype), ratings.columns, ratings.starts.astype(np.int32)), shape
        )
        with threadpool_limits(threads):
            peers[dtype, threads] = best_time(partial(peer_values, matrix))
        print(f"svds, {dtype}, {threads} BLAS threads: {peers[dtype, threads][0]:.2f} s")

    ratio = min(seconds for seconds, _ in peers.values()) / ours
    difference = np.abs(values / peers["float64", 1][1] - 1).max()
    print(f"{ratio:.1f}x the fastest svds (required: {REQUIRED_RATIO}x)")
    print(
        f"largest relative difference from float64 svds: {difference:.1e} (allowed: {ALLOWED_DIFFERENCE:.0e})"
    )
    return int(ratio < REQUIRED_RATIO or difference > ALLOWED_DIFFERENCE)


if __name__ == "__main__":
    sys.exit(main())
