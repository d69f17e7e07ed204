"""The one scorer behind every personal list: for requests and exports, and to train and grade the ranker.

It takes a batch of users, and works in three steps:

1. `shortlists.py` finds each user's items of highest affinity, and their features.
2. The rating model, if there is one, gives the chance that the user likes each.
3. The ranker corrects the log scores that those two give.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT, Histories, History
from rankwise.linalg.jit import Matrix, Vector, kernel, read_only
from rankwise.linalg.shards import even_shards, map_shards, scan_shards
from rankwise.models.lists.affinity import HistoryItems, query_of, strongest
from rankwise.models.lists.cold_items import Placement, cold_items
from rankwise.models.lists.cold_scores import log_affinity, place_cold_items
from rankwise.models.lists.features import LOG_CHANCE, ORDERED_FEATURES, UNORDERED_FEATURES
from rankwise.models.lists.live_terms import counts_at, link_terms, own_terms, trend_terms
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.profile import Profile
from rankwise.models.lists.shortlists import (
    SHORTLIST,
    ListArrays,
    Shortlists,
    boxed,
    fill_shortlists,
    read_history,
)
from rankwise.models.lists.tail import Tail
from rankwise.models.popularity import rows_with_users
from rankwise.models.ratings.imputer import Imputer

CHANCE_POWER = 0.7
MIN_CHANCE = 1e-4
MAX_LOG_SCORE = 60
# The fitted items that a shortlist needs for its cold ones to be placed among them.
MIN_PEERS = 10
# What comes after a shortlist, or has nothing to go by, scores at most this share of the lowest before it.
JUST_BELOW = 0.999
# In the units of `even_shards`. It takes four users to be worth a second thread.
WORK_PER_USER = 100_000
# A batch holds a mask of the catalogue for each user, and 30 kB of features.
MAX_BATCH_USERS = 256
MAX_BATCH_CELLS = 2**24

_Request = TypeVar("_Request")


@dataclass(frozen=True)
class Liking:
    """What tells how likely a user is to rate an item at least `threshold`."""

    imputer: Imputer
    threshold: float
    rows: NDArray[np.int32]
    """By position: the imputer's row of the item, or ABSENT."""

    @staticmethod
    def of(imputer: Imputer, threshold: float, support: NDArray[np.int64], width: int) -> "Liking":
        """For `width` positions, of which the imputer knows those with any ratings in `support`."""
        return Liking(imputer, threshold, rows_with_users(support, width))


class Asks(NamedTuple):
    """n users, and the items that each one's list may hold."""

    histories: Histories
    """By position, with their returns applied and no strays."""
    eligible: NDArray[np.bool_]
    """(n, positions)."""
    factors: NDArray[np.float32] | None = None
    """(n, f): the rating model's, if they are at hand. By default, the users are folded in."""


class Ranked(NamedTuple):
    """n users' best items, in no order."""

    items: NDArray[np.int32]
    """(n, depth): positions, and ABSENT where they run out."""
    scores: NDArray[np.float64]
    """(n, depth): positive, and 0 for no item."""
    lengths: NDArray[np.int64]
    """(n,): the number of each user's items."""

    def leading(self, count: int) -> NDArray[np.int32]:
        """(n, count): each user's best items, best first."""
        order = np.argsort(-self.scores, kind="stable")[:, :count]
        return np.take_along_axis(self.items, order, axis=1)


class Search(NamedTuple):
    """The search for some users' shortlists. It takes most of a list's time, and needs no GIL."""

    asks: Asks
    shortlists: Shortlists
    run: Callable[[], object]
    """Fills in the `shortlists`, on any thread."""


