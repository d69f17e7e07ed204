"""The rank-128 SVD against `scipy.sparse.linalg.svds`, at its best precision and thread count."""

from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import svds
from threadpoolctl import threadpool_limits

from benchmarks.speed.measure import report, timed
from benchmarks.speed.peers import as_scipy
from rankwise.linalg.shards import core_count
from rankwise.linalg.sparse import SparseRows
from rankwise.linalg.svd import truncated_svd

RANK = 128
ALLOWED_DIFFERENCE = 1e-4


def peer_values(matrix: csr_matrix) -> NDArray[np.floating]:
    return np.sort(svds(matrix, RANK, random_state=0)[1])[::-1]


def against_svds(ratings: SparseRows) -> None:
    ours, values = timed(lambda: truncated_svd(ratings, RANK).values)
    runs = {}
    for dtype, threads in product(("float32", "float64"), sorted({1, core_count()})):
        matrix = as_scipy(ratings).astype(dtype)
        with threadpool_limits(threads):
            runs[dtype, threads] = timed(partial(peer_values, matrix))
    (dtype, threads), (theirs, _) = min(runs.items(), key=lambda run: run[1][0])
    difference = np.abs(values / runs["float64", 1][1] - 1).max()
    report(
        f"Rank-{RANK} SVD, values equal to {difference:.0e}",
        f"{ours:.2f} s",
        f"svds in {dtype} with BLAS threads at {threads}, {theirs:.2f} s",
        theirs / ours if difference <= ALLOWED_DIFFERENCE else 0,
        5,
    )
