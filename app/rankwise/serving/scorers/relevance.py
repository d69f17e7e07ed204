"""The default scorer of a user's list, and the same among the user's own items."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_bought_or_rated, is_hated
from rankwise.data.interactions import ABSENT, Histories
from rankwise.models.lists.affinity import Affinity, HistoryItems
from rankwise.models.lists.cold_items import boosts_in_blends
from rankwise.models.lists.scorer import Asks, ListScorer, Search
from rankwise.serving.context import Basis, Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import Attribution, Candidates, Linear, Scorer, Scores
from rankwise.serving.scorers.charts import well_liked
from rankwise.serving.scorers.stated_taste import with_stated_taste


def relevance(context: Context, user: int) -> Scorer:
    """The default scorer, or before the first model what everyone likes."""
    if not context.served:
        return well_liked(context.items)
    return with_stated_taste(context, user, Relevance(context, user))


class Relevance:
    """One user's part in a batch of the ListScorer."""

    least_score = 0.0

    def __init__(self, context: Context, user: int) -> None:
        assert context.items.scorer
        self.scorer = context.items.scorer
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

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """The shortlist by relevance, and below it the rest by affinity."""
        together = Together([Wanted(self, eligible, count)])
        together.search()
        return together.candidates()[0]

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


class Wanted(NamedTuple):
    """A call of `Relevance.candidates` that is yet to be made."""

    user: Relevance
    eligible: NDArray[np.bool_]
    at_least: int


class Together:
    """Finds the candidates of several users, in one batch for all who share a model and a catalogue."""

    def __init__(self, wanted: Sequence[Wanted]) -> None:
        self._count = len(wanted)
        self._members: dict[ListScorer, list[int]] = defaultdict(list)
        for at, each in enumerate(wanted):
            self._members[each.user.scorer].append(at)
        self._searches = {
            scorer: _search(scorer, [wanted[at] for at in members])
            for scorer, members in self._members.items()
        }

    def search(self) -> None:
        """The long step, which needs no GIL."""
        for search in self._searches.values():
            search.run()

    def candidates(self) -> list[Candidates]:
        """Those of each user, once `search` has run."""
        found: dict[int, Candidates] = {}
        for scorer, search in self._searches.items():
            items, scores, lengths = scorer.rank(search)
            for row, length in enumerate(lengths.tolist()):
                found[self._members[scorer][row]] = Candidates(items[row, :length], scores[row, :length])
        return [found[at] for at in range(self._count)]


def _search(scorer: ListScorer, batch: Sequence[Wanted]) -> Search:
    histories = Histories.of([each.user.history for each in batch])
    eligible = np.array([each.eligible for each in batch])
    factors = np.array([each.user.factors() for each in batch]) if scorer.liking else None
    return scorer.search(Asks(histories, eligible, factors), max(each.at_least for each in batch))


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
