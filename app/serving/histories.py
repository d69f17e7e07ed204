"""Users' ratings as of this request: from the model if it saw them all, otherwise from SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT
from app.model.matrices.sparse import SparseRows
from app.serving.snapshot import Snapshot
from app.store import ratings, scans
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
    fresh: SparseRows | None
    """The same with a row for every user, over the items that the model knows. None if nobody is ABSENT."""

    def known(self, snapshot: Snapshot, position: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """One user's items, as rows of the model, and their ratings."""
        if self.fresh and self.model_rows.item(position) == ABSENT:
            return self.fresh.row(position)
        items, values = snapshot.require_model().model.table.ratings.row(self.model_rows.item(position))
        plausible = snapshot.plausible(values)
        return items[plausible], values[plausible]

    def rated_places(self, snapshot: Snapshot, position: int) -> NDArray[np.int32]:
        if (row := self.model_rows.item(position)) != ABSENT:
            return snapshot.require_model().model.table.ratings.row(row)[0]
        return snapshot.shelf.places_of(self.entries["item"].compress(self.entries["user"] == position))

    def observed(
        self,
        snapshot: Snapshot,
        positions: NDArray[np.int32],
        keys: NDArray[np.int32],
        rows: NDArray[np.int32],
    ) -> list[float | None]:
        """The rating given by each position to each item, named by both its key and its row."""
        observed: list[float | None] = [None] * len(keys)
        if len(self.entries):
            given = {(user, item): rating for user, item, rating in self.entries.tolist()}
            observed = list(map(given.get, zip(positions.tolist(), keys.tolist(), strict=True)))
        if snapshot.served:
            table = snapshot.served.model.table
            held = table.ratings.held(self.model_rows.take(positions), rows)
            if held and table.rounded:
                pairs = [pair for pair, _ in held]
                stored = ratings.of_pairs(
                    snapshot.connection, snapshot.dataset, self.keys[positions[pairs]], keys[pairs]
                )
                held = [(pairs[n], rating) for n, rating in stored]
            for pair, rating in held:
                observed[pair] = rating
        return observed

    def bases(self, fallback: Basis) -> list[Basis]:
        if not self.fresh:
            return ["model"] * len(self.keys)
        folded = zip(self.model_rows.tolist(), self.fresh.counts.tolist(), strict=True)
        return ["model" if row != ABSENT else "fold_in" if count else fallback for row, count in folded]


def read_histories(
    snapshot: Snapshot, names: Sequence[str | None], sent: Sequence[SentRating] = (), *, exact: bool = False
) -> Histories:
    """None names a guest. The ratings `sent` are the last user's, and replace any stored for those items.

    With `exact`, `entries` holds everyone's ratings.
    """
    served = snapshot.served
    keys, unchanged = snapshot.find_users(names)
    model_rows = served.model.table.users.rows(unchanged) if served else np.full(len(names), ABSENT, np.int32)
    if sent:
        model_rows[-1] = ABSENT
    if served and snapshot.shelf.floor:
        for position in np.flatnonzero(model_rows != ABSENT):
            if ABSENT in snapshot.shelf.rows[served.model.table.ratings.row(model_rows[position])[0]]:
                model_rows[position] = ABSENT
    if not exact and ABSENT not in model_rows.tolist():
        return Histories(keys, model_rows, _NO_ENTRIES, None)

    stale = np.flatnonzero(((model_rows == ABSENT) | exact) & (keys != UNKNOWN))
    shape = len(names), len(snapshot.shelf.items)
    if not sent and not len(stale):
        return Histories(keys, model_rows, _NO_ENTRIES, SparseRows.empty(*shape))
    stale = stale[keys[stale].argsort()]
    entries = scans.read(snapshot.connection, snapshot.dataset, keys[stale])
    entries["user"] = stale[keys[stale].searchsorted(entries["user"])]
    if sent:
        entries = _with_sent(snapshot, entries, len(names) - 1, sent)
    columns = snapshot.shelf.rows_of(entries["item"])
    usable = (columns != ABSENT) & snapshot.plausible(entries["rating"]) & (served is not None)
    fresh = SparseRows.from_entries(
        entries["user"][usable], columns[usable], entries["rating"][usable], shape
    )
    return Histories(keys, model_rows, entries, fresh)


def _with_sent(
    snapshot: Snapshot, entries: ratings.Entries, position: int, sent: Sequence[SentRating]
) -> ratings.Entries:
    settings, popularity = snapshot.dataset.settings, snapshot.shelf.popularity
    liking = popularity.mean if popularity.like_threshold is None else popularity.like_threshold
    default = None if settings.events else float(np.clip(liking, *settings.scale or (None, np.inf)))
    values = checked_ratings(snapshot.dataset, [default if s.rating is None else s.rating for s in sent])
    last = dict(zip(snapshot.item_keys(s.item for s in sent).tolist(), values, strict=True))
    last.pop(UNKNOWN, None)
    replaced = (entries["user"] == position) & np.isin(entries["item"], list(last))
    added = np.array([(position, key, value) for key, value in last.items()], ratings.ENTRY)
    return np.concatenate([entries[~replaced], added])
