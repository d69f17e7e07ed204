"""The peers, with their defaults unless given settings, in float32 where they can, on every core."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, hstack
from threadpoolctl import threadpool_limits

from rankwise.linalg.sparse import SparseRows

Predict = Callable[[NDArray[np.int32], NDArray[np.int32]], NDArray[np.floating]]


def as_scipy(ratings: SparseRows) -> csr_matrix:
    return csr_matrix((ratings.values, ratings.columns, ratings.starts), (ratings.height, ratings.width))


def fit_implicit(matrix: csr_matrix) -> Any:
    from implicit.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # as implicit asks
        model = AlternatingLeastSquares(random_state=0)
        model.fit(matrix, show_progress=False)
    return model


def cmfrec(ratings: SparseRows, **settings: float) -> Callable[[], Predict]:
    """Each of these prepares the peer's input, and returns the fit, which alone is timed."""
    from cmfrec import CMF

    matrix = as_scipy(ratings).tocoo()
    return lambda: (
        CMF(use_float=True, nthreads=-1, verbose=False, random_state=1, **settings).fit(matrix).predict
    )


def myfm(ratings: SparseRows) -> Callable[[], Predict]:
    from myfm import MyFMRegressor

    def one_hot(users: NDArray[np.int32], items: NDArray[np.int32]) -> csr_matrix:
        ones, starts = np.ones(len(users)), np.arange(len(users) + 1)
        sides = ((users, ratings.height), (items, ratings.width))
        return hstack([csr_matrix((ones, at, starts), (len(at), width)) for at, width in sides], "csr")

    def fit() -> Predict:
        model = MyFMRegressor(rank=16)
        model.fit(features, ratings.values, n_iter=200, group_shapes=[ratings.height, ratings.width])
        return lambda users, items: model.predict(one_hot(users, items))

    features = one_hot(ratings.entry_rows(), ratings.columns)
    return fit


def surprise_trainset(ratings: SparseRows) -> Any:
    from surprise import Reader
    from surprise.dataset import Dataset

    reader = Reader(rating_scale=(float(ratings.values.min()), float(ratings.values.max())))
    rows = zip(ratings.entry_rows().tolist(), ratings.columns.tolist(), ratings.values.tolist(), strict=True)
    return Dataset(reader).construct_trainset([(*row, None) for row in rows])


def svdpp(ratings: SparseRows) -> Callable[[], Predict]:
    from surprise import SVDpp

    def fit() -> Predict:
        model = SVDpp(random_state=0, cache_ratings=True).fit(trainset)
        return lambda users, items: np.array(
            [model.predict(*pair).est for pair in zip(users.tolist(), items.tolist(), strict=True)]
        )

    trainset = surprise_trainset(ratings)
    return fit
