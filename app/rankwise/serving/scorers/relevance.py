"""The default scorer of a user's list, and the same among the user's own items."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_bought_or_rated, is_hated
from rankwise.data.interactions import ABSENT, Histories
from rankwise.models.lists.affinity import Affinity, HistoryItems
from rankwise.models.lists.cold_items import boosts_in_blends
from rankwise.models.lists.scorer import WORK_PER_USER, Asks
from rankwise.serving.context import Basis, Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import (
    Attribution,
    BatchScorer,
    Candidates,
    Linear,
    Scored,
    Scorer,
    Scores,
    Search,
    Wanted,
)
from rankwise.serving.scorers.charts import well_liked
from rankwise.serving.scorers.stated_taste import with_stated_taste


def relevance(context: Context, user: int) -> Scorer:
    """The default scorer, or before the first model what everyone likes."""
    if not context.served:
        return well_liked(context.items)
    return with_stated_taste(context, user, Relevance(context, user))


class Relevance(BatchScorer):
    """One user's part in a batch of the ListScorer: a shortlist by relevance, and the rest by affinity."""

    least_score = 0.0

    def __init__(self, context: Context, user: int) -> None:
        assert context.items.scorer
        self.scorer = context.items.scorer
        self.searched = self.scorer
        self.history = context.net_history(user)
        self._context = context
        self._user = user

    @property
    def basis(self) -> Basis:
        """Whether the model has the user as they are now, and if not, whether it knows any of their items."""
        if self._context.user_rows.item(self._user) != ABSENT:
            return "model"
        return "fold_in" if self._context.items.are_placed(self.history.items).any() else "popular"

    def factors(self) -> NDArray[np.float32]:
        """The user's factors in the rating model."""
        factors, rows = self._context.user_factors()
        own: NDArray[np.float32] = factors[rows.item(self._user)]
        return own

    @classmethod
    def search_for(cls, scorers: Sequence[Self], wanted: Sequence[Wanted]) -> Search:
        """The search for these users' shortlists."""
        return _ShortlistSearch(scorers, wanted)

    def attribute(self, positions: Positions) -> Attribution:
        """The shares of the affinity."""
        items = self._context.items
        affinity = self.scorer.model.affinity
        profile, history = self.scorer.read(self.history)
        in_blends = history._replace(boosts=boosts_in_blends(history, len(affinity.scales)))

        fitted = items.content_shares.take(positions) <= 0.5
        table = np.empty((len(positions), 1 + len(history.rows)))
        table[fitted] = items.vectors(positions[fitted], partial(_with_shares, affinity, history))
        table[~fitted] = items.vectors(positions[~fitted], partial(_with_shares, affinity, in_blends))
        trends, shares = self.scorer.live_shares(self.history, np.ascontiguousarray(positions, np.int32))
        affinities = table[:, 0] + trends + shares.sum(axis=1)
        np.add.at(shares.T, history.origins, table[:, 1:].T)
        return Attribution(affinities, profile.items, shares)


def _with_shares(affinity: Affinity, history: HistoryItems, rows: NDArray[np.int32]) -> Scores:
    """For each row: its affinity, and then the share in that of each of the user's rows."""
    return np.column_stack([affinity.at(history, rows), affinity.shares(history, rows)])


class _ShortlistSearch:
    """Finds the candidates of several users who share a model and a catalogue."""

    def __init__(self, users: Sequence[Relevance], wanted: Sequence[Wanted]) -> None:
        self.work = WORK_PER_USER * len(users)
        self._users = users
        self._scorer = users[0].scorer
        histories = Histories.of([user.history for user in users])
        eligible = np.array([each.eligible for each in wanted])
        factors = np.array([user.factors() for user in users]) if self._scorer.liking else None
        depth = max(each.at_least for each in wanted)
        self._search = self._scorer.search(Asks(histories, eligible, factors), depth)

    def run(self) -> None:
        self._search.run()

    def scorers(self) -> list[Scored]:
        items, scores, lengths = self._scorer.rank(self._search)
        return [
            Scored(user, Candidates(items[row, :length], scores[row, :length]))
            for row, (user, length) in enumerate(zip(self._users, lengths.tolist(), strict=True))
        ]


class Again:
    """The items that a user has taken up and kept, by relevance. Before the first model, by how often."""

    least_score = 0.0

    def __init__(self, context: Context, user: int) -> None:
        history = context.net_history(user)
        taken = history.items[is_bought_or_rated(history.types)]
        hated_below = context.served.model.lists.normalizer.hated_below if context.served else -np.inf
        self._own = np.zeros(len(context.items.rows), bool)
        self._own[taken] = True
        self._own[history.items[is_hated(history.values, history.types, hated_below)]] = False

        self._counts = np.bincount(taken, minlength=len(self._own)).astype(np.float32)
        self._scorer: Scorer = Relevance(context, user) if context.served else Linear(self._counts)
        buying_again = context.served.model.lists.buying_again if context.served else None
        self._trust = 1.0 if buying_again is None else buying_again
        self.basis = self._scorer.basis

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Those of the eligible items that are the user's own. Where few people have ever come back to an
        item, the ranker has not learnt of it, and does little more than break ties in the user's own
        counts."""
        own = eligible & self._own
        if self._trust == 1:
            return self._scorer.candidates(own, count)
        positions, scores = self._scorer.candidates(own, max(int(np.count_nonzero(own)), 1))
        by_count = self._counts[positions] + scores / (1 + scores)
        return Candidates(positions, scores**self._trust * by_count ** (1 - self._trust))

    def attribute(self, positions: Positions) -> Attribution:
        """The shares of the affinity."""
        return self._scorer.attribute(positions)
