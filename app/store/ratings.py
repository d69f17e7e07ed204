"""Writes and deletes ratings.

Requests and files follow one rule: the later timestamp wins, then the later arrival.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, delete

from app import timestamps
from app.errors import Invalid, NotFound, RankwiseError
from app.store import datasets, keys, schema
from app.store.database import Database, lookup, upsert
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
    """A RatingBatch whose names have been given keys."""

    users: keys.Assigned
    items: keys.Assigned
    ratings: NDArray[np.float64]
    timestamps: NDArray[np.int64]


@dataclass(frozen=True)
class Merged:
    """What became of some ratings."""

    accepted: int
    superseded: int

    @classmethod
    def of(cls, won: NDArray[np.bool_]) -> Self:
        """The counts, from whether each rating won."""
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
    """`merge`, for keys that were assigned in this transaction. `overwrite` lets undated ratings win."""
    table, raters, rated = dataset.feedback_table, batch.users, batch.items
    identity = table.primary_key.columns.keys()[1:]
    rows = np.empty(len(batch.ratings), _ROW)
    rows["user_key"], rows["item_key"] = raters.keys, rated.keys
    rows["timestamp"], rows["rating"] = batch.timestamps, batch.ratings
    if stamped is None or dataset.events:
        stamped = np.zeros(len(rows), bool)
    winners, replacing = _last_of_each(rows, identity, stamped)
    rows = rows.take(winners)

    known = (rows["user_key"] < dataset.next_user_key) & (rows["item_key"] < dataset.next_item_key)
    by = {name: rows[name][known] for name in identity}
    stored = np.array(lookup(connection, table, dataset.id, by, ["timestamp", "rating"]), _STORED)
    positions = np.flatnonzero(known)[stored["position"]]
    rivals = rows[positions]
    forced = replacing[positions] | (overwrite & (rivals["timestamp"] == UNDATED))
    lost = (rivals["timestamp"] < stored["timestamp"]) & ~forced
    same = (rivals["timestamp"] == stored["timestamp"]) & (rivals["rating"] == stored["rating"])
    changes = np.delete(rows, positions[lost | same])

    if len(changes):
        values = {name: changes[name] for name in _ROW.names or ()}
        upsert(connection, table, dataset.id, values, ["timestamp", "rating"], revision=dataset.next_revision)
        changed_users = np.unique(changes["user_key"])
        older = {"key": changed_users[changed_users < dataset.next_user_key]}
        upsert(connection, schema.users, dataset.id, older, revision=dataset.next_revision)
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
    """The values to store, if they suit the dataset's feedback and scale. Raises Invalid."""

    def refusal(bad: float | None, code: str, problem: str) -> Invalid:
        return Invalid(code, f"Rating {given.index(bad) + 1} of {len(given)} {problem}. Nothing was stored.")

    events, scale = dataset.events, dataset.settings.scale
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


@dataclass(slots=True)
class WriteBatch:
    """One request's ratings, column by column. Most have one, for which lists cost less than arrays."""

    users: list[str]
    items: list[str]
    ratings: Sequence[float | None]
    timestamps: list[int]
    check: Callable[[Connection, Dataset], None] | None = None
    """Runs under the dataset's lock, and raises to refuse the batch."""


@dataclass
class Written:
    """What became of a request's ratings."""

    accepted: int
    superseded: int
    """Ratings sent that lost to a later one of the same user and item."""
    dataset_created: bool


def group_commit(
    database: Database, name: str, batches: Sequence[WriteBatch]
) -> list[Written | RankwiseError]:
    """Store several requests' batches for one dataset in one transaction, so that they share the wait for
    the disk. Each is stored whole, or refused without harm to the rest."""
    outcomes: dict[int, Written | RankwiseError] = {}
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, name)
        sound: dict[int, WriteBatch] = {}
        ratings: list[float] = []
        for position, batch in enumerate(batches):
            try:
                if batch.check:
                    batch.check(connection, dataset)
                ratings += checked_ratings(dataset, batch.ratings)
                sound[position] = batch
            except RankwiseError as refusal:
                outcomes[position] = refusal
        if not sound:
            connection.rollback()  # nor is the dataset created
        won, start = _merge_stamped(connection, dataset, sound.values(), ratings) if sound else [], 0
    for position, batch in sound.items():
        accepted = sum(won[start : start + len(batch.users)])
        outcomes[position] = Written(accepted, len(batch.users) - accepted, created and start == 0)
        start += len(batch.users)
    return [outcomes[position] for position in range(len(batches))]


def _merge_stamped(
    connection: Connection, dataset: Dataset, batches: Collection[WriteBatch], ratings: list[float]
) -> list[bool]:
    given = np.array([timestamp for batch in batches for timestamp in batch.timestamps])
    # Stamps rise strictly within a dataset, so no replica's slow clock reorders or collapses writes.
    stamps = max(timestamps.now(), dataset.changed_at) + np.cumsum(given == UNDATED)
    dataset.changed_at = int(stamps[-1])
    joined = RatingBatch(
        [user for batch in batches for user in batch.users],
        [item for batch in batches for item in batch.items],
        np.array(ratings),
        np.where(given == UNDATED, stamps, given),
    )
    won: list[bool] = merge(connection, dataset, joined, stamped=given == UNDATED).tolist()
    return won


def delete_rating(connection: Connection, dataset: Dataset, user: str, item: str) -> None:
    """Delete a rating, or a user's events on an item, from a locked dataset."""
    table = dataset.feedback_table
    user_key = keys.find(connection, schema.users, dataset, user)
    item_key = keys.find(connection, schema.items, dataset, item)
    if not delete_where(connection, dataset, table.c.user_key == user_key, table.c.item_key == item_key):
        raise NotFound("rating_not_found", f"User {user!r} has no rating of item {item!r}.")


def delete_where(connection: Connection, dataset: Dataset, *conditions: ColumnElement[bool]) -> int:
    """Delete from a locked dataset, and leave the trace by which requests know not to trust the model."""
    table = dataset.feedback_table
    statement = delete(table).where(table.c.dataset_id == dataset.id, *conditions)
    raters = np.array(connection.scalars(statement.returning(table.c.user_key)).all(), np.int32)
    if len(raters):
        now, thinned = dataset.next_revision, {"key": np.unique(raters)}
        upsert(connection, schema.users, dataset.id, thinned, revision=now, deletion_revision=now)
        datasets.advance(
            connection,
            dataset,
            changed_at=max(timestamps.now(), dataset.changed_at),
            change_count=dataset.change_count + len(raters),
            rating_count=dataset.rating_count - len(raters),
        )
    return len(raters)
