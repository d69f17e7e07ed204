"""Answers for every user or item, in blocks of columns. No connection is held between blocks.

A request that cannot be met is refused at once, before the first block is asked for.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.errors import NotFound
from app.serving import ranking
from app.serving.ranking import ListQuery
from app.serving.ranks import neighbor_rank
from app.serving.scoring import RankBy
from app.serving.served import Axis
from app.serving.snapshot import Snapshot
from app.serving.snapshots import Snapshots
from app.store import users
from app.store.datasets import Dataset

VECTORS_PER_BLOCK = 5_000
LISTED_PER_BLOCK = 2_000

_LIST_COLUMNS: dict[str, type] = {
    "user": str,
    "position": int,
    "item": str,
    "score": float,
    "predicted_rating": float,
    "basis": str,
    "model_version": int,
}

Block = Mapping[str, Any]


class Batch(NamedTuple):
    columns: Mapping[str, type]
    blocks: Iterator[Block]


def vectors(snapshots: Snapshots, name: str, axis: Axis, rank: int | None = None) -> Batch:
    """A row for each user or item of one model, even if another is published meanwhile."""
    with snapshots.open(name) as snapshot:
        dataset, served = snapshot.dataset, snapshot.require_model()
    model, label = served.model, axis.removesuffix("s")
    keys = (model.table.users if axis == "users" else model.table.items).keys
    matrix = model.space.user_vectors if axis == "users" else model.space.item_vectors
    dimensions = [f"v{n + 1}" for n in range(neighbor_rank(model, dataset.settings, axis, rank))]

    def block(rows: slice) -> Block:
        with _reopened(snapshots, dataset) as now:
            names = _names(now, axis, keys[rows])
        shown = [place for place, name in enumerate(names) if name]
        values = dict(zip(dimensions, matrix[rows][shown].T, strict=False))
        return {label: [names[n] for n in shown], **values, "model_version": [served.version] * len(shown)}

    blocks = (block(slice(at, at + VECTORS_PER_BLOCK)) for at in range(0, len(keys), VECTORS_PER_BLOCK))
    return Batch({label: str, **dict.fromkeys(dimensions, np.float32), "model_version": int}, blocks)


def recommendations(snapshots: Snapshots, name: str, limit: int = 10, rank_by: RankBy = "relevance") -> Batch:
    """The list that each user would get by asking as their block is made."""
    query = ListQuery(rank_by=rank_by, limit=limit)
    with snapshots.open(name) as snapshot:
        dataset = snapshot.dataset
        ranking.rank(snapshot, query)  # What is refused for a guest would be for everyone.
    keys, step = np.arange(dataset.next_user_key, dtype=np.int32), max(1, LISTED_PER_BLOCK // limit)

    def block(user_keys: NDArray[np.int32]) -> Block:
        with _reopened(snapshots, dataset) as now:
            rows = [
                row for user in _names(now, "users", user_keys) if user for row in _list(now, user, query)
            ]
        return {column: [row[at] for row in rows] for at, column in enumerate(_LIST_COLUMNS)}

    return Batch(_LIST_COLUMNS, (block(keys[at : at + step]) for at in range(0, len(keys), step)))


def _list(snapshot: Snapshot, user: str, query: ListQuery) -> Iterator[tuple[object, ...]]:
    found = ranking.rank(snapshot, replace(query, users=[user]))
    for position, entry in enumerate(found.items, 1):
        figures = entry["score"], entry["predicted_rating"]
        yield user, position, entry["item"], *figures, found.basis, snapshot.model_version


def _names(snapshot: Snapshot, axis: Axis, keys: NDArray[np.int32]) -> list[str | None]:
    """None for those who may not be shown."""
    if axis == "users":
        return users.names_of(snapshot.connection, snapshot.dataset, keys)
    return [snapshot.catalogue.names[key] or None for key in keys.tolist()]


@contextmanager
def _reopened(snapshots: Snapshots, dataset: Dataset) -> Iterator[Snapshot]:
    with snapshots.open(dataset.name) as snapshot:
        if snapshot.dataset.id != dataset.id:
            raise NotFound("dataset_not_found", "The dataset was deleted meanwhile.")
        yield snapshot
