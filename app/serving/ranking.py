"""The one path to every list of items: users, guests, groups and charts, under any filters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT
from app.model.lists.leaders import eligible_leaders
from app.serving.catalogue import NO_KEYS
from app.serving.explanations import Reason, explain
from app.serving.filters import ItemFilter
from app.serving.histories import Basis, Histories, SentRating, read_histories
from app.serving.scoring import CHARTS, Audience, Chart, Keys, RankBy, Scores, Strategy
from app.serving.shelf import Shelf
from app.serving.snapshot import Snapshot

# How many items to score, beyond two for each one asked, before seeing who else could still win.
FIRST_ROUND = 30


@dataclass
class ListQuery:
    users: Sequence[str | None] = (None,)
    """None is a guest."""
    sent: Sequence[SentRating] = ()
    """The last user's ratings that come with the request."""
    strategy: Strategy | None = None
    """Set for a group."""
    rank_by: RankBy | Chart = "relevance"
    only: ItemFilter = field(default_factory=ItemFilter)
    include_rated: bool = False
    explain: bool = False
    floor: int = 1
    """The ratings that one of a user's items needs, to steer the list."""
    limit: int = 10
    shown: Keys = field(default_factory=lambda: NO_KEYS)
    """The keys on earlier pages."""


@dataclass(frozen=True)
class MemberRating:
    user: str | None
    rating: float | None
    """The member's own rating where they gave one, else the predicted one."""
    observed: float | None
    basis: Basis


@dataclass
class ListedItem:
    item: str
    title: str | None
    score: float
    predicted_rating: float | None
    """Null for events. For a group, the members' ratings combined by the strategy."""
    affinity: float | None = None
    """With `explain`: what the shares in `because` and the `remainder` sum to."""
    because: list[Reason] | None = None
    remainder: float | None = None
    members: list[MemberRating] | None = None


@dataclass
class Ranking:
    items: list[ListedItem]
    keys: Keys
    basis: Basis
    more: bool


def rank(snapshot: Snapshot, query: ListQuery) -> Ranking:
    if query.rank_by in ("rating", "top_rated"):
        snapshot.require_ratings()
    catalogue = snapshot.catalogue
    histories = read_histories(snapshot, query.users, query.sent, exact=query.strategy is not None)
    audience = Audience(snapshot, histories, query.rank_by, query.strategy, query.floor)
    eligible = query.only.eligible(catalogue)
    catalogue.clear(eligible, query.shown)
    for member in () if query.include_rated else range(len(query.users)):
        catalogue.clear(eligible, histories.rated_keys(snapshot, member))
    keys, scores, ratings = _best(eligible, audience, snapshot.shelf, query.limit)
    predicted = [None] * len(keys) if ratings is None else audience.combine(ratings).tolist()
    listed = [
        ListedItem(catalogue.names[key], catalogue.titles[key], score, rating)
        for key, score, rating in zip(keys.tolist(), scores.tolist(), predicted, strict=True)
    ]
    if query.explain:
        for entry, why in zip(listed, explain(snapshot.shelf, audience.appeals, keys), strict=True):
            entry.affinity, entry.because, entry.remainder = why.affinity, why.because, why.remainder
    if query.strategy:
        _add_members(snapshot, query, histories, keys, ratings, listed)
    return Ranking(
        listed, keys, _basis(query, histories, audience), more=int(np.count_nonzero(eligible)) > len(keys)
    )


def _best(
    eligible: NDArray[np.bool_], audience: Audience, shelf: Shelf, limit: int
) -> tuple[Keys, Scores, Scores | None]:
    """Exactly the top `limit`: keys, scores and ratings per member. The last tie-break is name order."""

    def in_order(keys: Keys) -> tuple[Keys, Scores, Scores | None]:
        scores, tie_breaks, ratings = audience.assess(keys)
        order = np.lexsort((keys, shelf.rows[keys].view(np.uint32), -tie_breaks, -scores))[:limit]
        return keys[order], scores[order], None if ratings is None else ratings[:, order]

    ceilings, count = audience.ceilings, 2 * limit + FIRST_ROUND
    first = eligible_leaders(ceilings, eligible, count)
    keys, scores, ratings = in_order(first)
    if len(first) < count or ceilings[first[-1]] < scores[-1]:
        return keys, scores, ratings
    return in_order((eligible & (ceilings >= scores[-1])).nonzero()[0].astype(np.int32))


def _add_members(
    snapshot: Snapshot,
    query: ListQuery,
    histories: Histories,
    keys: Keys,
    ratings: Scores | None,
    listed: list[ListedItem],
) -> None:
    given = {(member, key): rating for member, key, rating in histories.entries.tolist()}
    bases = histories.bases("popular" if ratings is None else "mean")
    for place, (key, entry) in enumerate(zip(keys.tolist(), listed, strict=True)):
        unseen = ratings is not None and snapshot.shelf.rows[key] == ABSENT
        entry.members = [
            MemberRating(
                user=user,
                rating=None if ratings is None else float(ratings[member, place]),
                observed=given.get((member, key)),
                basis="mean" if unseen else bases[member],
            )
            for member, user in enumerate(query.users)
        ]


def _basis(query: ListQuery, histories: Histories, audience: Audience) -> Basis:
    """The most personal basis among the members."""
    if query.rank_by in CHARTS:
        return "popular"
    bases = histories.bases("mean" if query.rank_by == "rating" else "popular")
    if query.rank_by in ("similar_users", "similar_items"):
        bases = [
            basis if len(a.sources) else "popular" for basis, a in zip(bases, audience.appeals, strict=True)
        ]
    return min(bases, key=("fold_in", "model", "mean", "popular").index)
