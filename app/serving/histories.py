"""Users' ratings as of this request: from the model if it saw them all, otherwise from SQL."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT
from app.model.sparse import SparseRows
from app.serving.model_cache import Served
from app.serving.snapshot import Snapshot
from app.store import ratings
from app.store.users import UserStates


@dataclass(frozen=True)
class Histories:
    """Of some users, those whom the model holds as they are now, and the ratings of the others."""

    model_rows: NDArray[np.int32]
    """Each user's row in the model, or ABSENT if they are new, changed or unknown."""
    fresh: SparseRows
    """A row for each ABSENT user, in order, with their ratings of the items that the model knows."""


def read_histories(snapshot: Snapshot, served: Served, states: UserStates) -> Histories:
    table = served.model.table
    model_rows = np.where(states.revisions <= served.revision, table.users.rows(states.keys), ABSENT)
    fresh_keys = states.keys[model_rows == ABSENT]
    entries = ratings.of_users(snapshot.connection, snapshot.dataset, fresh_keys)
    columns = table.items.rows(entries["item"])
    known = columns != ABSENT
    values = entries["rating"][known].astype(np.float32)
    shape = (len(fresh_keys), len(table.items))
    return Histories(
        model_rows, SparseRows.from_entries(entries["user"][known], columns[known], values, shape)
    )
