"""How strongly a user's items point to every other item."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Affinity:
    sources: NDArray[np.float32]
    targets: NDArray[np.float32]
    chance_power: float

    def of_user(self, items: NDArray[np.int32], ratings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Affinity (n_items,) of the user who gave `items` these `ratings`."""
        affinity: NDArray[np.float32] = self.targets @ self.sources[items].sum(axis=0)
        return affinity

    def shares(
        self, items: NDArray[np.int32], ratings: NDArray[np.float32], targets: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        """What each of `items` adds to the affinity of each of `targets`: (targets, items)."""
        return self.targets[targets] @ self.sources[items].T
