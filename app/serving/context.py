"""A request's context: all that its answer is computed from, loaded once before any scoring."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.data.events import is_feedback, standing
from app.data.interactions import ABSENT, NO_HISTORY, History, Interactions, Type
from app.errors import Conflict, Unavailable
from app.linalg.sparse import SparseRows
from app.serving.catalogue import NO_KEYS
from app.serving.items import ItemIndex, Positions
from app.serving.registry import Loaded
from app.serving.served import ServedModel
from app.store.datasets import Dataset
from app.store.interactions import ENTRY, Entries, summed
from app.store.keys import UNKNOWN
from app.store.ratings import checked_ratings
from app.timestamps import SENT_AT

Basis = Literal["model", "fold_in", "mean", "popular"]

_NO_ENTRIES = np.empty(0, ENTRY)


@dataclass(frozen=True)
class SentRating:
    """A rating that comes with a request and is not stored. An item alone counts as liked."""

    item: str
    rating: float | None = None


class Context:
    """A dataset's row, its model and items, and the interactions of the request's users.

    Users are numbered from 0 in the order asked. One whom the model has as they are now is read from the
    model. The others are *changed*: their interactions come from SQL, and they are folded in.
    """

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
        """The ratings `sent` are the last user's, and replace stored ratings. `public` is for a browser
        token, to which rare items are cold and hidden ones unknown."""
        self.dataset, self.served, self.public = dataset, loaded.served, public
        self.items: ItemIndex = loaded.items.public if public else loaded.items
        self.user_keys = user_keys
        if self.served:
            self.user_rows = self.served.model.data.users.rows(user_keys)
            self.user_rows[user_revisions > self.served.record.revision] = ABSENT
        else:
            self.user_rows = np.full(len(user_keys), ABSENT, np.int32)
        if sent:
            self.user_rows[-1] = ABSENT
        self.listed, self.table_rows = self.items.listed, self.user_rows
        """The items as the list model has them, and the users as the other models do."""
        if self.served and self.listed is not self.items:
            self.table_rows = np.where(
                self.user_rows < len(self.served.model.space.user_vectors), self.user_rows, ABSENT
            )
        self._loaded, self._sent = loaded, sent
        self.entries: Entries = _NO_ENTRIES
        """The interactions that were read from SQL or sent, by user number and item key."""
        self.removed_users = NO_KEYS
        """The keys of the model's users who have since been erased or excluded, if the request needs them."""
        self._fresh: Interactions | None = None
        self._activities: dict[tuple[int, bool], History] = {}
        self._factors: tuple[NDArray[np.float32], NDArray[np.int32]] | None = None

    def keys_to_read(self, *, everyone: bool = False) -> NDArray[np.int32]:
        """The stored users whose interactions must come from SQL: the changed ones, or `everyone`."""
        if not everyone and ABSENT not in self.user_rows.tolist():
            return NO_KEYS
        keys = self.user_keys if everyone else self.user_keys[self.user_rows == ABSENT]
        return np.sort(keys[keys != UNKNOWN])

    def add_interactions(self, stored: Entries) -> None:
        """Take in the rows of `keys_to_read`, and the ratings that were sent."""
        order = self.user_keys.argsort()
        stored["user"] = order.take(self.user_keys.searchsorted(stored["user"], sorter=order))
        self.entries = entries = self._with_sent(stored, self._sent) if self._sent else stored
        positions = self.items.positions.rows(entries["item"])
        if ABSENT in positions:  # newer than the catalogue
            entries, positions = entries[positions != ABSENT], positions[positions != ABSENT]
        shape = len(self.user_keys), len(self.items.rows)
        self._fresh = Interactions.of(
            entries["user"], positions, entries["value"], entries["time"], entries["type"], shape
        )

    def require_model(self) -> ServedModel:
        """The served model, for answers that have no fallback."""
        if self.served:
            return self.served
        wait = "It is being fitted" if self.dataset.interaction_count else "Write some ratings first"
        raise Unavailable("no_model_yet", f"The dataset has no model yet. {wait}, then try again.")

    def require_ratings(self) -> None:
        """Refuse an events dataset, for answers that are about ratings."""
        if self.dataset.events:
            detail = (
                "An events dataset has no ratings. Ask for recommendations by relevance, or for neighbors."
            )
            raise Conflict("events_have_no_ratings", detail)

    @property
    def model_version(self) -> int | None:
        """The version that answers, or None before the first."""
        return self.served.record.version if self.served else None

    @property
    def bounds(self) -> tuple[float, float]:
        """What predicted ratings are clipped to."""
        usual = self.items.popularity
        return self.dataset.settings.scale or (
            (usual.lowest, usual.highest) if self.served else (-np.inf, np.inf)
        )

    def item_keys(self, names: Iterable[str]) -> NDArray[np.int32]:
        """The key of each name: UNKNOWN for one never seen and, to a token, for one that may not be shown."""
        keys = self.items.catalogue.keys(names)
        if self.public:
            keys[~np.append(self.items.catalogue.available(), False)[keys]] = UNKNOWN
        return keys

    def rated(self, user: int) -> History:
        """All of a user's ratings and events, by item position."""
        if self.served and (row := self.user_rows.item(user)) != ABSENT:
            return self.served.model.data.interactions.history(row)
        return self._fresh.history(user) if self._fresh else NO_HISTORY

    def history_length(self, user: int) -> int:
        """The number of entries in `rated`, or more."""
        if self.served and (row := self.user_rows.item(user)) != ABSENT:
            starts = self.served.model.data.interactions.starts
            return starts.item(row + 1) - starts.item(row)
        return len(self.entries)

    def observed(self) -> dict[tuple[int, int], float]:
        """The exact value of each of `entries`, by user number and item key. Events are summed."""
        totals = summed(self.entries[is_feedback(self.entries["type"], events=self.dataset.events)])[
            ["user", "item", "value"]
        ].tolist()
        return {(user, item): value for user, item, value in totals}

    def activity(self, user: int, *, with_cold: bool = False) -> History:
        """What of `rated` the list model can use: no stray, and only the events that stand. Unless cold items
        are asked for, positions are its rows."""
        if (user, with_cold) not in self._activities:
            self._activities[user, with_cold] = self._activity(user, with_cold)
        return self._activities[user, with_cold]

    def _activity(self, user: int, with_cold: bool) -> History:
        if not (self.served and len((own := self.rated(user)).items)):
            return NO_HISTORY
        own = standing(own)
        if self.user_rows.item(user) != ABSENT and not (
            self.listed.has_cold_rows or self.served.record.summary.get("strays")
        ):
            return own
        usable = self.plausible(own.values) | ~is_feedback(own.types, events=False)
        if not with_cold and len(self.listed.cold):
            usable &= self.listed.rows.take(own.items) != ABSENT
        return own if usable.all() else own.where(usable)

    def history(self, user: int, *, with_cold: bool = False) -> History:
        """What of `activity` the other models can use."""
        own = self.activity(user, with_cold=with_cold)
        if self.listed is self.items and not own.types.any():
            return own
        usable = is_feedback(own.types, events=self.dataset.events)
        return own.where(usable if with_cold else usable & (self.items.rows[own.items] != ABSENT))

    def plausible(self, ratings: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Which ratings are no strays."""
        unchecked = self.dataset.events or self.dataset.settings.scale
        low, high = (-np.inf, np.inf) if unchecked else self.items.popularity.fences
        return (low <= ratings) & (ratings <= high)

    def basis(self, user: int, fallback: Basis) -> Basis:
        """What a user's answers rest on."""
        if self.table_rows.item(user) != ABSENT:
            return "model"
        return "fold_in" if len(self.history(user).items) else fallback

    def user_factors(self) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """The rating model's factors, and the row of them that each user has."""
        if self._factors is None:
            ratings = self.require_model().model.ratings
            assert ratings
            self._factors = ratings.user_factors, self.table_rows
            if not len(self.entries) and self.user_rows.tolist() == [ABSENT]:
                self._factors = self._loaded.unknown_factors, np.zeros(1, np.int32)
            # The model's own factors of a user also rest on the items that are cold to a token.
            elif self.public or ABSENT in self.table_rows.tolist():
                changed = ((self.table_rows == ABSENT) | self.public).nonzero()[0]
                items, values, times, _ = zip(*map(self.history, changed.tolist()), strict=True)
                starts = np.array([0, *map(len, items)]).cumsum()
                rows = SparseRows(starts, np.concatenate(items), np.concatenate(values), len(self.items.rows))
                factors = ratings.user_factors.take(self.table_rows, axis=0)
                factors[changed] = ratings.imputer.fold_in(rows, np.concatenate(times))
                self._factors = factors, np.arange(len(factors), dtype=np.int32)
        return self._factors

    def moments(
        self, user: int, positions: Positions
    ) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """A user's unclipped predicted ratings and their spreads. With no rating model, item means and
        None."""
        rows = self.items.rows.take(positions)
        if not (self.served and (ratings := self.served.model.ratings)):
            return self.items.popularity.means(rows), None
        factors, users = self.user_factors()
        return ratings.imputer.moments(factors, users[user : user + 1].repeat(len(rows)), rows)

    def _with_sent(self, stored: Entries, sent: Sequence[SentRating]) -> Entries:
        usual, user, events = self.items.popularity, len(self.user_keys) - 1, self.dataset.events
        liked = usual.mean if usual.like_threshold is None else usual.like_threshold
        default = None if events else float(np.clip(liked, *self.dataset.settings.scale or (None, np.inf)))
        values = checked_ratings(self.dataset, [default if s.rating is None else s.rating for s in sent])
        keys, kind = self.item_keys(s.item for s in sent).tolist(), Type.PURCHASE if events else Type.RATING
        last = {
            key: (user, key, value, SENT_AT + n, kind, 0)
            for n, (key, value) in enumerate(zip(keys, values, strict=True))
        }
        last.pop(UNKNOWN, None)
        replaced = (
            (stored["user"] == user) & np.isin(stored["item"], list(last)) & (stored["type"] == Type.RATING)
        )
        return np.concatenate([stored[~replaced], np.array(list(last.values()), ENTRY)])
