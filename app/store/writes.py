"""Stores the ratings and events that requests send, those of many requests in one transaction."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from app import timestamps
from app.dataset_settings import DatasetSettings
from app.errors import RankwiseError
from app.event_types import unknown_types
from app.store import credits, datasets, events, ratings
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.list_log import ListId
from app.timestamps import UNDATED

_FOR_RATINGS, _FOR_EVENTS = DatasetSettings(), DatasetSettings(feedback="events")


@dataclass(slots=True)
class WriteBatch:
    """One request's ratings, column by column. Most have one, for which lists cost less than arrays."""

    users: list[str]
    items: list[str]
    ratings: Sequence[float | None]
    timestamps: list[int]
    recommendation_ids: Sequence[str | None] = ()
    by_token: bool = False
    check: Callable[[Connection, Dataset], None] | None = None
    """Runs under the dataset's lock, and raises to refuse the batch."""


@dataclass(slots=True, kw_only=True)
class EventBatch(WriteBatch):
    """One request's events. Its `ratings` are their weights."""

    types: list[str | None]
    sessions: list[str | None]
    ids: list[str | None]


@dataclass
class Written:
    """What became of a request's ratings or events."""

    accepted: int
    superseded: int
    """Those that lost to a later rating of the same user and item, or a later copy of the same event."""
    dataset_created: bool


def group_commit(
    database: Database, name: str, batches: Sequence[WriteBatch]
) -> list[Written | RankwiseError]:
    """Store several requests' batches, all of one class, in one transaction, so that they share the wait for
    the disk. Each is stored whole, or refused without harm to the rest."""
    outcomes: dict[int, Written | RankwiseError] = {}
    typed = isinstance(batches[0], EventBatch)
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, name, _FOR_EVENTS if typed else _FOR_RATINGS)
        sound: dict[int, WriteBatch] = {}
        values: list[float] = []
        for position, batch in enumerate(batches):
            try:
                if batch.check:
                    batch.check(connection, dataset)
                values += _checked_values(dataset, batch)
                sound[position] = batch
            except RankwiseError as refusal:
                outcomes[position] = refusal
        if not sound:
            connection.rollback()  # nor is the dataset created
        merge = _merge_events if typed or dataset.events else _merge_ratings
        won, start = merge(connection, dataset, sound.values(), values).tolist() if sound else [], 0
        credits.add(connection, dataset, [c for batch in sound.values() for c in _credits(dataset, batch)])
    for position, batch in sound.items():
        accepted = sum(won[start : start + len(batch.users)])
        outcomes[position] = Written(accepted, len(batch.users) - accepted, created and start == 0)
        start += len(batch.users)
    return [outcomes[position] for position in range(len(batches))]


def _checked_values(dataset: Dataset, batch: WriteBatch) -> list[float]:
    if not isinstance(batch, EventBatch):
        return ratings.checked_ratings(dataset, batch.ratings)
    if unknown := set(batch.types) - dataset.settings.roles.keys():
        raise unknown_types(sorted(map(str, unknown)))
    return ratings.checked_weights(dataset, batch.ratings)


def _credits(dataset: Dataset, batch: WriteBatch) -> Iterator[credits.Credit]:
    """An id that is no list's is passed over, since it is no reason to lose an event."""
    for row, text in enumerate(batch.recommendation_ids):
        if text and (list_id := ListId.parse(text)):
            role = "purchase" if dataset.events else None
            if isinstance(batch, EventBatch):
                role = dataset.settings.roles[batch.types[row]]
            if role != "ignore":
                user, item = batch.users[row], batch.items[row]
                yield credits.Credit(list_id, user, item, role == "purchase", batch.by_token)


def _merge_ratings(
    connection: Connection, dataset: Dataset, batches: Collection[WriteBatch], values: list[float]
) -> NDArray[np.bool_]:
    times, stamped = _stamp(dataset, batches)
    users = [user for batch in batches for user in batch.users]
    items = [item for batch in batches for item in batch.items]
    return ratings.merge(
        connection, dataset, ratings.RatingBatch(users, items, np.array(values), times), stamped
    )


def _merge_events(
    connection: Connection, dataset: Dataset, batches: Collection[WriteBatch], weights: list[float]
) -> NDArray[np.bool_]:
    sent, start, roles = events.blank(len(weights)), 0, dataset.settings.roles
    sent["timestamp"], sent["stamped"] = _stamp(dataset, batches)
    # An event sent as a rating is a request of its own, since there a repeat counts once.
    sent["weight"], sent["request"] = weights, np.arange(len(sent))
    for batch in batches:
        own = sent[start : start + len(batch.users)]
        own["user"], own["item"] = batch.users, batch.items
        if isinstance(batch, EventBatch):
            own["type"], own["session"], own["id"], own["request"] = (
                batch.types,
                batch.sessions,
                batch.ids,
                start,
            )
            # An event stored with no type is a purchase, which a view in the same second must not replace.
            own["refines"] = [roles[kind] == "purchase" for kind in batch.types]
        start += len(own)
    sent["refines"] &= ~sent["stamped"] & ~sent["id"].astype(bool)
    return events.merge(connection, dataset, sent)


def _stamp(dataset: Dataset, batches: Collection[WriteBatch]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each row's time, and whether it is the server's."""
    given = np.array([timestamp for batch in batches for timestamp in batch.timestamps])
    # Stamps rise strictly within a dataset, so no replica's slow clock reorders or collapses writes.
    stamps = max(timestamps.now(), dataset.changed_at) + np.cumsum(given == UNDATED)
    dataset.changed_at = int(stamps[-1])
    return np.where(given == UNDATED, stamps, given), given == UNDATED
