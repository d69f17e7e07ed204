"""Suspected fake raters, by name."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.suspects.report import Direction, Suspicion
from app.serving.snapshot import Snapshot
from app.store import users


@dataclass(frozen=True)
class AffectedItem:
    item: str
    title: str | None
    direction: Direction
    raters: int
    """Users who gave the item a rating at this end of the scale."""
    suspicious_raters: int
    """About how many of them look scripted."""


@dataclass(frozen=True)
class Suspect:
    user: str
    score: float
    reasons: list[str]
    items: list[AffectedItem]


def likely_fakes(
    snapshot: Snapshot, shown: NDArray[np.int32], limit: int
) -> tuple[list[Suspect], NDArray[np.int32]]:
    """The most suspicious users not yet `shown`, erased or excluded, and their keys."""
    snapshot.require_ratings()
    model = snapshot.require_model().model
    assert model.suspects
    keys = model.table.users.keys[model.suspects.users]
    unseen = np.flatnonzero(~np.isin(keys, shown))
    found: list[Suspect] = []
    places: list[int] = []
    for batch in np.split(unseen, range(2 * limit, len(unseen), 2 * limit)):
        for place, name in zip(
            batch.tolist(), users.names_of(snapshot.connection, snapshot.dataset, keys[batch]), strict=True
        ):
            if name:
                found.append(_named(snapshot, name, model.suspects.describe(place)))
                places.append(place)
            if len(found) == limit:
                return found, keys[places]
    return found, keys[places]


def _named(snapshot: Snapshot, user: str, suspicion: Suspicion) -> Suspect:
    catalogue, keys = snapshot.catalogue, snapshot.shelf.items.keys
    items = [
        AffectedItem(
            name, catalogue.titles[keys[each.item]], each.direction, each.raters, each.suspicious_raters
        )
        for each in suspicion.items
        if (name := catalogue.names[keys[each.item]])
    ]
    return Suspect(user, suspicion.score, suspicion.reasons, items)
