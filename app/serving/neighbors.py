"""Cosine neighbours of users and of items."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT
from app.model.popularity import FULL_LIST, TRUSTED_SUPPORT, affordable_support, default_min_support
from app.serving.catalogue import NO_KEYS
from app.serving.filters import ItemFilter
from app.serving.histories import Histories, read_histories
from app.serving.ranks import neighbor_rank, precision_loss
from app.serving.snapshot import Snapshot
from app.store import keys, ratings, schema, users


@dataclass(slots=True)
class NeighborQuery:
    limit: int
    shown: NDArray[np.int32] = field(default_factory=lambda: NO_KEYS)
    """The keys on earlier pages."""
    rank: int | None = None
    min_support: int | None = None


@dataclass
class Neighbor:
    id: str
    similarity: float
    support: int
    """The neighbour's number of ratings."""
    title: str | None = None


@dataclass(slots=True)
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
    served, connection = snapshot.require_model(), snapshot.connection
    model, index, support = served.model, served.model.table.users, served.user_support
    items, values = histories.known(snapshot, position)
    vector = model.space.project_user(items, model.design_values(values))
    rank = neighbor_rank(model, snapshot.dataset.settings, "users", query.rank)
    min_support = query.min_support or default_min_support(support)
    eligible, passed = support >= min_support, index.rows(np.append(query.shown, histories.keys[position]))
    eligible[passed[passed != ABSENT]] = False

    # Only SQL knows who has been erased or excluded since the fit, so ask for more until enough are left.
    asked = query.limit
    while True:
        rows, cosines = snapshot.search("users", rank).nearest(vector, eligible, asked)
        names = users.names_of(connection, snapshot.dataset, index.keys[rows])
        kept = [place for place, name in enumerate(names) if name][: query.limit]
        if len(kept) == query.limit or len(rows) < asked:
            break
        asked *= 4
    found = [Neighbor(str(names[n]), float(cosines[n]), int(support[rows[n]])) for n in kept]
    return Neighbors(found, index.keys[rows[kept]], rank, precision_loss(model, "users", rank), min_support)


def item_neighbors(snapshot: Snapshot, item: str, query: NeighborQuery, only: ItemFilter) -> Neighbors:
    served, catalogue = snapshot.require_model(), snapshot.catalogue
    if (key := snapshot.item_keys([item]).item()) == keys.UNKNOWN:
        raise keys.never_seen(schema.items, item)
    model, place = served.model, snapshot.shelf.places.rows_by_key.item(key)
    support, rank = (
        model.popularity.support,
        neighbor_rank(model, snapshot.dataset.settings, "items", query.rank),
    )
    eligible, floor = snapshot.shelf.eligible(only, NO_KEYS), snapshot.shelf.floor
    fitted = snapshot.shelf.rows.item(place) != ABSENT
    offered = eligible[: len(support)]
    own = support.item(place) if fitted else 0
    min_support = max(query.min_support or _support_beside(own, support, offered, query, only), floor)
    offered &= support >= min_support
    eligible[place] = False
    if len(query.shown):
        eligible[snapshot.shelf.places_of(query.shown)] = False

    vector = model.space.item_vectors[place] if fitted else _new_vector(snapshot, place)
    rows, cosines = snapshot.search("items", rank).nearest(vector, offered, query.limit)
    found = model.table.items.keys.take(rows)
    columns = zip(found.tolist(), cosines.tolist(), support.take(rows).tolist(), strict=True)
    named = [Neighbor(catalogue.names[k], cosine, count, catalogue.titles[k]) for k, cosine, count in columns]
    return Neighbors(named, found, rank, precision_loss(model, "items", rank), min_support)


def _support_beside(
    own: int, support: NDArray[np.int64], offered: NDArray[np.bool_], query: NeighborQuery, only: ItemFilter
) -> int:
    """In a reduced space, a hit lies close to any obscure item whose few raters also saw the hit. So an
    item with `own` ratings asks for twice their root, as far as its page still fills."""
    raised = affordable_support(support, offered, math.isqrt(4 * own), len(query.shown) + query.limit)
    if raised > TRUSTED_SUPPORT:
        return raised
    return affordable_support(
        support, offered, TRUSTED_SUPPORT, FULL_LIST if only.candidates is None else len(offered)
    )


def _new_vector(snapshot: Snapshot, place: int) -> NDArray[np.float32]:
    """From a newcomer's first ratings if they are enough, else from its tags."""
    served, shelf = snapshot.require_model(), snapshot.shelf
    space, key = served.model.space, shelf.places.keys.item(place)
    by_tags = shelf.blend(np.array([place], np.int32), space.item_vectors.__getitem__)
    vector: NDArray[np.float32] = by_tags[0].astype(np.float32)
    entries = ratings.of_item_since(snapshot.connection, snapshot.dataset, key, served.revision)
    entries = entries[snapshot.plausible(entries["rating"])]
    rows = served.model.table.users.rows(entries["user"])
    values = served.model.design_values(entries["rating"].astype(np.float32))
    if np.count_nonzero(rows != ABSENT) < (TRUSTED_SUPPORT if vector.any() else max(shelf.floor, 1)):
        return vector
    return space.project_item(rows[rows != ABSENT], values[rows != ABSENT])
