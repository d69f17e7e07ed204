"""The score that a list is sorted by, for one user or for a group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from app.model.compute.leaders import best_first, eligible_leaders, marked
from app.model.index import ABSENT, Index
from app.model.lists.relevance import highest_relevance, relevance
from app.model.lists.search import most_relevant
from app.serving import appeal
from app.serving.appeal import Appeal
from app.serving.histories import Histories
from app.serving.predictions import Forecaster
from app.serving.snapshot import Snapshot

RankBy = Literal["relevance", "rating", "similar_users", "similar_items"]
Chart = Literal["popular", "top_rated"]
CHARTS = get_args(Chart)
Strategy = Literal["average", "least_misery"]
Places = NDArray[np.int32]
Scores = NDArray[np.floating]

# How many items to assess, beyond two for each one asked, before seeing who else could still win.
FIRST_ROUND = 30
# Up to this length, keeping a board of leaders costs less than a sort.
SHORT_LIST = 300
_APPEALS = {"similar_users": appeal.by_similar_users, "similar_items": appeal.by_similar_items}


@dataclass(slots=True)
class Assessed:
    places: Places
    scores: Scores
    tie_breaks: NDArray[np.float64]
    ratings: list[Scores] | None
    """Each member's. Events have none."""

    def top(self, limit: int) -> "Assessed":
        """Best first. The last tie-break is the place, which for fitted items is name order."""
        if limit <= SHORT_LIST:
            order = best_first(self.scores.astype(np.float64), self.tie_breaks, self.places, limit)
        else:
            order = np.lexsort((self.places, -self.tie_breaks, -self.scores))[:limit]
        ratings = self.ratings and [own[order] for own in self.ratings]
        return Assessed(self.places[order], self.scores[order], self.tie_breaks[order], ratings)


