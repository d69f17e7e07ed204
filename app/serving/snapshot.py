"""What one request reads from: the dataset's row, with the model and catalogue that the row names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.errors import Conflict, Unavailable
from app.model.neighbors.cosines import CosineSearch
from app.model.outliers import fences
from app.serving.catalogue import Catalogue
from app.serving.served import Axis, Served
from app.serving.shelf import Shelf
from app.store import users
from app.store.database import Connection
from app.store.datasets import Dataset
from app.store.heads import Head
from app.store.keys import UNKNOWN


class NeedsThread(Exception):
    """A prepared snapshot was asked for more than its one query brought, or for slow work."""


@dataclass(slots=True)
class Snapshot:
    dataset: Dataset
    shelf: Shelf
    served: Served | None
    """None before the first model."""
    source: Connection | Head
    public: bool = False
    """Whether it answers a browser token."""

    def item_keys(self, names: Iterable[str]) -> NDArray[np.int32]:
        """UNKNOWN for a name never seen and, to a token, for an item that may not be shown."""
        keys = self.catalogue.keys(names)
        if self.public:
            keys[~np.append(self.catalogue.available(), False)[keys]] = UNKNOWN
        return keys

    def plausible(self, ratings: NDArray[np.floating]) -> NDArray[np.bool_]:
        """False for strays."""
        settings, usual = self.dataset.settings, self.shelf.popularity
        if settings.events or settings.scale:
            return np.ones(len(ratings), bool)
        low, high = fences(usual.lowest, usual.highest)
        return (low <= ratings) & (ratings <= high)

    @property
    def connection(self) -> Connection:
        if isinstance(self.source, Head):
            raise NeedsThread
        return self.source

    def find_users(self, names: Sequence[str | None]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Each user's key, and the same but UNKNOWN for those who have changed since the model."""
        revision = self.served.revision if self.served else 0
        if isinstance(head := self.source, Head) and len(names) == 1 and names[0] == head.user:
            key = np.array([head.user_key], np.int32)
            return key, key if head.user_revision <= revision else np.array([UNKNOWN], np.int32)
        keys, revisions = users.find(self.connection, self.dataset, names)
        return keys, np.where(revisions <= revision, keys, UNKNOWN)

    @property
    def catalogue(self) -> Catalogue:
        return self.shelf.catalogue

    @property
    def model_version(self) -> int | None:
        return self.served.version if self.served else None

    def require_model(self) -> Served:
        if self.served:
            return self.served
        wait = "It is being fitted" if self.dataset.rating_count else "Write some ratings first"
        raise Unavailable("no_model_yet", f"The dataset has no model yet. {wait}, then try again.")

    def search(self, axis: Axis, rank: int) -> CosineSearch:
        served = self.require_model()
        if search := served.searches.get((axis, rank)):
            return search
        if isinstance(self.source, Head):
            raise NeedsThread
        return served.prepare_search(axis, rank)

    def require_ratings(self) -> None:
        if self.dataset.settings.events:
            detail = (
                "An events dataset has no ratings. Ask for recommendations by relevance, or for neighbors."
            )
            raise Conflict("events_have_no_ratings", detail)


@dataclass(slots=True)
class Prepared:
    """Stands in for `Snapshots` in a request that must not wait for the database."""

    snapshot: Snapshot

    def open(self, _: str) -> Self:
        return self

    def __enter__(self) -> Snapshot:
        return self.snapshot

    def __exit__(self, *_: object) -> None:
        pass
