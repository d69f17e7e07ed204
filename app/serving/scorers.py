"""Scorers: each is one way to order the items for a list. To add one, see docs/architecture.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app.data.events import standing
from app.data.interactions import ABSENT, Index, Type
from app.linalg.svd import reciprocals
from app.models.affinity import Affinity, strongest
from app.models.content.affinity import spread, toward_cold
from app.models.content.blends import Blends
from app.models.neighbors import CosineSearch, design_values
from app.models.popularity import TRUSTED_SUPPORT, default_min_support, liked
from app.models.relevance import SHORTLIST, SOFTNESS, below_shortlist
from app.models.sources import Sources
from app.serving.catalogue import NO_KEYS
from app.serving.context import Basis, Context
from app.serving.items import ItemIndex, Positions
from app.serving.ranks import neighbor_rank

RankBy = Literal["relevance", "rating", "similar_users", "similar_items"]
Strategy = Literal["average", "least_misery"]
Scores = NDArray[np.floating]

NEIGHBORS_ASKED = 50
# Up to this length, a pruned search costs less than scoring every item.
SHORT_LIST = 300
# The fitted items that a shortlist needs for its cold ones to be placed among them.
MIN_PEERS = 10


class Candidates(NamedTuple):
    """Items with their scores, in any order."""

    positions: Positions
    scores: Scores


class Attribution(NamedTuple):
    """Why some items score as they do: a linear score of each, and the part in it of each of `sources`."""

    affinities: Scores
    sources: Positions
    shares: Scores
    """(items, sources). What a row lacks of its affinity is not personal."""


class Scorer(Protocol):
    """What the list pipeline asks of a kind of list. A scorer does no I/O."""

    @property
    def basis(self) -> Basis:
        """What the scores rest on."""

    @property
    def floor(self) -> float:
        """0, or the lowest that a score can be if that is less."""

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Eligible items that include the best `count`. An item's score does not depend on `count`."""

    def attribute(self, positions: Positions) -> Attribution:
        """The reasons for a few items."""


@dataclass
class Linear:
    """A score for every item, which may be a sum over the user's own items."""

    scores: Scores
    basis: Basis = "popular"
    sources: Positions = field(default_factory=lambda: NO_KEYS)
    shares: Callable[[Positions], Scores] = lambda positions: np.zeros((len(positions), 0))

    @property
    def floor(self) -> float:
        """The lowest score, or 0."""
        return float(self.scores.min(initial=0))

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Every eligible item."""
        positions = np.flatnonzero(eligible).astype(np.int32)
        return Candidates(positions, self.scores.take(positions))

    def attribute(self, positions: Positions) -> Attribution:
        """Each source's term of the sum."""
        return Attribution(self.scores[positions], self.sources, self.shares(positions))


def popular(context: Context) -> Linear:
    """The number of raters."""
    return Linear(context.items.padded(context.items.popularity.support).astype(np.float32))


def trending(context: Context, days: float | None = None) -> Linear:
    """The users who took the item up lately, fading with age, or exactly those of the last `days`."""
    served = context.served
    if days is not None:
        return Linear(context.items.padded(context.require_model().users_within(days)).astype(np.float32))
    return (
        Linear(context.items.padded(served.model.chart.scores))
        if served and served.model.chart
        else popular(context)
    )


def top_rated(context: Context) -> Linear:
    """The mean rating, shrunk so that a few votes cannot win."""
    context.require_ratings()
    usual = context.items.popularity
    assured = usual.assured_means()
    return Linear(np.append(assured, assured.min(initial=usual.mean))[context.items.rows].astype(np.float32))


def well_liked(items: ItemIndex) -> Linear:
    """For a user of whom nothing is known: how many like the item, discounted by how many do not."""
    likes = items.popularity.likes**2 / np.maximum(items.popularity.support, 1)
    return Linear(items.blended((likes / max(likes.max(initial=0), 1)).astype(np.float32)))


