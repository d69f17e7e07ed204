"""The one path to every list of items: users, guests, groups and charts, under any filters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NotRequired

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from app.model.index import ABSENT
from app.serving.catalogue import NO_KEYS
from app.serving.explanations import Reason, explain
from app.serving.filters import ItemFilter
from app.serving.histories import Basis, Histories, SentRating, read_histories
from app.serving.scoring import CHARTS, Audience, Chart, Places, RankBy, Scores, Strategy
from app.serving.snapshot import Snapshot

_MOST_PERSONAL_FIRST = ("fold_in", "model", "mean", "popular")


@dataclass(slots=True)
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
    limit: int = 10
    shown: NDArray[np.int32] = field(default_factory=lambda: NO_KEYS)
    """The keys on earlier pages."""


@dataclass(frozen=True)
class MemberRating:
    user: str | None
    rating: float | None
    """The member's own rating where they gave one, else the predicted one."""
    observed: float | None
    basis: Basis


class ListedItem(TypedDict):
    item: str
    title: str | None
    score: float
    predicted_rating: float | None
    """Null for events. For a group, the members' ratings combined by the strategy."""
    affinity: NotRequired[float]
    """With `explain`: what the shares in `because` and the `remainder` sum to."""
    because: NotRequired[list[Reason]]
    remainder: NotRequired[float]
    members: NotRequired[list[MemberRating]]
    """For a group."""


@dataclass
class Ranking:
    items: list[ListedItem]
    keys: NDArray[np.int32]
    basis: Basis
    more: bool


def rank(snapshot: Snapshot, query: ListQuery) -> Ranking:
    if query.rank_by in ("rating", "top_rated"):
        snapshot.require_ratings()
    shelf = snapshot.shelf
    histories = read_histories(snapshot, query.users, query.sent, exact=query.strategy is not None)
    audience = Audience(snapshot, histories, query.rank_by, query.strategy)
    eligible = shelf.eligible(query.only, query.shown)
    for member in () if query.include_rated else range(len(query.users)):
        eligible.put(histories.rated_places(snapshot, member), False)

    best = audience.best(eligible, query.limit)
    places, ratings = best.places, best.ratings
    keys, names, titles = shelf.places.keys.take(places), shelf.catalogue.names, shelf.catalogue.titles
    predicted = [None] * len(keys) if ratings is None else audience.combine(ratings).tolist()
    listed: list[ListedItem] = [
        {"item": names[key], "title": titles[key], "score": score, "predicted_rating": rating}
        for key, score, rating in zip(keys.tolist(), best.scores.tolist(), predicted, strict=True)
    ]
    if query.explain:
        for entry, why in zip(listed, explain(shelf, audience.appeals(), places), strict=True):
            entry["affinity"], entry["because"], entry["remainder"] = why
    if query.strategy:
        _add_members(snapshot, query, histories, places, ratings, listed)
    return Ranking(
        listed, keys, _basis(query, histories, audience), more=bool(np.count_nonzero(eligible) > len(keys))
    )


def _add_members(
    snapshot: Snapshot,
    query: ListQuery,
    histories: Histories,
    places: Places,
    ratings: list[Scores] | None,
    listed: list[ListedItem],
) -> None:
    given = {(member, key): rating for member, key, rating in histories.entries.tolist()}
    bases = histories.bases("popular" if ratings is None else "mean")
    for position, (place, entry) in enumerate(zip(places.tolist(), listed, strict=True)):
        key = snapshot.shelf.places.keys.item(place)
        unseen = ratings is not None and snapshot.shelf.rows[place] == ABSENT
        entry["members"] = [
            MemberRating(
                user=user,
                rating=None if ratings is None else float(ratings[member][position]),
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
            basis if len(a.sources) else "popular" for basis, a in zip(bases, audience.appeals(), strict=True)
        ]
    return bases[0] if len(bases) == 1 else min(bases, key=_MOST_PERSONAL_FIRST.index)
