"""The score that a list is sorted by, for one user or for a group."""

from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from app.model.lists.relevance import relevance
from app.serving import appeal
from app.serving.appeal import Appeal
from app.serving.histories import Histories
from app.serving.predictions import Forecaster
from app.serving.snapshot import Snapshot

RankBy = Literal["relevance", "rating", "similar_users", "similar_items"]
Chart = Literal["popular", "top_rated"]
CHARTS = get_args(Chart)
Strategy = Literal["average", "least_misery"]
Keys = NDArray[np.int32]
Scores = NDArray[np.float64]

_APPEALS = {"similar_users": appeal.by_similar_users, "similar_items": appeal.by_similar_items}


class Audience:
    """The users whom a list is for. Per-member arrays have the shape (members, items)."""

    def __init__(
        self,
        snapshot: Snapshot,
        histories: Histories,
        rank_by: RankBy | Chart,
        strategy: Strategy | None,
        floor: int,
    ) -> None:
        """`strategy` is None unless they are a group."""
        self._snapshot, self._histories, self._rank_by, self._strategy = (
            snapshot,
            histories,
            rank_by,
            strategy,
        )
        self._size, self._floor = len(histories.keys), floor
        self._forecaster = Forecaster(snapshot, histories)
        self._appeals: list[Appeal] = []
        self.ceilings = self._ceilings()
        """By item key: cheap, and never below the score, so that few items need to be assessed."""

    @property
    def appeals(self) -> list[Appeal]:
        if not self._appeals:
            appeal_of = _APPEALS.get(self._rank_by, appeal.by_affinity)
            appeals = [
                appeal_of(self._snapshot, self._histories, member, self._floor)
                for member in range(self._size)
            ]
            # In a group, a long history must not outvote a short one.
            self._appeals = [_scaled_to_one(each) for each in appeals] if self._strategy else appeals
        return self._appeals

    def assess(self, keys: Keys) -> tuple[Scores, Scores, Scores | None]:
        """Scores, tie-breaks, and ratings per member. In a group, a member's own rating comes first."""
        shelf, served = self._snapshot.shelf, self._snapshot.served
        rows, members = shelf.rows[keys], np.arange(self._size, dtype=np.int32)
        pairs = members.repeat(len(rows)), np.concatenate([rows] * self._size)
        forecasts, chances = (a.reshape(self._size, -1) for a in self._forecaster.ratings_and_chances(*pairs))
        ratings = self._forecaster.clip(forecasts)
        if self._strategy:
            self._put_own(ratings, keys)
        if self._rank_by == "relevance":
            power = served.model.affinity.chance_power if served else 0.0
            scores = self.combine(relevance(self._affinities.take(keys, axis=1), chances, power))
        else:
            scores = self.combine(ratings) if self._rank_by == "rating" else self.ceilings[keys]
        if self._snapshot.dataset.settings.events:
            return scores, np.append(shelf.popularity.support, 0.0)[rows], None
        return scores, ratings.mean(axis=0) if self._strategy else forecasts[0], ratings

    def combine(self, per_member: NDArray[Any]) -> NDArray[Any]:
        """Members are added one by one, so that a score is rounded just as its ceiling is."""
        if self._strategy == "least_misery":
            return np.asarray(per_member.min(axis=0))
        return np.asarray(per_member[0] if self._size == 1 else sum(per_member) / self._size)

    def _ceilings(self) -> NDArray[np.float32]:
        shelf, popularity = self._snapshot.shelf, self._snapshot.shelf.popularity
        if self._rank_by == "rating":
            return np.full(len(shelf.rows), np.inf, np.float32)
        if self._rank_by == "popular":
            return shelf.by_key(popularity.support).astype(np.float32)
        if self._rank_by == "top_rated":
            assured = popularity.assured_means()
            return shelf.by_key(assured, missing=assured.min(initial=popularity.mean)).astype(np.float32)
        self._affinities = np.array([shelf.spread(each.affinity) for each in self.appeals])
        return self.combine(
            np.maximum(self._affinities, 0) if self._rank_by == "relevance" else self._affinities
        )

    def _put_own(self, ratings: Scores, keys: Keys) -> None:
        own, places = self._histories.entries, np.full(len(self._snapshot.catalogue) + 1, -1)
        places[keys] = np.arange(len(keys))
        place = places[np.minimum(own["item"], len(places) - 1)]
        ratings[own["user"][place >= 0], place[place >= 0]] = own["rating"][place >= 0]


def _scaled_to_one(each: Appeal) -> Appeal:
    top = float(each.affinity.max(initial=0)) or 1.0
    return replace(each, affinity=each.affinity / top, shares=lambda targets: each.shares(targets) / top)
