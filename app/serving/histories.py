"""Users' ratings as of this request: from the model if it saw them all, otherwise from SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT
from app.model.sparse import SparseRows
from app.serving.snapshot import Snapshot
from app.store import ratings
from app.store.keys import UNKNOWN
from app.store.merge import checked_ratings

Basis = Literal["model", "fold_in", "mean", "popular"]

_NO_ENTRIES = np.empty(0, ratings.ENTRY)


@dataclass(frozen=True)
class SentRating:
    """A rating that comes with a request and is not stored. An item alone counts as liked."""

    item: str
    rating: float | None = None


@dataclass(slots=True)
class Histories:
    """The ratings of some users, who are known here by their positions."""

    keys: NDArray[np.int32]
    model_rows: NDArray[np.int32]
    """Each user's row in the model, or ABSENT if they are new, changed or unknown."""
    entries: ratings.Entries
    """The ratings of the ABSENT users, by item key."""
    fresh: SparseRows
    """The same with a row for every user, over the items that the model knows."""

    def known(
        self, snapshot: Snapshot, position: int, min_support: int = 1
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """One user's items, as rows of the model, and their ratings."""
        table, row = self.fresh, position
        if snapshot.served and self.model_rows[position] != ABSENT:
            table, row = snapshot.served.model.table.ratings, self.model_rows[position]
        span = slice(table.starts[row], table.starts[row + 1])
        items, values = table.columns[span], table.values[span]
        if min_support > 1:
            common = snapshot.shelf.popularity.support[items] >= min_support
            return items[common], values[common]
        return items, values

    def rated_keys(self, snapshot: Snapshot, position: int) -> NDArray[np.int32]:
        if self.model_rows[position] != ABSENT:
            return snapshot.shelf.items.keys[self.known(snapshot, position)[0]]
        return self.entries["item"].compress(self.entries["user"] == position)

    def observed(
        self, snapshot: Snapshot, positions: NDArray[np.int32], items: NDArray[np.int32]
    ) -> list[float | None]:
        """The rating given for each position and item key. The model's own copy is rounded."""
        observed: list[float | None] = [None] * len(items)
        if len(self.entries):
            given = {(user, item): rating for user, item, rating in self.entries.tolist()}
            observed = [given.get(pair) for pair in zip(positions.tolist(), items.tolist(), strict=True)]
        if snapshot.served:
            table = snapshot.served.model.table
            (held,) = table.ratings.holds(self.model_rows[positions], table.items.rows(items)).nonzero()
            if len(held):
                pairs = self.keys[positions[held]], items[held]
                for pair, rating in ratings.of_pairs(snapshot.connection, snapshot.dataset, *pairs):
                    observed[held[pair]] = rating
        return observed

    def bases(self, fallback: Basis) -> list[Basis]:
        folded = zip(self.model_rows.tolist(), self.fresh.counts.tolist(), strict=True)
        return ["model" if row != ABSENT else "fold_in" if count else fallback for row, count in folded]


def read_histories(
    snapshot: Snapshot, names: Sequence[str | None], sent: Sequence[SentRating] = (), *, exact: bool = False
) -> Histories:
    """None names a guest. The ratings `sent` are the last user's, and replace any stored for those items.

    With `exact`, `entries` holds everyone's ratings.
    """
    states = snapshot.find_users(names)
    served, width = snapshot.served, len(snapshot.shelf.items)
    model_rows = (
        served.model.table.users.rows(states.keys) if served else np.full(len(names), ABSENT, np.int32)
    )
    model_rows[states.revisions > (served.revision if served else 0)] = ABSENT
    if sent:
        model_rows[-1] = ABSENT
    (stale,) = (((model_rows == ABSENT) | exact) & (states.keys != UNKNOWN)).nonzero()
    if not sent and not len(stale):
        return Histories(states.keys, model_rows, _NO_ENTRIES, SparseRows.empty(len(names), width))
    entries = ratings.of_users(snapshot.connection, snapshot.dataset, states.keys[stale])
    entries["user"] = stale[entries["user"]]
    if sent:
        entries = _with_sent(snapshot, entries, len(names) - 1, sent)
    columns = snapshot.shelf.items.rows(entries["item"])
    usable = (columns != ABSENT) & (served is not None)
    shape = (len(names), width)
    fresh = SparseRows.from_entries(
        entries["user"][usable], columns[usable], entries["rating"][usable], shape
    )
    return Histories(states.keys, model_rows, entries, fresh)


def _with_sent(
    snapshot: Snapshot, entries: ratings.Entries, position: int, sent: Sequence[SentRating]
) -> ratings.Entries:
    settings, popularity = snapshot.dataset.settings, snapshot.shelf.popularity
    liking = popularity.mean if popularity.like_threshold is None else popularity.like_threshold
    default = np.nan if settings.events else np.clip(liking, *settings.scale or (None, np.inf))
    values = checked_ratings(
        snapshot.dataset, np.array([default if s.rating is None else s.rating for s in sent])
    )
    last = dict(zip(snapshot.catalogue.keys(s.item for s in sent).tolist(), values.tolist(), strict=True))
    last.pop(UNKNOWN, None)
    replaced = (entries["user"] == position) & np.isin(entries["item"], list(last))
    added = np.array([(position, key, value) for key, value in last.items()], ratings.ENTRY)
    return np.concatenate([entries[~replaced], added])
