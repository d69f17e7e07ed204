"""How strongly each item appeals to one user, as a sum over that user's own items."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app.model.matrices.svd import reciprocals
from app.model.popularity import TRUSTED_SUPPORT, liked
from app.serving.catalogue import NO_KEYS
from app.serving.histories import Histories
from app.serving.neighbors import NeighborQuery, nearest_users
from app.serving.ranks import neighbor_rank
from app.serving.snapshot import Snapshot

NEIGHBORS_ASKED = 50


def _no_shares(targets: NDArray[np.int32]) -> NDArray[np.float64]:
    return np.zeros((len(targets), 0))


@dataclass(slots=True)
class Appeal:
    """Items are rows of the model. With no `sources`, the appeal is not personal."""

    affinity: NDArray[np.float32]
    sources: NDArray[np.int32] = field(default_factory=lambda: NO_KEYS)
    shares: Callable[[NDArray[np.int32]], NDArray[np.floating]] = _no_shares
    """(targets, sources): each row sums to that target's affinity."""


def by_likes(snapshot: Snapshot) -> Appeal:
    """For a user of whom nothing is known: how many like the item, discounted by how many do not."""
    popularity = snapshot.shelf.popularity
    likes = popularity.likes**2 / np.maximum(popularity.support, 1)
    return Appeal((likes / max(likes.max(initial=0), 1)).astype(np.float32))


def telling_ratings(
    snapshot: Snapshot, histories: Histories, position: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]] | None:
    """None if there are none, or if the user has hated all they tried, and so wants no more of the same."""
    items, values = histories.known(snapshot, position)
    usual = snapshot.shelf.popularity
    hated_below = -np.inf if usual.like_threshold is None else usual.mean - usual.deviation
    return (items, values) if len(items) and values.item(values.argmax()) >= hated_below else None


def by_affinity(snapshot: Snapshot, histories: Histories, position: int) -> Appeal:
    if not (rated := telling_ratings(snapshot, histories, position)):
        return by_likes(snapshot)
    affinity = snapshot.require_model().model.affinity
    return Appeal(affinity.of_user(*rated), rated[0], partial(affinity.shares, *rated))


def by_similar_items(snapshot: Snapshot, histories: Histories, position: int) -> Appeal:
    """The mean cosine to the items that the user liked, discounted where few have rated the item."""
    items, values = histories.known(snapshot, position)
    sources = items[liked(values, snapshot.shelf.popularity.like_threshold)]
    if not len(sources):
        return by_likes(snapshot)
    model = snapshot.require_model().model
    vectors = model.space.item_vectors[:, : neighbor_rank(model, snapshot.dataset.settings, "items", None)]
    units = reciprocals(np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)))
    weights = units * model.popularity.support / (model.popularity.support + TRUSTED_SUPPORT)
    pulls = (vectors[sources] * units[sources, None] / len(sources)).astype(np.float32)
    affinity = (weights * (vectors @ pulls.sum(axis=0))).astype(np.float32)
    return Appeal(affinity, sources, lambda targets: weights[targets, None] * (vectors[targets] @ pulls.T))


def by_similar_users(snapshot: Snapshot, histories: Histories, position: int) -> Appeal:
    """The share of the nearest users who liked the item, each weighted by their cosine."""
    items, values = histories.known(snapshot, position)
    if not len(items):
        return by_likes(snapshot)
    model = snapshot.require_model().model
    found = nearest_users(snapshot, histories, position, NeighborQuery(NEIGHBORS_ASKED))
    rows = model.table.users.rows(found.keys[[neighbor.similarity > 0 for neighbor in found.neighbors]])
    if not len(rows):
        return by_likes(snapshot)
    # A cosine is linear in the user's own row, which gives each of their items its exact part in it.
    others = model.space.user_vectors[rows, : found.rank].astype(np.float64)
    own = model.space.item_vectors[items, : found.rank] * reciprocals(model.space.values[: found.rank])
    parts = (others / np.linalg.norm(others, axis=1, keepdims=True)) @ (own.T * model.design_values(values))
    parts /= parts.sum()
    theirs = model.table.ratings.take(rows)
    likes = liked(theirs.values, model.popularity.like_threshold)
    likers, columns = theirs.entry_rows()[likes], theirs.columns[likes]
    votes = csr_array((np.ones(len(columns)), (columns, likers)), shape=(theirs.width, len(rows)))
    return Appeal(
        (votes @ parts.sum(axis=1)).astype(np.float32), items, lambda targets: votes[targets] @ parts
    )
