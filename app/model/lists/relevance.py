"""The score that lists are sorted by."""

import numpy as np
from numpy.typing import NDArray


def relevance(
    affinity: NDArray[np.float32], chance: NDArray[np.floating] | float, chance_power: float
) -> NDArray[np.float32]:
    """Never above max(`affinity`, 0), so the top of a list needs the chances of few items."""
    return np.multiply(np.maximum(affinity, 0), chance**chance_power, dtype=np.float32)
