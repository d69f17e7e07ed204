"""The one path to every list of items: users, guests, groups and charts, under any filters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT
from app.serving.catalogue import NO_KEYS
from app.serving.explanations import Reason, explain
from app.serving.filters import ItemFilter
from app.serving.histories import Basis, Histories, SentRating, read_histories
from app.serving.scoring import Audience, Chart, Keys, RankBy, Scores, Strategy
from app.serving.shelf import Shelf
from app.serving.snapshot import Snapshot

# How many items to score, beyond four for each one asked, before seeing who else could still win.
FIRST_ROUND = 100


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Ranking:
    items: list[ListedItem]
    keys: Keys
    basis: Basis
    more: bool


def rank(snapshot: Snapshot, query: ListQuery) -> Ranking:
    if query.rank_by in ("rating", "top_rated"):
        snapshot.require_ratings()
    catalogue, rated = snapshot.catalogue, not snapshot.dataset.settings.events
    histories = read_histories(snapshot, query.users, query.sent, exact=query.strategy is not None)
    audience = Audience(snapshot, histories, query.rank_by, query.strategy)
    own = [] if query.include_rated else [histories.rated_keys(snapshot, n) for n in range(len(query.users))]
    eligible = query.only.eligible(catalogue) & ~catalogue.mask(np.concatenate([query.shown, *own]))
    candidates = np.flatnonzero(eligible).astype(np.int32)
    keys, scores = _best(candidates, audience, snapshot.shelf, query.limit)

    ratings = audience.member_ratings(keys) if rated else None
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
    return Ranking(listed, keys, _basis(query, histories, audience), more=len(candidates) > len(keys))


def _best(keys: Keys, audience: Audience, shelf: Shelf, limit: int) -> tuple[Keys, Scores]:
    """Exactly the top `limit` by score, then by predicted rating, then by row, which is name order."""
    scoring = audience.scoring()
    ceilings = scoring.ceilings[keys]
    first = keys[ceilings >= _nth_largest(ceilings, 4 * limit + FIRST_ROUND)]
    scores = scoring.score(first)
    contenders = keys[ceilings >= _nth_largest(scores, limit)]
    keys, scores = (
        (first, scores) if len(contenders) <= len(first) else (contenders, scoring.score(contenders))
    )
    top = scores >= _nth_largest(scores, limit)
    keys, scores = keys[top], scores[top]
    order = np.lexsort((keys, shelf.rows[keys].astype(np.uint32), -audience.tie_breaks(keys), -scores))[
        :limit
    ]
    return keys[order], scores[order]


def _nth_largest(values: NDArray[np.floating], n: int) -> np.floating:
    return np.partition(values, -n)[-n] if len(values) >= n else np.float64(-np.inf)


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
    if query.rank_by in ("popular", "top_rated"):
        return "popular"
    bases = histories.bases("mean")
    if query.rank_by != "rating":
        bases = [
            basis if len(a.sources) else "popular" for basis, a in zip(bases, audience.appeals, strict=True)
        ]
    return min(bases, key=("fold_in", "model", "mean", "popular").index)
