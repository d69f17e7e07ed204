"""The one pipeline behind every list: eligible items, candidates and their scores, the order, the page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, NotRequired

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from rankwise.data.events import strike_taken
from rankwise.data.interactions import ABSENT, Index
from rankwise.models.lists.scorer import batches
from rankwise.schemas import Answer
from rankwise.serving.batches import Pending, make_together
from rankwise.serving.catalogue import NO_KEYS, ItemFilter
from rankwise.serving.context import Basis, Context
from rankwise.serving.cursors import cursor_after, cursor_after_unranked, shown_keys
from rankwise.serving.items import Positions
from rankwise.serving.reasons import Explanation, Reason, ReasonKind, explain
from rankwise.serving.rules import Boosted, Rules, select
from rankwise.serving.scorers import Candidates, Scorer, Scores, Wanted
from rankwise.serving.scorers.groups import Strategy, combined
from rankwise.serving.scorers.personal import shown_ratings
from rankwise.serving.unranked import unranked_candidates

# Sorting this many more scores costs less than cutting them off first.
_SORTED_WHOLE = 200


@dataclass(slots=True)
class ListQuery:
    """What a list should hold, whatever scores it."""

    limit: int = 10
    cursor: str | None = None
    only: Sequence[ItemFilter] = ()
    include_rated: bool = False
    explain: bool = False
    strategy: Strategy | None = None
    """Set for a group."""
    members: Sequence[str | None] = ()
    """The names of a group's users. None is a guest."""
    beside: int | None = None
    """The position of the item that the list is about."""
    rules: Rules | None = None
    fields: Sequence[str] = ()
    shared: bool = False
    """Whether the list is scored alike for everyone. Its user then only keeps items off it."""
    keep: bool = False
    """Whether every candidate comes back. Some filter must then have candidates."""
    unranked_shown: int = 0
    """With `keep`: how many of the candidates that cannot be ranked were on earlier pages."""

    @property
    def columns(self) -> set[str]:
        """The attributes that are read of every item."""
        filtered = {name for only in self.only for condition in only.conditions for name in condition.columns}
        return filtered | self.rules.columns if self.rules else filtered


class MemberRating(Answer):
    """What one member of a group thinks of a listed item."""

    user: str | None
    rating: float | None
    """The member's own rating where they gave one, else the predicted one."""
    observed: float | None
    basis: Basis


class ListedItem(TypedDict):
    """One entry of a list."""

    item: str
    title: str | None
    score: float
    predicted_rating: float | None
    """Null for events. For a group, the members' ratings combined by the strategy. On a list that is the
    same for everyone, a guest's."""
    reason: NotRequired[ReasonKind]
    """With `explain`: the user's `history` led here, they `viewed` it, it is `trending`, or by its
    `content`."""
    affinity: NotRequired[float]
    """With `explain`: what the shares in `because` and the `remainder` sum to."""
    because: NotRequired[list[Reason]]
    remainder: NotRequired[float]
    members: NotRequired[list[MemberRating]]
    """For a group."""
    metadata: NotRequired[dict[str, Any]]
    """With `fields`: those of them that the item has."""


class ItemList(Answer):
    """A page of items, best first."""

    items: list[ListedItem]
    basis: Basis
    model_version: int | None
    next_cursor: str | None


class Page(NamedTuple):
    """The entries of one page, best first."""

    positions: Positions
    keys: list[int]
    scores: Scores
    next_cursor: str | None


class ListJob(NamedTuple):
    """One list to make, for one of a context's users or for a group of them."""

    context: Context
    users: Sequence[int]
    scorer: Scorer
    query: ListQuery


def recommend(context: Context, users: Sequence[int], scorer: Scorer, query: ListQuery) -> ItemList:
    """A page of one list."""
    return pending_list(ListJob(context, users, scorer, query)).make()


def recommend_each(jobs: Sequence[ListJob]) -> list[ItemList]:
    """A page of each of several lists."""
    width = max((len(job.context.items.positions) for job in jobs), default=0)
    return [answer for batch in batches(jobs, width) for answer in make_together([*map(pending_list, batch)])]


