"""Stores the ratings of several requests in one transaction, so that they share the wait for the disk."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from app import timestamps
from app.errors import RankwiseError
from app.store import datasets
from app.store.database import Connection, Database
from app.store.datasets import Dataset
from app.store.merge import RatingBatch, checked_ratings, merge
from app.timestamps import UNDATED


@dataclass(slots=True)
class Post:
    """One request's ratings, column by column. Most have one, for which lists cost less than arrays."""

    users: list[str]
    items: list[str]
    ratings: Sequence[float | None]
    timestamps: list[int]
    check: Callable[[Connection, Dataset], None] | None = None
    """Runs under the dataset's lock, and raises to refuse the post."""


@dataclass
class Written:
    accepted: int
    superseded: int
    """Ratings sent that lost to a later one of the same user and item."""
    dataset_created: bool


def store_posts(database: Database, name: str, posts: Sequence[Post]) -> list[Written | RankwiseError]:
    """Posts to one dataset, in order. Each is stored whole, or refused without harm to the rest."""
    outcomes: dict[int, Written | RankwiseError] = {}
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, name)
        sound: dict[int, Post] = {}
        ratings: list[float] = []
        for place, post in enumerate(posts):
            try:
                if post.check:
                    post.check(connection, dataset)
                ratings += checked_ratings(dataset, post.ratings)
                sound[place] = post
            except RankwiseError as refusal:
                outcomes[place] = refusal
        if not sound:
            connection.rollback()  # nor is the dataset created
        won, start = _merge_stamped(connection, dataset, sound.values(), ratings) if sound else [], 0
    for place, post in sound.items():
        accepted = sum(won[start : start + len(post.users)])
        outcomes[place] = Written(accepted, len(post.users) - accepted, created and start == 0)
        start += len(post.users)
    return [outcomes[place] for place in range(len(posts))]


def _merge_stamped(
    connection: Connection, dataset: Dataset, posts: Collection[Post], ratings: list[float]
) -> list[bool]:
    given = np.array([timestamp for post in posts for timestamp in post.timestamps])
    # Stamps rise strictly within a dataset, so no replica's slow clock reorders or collapses writes.
    stamps = max(timestamps.now(), dataset.changed_at) + np.cumsum(given == UNDATED)
    dataset.changed_at = int(stamps[-1])
    joined = RatingBatch(
        [user for post in posts for user in post.users],
        [item for post in posts for item in post.items],
        np.array(ratings),
        np.where(given == UNDATED, stamps, given),
    )
    won: list[bool] = merge(connection, dataset, joined, stamped=given == UNDATED).tolist()
    return won
