"""The score that lists are sorted by."""

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Vector, kernel


@kernel
def highest_relevance(affinities: Vector[np.float32]) -> NDArray[np.float32]:
    """No chance lifts relevance above this, so the top of a list needs the chances of few items."""
    highest = np.empty(len(affinities), np.float32)
    for item in range(len(affinities)):
        highest[item] = affinities[item] if affinities[item] > 0 else np.float32(0)
    return highest


@kernel
def relevance(
    affinities: Vector[np.float32], chances: Vector[np.float64], chance_power: float
) -> NDArray[np.float32]:
    relevances = highest_relevance(affinities)
    for item in range(min(len(affinities), len(chances))):
        relevances[item] *= chances[item] ** chance_power
    return relevances
