"""The setting `catalogue_only`, which keeps the items that nobody described off every list.

Where nearly all that sells is in the catalogue, an item that is not is most likely a tracking bug.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.dataset_settings import DatasetSettings
from rankwise.models.model import Model

MIN_DESCRIBED = 50
# An item is established from this many users, so that no one user's made-up ids count.
ESTABLISHED_FROM = 5


def covers(described: NDArray[np.integer], model: Model) -> bool:
    """A fit's decision: whether the items with the keys `described` are enough, and include nine tenths of
    the model's established ones."""
    established = model.data.items.keys[model.lists.support >= ESTABLISHED_FROM]
    covered = int(np.isin(established, described).sum())
    return len(described) >= MIN_DESCRIBED and 10 * covered >= 9 * len(established)


def in_force(settings: DatasetSettings, summary: Mapping[str, Any] | None) -> bool:
    """The setting or, if that is null, the decision in the served model's `summary`. A model that made none
    leaves it off."""
    if settings.catalogue_only is not None:
        return settings.catalogue_only
    return bool(summary and summary.get("catalogue_only"))
