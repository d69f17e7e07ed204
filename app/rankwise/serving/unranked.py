"""The candidates that `keep` puts at the end of a list: those that are unknown, or not in the catalogue."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rankwise.data.entries import UNKNOWN
from rankwise.serving.catalogue import ItemFilter
from rankwise.serving.context import Context


def unranked_candidates(
    context: Context, filters: Sequence[ItemFilter], source: int | None, barred: NDArray[np.int32]
) -> list[str]:
    """Those that pass the `filters`, in the order sent. `source` is the key of the item that the list is
    about, and `barred` are the positions that it may not hold."""
    items = context.items
    sent = [only.candidates for only in filters if only.candidates is not None][-1]
    names = list(dict.fromkeys(sent))
    keys = context.item_keys(names)

    unranked = keys == UNKNOWN
    if unranked.any():
        unranked &= _pass_as_unknown(names, filters)
    if context.catalogue_only:
        undescribed = items.eligible(filters, source, catalogue_only=False)
        undescribed &= ~items.by_position(items.catalogue.described)
        unranked |= np.isin(keys, items.positions.keys[undescribed])
    if len(barred):
        unranked &= ~np.isin(items.catalogue.keys(names), items.positions.keys[barred])
    return [names[at] for at in np.flatnonzero(unranked)]


def _pass_as_unknown(names: list[str], filters: Sequence[ItemFilter]) -> NDArray[np.bool_]:
    """Which names would pass if nothing were known of them. Such an item meets no condition."""
    passing = set(names)
    for only in filters:
        if only.tags or only.conditions:
            passing.clear()
        passing.difference_update(only.exclude)
        if only.candidates is not None:
            passing.intersection_update(only.candidates)
    return np.array([name in passing for name in names])
