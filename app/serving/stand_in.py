"""What answers before the first model: item averages over a bounded sample of the ratings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.store import ratings
from app.store.database import Connection
from app.store.datasets import Dataset

# An item's mean is pulled toward the overall mean with the weight of this many ratings.
PRIOR_RATINGS = 5


@dataclass(frozen=True)
class StandIn:
    revision: int
    mean: float
    item_means: NDArray[np.float64]
    """By item key. The last entry is the overall mean, and stands for unknown items."""

    def predict(self, item_keys: NDArray[np.int32]) -> NDArray[np.float64]:
        return self.item_means[np.minimum(item_keys, len(self.item_means) - 1)]


def read_stand_in(connection: Connection, dataset: Dataset) -> StandIn:
    first_block = next(iter(ratings.user_blocks(dataset)), range(0))
    entries = ratings.of_block(connection, dataset, first_block)
    items, values = entries["item"], entries["rating"]
    mean = float(np.mean(values if len(values) else dataset.settings.scale or 0))
    size = items.max(initial=-1) + 2
    counts = np.bincount(items, minlength=size)
    return StandIn(
        dataset.revision, mean, mean + np.bincount(items, values - mean, size) / (counts + PRIOR_RATINGS)
    )
