"""The score that a list is sorted by, for one user or for a group."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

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
Strategy = Literal["average", "least_misery"]
Keys = NDArray[np.int32]
Scores = NDArray[np.float64]

_APPEALS = {"similar_users": appeal.by_similar_users, "similar_items": appeal.by_similar_items}


@dataclass(frozen=True)
class Scoring:
    """`ceilings`, by item key, are cheap and never below the scores, so few items need scoring."""

    ceilings: NDArray[np.floating]
    score: Callable[[Keys], Scores]


class Audience:
    """The users whom a list is for. Per-member arrays have the shape (members, items)."""

    def __init__(
        self, snapshot: Snapshot, histories: Histories, rank_by: RankBy | Chart, strategy: Strategy | None
    ) -> None:
        """`strategy` is None unless they are a group."""
        self._snapshot, self._histories, self._rank_by, self._strategy = (
            snapshot,
            histories,
            rank_by,
            strategy,
        )
        self._size = len(histories.keys)
        self.forecaster = Forecaster(snapshot, histories)

    @cached_property
    def appeals(self) -> list[Appeal]:
        appeal_of = _APPEALS.get(self._rank_by, appeal.by_affinity)
        appeals = [appeal_of(self._snapshot, self._histories, member) for member in range(self._size)]
        # In a group, a long history must not outvote a short one.
        return [_scaled_to_one(each) for each in appeals] if self._strategy else appeals

    def scoring(self) -> Scoring:
        shelf, popularity = self._snapshot.shelf, self._snapshot.shelf.popularity
        if self._rank_by == "relevance":
            return self._by_relevance()
        if self._rank_by == "rating":
            return Scoring(
                np.full(len(shelf.rows), np.inf), lambda keys: self.combine(self.member_ratings(keys))
            )
        if self._rank_by == "popular":
            scores = shelf.by_key(popularity.support)
        elif self._rank_by == "top_rated":
            assured = popularity.assured_means()
            scores = shelf.by_key(assured, missing=assured.min(initial=popularity.mean))
        else:
            scores = self.combine(self._affinities())
        return Scoring(scores.astype(np.float64), lambda keys: scores[keys].astype(np.float64))

    def forecasts(self, keys: Keys) -> Scores:
        """Per member, unclipped."""
        return self.forecaster.forecast(*self._pairs(self._snapshot.shelf.rows[keys])).rating.reshape(
            self._size, -1
        )

    def member_ratings(self, keys: Keys) -> Scores:
        """Per member. In a group, a member's own rating counts where they gave one."""
        ratings = self.forecaster.clip(self.forecasts(keys))
        if self._strategy:
            own = self._histories.entries
            places = np.full(len(self._snapshot.catalogue) + 1, -1)
            places[keys] = np.arange(len(keys))
            place = places[np.minimum(own["item"], len(places) - 1)]
            ratings[own["user"][place >= 0], place[place >= 0]] = own["rating"][place >= 0]
        return ratings

    def tie_breaks(self, keys: Keys) -> Scores:
        if self._snapshot.dataset.settings.events:
            return self._snapshot.shelf.by_key(self._snapshot.shelf.popularity.support)[keys].astype(
                np.float64
            )
        means: Scores = (self.member_ratings(keys) if self._strategy else self.forecasts(keys)).mean(axis=0)
        return means

    def combine(self, per_member: NDArray[Any]) -> NDArray[Any]:
        if self._size == 1:
            return np.asarray(per_member[0])
        combine = np.min if self._strategy == "least_misery" else np.mean
        return np.asarray(combine(per_member.astype(np.float64), axis=0))

    def _by_relevance(self) -> Scoring:
        affinities, served = self._affinities(), self._snapshot.served
        power = served.model.affinity.chance_power if served else 0.0

        def score(keys: Keys) -> Scores:
            chances = self.forecaster.chance(*self._pairs(self._snapshot.shelf.rows[keys]))
            return self.combine(relevance(affinities[:, keys], chances.reshape(self._size, -1), power))

        return Scoring(self.combine(np.maximum(affinities, 0)), score)

    def _affinities(self) -> NDArray[np.float32]:
        return np.array([self._snapshot.shelf.spread(each.affinity) for each in self.appeals])

    def _pairs(self, rows: Keys) -> tuple[Keys, Keys]:
        return np.arange(self._size, dtype=np.int32).repeat(len(rows)), np.tile(rows, self._size)


def _scaled_to_one(each: Appeal) -> Appeal:
    top = float(each.affinity.max(initial=0)) or 1.0
    return replace(each, affinity=each.affinity / top, shares=lambda targets: each.shares(targets) / top)
