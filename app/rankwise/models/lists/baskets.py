"""Which items are taken up together: in one session or, with no session, in one second."""

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import InteractionLog, Interactions
from rankwise.data.timeline import newest_part
from rankwise.linalg.jit import read_only
from rankwise.linalg.sparse import SparseRows
from rankwise.models.lists.item_weights import ItemWeights, closest_items, no_weights
from rankwise.models.lists.type_weights import TypeWeights, strengths
from rankwise.timestamps import SECOND, UNDATED

# An item's count of baskets is raised by this, so that two rare items that met once are not a perfect pair.
SHRINKAGE = 5


def fit_together(log: InteractionLog, type_weights: TypeWeights) -> tuple[ItemWeights, NDArray[np.float64]]:
    """Each item's closest others, by their cosine over baskets. A large basket says less about each pair.
    Also gives each item's count of baskets, with its shrinkage."""
    if not log.optional_columns & {"times", "sessions"}:
        return no_weights(log.width), np.full(log.width, SHRINKAGE, float)
    baskets = _baskets(newest_part(log), type_weights)
    if not baskets.height:
        return no_weights(log.width), np.full(log.width, SHRINKAGE, float)
    values = baskets.values * np.repeat(baskets.counts**-0.25, baskets.counts)
    totals = np.bincount(baskets.columns, values**2, log.width) + np.float64(SHRINKAGE)
    scales = (totals**-0.25).astype(np.float32)
    targets, products = closest_items(baskets.with_values(values * scales[baskets.columns]), scales)
    return ItemWeights(targets, read_only(products * scales[:, None] * scales[targets])), totals


def _baskets(log: Interactions, type_weights: TypeWeights) -> SparseRows:
    """Baskets × items, for the baskets of two items or more."""
    sessions = log.all_sessions()
    users, times = log.entry_users().astype(np.int64), log.all_times()
    # Sessions are negative and seconds are not, so that they cannot meet.
    labels = np.where(sessions != 0, -1 - (sessions & 0x7FFFFFFF), times // SECOND % 2**31)
    keys = users << 32 | (labels & 0xFFFFFFFF)
    entries = np.flatnonzero((sessions != 0) | (times != UNDATED))
    entries = entries[np.argsort(keys[entries], kind="stable")]
    starts = np.flatnonzero(np.diff(keys[entries], prepend=-1, append=-1))
    types = None if log.types is None else log.types[entries]
    table = strengths(
        Interactions(starts, log.items[entries], log.values[entries], log.width, None, types), type_weights
    )
    shared = np.flatnonzero(table.counts > 1)
    table, owners = table.take(shared), users[entries[starts[shared]]]
    # A user who has an item in n baskets weighs 1 / √n in each, so that none can tie two items alone.
    _, pairs, repeats = np.unique(
        np.repeat(owners, table.counts) << 32 | table.columns, return_inverse=True, return_counts=True
    )
    return table.with_values(table.values / np.sqrt(repeats[pairs]))