def pending_list(job: ListJob) -> Pending[ItemList]:
    """A page of one list, to be made in a batch."""
    query = job.query
    eligible = _eligible(job)
    shown = shown_keys(query.cursor)
    count = query.rules.first_wanted(query.limit) if query.rules else query.limit + 1
    wanted = Wanted(eligible, len(shown) + count) if count else None

    def finish(scorer: Scorer) -> ItemList:
        scored = ListJob(job.context, job.users, scorer, query)
        return _answer(scored, _page(scored, eligible, shown))

    return Pending(job.scorer, wanted, finish)


def _eligible(job: ListJob) -> NDArray[np.bool_]:
    """The positions that the list may hold."""
    context, users, _, query = job
    eligible = context.items.eligible(query.only, _source_key(job), catalogue_only=context.catalogue_only)
    if not (query.include_rated or query.keep):
        for user in users:
            history = context.history(user)
            strike_taken(eligible, history.items, history.types)
    if query.shared or query.beside is not None:
        eligible[_barred(job)] = False
    return eligible


def _barred(job: ListJob) -> Positions:
    """What a shared list never holds: the item that it is about, and those that its user hates."""
    context, users, _, query = job
    hated = context.hated(users[0]) if query.shared else NO_KEYS
    return hated if query.beside is None else np.append(hated, np.int32(query.beside))


def _source_key(job: ListJob) -> int | None:
    """The key of the item that the list is about, which conditions call `source`."""
    beside = job.query.beside
    return None if beside is None else job.context.items.positions.keys.item(beside)


def _page(job: ListJob, eligible: NDArray[np.bool_], shown: list[int]) -> Page:
    """The best entries that were not `shown` on earlier pages."""
    context, _, scorer, query = job
    index = context.items.positions
    rules = query.rules
    if rules and (rules.boosts or rules.demoted):
        scorer = Boosted(context, scorer, rules, _source_key(job))

    def best(among: NDArray[np.bool_], wanted: int) -> Candidates:
        candidates = scorer.candidates(among, len(shown) + wanted)
        return _in_order(candidates, index, shown, wanted, partial(_tie_breaks, job))

    if rules:
        found = select(context, best, scorer, eligible, shown, query.limit, rules)
    else:
        found = best(eligible, query.limit + 1)  # one more tells whether there is a next page
    return _cut(found, index, shown, query.limit)


def _answer(job: ListJob, page: Page) -> ItemList:
    """A page with its items' names, and whatever else the query asks to see."""
    context, users, scorer, query = job
    catalogue = context.items.catalogue

    ratings = None
    predicted: Sequence[float | None] = [None] * len(page.keys)
    if not context.events:
        own_first = query.strategy is not None
        raters = context.for_guest() if query.shared else context
        ratings = [shown_ratings(raters, user, page.positions, own_first=own_first) for user in users]
        predicted = (combined(ratings, query.strategy) if query.strategy else ratings[0]).tolist()

    names = catalogue.names
    titles = catalogue.titles
    entries: list[ListedItem] = [
        {"item": names[key], "title": titles[key], "score": score, "predicted_rating": rating}
        for key, score, rating in zip(page.keys, page.scores.tolist(), predicted, strict=True)
    ]
    if query.fields:
        for key, entry in zip(page.keys, entries, strict=True):
            metadata = catalogue.attributes.metadata(key)
            entry["metadata"] = {name: metadata[name] for name in query.fields if name in metadata}
    if query.explain:
        _add_reasons(entries, explain(context, users, scorer, page.positions))
    if query.strategy:
        _add_members(context, query.members, page, ratings, entries)
    cursor = page.next_cursor
    if query.keep and cursor is None:
        cursor = _add_unranked(job, page, entries)
    return ItemList(entries, scorer.basis, context.model_version, cursor)


