"""Cosine neighbours of users and of items."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT
from app.model.space import nearest
from app.serving.catalogue import NO_KEYS
from app.serving.filters import ItemFilter
from app.serving.histories import Histories, read_histories
from app.serving.ranks import neighbor_rank, precision_loss
from app.serving.snapshot import Snapshot
from app.store import keys, ratings, schema, users

TRUSTED_SUPPORT = 5
FULL_LIST = 10


@dataclass(frozen=True)
class NeighborQuery:
    limit: int
    shown: NDArray[np.int32] = field(default_factory=lambda: NO_KEYS)
    """The keys on earlier pages."""
    rank: int | None = None
    min_support: int | None = None
    floor: int = 1
    """The least support of an item and of its neighbours, whatever was asked for."""


@dataclass
class Neighbor:
    id: str
    similarity: float
    support: int
    """The neighbour's number of ratings."""
    title: str | None = None


@dataclass(frozen=True)
class Neighbors:
    neighbors: list[Neighbor]
    keys: NDArray[np.int32]
    rank: int
    precision_loss: float | None
    min_support: int


def user_neighbors(snapshot: Snapshot, user: str, query: NeighborQuery) -> Neighbors:
    snapshot.require_model()
    histories = read_histories(snapshot, [user])
    if histories.keys[0] == keys.UNKNOWN:
        raise keys.never_seen(schema.users, user)
    return nearest_users(snapshot, histories, 0, query)


def nearest_users(snapshot: Snapshot, histories: Histories, position: int, query: NeighborQuery) -> Neighbors:
    model = snapshot.require_model().model
    index, support = model.table.users, model.table.ratings.counts
    items, values = histories.known(snapshot, position)
    vector = model.space.project_user(items, model.design_values(values))
    rank = neighbor_rank(model, snapshot.dataset.settings, "users", query.rank)
    min_support = query.min_support or default_min_support(support)
    eligible = np.append(support >= min_support, False)  # ABSENT rows land on the extra entry
    eligible[index.rows(np.append(query.shown, histories.keys[position]))] = False
    # Only SQL knows who has been erased or excluded since the fit, so ask for more until enough are left.
    asked = query.limit
    while True:
        rows, cosines = nearest(model.space.user_vectors, vector, rank, eligible[:-1], asked)
        names = users.names_of(snapshot.connection, snapshot.dataset, index.keys[rows])
        kept = [place for place, name in enumerate(names) if name][: query.limit]
        if len(kept) == query.limit or len(rows) < asked:
            break
        asked *= 4
    found = [Neighbor(str(names[n]), float(cosines[n]), int(support[rows[n]])) for n in kept]
    return Neighbors(found, index.keys[rows[kept]], rank, precision_loss(model, "users", rank), min_support)


def item_neighbors(snapshot: Snapshot, item: str, query: NeighborQuery, only: ItemFilter) -> Neighbors:
    model, catalogue = snapshot.require_model().model, snapshot.catalogue
    if (key := catalogue.key_of.get(item)) is None:
        raise keys.never_seen(schema.items, item)
    index, support = model.table.items, model.popularity.support
    rank = neighbor_rank(model, snapshot.dataset.settings, "items", query.rank)
    offered = support * only.eligible(catalogue).take(index.keys)  # 0 where the item is filtered out
    own = int(support[row]) if (row := snapshot.shelf.rows[key]) != ABSENT else 0
    min_support = max(query.min_support or _support_beside(own, offered, query, only), query.floor)
    eligible, passed = offered >= min_support, index.rows(np.append(query.shown, key))
    eligible[passed[passed != ABSENT]] = False
    vector = _item_vector(snapshot, key, query.floor)
    rows, cosines = nearest(model.space.item_vectors, vector, rank, eligible, query.limit)
    columns = zip(index.keys[rows].tolist(), cosines.tolist(), support[rows].tolist(), strict=True)
    found = [Neighbor(catalogue.names[k], cosine, count, catalogue.titles[k]) for k, cosine, count in columns]
    return Neighbors(found, index.keys[rows], rank, precision_loss(model, "items", rank), min_support)


def default_min_support(
    support: NDArray[np.int64], wanted: int = TRUSTED_SUPPORT, full_list: int = FULL_LIST
) -> int:
    """Items with one shared rater all tie at cosine 1. Ask for `wanted`, as long as a full list remains."""
    needed = min(full_list + 1, int(np.count_nonzero(support)))
    if np.count_nonzero(support >= wanted) >= needed:
        return wanted
    return int(np.partition(support, -needed)[-needed])


def _support_beside(own: int, offered: NDArray[np.int64], query: NeighborQuery, only: ItemFilter) -> int:
    """In a reduced space, a hit lies close to any obscure item whose few raters also saw the hit. So an
    item with `own` ratings asks for twice their root, as far as its page still fills."""
    raised = default_min_support(offered, math.isqrt(4 * own), len(query.shown) + query.limit)
    if raised > TRUSTED_SUPPORT:
        return raised
    return default_min_support(offered, full_list=FULL_LIST if only.candidates is None else len(offered))


def _item_vector(snapshot: Snapshot, key: int, floor: int) -> NDArray[np.float32]:
    """Zero if it would rest on fewer than `floor` raters.

    From the model, else from the item's first ratings if they are enough, else from its tags.
    """
    served = snapshot.require_model()
    space = served.model.space
    if (row := snapshot.shelf.rows[key]) != ABSENT:
        fitted: NDArray[np.float32] = space.item_vectors[row]
        return fitted if served.model.popularity.support[row] >= floor else np.zeros_like(fitted)
    by_tags = snapshot.shelf.blend(np.array([key], np.int32), space.item_vectors.__getitem__)
    vector: NDArray[np.float32] = by_tags[0].astype(np.float32)
    entries = ratings.of_item_since(snapshot.connection, snapshot.dataset, key, served.revision)
    rows = served.model.table.users.rows(entries["user"])
    values = served.model.design_values(entries["rating"].astype(np.float32))
    if np.count_nonzero(rows != ABSENT) < (TRUSTED_SUPPORT if vector.any() else floor):
        return vector
    return space.project_item(rows[rows != ABSENT], values[rows != ABSENT])
