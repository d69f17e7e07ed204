"""The context of a request to a stored dataset, and the reads that fill it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rankwise.errors import Unavailable
from rankwise.loading.registry import Loaded, Registry
from rankwise.serving.context import Context, SentRating
from rankwise.serving.served import ServedModel
from rankwise.store import datasets, interactions, users
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset


class StoredContext(Context):
    """A `Context` that also has its dataset's row, through which more can be read from SQL."""

    def __init__(
        self,
        dataset: Dataset,
        loaded: Loaded,
        user_keys: NDArray[np.int32],
        user_revisions: NDArray[np.int64],
        sent: Sequence[SentRating] = (),
        *,
        public: bool = False,
    ) -> None:
        super().__init__(
            dataset.settings, loaded.items, loaded.served, user_keys, user_revisions, sent, public=public
        )
        self.dataset = dataset

    def require_model(self) -> ServedModel:
        """The served model, for answers that have no fallback. Raises Unavailable before the first fit."""
        if self.served:
            return self.served
        wait = "It is being fitted" if self.dataset.interaction_count else "Write some ratings first"
        raise Unavailable("no_model_yet", f"The dataset has no model yet. {wait}, then try again.")

    def read_interactions(self, database: Database, user_keys: NDArray[np.int32]) -> None:
        """Read the ratings and events of the users that `keys_to_read` names."""
        self.add_interactions(interactions.read(database, self.dataset, user_keys))

    def read_removed_users(self, database: Database) -> None:
        """Read which of the model's users have since been erased or excluded."""
        if self.served:
            with database.read() as connection:
                self.removed_users = users.removed_since(connection, self.dataset, self.served.revision)


def context_of_keys(
    database: Database, registry: Registry, dataset_id: int, user_keys: NDArray[np.int32]
) -> tuple[list[str], StoredContext]:
    """The names of those of some users who may be shown, and their context as it is now.

    It blocks, as an export's thread may. `Call.context` takes the same steps from the event loop.
    """
    dataset, loaded = registry.load(dataset_id)
    if loaded.tail_reader:
        loaded.tail_reader.catch_up(dataset)
    with database.read() as connection:
        names = [name for name in users.names_of(connection, dataset, user_keys) if name]
    context = StoredContext(dataset, loaded, *datasets.find_users(database, dataset, names))
    context.read_interactions(database, context.keys_to_read())
    context.read_removed_users(database)
    return names, context
