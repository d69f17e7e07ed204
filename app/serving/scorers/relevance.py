"""The default scorer of a user's list, and the same among the user's own items."""

from functools import cached_property, partial

import numpy as np
import scipy
from numpy.typing import NDArray

from app.data.events import standing
from app.data.interactions import ABSENT, Type
from app.models.affinity import Affinity, strongest
from app.models.content.affinity import spread, toward_cold
from app.models.content.blends import Blends
from app.models.relevance import SHORTLIST, SOFTNESS, below_shortlist
from app.models.sources import Sources
from app.serving.context import Basis, Context
from app.serving.items import Positions
from app.serving.scorers import Attribution, Candidates, Linear, Scorer, Scores
from app.serving.scorers.charts import well_liked

# Up to this length, a pruned search costs less than scoring every item.
SHORT_LIST = 300
# The fitted items that a shortlist needs for its cold ones to be placed among them.
MIN_PEERS = 10


def relevance(context: Context, user: int) -> Scorer:
    """The default scorer, or before the first model what everyone likes."""
    return Relevance(context, user) if context.served else well_liked(context.items)


class Relevance:
    """The default: a shortlist by affinity, put in order by the ranker."""

    floor = 0.0

    def __init__(self, context: Context, user: int) -> None:
        self._context, self._user, self._model = context, user, context.require_model().model
        self._items, lists = context.listed, self._model.lists
        activity = context.activity(user, with_cold=self._items.blends is not None)
        self._affinity, self._sources = lists.affinity, lists.sources(activity)
        self._own = self._sources.items
        self._origins: scipy.sparse.csr_array | None = None
        known = len(activity.items)
        if (blends := self._items.blends) and (cold := self._items.rows.take(activity.items) == ABSENT).any():
            self._spread_cold_sources(blends)
            known = len(self._sources.items) or not cold.all()
        fitted = context.user_rows.item(user) != ABSENT
        self.basis: Basis = "model" if fitted else "fold_in" if known else "popular"

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """The shortlist by relevance, and below it the rest by affinity."""
        positions, affinities = self._strongest(eligible, max(count, SHORTLIST))
        shortlist, leading = positions[:SHORTLIST], affinities[:SHORTLIST]
        if len(self._items.cold) and (cold := self._items.rows.take(shortlist) == ABSENT).any():
            scores, known = np.empty(len(shortlist)), leading[~cold]
            scores[~cold] = ranked = self._scores(shortlist[~cold], known)
            scores[cold] = self._cold_scores(shortlist[cold], leading[cold], (known, ranked))
            unknown = cold & (leading == 0)
            scores[unknown] = 0.999 * scores.min(initial=1, where=~unknown)
        else:
            scores = self._scores(shortlist, leading)
        if len(positions) > SHORTLIST:
            rest = below_shortlist(affinities[SHORTLIST:], affinities[SHORTLIST - 1], scores.min())
            scores = np.append(scores, rest)
        return Candidates(positions, scores)

    def attribute(self, positions: Positions) -> Attribution:
        """The shares of the affinity."""
        cold, table = self._items.rows.take(positions) == ABSENT, []
        for (affinity, sources), own in ((self._affinity, self._sources), ~cold), (self._toward_cold, cold):
            table.append(self._items.vectors(positions[own], partial(_with_shares, affinity, sources)))
        found = np.empty((len(positions), 1 + len(self._sources.items)))
        found[~cold], found[cold] = table
        shares = found[:, 1:] if self._origins is None else found[:, 1:] @ self._origins
        return Attribution(found[:, 0], self._own, shares)

    def _spread_cold_sources(self, blends: Blends) -> None:
        """Put each cold source's neighbours in its place. A hated cold item is passed over."""
        items, hated = self._items, self._sources.hated
        cold = items.rows.take(self._own) == ABSENT
        sources = self._sources._replace(hated=hated[items.rows.take(hated) != ABSENT])
        self._affinity, self._sources, self._origins = spread(
            self._affinity, sources, cold, blends, items.cold.searchsorted(self._own[cold])
        )

    def _scores(self, rows: NDArray[np.int32], affinities: Scores) -> NDArray[np.float64]:
        lists, threshold = self._model.lists, self._model.popularity.like_threshold
        if self._model.ratings and threshold is not None:
            ratings, spreads = self._context.moments(self._user, rows)
            assert spreads is not None
            chances = self._model.ratings.imputer.chance_from(ratings, spreads, threshold)
        else:
            chances = np.ones(len(rows))
        return lists.scores(self._sources, rows, np.asarray(affinities, np.float32), chances)

    def _cold_scores(self, positions: Positions, affinities: Scores, peers: tuple[Scores, Scores]) -> Scores:
        """The ranker knows nothing of cold items. Each gets the score that is as high among some fitted
        `peers` as its affinity is. Those are their affinities, best first, and their scores."""
        known, scores = peers if len(peers[0]) >= MIN_PEERS else self._unfiltered
        logs = np.arcsinh(affinities / SOFTNESS, dtype=np.float64)
        if len(known):
            steps = np.arcsinh(known[::-1] / SOFTNESS)
            logs += np.interp(logs, steps, np.log(np.sort(scores) + np.finfo(float).tiny) - steps)
        if len(self._sources.hated):
            penalties = partial(self._model.lists.penalties, self._sources)
            logs -= self._items.vectors(positions, lambda rows: penalties(rows)[:, None])[:, 0]
        return np.asarray(np.exp(logs))

    @cached_property
    def _unfiltered(self) -> tuple[Scores, Scores]:
        """The affinities and scores of a shortlist from all the fitted items that are new to the user."""
        others = self._items.rows != ABSENT
        others[self._sources.items] = others[self._sources.hated] = False
        rows, affinities = strongest(self._affinity, self._sources, others, SHORTLIST)
        return affinities, self._scores(rows, affinities)

    @cached_property
    def _toward_cold(self) -> tuple[Affinity, Sources]:
        return toward_cold(self._affinity, self._sources)

    def _strongest(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """The `count` eligible items of highest affinity, best first. A short list is a pruned search."""
        items = self._items
        warm = eligible & (items.rows != ABSENT) if items.has_cold_rows else eligible
        if count <= SHORT_LIST:
            found, scores = strongest(self._affinity, self._sources, warm, count)
            if not len(items.cold):
                return Candidates(found, scores)
        else:
            found = np.flatnonzero(warm[: len(self._affinity.scales)]).astype(np.int32)
            scores = self._affinity.at(self._sources, found)
        if len(items.cold):
            blended = items.cold_affinities(*self._toward_cold)
            rivals = np.flatnonzero(blended > (scores.min() if len(found) >= count else -np.inf))
            rivals = rivals[eligible.take(items.cold.take(rivals))]
            found, scores = np.append(found, items.cold[rivals]), np.append(scores, blended[rivals])
        order = np.argsort(-scores, kind="stable")[:count]
        return Candidates(found[order], scores[order])


def _with_shares(affinity: Affinity, sources: Sources, rows: NDArray[np.int32]) -> Scores:
    """For each row: its affinity, and then each source's share of that."""
    return np.column_stack([affinity.at(sources, rows), affinity.shares(sources, rows)])


class Again:
    """The items that a user has taken up and kept, by relevance. Before the first model, by how often."""

    floor = 0.0

    def __init__(self, context: Context, user: int) -> None:
        own, self._own = standing(context.rated(user)), np.zeros(len(context.items.rows), bool)
        kept = own.where(own.types <= Type.PURCHASE)
        self._own[kept.items] = True
        hated_below = context.served.model.lists.normalizer.hated_below if context.served else -np.inf
        self._own[
            own.items[(own.types == Type.DISLIKE) | ((own.types == Type.RATING) & (own.values < hated_below))]
        ] = False
        counts = np.bincount(kept.items, minlength=len(self._own)).astype(np.float32)
        self._scorer: Scorer = Relevance(context, user) if context.served else Linear(counts)
        self.basis = self._scorer.basis

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Those of the eligible items that are the user's own."""
        return self._scorer.candidates(eligible & self._own, count)

    def attribute(self, positions: Positions) -> Attribution:
        """The shares of the affinity."""
        return self._scorer.attribute(positions)