class Audience:
    """The users whom a list is for. Items are places on the shelf."""

    def __init__(
        self,
        snapshot: Snapshot,
        histories: Histories,
        rank_by: RankBy | Chart,
        strategy: Strategy | None,
    ) -> None:
        """`strategy` is None unless they are a group."""
        self._snapshot, self._histories, self._members = snapshot, histories, range(len(histories.keys))
        self._rank_by, self._strategy = rank_by, strategy
        self._forecaster = Forecaster(snapshot, histories)
        self._appeals: list[Appeal] = []
        self._affinities: list[NDArray[np.float32]] = []

    def appeals(self) -> list[Appeal]:
        if not self._appeals:
            appeal_of = _APPEALS.get(self._rank_by, appeal.by_affinity)
            for member in self._members:
                own = appeal_of(self._snapshot, self._histories, member)
                # In a group, a long history must not outvote a short one.
                self._appeals.append(_scaled_to_one(own) if self._strategy else own)
        return self._appeals

    def best(self, eligible: NDArray[np.bool_], limit: int) -> Assessed:
        """Exactly the top `limit`."""
        if limit <= SHORT_LIST and (found := self._searched(eligible, limit)):
            return found
        ceilings, count = self._ceilings(), 2 * limit + FIRST_ROUND
        leaders = _leaders(ceilings, eligible, count)
        found = self._assess(leaders, ceilings).top(limit)
        if len(leaders) < count or ceilings[leaders[-1]] < found.scores[-1]:
            return found
        return self._assess(marked(eligible & (ceilings >= found.scores[-1]), 0), ceilings).top(limit)

    def combine(self, per_member: list[NDArray[Any]]) -> NDArray[Any]:
        """Members are added one by one, so that a score is rounded just as its ceiling is."""
        if len(per_member) == 1:
            return per_member[0]
        least = self._strategy == "least_misery"
        combined: NDArray[Any] = reduce(np.minimum if least else np.add, per_member)
        return combined if least else combined / len(per_member)

    def _searched(self, eligible: NDArray[np.bool_], limit: int) -> Assessed | None:
        """One user's most relevant items need no score for every item. None if a search cannot settle it."""
        snapshot, served = self._snapshot, self._snapshot.served
        if self._strategy or self._rank_by != "relevance" or not served or not served.liking:
            return None
        if not (rated := appeal.telling_ratings(snapshot, self._histories, 0)):
            return None
        affinity, taste = served.model.affinity, self._forecaster.taste(0)
        if snapshot.shelf.floor:
            eligible = eligible & (snapshot.shelf.rows != ABSENT)
        rows, scores, forecasts = most_relevant(affinity, served.liking, taste, *rated, eligible, limit)
        bar = scores.item(-1) if len(rows) == limit else 0
        if bar > 0 and snapshot.shelf.outshines_newcomers(bar, partial(affinity.at, *rated)):
            return self._with_ratings(rows, scores, [forecasts])
        return None

    def _ceilings(self) -> NDArray[np.float32]:
        """Cheap, and never below the score, so that few items need to be assessed."""
        shelf, popularity = self._snapshot.shelf, self._snapshot.shelf.popularity
        if self._rank_by == "rating":
            return np.full(len(shelf.rows), np.inf, np.float32)
        if self._rank_by == "popular":
            return shelf.padded(popularity.support).astype(np.float32)
        if self._rank_by == "top_rated":
            assured = popularity.assured_means()
            return np.append(assured, assured.min(initial=popularity.mean))[shelf.rows].astype(np.float32)
        self._affinities = [shelf.spread(each.affinity) for each in self.appeals()]
        if self._rank_by == "relevance":
            return self.combine(list(map(highest_relevance, self._affinities)))
        return self.combine(self._affinities)

    def _assess(self, places: Places, ceilings: NDArray[np.float32]) -> Assessed:
        rows = self._snapshot.shelf.rows.take(places)
        by_member = [self._forecaster.ratings_and_chances(member, rows) for member in self._members]
        forecasts, chances = zip(*by_member, strict=True)
        assessed = self._with_ratings(places, ceilings.take(places), forecasts)
        if self._rank_by == "relevance":
            power = served.model.affinity.chance_power if (served := self._snapshot.served) else 0.0
            relevances = [
                relevance(self._affinities[n].take(places), chances[n], power) for n in self._members
            ]
            assessed.scores = self.combine(relevances)
        elif self._rank_by == "rating" and assessed.ratings:
            assessed.scores = self.combine(assessed.ratings)
        return assessed

    def _with_ratings(
        self, places: Places, scores: Scores, forecasts: Sequence[NDArray[np.float64]]
    ) -> Assessed:
        """Ties go to the higher predicted rating or, for events, to the more popular item."""
        shelf, (lowest, highest) = self._snapshot.shelf, self._forecaster.bounds
        if self._snapshot.dataset.settings.events:
            support = shelf.padded(shelf.popularity.support).take(places)
            return Assessed(places, scores, support.astype(np.float64), None)
        ratings: list[Scores] = [np.minimum(np.maximum(own, lowest), highest) for own in forecasts]
        if not self._strategy:
            return Assessed(places, scores, forecasts[0], ratings)
        # In a group, a member's own rating comes first.
        given = self._histories.entries
        columns = Index.of(shelf.places.keys[places]).rows(given["item"])
        table, listed = np.array(ratings), columns != ABSENT
        table[given["user"][listed], columns[listed]] = given["rating"][listed]
        return Assessed(places, scores, table.mean(axis=0), list(table))


def _leaders(ceilings: NDArray[np.float32], eligible: NDArray[np.bool_], count: int) -> Places:
    """The `count` highest, with the lowest of them last."""
    if count <= SHORT_LIST:
        return eligible_leaders(ceilings, eligible, count)
    places = marked(eligible, 0)
    return places if len(places) < count else places[np.argpartition(-ceilings[places], count - 1)[:count]]


def _scaled_to_one(each: Appeal) -> Appeal:
    top = float(each.affinity.max(initial=0)) or 1.0
    return replace(each, affinity=each.affinity / top, shares=lambda targets: each.shares(targets) / top)
