"""A request's context: all that its answer is computed from, loaded once before any scoring."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rankwise.data.entries import ENTRY, UNKNOWN, Entries, summed
from rankwise.data.events import is_feedback, is_hated, net_of_returns
from rankwise.data.interactions import ABSENT, NO_HISTORY, Histories, History, Interactions, Type
from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Conflict
from rankwise.intake.values import checked_ratings
from rankwise.serving.catalogue import NO_KEYS
from rankwise.serving.catalogue_only import in_force
from rankwise.serving.items import ItemIndex, Positions
from rankwise.serving.served import ServedModel
from rankwise.timestamps import SENT_AT

Basis = Literal["model", "fold_in", "mean", "popular"]

_NO_ENTRIES = np.empty(0, ENTRY)


@dataclass(frozen=True)
class SentRating:
    """A rating that comes with a request and is not stored. An item alone counts as liked."""

    item: str
    rating: float | None = None


class Context:
    """A dataset's settings, its model and items, and the interactions of the request's users.

    Users are numbered from 0 in the order asked. One whom the model has as they are now is read from the
    model. The others are *changed*: their interactions come from SQL, and they are folded in.
    """

    def __init__(
        self,
        settings: DatasetSettings,
        items: ItemIndex,
        served: ServedModel | None,
        user_keys: NDArray[np.int32],
        user_revisions: NDArray[np.int64],
        sent: Sequence[SentRating] = (),
        *,
        public: bool = False,
    ) -> None:
        """The ratings `sent` are the last user's, and replace stored ratings. `public` is for a browser
        token, to which rare items are cold and hidden ones unknown."""
        self.settings = settings
        self.events = settings.feedback == "events"
        """Whether the dataset holds only events. A dataset of ratings may hold some too."""
        self.served = served
        self.public = public
        self.items = items.public if public else items
        self.user_keys = user_keys
        self.user_rows = _rows_of_unchanged(served, user_keys, user_revisions)
        """Each user's row in the model, or ABSENT for a changed one."""
        if sent:
            self.user_rows[-1] = ABSENT
        self._sent = sent
        self.has_sent_ratings = bool(sent)
        self.entries: Entries = _NO_ENTRIES
        """The interactions that were read from SQL or sent, by user number and item key."""
        self.removed_users = NO_KEYS
        """The keys of the model's users who have since been erased or excluded, if the request needs them."""
        self._fresh: Interactions | None = None
        self._net_histories: dict[int, History] = {}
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
        entries = self._with_sent(stored, self._sent) if self._sent else stored
        self.entries = entries

        positions = self.items.positions.rows(entries["item"])
        if ABSENT in positions:  # newer than the catalogue
            entries = entries[positions != ABSENT]
            positions = positions[positions != ABSENT]
        shape = len(self.user_keys), len(self.items.rows)
        self._fresh = Interactions.of(
            entries["user"], positions, entries["value"], entries["time"], entries["type"], shape
        )

    def for_guest(self) -> "Context":
        """The same model and items for one user of whom nothing is known."""
        if not self._sent and self.user_keys.tolist() == [UNKNOWN]:
            return self
        keys = np.array([UNKNOWN], np.int32)
        guest = Context(self.settings, self.items, self.served, keys, np.zeros(1, np.int64))
        guest.public = self.public
        return guest

    def require_model(self) -> ServedModel:
        """The served model, for answers that have no fallback."""
        assert self.served, "only a stored dataset can be without a model"
        return self.served

    def require_ratings(self) -> None:
        """Refuse an events dataset, for answers that are about ratings."""
        if self.events:
            detail = (
                "An events dataset has no ratings. Ask for recommendations by relevance, or for neighbors."
            )
            raise Conflict("events_have_no_ratings", detail)

    @property
    def model_version(self) -> int | None:
        """The version that answers, or None before the first."""
        return self.served.version if self.served else None

    @property
    def catalogue_only(self) -> bool:
        """Whether lists leave out the items that nobody described."""
        return in_force(self.settings, self.served.summary if self.served else None)

    @property
    def bounds(self) -> tuple[float, float]:
        """What predicted ratings are clipped to."""
        if self.settings.scale:
            return self.settings.scale
        if self.served and self.served.model.ratings:
            return self.served.model.ratings.imputer.scale.ends
        return -np.inf, np.inf

    def item_keys(self, names: Iterable[str]) -> NDArray[np.int32]:
        """The key of each name: UNKNOWN for one never seen and, to a token, for one that may not be shown."""
        keys = self.items.catalogue.keys(names)
        if self.public:
            keys[~np.append(self.items.catalogue.available(), False)[keys]] = UNKNOWN
        return keys

    def history(self, user: int) -> History:
        """All of a user's ratings and events, by item position."""
        row = self.user_rows.item(user)
        if self.served and row != ABSENT:
            return self.served.model.data.interactions.history(row)
        return self._fresh.history(user) if self._fresh else NO_HISTORY

    def history_length(self, user: int) -> int:
        """The number of entries in `history`, or more."""
        row = self.user_rows.item(user)
        if self.served and row != ABSENT:
            starts = self.served.model.data.interactions.starts
            return starts.item(row + 1) - starts.item(row)
        return len(self.entries)

    def observed(self) -> dict[tuple[int, int], float]:
        """The exact value of each of `entries`, by user number and item key. Events are summed."""
        feedback = self.entries[is_feedback(self.entries["type"], events=self.events)]
        totals = summed(feedback)[["user", "item", "value"]].tolist()
        return {(user, item): value for user, item, value in totals}

    def net_history(self, user: int) -> History:
        """A user's history as the models learn from it: with its returns applied, and with no stray
        rating."""
        if user not in self._net_histories:
            history = net_of_returns(self.history(user))
            if self._may_have_strays(user):
                usable = self.plausible(history.values) | (history.types != Type.RATING)
                history = history if usable.all() else history.where(usable)
            self._net_histories[user] = history
        return self._net_histories[user]

    def hated(self, user: int) -> Positions:
        """The items that a user dislikes, or rated far below the mean."""
        history = self.net_history(user)
        if not len(history.items):
            return NO_KEYS
        hated_below = self.served.model.lists.normalizer.hated_below if self.served else -np.inf
        hated: Positions = history.items[is_hated(history.values, history.types, hated_below)]
        return hated

    def _may_have_strays(self, user: int) -> bool:
        if not self.served or self.events or self.settings.scale:
            return False
        return self.user_rows.item(user) == ABSENT or bool(self.served.summary.get("strays"))

    def feedback(self, user: int, *, with_cold: bool = False) -> History:
        """The user's ratings, or their positive events, for the rating and neighbour models. Unless cold
        items are asked for, the positions are those models' rows."""
        if not self.served:
            return NO_HISTORY
        history = self.net_history(user)
        usable = is_feedback(history.types, events=self.events)
        if not with_cold:
            usable &= self.items.rated_rows.take(history.items) != ABSENT
        return history if usable.all() else history.where(usable)

    def plausible(self, ratings: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Which ratings are no strays."""
        unchecked = self.events or self.settings.scale
        low, high = (-np.inf, np.inf) if unchecked else self.items.popularity.fences
        return (low <= ratings) & (ratings <= high)

    def basis(self, user: int, fallback: Basis) -> Basis:
        """What a user's predicted ratings and neighbours rest on."""
        if self.are_fitted().item(user):
            return "model"
        return "fold_in" if len(self.feedback(user).items) else fallback

    def are_fitted(self) -> NDArray[np.bool_]:
        """Which users the rating and neighbour models have as they are now. In a dataset of ratings, those
        models pass over the users who have only events, whose rows come last."""
        count = len(self.served.model.space.user_vectors) if self.served else 0
        fitted: NDArray[np.bool_] = (self.user_rows != ABSENT) & (self.user_rows < count)
        return fitted

    def user_factors(self) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """The rating model's factors, and the row of them that each user has."""
        if self._factors is None:
            self._factors = self._find_factors()
        return self._factors

    def _find_factors(self) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        ratings = self.require_model().model.ratings
        assert ratings
        rows = self.user_rows.tolist()
        if rows == [ABSENT] and not len(self.entries):
            return self.require_model().unknown_factors, np.zeros(1, np.int32)
        stored_count = len(ratings.user_factors)
        changed = [
            user for user, row in enumerate(rows) if not 0 <= row < stored_count or self._has_rare_items(user)
        ]
        if not changed:
            return ratings.user_factors, self.user_rows

        histories = Histories.of([self.net_history(user) for user in changed])
        factors = ratings.user_factors.take(self.user_rows, axis=0, mode="clip")
        factors[changed] = ratings.imputer.fold_in_histories(histories, self.items.rated_rows)
        return factors, np.arange(len(factors), dtype=np.int32)

    def _has_rare_items(self, user: int) -> bool:
        """Whether the model's own factors of a user may rest on items that are cold to a token."""
        return self.public and ABSENT in self.items.rated_rows.take(self.history(user).items)

    def moments(
        self, user: int, positions: Positions
    ) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """A user's unclipped predicted ratings and their spreads. With no rating model, item means and
        None."""
        rows = self.items.rated_rows.take(positions)
        ratings = self.served.model.ratings if self.served else None
        if ratings is None:
            return self.items.popularity.means(rows), None
        factors, users = self.user_factors()
        return ratings.imputer.moments(factors, users[user : user + 1].repeat(len(rows)), rows)

    def _with_sent(self, stored: Entries, sent: Sequence[SentRating]) -> Entries:
        """The stored entries with those sent, which replace the last user's ratings of the same items."""
        user = len(self.user_keys) - 1
        kind = Type.PURCHASE if self.events else Type.RATING
        liked = None if self.events else self._liked_rating()
        values = checked_ratings(
            self.settings, [liked if each.rating is None else each.rating for each in sent]
        )
        keys = self.item_keys(each.item for each in sent).tolist()

        latest = {
            key: (user, key, value, SENT_AT + place, kind, 0)
            for place, (key, value) in enumerate(zip(keys, values, strict=True))
            if key != UNKNOWN
        }
        own_ratings = (stored["user"] == user) & (stored["type"] == Type.RATING)
        replaced = own_ratings & np.isin(stored["item"], list(latest))
        return np.concatenate([stored[~replaced], np.array(list(latest.values()), ENTRY)])

    def _liked_rating(self) -> float:
        """The rating that an item sent with none stands for."""
        usual = self.items.popularity
        liked = usual.mean if usual.like_threshold is None else usual.like_threshold
        return float(np.clip(liked, *self.settings.scale)) if self.settings.scale else float(liked)


def _rows_of_unchanged(
    served: ServedModel | None, user_keys: NDArray[np.int32], user_revisions: NDArray[np.int64]
) -> NDArray[np.int32]:
    """The users' rows in the model. ABSENT for one whom it lacks, or who has written since its fit."""
    if served is None:
        return np.full(len(user_keys), ABSENT, np.int32)
    rows = served.model.data.users.rows(user_keys)
    wrote_since_fit = user_revisions > served.revision
    rows[wrote_since_fit] = ABSENT
    return rows