def similar_items(context: Context, user: int) -> Linear:
    """The mean cosine to the items that the user liked, discounted where few have rated the item."""
    items, values = context.history(user).totals()
    sources = items[liked(values, context.items.popularity.like_threshold)]
    if not len(sources):
        return well_liked(context.items)
    model = context.require_model().model
    vectors = model.space.item_vectors[:, : neighbor_rank(model, context.dataset.settings, "items", None)]
    units = reciprocals(np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)))
    weights = units * model.popularity.support / (model.popularity.support + TRUSTED_SUPPORT)
    queries = (vectors[sources] * units[sources, None] / len(sources)).astype(np.float32)
    scores = (weights * (vectors @ queries.sum(axis=0))).astype(np.float32)
    return _personal(
        context, user, scores, sources, lambda rows: weights[rows, None] * (vectors[rows] @ queries.T)
    )


def similar_users(context: Context, user: int) -> Linear:
    """The share of the nearest users who liked the item, each weighted by their cosine."""
    items, values = context.history(user).totals()
    if not len(items):
        return well_liked(context.items)
    served = context.require_model()
    model, nearest = served.model, Nearest.to_user(context, user, None)
    eligible = other_users(context, user, default_min_support(served.user_support))
    rows, cosines = nearest.candidates(eligible, NEIGHBORS_ASKED)
    if not len(rows := rows[cosines > 0]):
        return well_liked(context.items)
    # A cosine is linear in the user's own row, which gives each of their items its exact part in it.
    rank, design = nearest.search.rank, design_values(values, events=context.dataset.events)
    others = model.space.user_vectors[rows, :rank].astype(np.float64)
    own = model.space.item_vectors[items, :rank] * reciprocals(model.space.values[:rank])
    parts = (others / np.linalg.norm(others, axis=1, keepdims=True)) @ (own.T * design)
    parts /= parts.sum()
    theirs = served.table(rows)
    likes = liked(theirs.values, model.popularity.like_threshold) & context.plausible(theirs.values)
    likers, columns = theirs.entry_rows()[likes], theirs.columns[likes]
    votes = csr_array((np.ones(len(columns)), (columns, likers)), shape=(theirs.width, len(rows)))
    scores = (votes @ parts.sum(axis=1)).astype(np.float32)
    return _personal(context, user, scores, items, lambda targets: votes[targets] @ parts)


def _personal(
    context: Context,
    user: int,
    by_row: NDArray[np.float32],
    sources: Positions,
    shares: Callable[[NDArray[np.int32]], Scores],
) -> Linear:
    """Scores and shares of the model's items, extended to the cold ones."""
    items = context.items
    return Linear(
        items.blended(by_row), context.basis(user, "popular"), sources, partial(items.vectors, of_rows=shares)
    )


class Relevance:
    """The default: a shortlist by affinity, put in order by the ranker."""

    floor = 0.0

    def __init__(self, context: Context, user: int) -> None:
        self._context, self._user, self._model = context, user, context.require_model().model
        self._items, lists = context.listed, self._model.lists
        activity = context.activity(user, with_cold=self._items.blends is not None)
        self._affinity, self._sources = lists.affinity, lists.sources(activity)
        self._own = self._sources.items
        self._origins: csr_array | None = None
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


def relevance(context: Context, user: int) -> Scorer:
    """The default scorer, or before the first model what everyone likes."""
    return Relevance(context, user) if context.served else well_liked(context.items)


class Rating:
    """The predicted rating. In a group, a member's own rating comes first."""

    def __init__(self, context: Context, user: int, *, own_first: bool = False) -> None:
        context.require_ratings()
        self._context, self._user, self._own_first = context, user, own_first
        self.basis, lowest = context.basis(user, "mean"), context.bounds[0]
        self.floor = min(lowest if np.isfinite(lowest) else context.items.popularity.lowest, 0.0)

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Every eligible item."""
        positions = np.flatnonzero(eligible).astype(np.int32)
        return Candidates(
            positions, shown_ratings(self._context, self._user, positions, own_first=self._own_first)
        )

    def attribute(self, positions: Positions) -> Attribution:
        """The shares of the affinity, since a rating is no sum over the user's items."""
        return relevance(self._context, self._user).attribute(positions)


def shown_ratings(
    context: Context, user: int, positions: Positions, *, own_first: bool
) -> NDArray[np.float64]:
    """A user's predicted ratings, clipped as answers are, or with `own_first` their own where they gave
    one."""
    lowest, highest = context.bounds
    ratings = np.minimum(np.maximum(context.moments(user, positions)[0], lowest), highest)
    if own_first:
        own = context.entries[context.entries["user"] == user]
        at = Index.of(context.items.positions.keys[positions]).rows(own["item"])
        ratings[at[at != ABSENT]] = own["value"][at != ABSENT]
    return ratings


