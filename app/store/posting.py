"""Stores the ratings of several requests in one transaction, so that they share the wait for the disk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from app import timestamps
from app.errors import RankwiseError
from app.store import datasets
from app.store.database import Connection, Database
from app.store.datasets import Dataset
from app.store.merge import RatingBatch, checked_ratings, merge
from app.timestamps import UNDATED


@dataclass(frozen=True)
class Post:
    dataset: str
    batch: RatingBatch
    check: Callable[[Connection, Dataset], None] | None = None
    """Runs under the dataset's lock, and raises to refuse the post."""


@dataclass(frozen=True)
class Written:
    accepted: int
    superseded: int
    """Ratings sent that lost to a later one of the same user and item."""
    dataset_created: bool


def store_posts(database: Database, posts: Sequence[Post]) -> list[Written | RankwiseError]:
    """Posts to one dataset, in order. Each is stored whole, or refused without harm to the rest."""
    outcomes: dict[int, Written | RankwiseError] = {}
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, posts[0].dataset)
        sound: dict[int, RatingBatch] = {}
        for place, post in enumerate(posts):
            try:
                if post.check:
                    post.check(connection, dataset)
                sound[place] = replace(post.batch, ratings=checked_ratings(dataset, post.batch.ratings))
            except RankwiseError as refusal:
                outcomes[place] = refusal
        if not sound:
            connection.rollback()  # nor is the dataset created
        won, start = _merge_stamped(connection, dataset, list(sound.values())) if sound else [], 0
        for place, batch in sound.items():
            accepted = sum(won[start : start + len(batch.users)])
            outcomes[place] = Written(accepted, len(batch.users) - accepted, created and start == 0)
            start += len(batch.users)
    return [outcomes[place] for place in range(len(posts))]


def _merge_stamped(connection: Connection, dataset: Dataset, batches: list[RatingBatch]) -> list[bool]:
    given = np.concatenate([batch.timestamps for batch in batches])
    # Stamps rise strictly within a dataset, so no replica's slow clock reorders or collapses writes.
    stamps = max(timestamps.now(), dataset.changed_at) + np.cumsum(given == UNDATED)
    joined = RatingBatch(
        [user for batch in batches for user in batch.users],
        [item for batch in batches for item in batch.items],
        np.concatenate([batch.ratings for batch in batches]),
        np.where(given == UNDATED, stamps, given),
    )
    won: list[bool] = merge(connection, replace(dataset, changed_at=int(stamps[-1])), joined).tolist()
    return won