def batches(requests: Sequence[_Request], width: int) -> Iterator[Sequence[_Request]]:
    """Some requests, in runs that are short enough to be scored together in a catalogue of `width` items."""
    size = max(min(MAX_BATCH_USERS, MAX_BATCH_CELLS // max(width, 1)), 1)
    for first in range(0, len(requests), size):
        yield requests[first : first + size]


class ListScorer:
    """Scores the items of a catalogue for a batch of users. The model's rows are the first positions."""

    def __init__(
        self,
        model: ListModel,
        liking: Liking | None,
        tail: Tail,
        fitted: NDArray[np.bool_] | None = None,
        placement: Placement | None = None,
        step: int = 0,
    ) -> None:
        """`fitted` marks the positions whose rows may be used; by default, those with any user. The others
        are cold. Live counts are rounded down to multiples of any `step`."""
        self.model = model
        self.tail = tail
        self._step = step
        self.fitted = model.support > 0 if fitted is None else fitted
        self.liking = liking
        self._feature_count = ORDERED_FEATURES if model.trend.ordered else UNORDERED_FEATURES
        cold = cold_items(model.affinity, self.fitted, placement)
        self._has_cold = placement is not None or not self.fitted.all()
        self._arrays = boxed(
            ListArrays(
                model.affinity,
                model.audiences,
                cold,
                model.normalizer,
                model.trend.times,
                read_only(model.traits),
                step,
            )
        )

    def top(self, asks: Asks, count: int) -> Ranked:
        """Items that include each user's best `count`. An item's score does not depend on `count`."""
        search = self.search(asks, count)
        search.run()
        return self.rank(search)

    def search(self, asks: Asks, count: int) -> Search:
        """The first half of `top`, which is yet to be run."""
        depth = max(min(count, len(self.fitted)), SHORTLIST)
        histories = asks.histories
        user_count = len(asks.eligible)
        if user_count != len(histories.starts) - 1:
            raise ValueError("expected a row of eligible for each user")
        shortlists = Shortlists.empty(user_count, depth, self._feature_count)
        fill = partial(
            fill_shortlists,
            self._arrays,
            self.tail.box,
            histories.starts,
            *histories.entries,
            asks.eligible,
            self._contenders(asks, depth),
            shortlists,
        )
        return Search(asks, shortlists, lambda: map_shards(fill, even_shards(user_count, WORK_PER_USER)))

    def rank(self, search: Search) -> Ranked:
        """The second half of `top`, once the search has run."""
        shortlists = search.shortlists
        logs = self._corrected_logs(search)
        if self._has_cold:
            self._place_cold_items(search.asks, shortlists, logs)
        scores, lengths = _scores(shortlists.items, shortlists.affinities, logs)
        return Ranked(shortlists.items, scores, lengths)

    def shortlists(self, asks: Asks) -> tuple[Shortlists, NDArray[np.float32]]:
        """All that the ranker reads, and the log scores (n, SHORTLIST) that it corrects: −∞ for no item."""
        search = self.search(asks, SHORTLIST)
        search.run()
        return search.shortlists, self._prior_logs(search)

    def read(self, history: History) -> tuple[Profile, HistoryItems]:
        """What the fitted part of one user's affinity starts from."""
        profile, items, _ = read_history(self._arrays, self.tail.box, *history)
        return profile, items

    def live_shares(
        self, history: History, items: NDArray[np.int32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """What the tail adds to the affinities of some distinct items: the part that is the same for
        everyone, and the part (items, the Profile's items) of each of the user's."""
        tail = self.tail.box
        profile, _, links = read_history(self._arrays, tail, *history)
        impersonal = trend_terms(tail, counts_at(tail, items, self._step), self._step)
        if self.model.trend.ordered:
            fitted = self.fitted[items]
            affinity = self.model.affinity
            impersonal[fitted] -= affinity.target_scales[items[fitted]] * affinity.baseline[items[fitted]]
        shares = (items[:, None] == profile.items) * own_terms(profile, self.fitted)
        targets, linked = np.nonzero(items[:, None] == links.items)
        shares[targets, links.latest[links.steps[linked]]] += link_terms(links)[linked]
        return impersonal, shares

    def _prior_logs(self, search: Search) -> NDArray[np.float32]:
        chances = self._chances(search.asks, search.shortlists.items[:, :SHORTLIST])
        return _priors(search.shortlists, chances, self.fitted)

    def _corrected_logs(self, search: Search) -> NDArray[np.float32]:
        logs = self._prior_logs(search)
        if self.model.ranker:
            logs += self.model.ranker.corrections(search.shortlists.features)
        return logs

    def _contenders(self, asks: Asks, depth: int) -> NDArray[np.bool_]:
        """The eligible items. A lone user's, in a very large catalogue, are narrowed to the best of each
        core's part."""
        bounds = scan_shards(len(self.fitted))
        if len(bounds) == 2 or len(asks.eligible) != 1:
            return asks.eligible
        affinity = self.model.affinity
        _, history = self.read(asks.histories.history(0))
        query = query_of(affinity, history)

        def best_of_part(first: int, stop: int) -> NDArray[np.int32]:
            part = np.zeros_like(self.fitted)
            part[first:stop] = asks.eligible[0, first:stop] & self.fitted[first:stop]
            rows, _ = strongest(affinity, query, part, depth)
            return rows

        contenders = np.zeros_like(asks.eligible)
        contenders[0, np.concatenate(map_shards(best_of_part, bounds))] = True
        return contenders

    def _chances(self, asks: Asks, items: NDArray[np.int32]) -> NDArray[np.float64]:
        """The chance that each user likes each of their `items` (n, k). Every event counts as a like."""
        liking = self.liking
        if not liking:
            return np.ones(items.shape)
        factors = asks.factors
        if factors is None:
            factors = liking.imputer.fold_in_histories(asks.histories, liking.rows)
        users = np.arange(len(items), dtype=np.int32).repeat(items.shape[1])
        rows = liking.rows.take(items.ravel())
        return liking.imputer.chance(factors, users, rows, liking.threshold).reshape(items.shape)

    def _place_cold_items(self, asks: Asks, shortlists: Shortlists, logs: NDArray[np.float32]) -> None:
        """A shortlist's own fitted items are the peers of its cold ones. If they are too few, as under a
        narrow filter, the user's best of all the fitted items are."""
        trust = (self.model.ranker.cold_trust or 0.0) if self.model.ranker else 0.0
        everyone = np.arange(len(logs))
        unplaced = place_cold_items(
            shortlists, logs, everyone, shortlists, logs, self.fitted, trust, MIN_PEERS
        )
        if len(unplaced):
            peers = self.search(self._for_all_fitted(asks, unplaced), SHORTLIST)
            peers.run()
            peer_logs = self._corrected_logs(peers)
            place_cold_items(shortlists, logs, unplaced, peers.shortlists, peer_logs, self.fitted, trust, 0)

    def _for_all_fitted(self, asks: Asks, users: NDArray[np.int64]) -> Asks:
        """Some of the users, with every fitted item that is new to them as eligible."""
        histories = [asks.histories.history(user) for user in users.tolist()]
        eligible = np.tile(self.fitted, (len(users), 1))
        for own, history in zip(eligible, histories, strict=True):
            own[history.items] = False
        factors = None if asks.factors is None else asks.factors[users]
        return Asks(Histories.of(histories), read_only(eligible), factors)


@kernel
def _priors(
    shortlists: Shortlists, chances: Matrix[np.float64], fitted: Vector[np.bool_]
) -> NDArray[np.float32]:
    """The log scores without a ranker, which are −∞ for a cold item that the tail says nothing of. Also
    writes the log chances among the features."""
    items, affinities, _, features, penalties = shortlists
    priors = np.full(penalties.shape, -np.inf, np.float32)
    for user in range(len(items)):
        for column in range(SHORTLIST):
            item = items[user, column]
            if item != ABSENT and (fitted[item] or affinities[user, column]):
                log_chance = np.log(np.float32(max(chances[user, column], MIN_CHANCE)))
                features[user, LOG_CHANCE, column] = log_chance
                priors[user, column] = log_affinity(affinities[user, column])
                priors[user, column] += CHANCE_POWER * log_chance - penalties[user, column]
    return priors


@kernel
def _scores(
    items: Matrix[np.int32], affinities: Matrix[np.float32], logs: Matrix[np.float32]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """The score of each item, and each user's number of items. One with nothing to go by ends its shortlist,
    and the rest follow that in order of affinity."""
    scores = np.zeros(items.shape)
    lengths = np.zeros(len(items), np.int64)
    for user in range(len(items)):
        length = int(np.count_nonzero(items[user] != ABSENT))
        lengths[user] = length
        lowest = 1.0
        for column in range(min(length, SHORTLIST)):
            if logs[user, column] > -np.inf:
                scores[user, column] = np.exp(np.float64(min(logs[user, column], MAX_LOG_SCORE)))
                lowest = min(lowest, scores[user, column])
        for column in range(min(length, SHORTLIST)):
            if logs[user, column] == -np.inf:
                scores[user, column] = JUST_BELOW * lowest

        for column in range(SHORTLIST, length):
            below_first = log_affinity(affinities[user, column]) - log_affinity(affinities[user, SHORTLIST])
            scores[user, column] = JUST_BELOW**2 * lowest * np.exp(np.float64(below_first))
    return scores, lengths
