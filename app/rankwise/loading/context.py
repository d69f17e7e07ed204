"""The context of a request to a stored dataset, and the reads that fill it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rankwise.errors import Unavailable
from rankwise.loading.registry import Loaded
from rankwise.serving.context import Context, SentRating
from rankwise.serving.served import ServedModel
from rankwise.store import interactions, users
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