class Group:
    """The members' scores, combined by a strategy."""

    def __init__(self, members: Sequence[Scorer], strategy: Strategy, width: int, *, rescale: bool) -> None:
        """With `rescale`, each member's best score becomes 1, so that a long history outvotes no short
        one."""
        self._members, self._strategy = members, strategy
        self.basis: Basis = min(
            (member.basis for member in members), key=("fold_in", "model", "mean", "popular").index
        )
        tops = (
            member.candidates(np.ones(width, bool), 1).scores.max(initial=0) if rescale else 1
            for member in members
        )
        self._units = [float(top) or 1.0 for top in tops]
        self.floor = min(member.floor / unit for member, unit in zip(members, self._units, strict=True))

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Every eligible item."""
        positions, table = np.flatnonzero(eligible).astype(np.int32), []
        for member, unit in zip(self._members, self._units, strict=True):
            found, scores = member.candidates(eligible, len(eligible)), np.zeros(len(eligible))
            scores[found.positions] = found.scores / unit
            table.append(scores[positions])
        return Candidates(positions, combined(table, self._strategy))

    def attribute(self, positions: Positions) -> Attribution:
        """The mean of the members' reasons."""
        parts = [member.attribute(positions) for member in self._members]
        sources = np.unique(np.concatenate([part.sources for part in parts]))
        affinities, shares = np.zeros(len(positions)), np.zeros((len(positions), len(sources)))
        for part, unit in zip(parts, self._units, strict=True):
            affinities += part.affinities / (unit * len(parts))
            shares[:, sources.searchsorted(part.sources)] += part.shares / (unit * len(parts))
        return Attribution(affinities, sources, shares)


def combined(per_member: Sequence[NDArray[Any]], strategy: Strategy) -> NDArray[np.float64]:
    """The members' mean, or for `least_misery` the unhappiest member's value."""
    return np.asarray((np.min if strategy == "least_misery" else np.mean)(per_member, axis=0))


@dataclass
class Nearest:
    """The cosine to a vector, among users or among items. A zero vector is nobody's neighbour."""

    search: CosineSearch
    vector: NDArray[np.float32]
    basis: Basis = "model"
    floor: float = -1.0

    @classmethod
    def to_user(cls, context: Context, user: int, rank: int | None) -> "Nearest":
        """The search for the users like one of the context's, whose positions are the model's rows."""
        served, (items, values) = context.require_model(), context.history(user).totals()
        design = design_values(values, events=context.dataset.events)
        search = served.search("users", neighbor_rank(served.model, context.dataset.settings, "users", rank))
        return cls(search, served.model.space.project_user(items, design))

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """The nearest `count`, by exact search."""
        return Candidates(*self.search.nearest(self.vector, eligible[: len(self.search.vectors)], count))

    def attribute(self, positions: Positions) -> Attribution:
        """None: a cosine is not personal."""
        return Attribution(np.zeros(len(positions)), NO_KEYS, np.zeros((len(positions), 0)))


def other_users(context: Context, user: int, min_support: int) -> NDArray[np.bool_]:
    """Which of the model's users may be a neighbour of one of the context's."""
    served = context.require_model()
    eligible = served.user_support >= min_support
    passed = served.model.data.users.rows(np.append(context.removed_users, context.user_keys[user]))
    eligible[passed[(passed != ABSENT) & (passed < len(eligible))]] = False
    return eligible


PERSONAL: dict[RankBy, Callable[[Context, int], Scorer]] = {
    "relevance": relevance,
    "rating": Rating,
    "similar_users": similar_users,
    "similar_items": similar_items,
}


def for_group(context: Context, rank_by: RankBy, strategy: Strategy) -> Group:
    """The scorer of a list for all the context's users together."""
    scorer = partial(Rating, own_first=True) if rank_by == "rating" else PERSONAL[rank_by]
    members = [scorer(context, user) for user in range(len(context.user_keys))]
    return Group(members, strategy, len(context.items.rows), rescale=rank_by != "rating")