def _add_unranked(job: ListJob, page: Page, entries: list[ListedItem]) -> str | None:
    """Fill the last page of ranked items with the candidates that cannot be ranked. Returns its cursor."""
    context, _, scorer, query = job
    names = unranked_candidates(context, query.only, _source_key(job), _barred(job))
    stop = query.unranked_shown + query.limit - len(entries)
    score = min([scorer.least_score, *page.scores.tolist()])
    for name in names[query.unranked_shown : stop]:
        entries.append({"item": name, "title": None, "score": score, "predicted_rating": None})
        if query.fields:
            entries[-1]["metadata"] = {}
        if query.strategy:
            entries[-1]["members"] = [MemberRating(user, None, None, "popular") for user in query.members]
    if stop >= len(names):
        return None
    return cursor_after_unranked(shown_keys(query.cursor) + page.keys, stop)


def top_page(scorer: Scorer, index: Index, eligible: NDArray[np.bool_], shown: list[int], limit: int) -> Page:
    """The best `limit` eligible entries of `index` whose keys were not `shown` on earlier pages."""
    candidates = scorer.candidates(eligible, len(shown) + limit + 1)
    return _cut(_in_order(candidates, index, shown, limit + 1), index, shown, limit)


def _in_order(
    candidates: Candidates,
    index: Index,
    shown: list[int],
    wanted: int,
    tie_breaks: Callable[[Positions], Scores] | None = None,
) -> Candidates:
    """The best `wanted` candidates not yet shown, in order. Ties go to the higher tie-break, and then to the
    lower position, which for fitted items is name order."""
    positions, scores = candidates
    count = len(shown) + wanted
    if len(scores) > 2 * count + _SORTED_WHOLE:
        contending = scores >= np.partition(scores, -count)[-count]
        positions = positions[contending]
        scores = scores[contending]

    order = (-scores).argsort()
    leading = scores.take(order[: count + 1]).tolist()
    if len(set(leading)) < len(leading):
        keys = (positions, -tie_breaks(positions), -scores) if tie_breaks else (positions, -scores)
        order = np.lexsort(keys)
    if shown:
        order = order[~np.isin(index.keys[positions[order]], shown)]
    order = order[:wanted]
    return Candidates(positions.take(order), scores.take(order))


def _cut(found: Candidates, index: Index, shown: list[int], limit: int) -> Page:
    """The page, from entries in order. One beyond the `limit` tells that there is another page."""
    positions = found.positions[:limit]
    keys = index.keys.take(positions).tolist()
    cursor = cursor_after(shown + keys) if len(found.positions) > limit else None
    return Page(positions, keys, found.scores[:limit], cursor)


def _tie_breaks(job: ListJob, positions: Positions) -> Scores:
    """The predicted rating, unclipped so that it has an order above the scale's top; for events,
    popularity. A list that is not personal goes by a guest's."""
    context, users, scorer, query = job
    if context.events:
        return context.items.padded(context.items.popularity.support)[positions].astype(np.float64)
    if query.shared or scorer.basis == "popular":
        return context.for_guest().moments(0, positions)[0]
    return combined([context.moments(user, positions)[0] for user in users], "average")


def _add_reasons(entries: list[ListedItem], explanations: list[Explanation]) -> None:
    for entry, (reason, affinity, because) in zip(entries, explanations, strict=True):
        entry["reason"] = reason
        entry["affinity"] = affinity
        entry["because"] = because
        entry["remainder"] = affinity - sum(named.share for named in because)


def _add_members(
    context: Context,
    names: Sequence[str | None],
    page: Page,
    ratings: list[NDArray[np.float64]] | None,
    listed: list[ListedItem],
) -> None:
    observed = context.observed()
    bases = [context.basis(user, "popular" if ratings is None else "mean") for user in range(len(names))]
    for at, (position, key, entry) in enumerate(zip(page.positions.tolist(), page.keys, listed, strict=True)):
        cold = ratings is not None and context.items.rated_rows[position] == ABSENT
        entry["members"] = [
            MemberRating(
                user=name,
                rating=None if ratings is None else float(ratings[user][at]),
                observed=observed.get((user, key)),
                basis="mean" if cold else bases[user],
            )
            for user, name in enumerate(names)
        ]
