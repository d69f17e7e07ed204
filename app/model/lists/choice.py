"""The few numbers that are learnt from held-out ratings."""

from dataclasses import astuple, dataclass

import numpy as np
from numpy.typing import NDArray

# The gain of each singular direction is interpolated between these ranks.
KNOTS = (0, 1, 2, 4, 8, 16, 32, 64, 128)


@dataclass(frozen=True)
class ListChoice:
    """`bands` (knots,) scales the gains. docs/lists.md defines the rest."""

    bands: tuple[float, ...]
    links: float
    baseline: float
    enthusiasm: float
    source_popularity: float
    target_popularity: float
    target_leverage: float
    chance_power: float

    @staticmethod
    def from_vector(vector: NDArray[np.float64]) -> "ListChoice":
        return ListChoice(tuple(vector[: len(KNOTS)].tolist()), *vector[len(KNOTS) :].tolist())

    def to_vector(self) -> NDArray[np.float64]:
        return np.hstack(astuple(self))


# Serves tables too small to learn from, and is where learning starts and what it shrinks to.
DEFAULT = ListChoice(
    bands=(1.1, 1.0, 1.0, 1.0, 1.0, 0.9, 0.7, 0.5, 0.3),
    links=0.4,
    baseline=0.5,
    enthusiasm=0.15,
    source_popularity=-0.05,
    target_popularity=-0.15,
    target_leverage=0.0,
    chance_power=0.7,
)
