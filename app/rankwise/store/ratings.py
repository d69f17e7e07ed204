"""Writes and deletes ratings. `intake/ratings.py` says which of two ratings wins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from rankwise.errors import NotFound
from rankwise.intake.ratings import ROW, last_of_each, rating_rows
from rankwise.store import changes, events, keys, replaced, schema
from rankwise.store.database import lookup, upsert
from rankwise.store.datasets import Dataset
from rankwise.store.replaced import REQUEST, Writer
from rankwise.store.token_rules import TokenRules
from rankwise.timestamps import UNDATED

_STORED = np.dtype([("position", "i8"), ("timestamp", "i8"), ("rating", "f8"), ("import_key", "i4")])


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
    """What became of some ratings or events."""

    accepted: int
    superseded: int

    @classmethod
    def of(cls, won: NDArray[np.bool_]) -> Self:
        """The counts, from whether each rating won."""
        return cls(int(won.sum()), int((~won).sum()))


@dataclass(frozen=True)
class MergeOutcome:
    """What a merge does with a batch of ratings."""

    won: NDArray[np.bool_]
    added: int
    """How many are the first of their user and item."""
    replaced: int
    """How many stored ratings get another value."""


def merge(
    connection: Connection, dataset: Dataset, batch: RatingBatch, stamped: NDArray[np.bool_] | None = None
) -> NDArray[np.bool_]:
    """Merge into a locked dataset, and tell which ratings won.

    A rating `stamped` with the server's time replaces all before it, even one dated by a fast clock.
    """
    raters = keys.assign(connection, schema.users, dataset, batch.users)
    rated = keys.assign(connection, schema.items, dataset, batch.items)
    keyed = KeyedBatch(raters, rated, batch.ratings, batch.timestamps)
    return merge_keyed(connection, dataset, keyed, overwrite=False, stamped=stamped).won


def merge_keyed(
    connection: Connection,
    dataset: Dataset,
    batch: KeyedBatch,
    *,
    overwrite: bool,
    stamped: NDArray[np.bool_] | None = None,
    dry_run: bool = False,
    writer: Writer = REQUEST,
) -> MergeOutcome:
    """`merge`, for keys that were assigned in this transaction. `overwrite` lets undated ratings win.

    A `dry_run` writes nothing.
    """
    table, raters, rated = schema.ratings, batch.users, batch.items
    rows = rating_rows(raters.keys, rated.keys, batch.timestamps, batch.ratings)
    if stamped is None:
        stamped = np.zeros(len(rows), bool)
    winners, replacing = last_of_each(rows, stamped)
    rows = rows.take(winners)

    known = (rows["user_key"] < dataset.next_user_key) & (rows["item_key"] < dataset.next_item_key)
    by = {name: rows[name][known] for name in ("user_key", "item_key")}
    stored = np.array(
        lookup(connection, table, dataset.id, by, ["timestamp", "rating", "import_key"]), _STORED
    )
    positions = np.flatnonzero(known)[stored["position"]]
    rivals = rows[positions]
    forced = replacing[positions] | (overwrite & (rivals["timestamp"] == UNDATED))
    lost = (rivals["timestamp"] < stored["timestamp"]) & ~forced
    same = (rivals["timestamp"] == stored["timestamp"]) & (rivals["rating"] == stored["rating"])
    written = np.delete(rows, positions[lost | same])
    growth = len(rows) - len(stored)

    if len(stored) and not dry_run:
        before = {name: rivals[name] for name in ("user_key", "item_key")}
        before |= {name: stored[name] for name in ("timestamp", "rating", "import_key")}
        replaced.note_repeats(connection, dataset, table, writer, before, same)
        replaced.keep(connection, dataset, table, writer, before, ~(lost | same))
    if len(written) and not dry_run:
        values = {name: written[name] for name in ROW.names or ()}
        shared = {"revision": dataset.next_revision, "import_key": writer.import_key}
        upsert(connection, table, dataset.id, values, ["timestamp", "rating"], **shared)
        changes.record_write(
            connection, dataset, table, written["user_key"], growth=growth, users=raters, items=rated
        )
    won = np.zeros(len(batch.ratings), bool)
    won[np.delete(winners, positions[lost])] = True
    return MergeOutcome(won, growth, int(np.count_nonzero(~lost & (rivals["rating"] != stored["rating"]))))


def delete_rating(
    connection: Connection, dataset: Dataset, user: str, item: str, token: TokenRules | None
) -> None:
    """Delete a rating from a locked dataset or, if it is one of events, a user's events on an item."""
    user_key = keys.find(connection, schema.users, dataset, user)
    item_key = keys.find(connection, schema.items, dataset, item)
    if dataset.events:
        deleted = events.delete(connection, dataset, user_key, schema.events.c.item_key == item_key, token)
    else:
        table = schema.ratings
        pair = (table.c.user_key == user_key) & (table.c.item_key == item_key)
        deleted = changes.delete_where(connection, dataset, table, pair)
    if not deleted:
        raise NotFound("rating_not_found", f"User {user!r} has no rating of item {item!r}.")
