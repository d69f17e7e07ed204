"""Cosine neighbours of users and of items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.errors import NotFound
from app.model.fit import design_values
from app.model.index import ABSENT, Index
from app.model.space import nearest
from app.serving.histories import read_histories
from app.serving.model_cache import Served
from app.serving.ranks import Axis, neighbor_rank, rank_row
from app.serving.snapshot import Snapshot
from app.store import ratings, users
from app.store.keys import UNKNOWN

TRUSTED_SUPPORT = 5
FULL_LIST = 10


@dataclass(frozen=True)
class NeighborQuery:
    limit: int
    shown: NDArray[np.int32]
    """The keys on earlier pages."""
    rank: int | None = None
    min_support: int | None = None


@dataclass(frozen=True)
class Neighbor:
    id: str
    similarity: float
    support: int
    """The neighbour's number of ratings."""


@dataclass(frozen=True)
class Neighbors:
    neighbors: list[Neighbor]
    keys: NDArray[np.int32]
    rank: int
    precision_loss: float | None
    min_support: int


def user_neighbors(snapshot: Snapshot, user: str, query: NeighborQuery) -> Neighbors:
    served, state = snapshot.served(), users.find(snapshot.connection, snapshot.dataset, [user])
    if state.keys[0] == UNKNOWN:
        raise NotFound("user_not_found", f"The dataset has never seen user {user!r}.")
    model, history = served.model, read_histories(snapshot, served, state)
    if (row := history.model_rows[0]) != ABSENT:
        vector = model.space.user_vectors[row]
    else:
        values = design_values(history.fresh.values, events=model.events)
        vector = model.space.project_user(history.fresh.columns, values)
    return _search(snapshot, "users", int(state.keys[0]), vector, query)


def item_neighbors(snapshot: Snapshot, item: str, query: NeighborQuery) -> Neighbors:
    served, key = snapshot.served(), snapshot.catalogue.key_of.get(item)
    if key is None:
        raise NotFound("item_not_found", f"The dataset has never seen item {item!r}.")
    row = served.model.table.items.row(key)
    vector = served.model.space.item_vectors[row] if row != ABSENT else _project_item(snapshot, served, key)
    return _search(snapshot, "items", key, vector, query)


def default_min_support(support: NDArray[np.int64]) -> int:
    """Items with one shared rater all tie at cosine 1. Ask for more, as long as a full list remains."""
    needed = min(FULL_LIST + 1, len(support))
    return next(s for s in range(TRUSTED_SUPPORT, 0, -1) if np.count_nonzero(support >= s) >= needed)


def _project_item(snapshot: Snapshot, served: Served, key: int) -> NDArray[np.float32]:
    model = served.model
    entries = ratings.of_item_since(snapshot.connection, snapshot.dataset, key, served.revision)
    rows = model.table.users.rows(entries["user"])
    values = design_values(entries["rating"].astype(np.float32), events=model.events)
    return model.space.project_item(rows[rows != ABSENT], values[rows != ABSENT])


def _search(
    snapshot: Snapshot, axis: Axis, key: int, vector: NDArray[np.float32], query: NeighborQuery
) -> Neighbors:
    model = snapshot.served().model
    index, vectors, support = (
        (model.table.users, model.space.user_vectors, model.table.ratings.counts)
        if axis == "users"
        else (model.table.items, model.space.item_vectors, model.item_support)
    )
    rank = neighbor_rank(model, snapshot.dataset.settings, axis, query.rank)
    min_support = query.min_support or default_min_support(support)
    eligible = support >= min_support
    _rule_out(eligible, index, np.append(query.shown, key))
    rows, cosines = nearest(vectors, vector, rank, eligible, query.limit)
    keys = index.keys[rows]
    found = zip(_names(snapshot, axis, keys), cosines.tolist(), support[rows].tolist(), strict=True)
    neighbors = [Neighbor(name, cosine, count) for name, cosine, count in found if name]
    return Neighbors(neighbors, keys, rank, rank_row(model, axis, rank).precision_loss, min_support)


def _rule_out(eligible: NDArray[np.bool_], index: Index, keys: NDArray[np.int32]) -> None:
    rows = index.rows(keys)
    eligible[rows[rows != ABSENT]] = False


def _names(snapshot: Snapshot, axis: Axis, keys: NDArray[np.int32]) -> Sequence[str | None]:
    if axis == "users":
        return users.names_of(snapshot.connection, snapshot.dataset, keys)
    return [snapshot.catalogue.names[key] for key in keys]
