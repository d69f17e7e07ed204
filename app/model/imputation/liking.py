"""The chance of liking under a Bayesian model, in the form that a kernel can be handed."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Matrix, Vector, kernel, read_only
from app.model.imputation.bayesian import Bayesian, Predictor, moments
from app.model.imputation.calibration import NORMAL, chances_above
from app.model.imputation.imputer import Imputer
from app.model.popularity import Popularity


class Liking(NamedTuple):
    """For events, `predictor` is empty, every item is liked, and its `support` stands in for a forecast."""

    predictor: Predictor
    support: Vector[np.int64]
    cut: float = 0.0
    step: float = 0.0
    low: float = 0.0
    middle: float = 0.0
    high: float = 0.0


def liking_of(imputer: Imputer | None, popularity: Popularity) -> Liking | None:
    """None for a classic imputer."""
    support = read_only(popularity.support)
    if imputer is None or popularity.like_threshold is None:
        nothing = read_only(np.empty((0, 0), np.float32))
        return Liking(Predictor(nothing, nothing, nothing.ravel(), nothing, 0.0, 0.0, 0.0), support)
    if not isinstance(imputer.model, Bayesian):
        return None
    ends = imputer.calibration or NORMAL
    cut, step = imputer.scale.cut(popularity.like_threshold)
    return Liking(imputer.model.predictor, support, cut, step, ends.low, ends.middle, ends.high)


@kernel
def forecasts_and_chances(
    liking: Liking, taste: Matrix[np.float32], items: Vector[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of the one user in `taste` (1, t)."""
    if not len(liking.predictor.means):
        return liking.support[items].astype(np.float64), np.ones(len(items))
    ratings, spreads = moments(liking.predictor, taste, np.zeros(len(items), np.int32), items)
    return ratings, chances_above(
        ratings, spreads, liking.cut, liking.step, liking.low, liking.middle, liking.high
    )
