"""Writes ratings, by one rule for requests and files: the later timestamp wins, then the later arrival."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app import timestamps
from app.errors import Invalid
from app.store import bulk, datasets, keys, schema, users
from app.store.datasets import Dataset
from app.timestamps import UNDATED

_ROW = np.dtype([("user_key", "i4"), ("item_key", "i4"), ("timestamp", "i8"), ("rating", "f8")])
_STORED = np.dtype([("position", "i8"), ("timestamp", "i8"), ("rating", "f8")])


@dataclass(frozen=True)
class RatingBatch:
    """Ratings in order of arrival, column by column."""

    users: Sequence[str]
    items: Sequence[str]
    ratings: NDArray[np.float64]
    timestamps: NDArray[np.int64]


@dataclass(frozen=True)
class KeyedBatch:
    users: keys.Assigned
    items: keys.Assigned
    ratings: NDArray[np.float64]
    timestamps: NDArray[np.int64]


@dataclass(frozen=True)
class Merged:
    accepted: int
    superseded: int

    @classmethod
    def of(cls, won: NDArray[np.bool_]) -> Self:
        return cls(int(won.sum()), int((~won).sum()))


def merge(
    connection: Connection, dataset: Dataset, batch: RatingBatch, stamped: NDArray[np.bool_] | None = None
) -> NDArray[np.bool_]:
    """Merge into a locked dataset, and tell which ratings won.

    A rating `stamped` with the server's time replaces all before it, even one dated by a fast clock.
    """
    raters = keys.assign(connection, schema.users, dataset, batch.users)
    rated = keys.assign(connection, schema.items, dataset, batch.items)
    keyed = KeyedBatch(raters, rated, batch.ratings, batch.timestamps)
    return merge_keyed(connection, dataset, keyed, overwrite=False, stamped=stamped)


def merge_keyed(
    connection: Connection,
    dataset: Dataset,
    batch: KeyedBatch,
    *,
    overwrite: bool,
    stamped: NDArray[np.bool_] | None = None,
) -> NDArray[np.bool_]:
    """The keys must have been assigned in this transaction. `overwrite` lets undated ratings win."""
    table, raters, rated = dataset.feedback_table, batch.users, batch.items
    identity = table.primary_key.columns.keys()[1:]
    rows = np.empty(len(batch.ratings), _ROW)
    rows["user_key"], rows["item_key"] = raters.keys, rated.keys
    rows["timestamp"], rows["rating"] = batch.timestamps, batch.ratings
    if stamped is None or dataset.settings.events:
        stamped = np.zeros(len(rows), bool)
    winners, replacing = _last_of_each(rows, identity, stamped)
    rows = rows.take(winners)

    known = (rows["user_key"] < dataset.next_user_key) & (rows["item_key"] < dataset.next_item_key)
    by = {name: rows[name][known] for name in identity}
    stored = np.array(bulk.lookup(connection, table, dataset.id, by, ["timestamp", "rating"]), _STORED)
    positions = np.flatnonzero(known)[stored["position"]]
    rivals = rows[positions]
    forced = replacing[positions] | (overwrite & (rivals["timestamp"] == UNDATED))
    lost = (rivals["timestamp"] < stored["timestamp"]) & ~forced
    same = (rivals["timestamp"] == stored["timestamp"]) & (rivals["rating"] == stored["rating"])
    changes = np.delete(rows, positions[lost | same])

    if len(changes):
        values = {name: changes[name] for name in _ROW.names or ()}
        bulk.upsert(
            connection, table, dataset.id, values, ["timestamp", "rating"], revision=dataset.next_revision
        )
        changed_users = np.unique(changes["user_key"])
        users.mark_changed(connection, dataset, changed_users[changed_users < dataset.next_user_key])
        datasets.advance(
            connection,
            dataset,
            changed_at=max(timestamps.now(), dataset.changed_at),
            catalogue_revision=dataset.catalogue_revision + bool(rated.added),
            next_user_key=dataset.next_user_key + raters.added,
            next_item_key=dataset.next_item_key + rated.added,
            user_count=dataset.user_count + raters.added,
            item_count=dataset.item_count + rated.added,
            change_count=dataset.change_count + len(changes),
            rating_count=dataset.rating_count + len(rows) - len(stored),
        )
    won = np.zeros(len(batch.ratings), bool)
    won[np.delete(winners, positions[lost])] = True
    return won


def _last_of_each(
    rows: NDArray[np.void], identity: list[str], stamped: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The winners among rows of one identity, in key order, and whether each had a stamped row among them.
    The sort is stable, so arrival breaks ties."""
    pairs = rows["user_key"].astype(np.int64) << 32 | rows["item_key"]
    order = np.argsort(pairs)
    if np.diff(pairs[order]).all():  # No pair repeats, as is usual, so the slower sort is not needed.
        return order, stamped[order]
    arrival = np.argsort(pairs, kind="stable")
    order = arrival[np.lexsort((rows["timestamp"][arrival], np.cumsum(stamped[arrival]), pairs[arrival]))]
    rows = rows.take(order)
    differs = np.any([rows[name][:-1] != rows[name][1:] for name in identity], axis=0)
    winners = order.compress(np.append(differs, True))
    return winners, np.isin(pairs[winners], pairs[stamped])


def checked_ratings(dataset: Dataset, given: Sequence[float | None]) -> list[float]:
    def refusal(bad: float | None, code: str, problem: str) -> Invalid:
        return Invalid(code, f"Rating {given.index(bad) + 1} of {len(given)} {problem}. Nothing was stored.")

    events, scale = dataset.settings.events, dataset.settings.scale
    if not events and None in given:
        raise refusal(None, "rating_missing", "has no `rating`, which only events may leave out")
    ratings = [1.0 if rating is None else rating for rating in given]
    for rating, original in zip(ratings, given, strict=True):
        if events and rating <= 0:
            raise refusal(original, "weight_not_positive", "must be positive, as the weight of an event")
        if scale and not scale[0] <= rating <= scale[1]:
            problem = f"is outside the dataset's scale of {scale[0]:g} to {scale[1]:g}"
            raise refusal(original, "rating_out_of_scale", problem)
    return ratings
