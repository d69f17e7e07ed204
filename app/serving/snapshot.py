"""What one request reads from: the dataset's row, with the model and catalogue that the row names."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np

from app.errors import Conflict, Unavailable
from app.serving.catalogue import Catalogue
from app.serving.model_cache import Served
from app.serving.shelf import Shelf
from app.store import users
from app.store.database import Connection
from app.store.datasets import Dataset
from app.store.heads import Head
from app.store.users import UserStates


class NeedsDatabase(Exception):
    """A prepared snapshot was asked for more than its one query brought."""


@dataclass(slots=True)
class Snapshot:
    dataset: Dataset
    shelf: Shelf
    served: Served | None
    """None before the first model."""
    source: Connection | Head

    @property
    def connection(self) -> Connection:
        if isinstance(self.source, Head):
            raise NeedsDatabase
        return self.source

    def find_users(self, names: Sequence[str | None]) -> UserStates:
        if isinstance(head := self.source, Head) and list(names) == [head.user]:
            return UserStates(np.array([head.user_key], np.int32), np.array([head.user_revision]))
        return users.find(self.connection, self.dataset, names)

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

    def open(self, _: str) -> AbstractContextManager[Snapshot]:
        return nullcontext(self.snapshot)
