"""Turns the cases of a split into shortlists, as requests would, to train and grade the ranker on."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.data.events import is_taken
from app.data.interactions import NO_HISTORY, History, Interactions
from app.data.splits import Split
from app.linalg.shards import even_shards, map_shards
from app.linalg.sparse import SparseRows
from app.models.affinity import strongest
from app.models.imputer import Imputer
from app.models.relevance import SHORTLIST, ListModel
from app.timestamps import SENT_AT
from app.training.list_quality import LENGTH
from app.training.lists import is_liked, with_trend

# A search takes longer in a large catalogue, which therefore gets fewer.
MIN_SHORTLISTS, MAX_SHORTLISTS, MAX_CELLS = 4_000, 14_000, 150_000_000
# Requests come with carts and from guests with a few items, so the ranker must have seen some of each.
CART_SHARE, GUEST_SHARE, FEW_ITEMS = 0.4, 0.08, 5
MORE_CARTS = 2
CASES_PER_BATCH = 4_000


class Ask(IntEnum):
    """How a list is asked for."""

    NEW = 0
    """As by default: without the user's own items. Lists are graded on these alone."""
    ANY = 1
    """With the user's own items."""
    CART = 2
    """With part of the held-out visit sent as a cart."""
    GUEST = 3
    """With all but a few of the user's items forgotten."""


@dataclass(frozen=True)
class Shortlists:
    """n shortlists of up to k items, which end in item −1 where they are shorter."""

    users: NDArray[np.int32]
    asks: NDArray[np.uint8]
    items: NDArray[np.int32]
    features: list[NDArray[np.float32]]
    """(f, k) for each. They take hundreds of megabytes, so a list saves copying them when more are joined."""
    priors: NDArray[np.float32]
    """(n, k): the log scores without a ranker, and −∞ for no item."""
    relevant: SparseRows
    """A row for each shortlist, of the held-out items that were liked and could have been listed."""
    popular: NDArray[np.int32]
    """(n, LENGTH): the list of the popularity baseline."""
    trending: NDArray[np.int32]

    def joined(self, later: "Shortlists") -> "Shortlists":
        """These shortlists, and then some more."""
        arrays: dict[str, Any] = {
            name: np.concatenate([own, vars(later)[name]])
            for name, own in vars(self).items()
            if isinstance(own, np.ndarray)
        }
        relevant = SparseRows.stacked([self.relevant, later.relevant])
        return Shortlists(features=self.features + later.features, relevant=relevant, **arrays)


@dataclass(frozen=True)
class _Request:
    case: int
    ask: Ask
    history: History
    left_out: NDArray[np.int32]
    relevant: NDArray[np.int32]


def draw_shortlists(
    split: Split, model: ListModel, imputer: Imputer | None, like_threshold: float | None, *, to_learn: bool
) -> Shortlists | None:
    """The shortlists of a seeded sample of the cases with a relevant item, or None if there is no such case.

    `model` and `imputer` come from the training part. Only if `to_learn` are lists asked for in other ways
    than the default.
    """
    wanted = split.wanted()
    wanted = wanted.where(is_liked(wanted, like_threshold) & (model.support > 0)[wanted.items])
    size = int(np.clip(MAX_CELLS // split.train.width, MIN_SHORTLISTS, MAX_SHORTLISTS))
    asked = _requests(split, wanted, model, to_learn=to_learn)
    requests = [request for _, request in zip(range(size), asked, strict=False)]
    if not requests:
        return None
    requests.sort(key=lambda request: split.periods[request.case])
    periods = split.periods[[request.case for request in requests]]
    chances = _chances(requests, split.train.width, imputer, like_threshold)
    shortlists = _blank(requests, split.users, model)
    for period in np.unique(periods):
        current = model if period == split.periods.min() else with_trend(model, split.log, period)
        _answer_all(current, requests, np.flatnonzero(periods == period), chances, shortlists)
    return shortlists


def _blank(requests: list[_Request], users: NDArray[np.int32], model: ListModel) -> Shortlists:
    """Shortlists with no item on them yet. `users` is by case."""
    relevant, shape = [r.relevant for r in requests], (len(requests), min(SHORTLIST, len(model.support)))
    columns, starts = np.concatenate(relevant), np.cumsum([0, *map(len, relevant)])
    return Shortlists(
        users[[request.case for request in requests]],
        np.array([request.ask for request in requests], np.uint8),
        np.full(shape, -1, np.int32),
        list(np.zeros((shape[0], model.feature_count, shape[1]), np.float32)),
        np.full(shape, -np.inf, np.float32),
        SparseRows(starts, columns, np.ones(len(columns), np.float32), len(model.support)),
        *np.full((2, len(requests), LENGTH), -1, np.int32),
    )


def _requests(split: Split, wanted: Interactions, model: ListModel, *, to_learn: bool) -> Iterator[_Request]:
    """Each case in random order, asked for in each way that suits it. Then more carts, if there is room."""
    random, by_time, targets = np.random.default_rng(0), split.kind == "time", wanted.matrix()
    cases, repeats = random.permutation(np.flatnonzero(targets.counts)), model.affinity.repeat_gain > 0
    for case, history in _histories(split, cases):
        relevant = targets.row(case)[0]
        own = history.items[is_taken(history.types)] if by_time else history.items
        new = _without(relevant, own)
        if len(new) and (by_time or len(own)):
            yield _Request(case, Ask.NEW, history, own, new)
        if not to_learn:
            continue
        if by_time and repeats and len(own):
            yield _Request(case, Ask.ANY, history, own[:0], relevant)
        if len(new) and random.random() < GUEST_SHARE:
            latest = np.lexsort((random.random(len(history.items)), -history.times))
            yield _Request(
                case, Ask.GUEST, history.where(np.sort(latest[: random.integers(FEW_ITEMS + 1)])), own, new
            )
        if by_time and len(relevant) > 1 and random.random() < CART_SHARE:
            yield from _with_cart(split, case, history, relevant, model, random)
    again = np.tile(cases[targets.counts[cases] > 1], MORE_CARTS * (by_time and to_learn))
    for case, history in _histories(split, again):
        yield from _with_cart(split, case, history, targets.row(case)[0], model, random)


def _histories(split: Split, cases: NDArray[np.intp]) -> Iterator[tuple[int, History]]:
    """What was known of each case, fetched a batch at a time."""
    for batch in np.array_split(cases, len(cases) // CASES_PER_BATCH + 1):
        yield from zip(batch.tolist(), map(split.known.take(batch).history, range(len(batch))), strict=True)


def _with_cart(
    split: Split,
    case: int,
    known: History,
    relevant: NDArray[np.int32],
    model: ListModel,
    random: np.random.Generator,
) -> Iterator[_Request]:
    """Up to half of a visit is sent as a cart, by its user or by a guest, and the rest is to be found."""
    visit, signed_in, with_own = split.held.history(case), random.random() < 0.5, random.random() < 0.5
    cart = random.permutation(np.flatnonzero(model.support[visit.items]))
    cart = cart[: random.integers(1, max(len(cart) // 2, 1) + 1)]
    history = known if signed_in else NO_HISTORY
    history = history.joined(visit.where(cart)._replace(times=SENT_AT + np.arange(len(cart))))
    in_cart = history.times >= SENT_AT
    left_out = history.items[
        in_cart if with_own and model.affinity.repeat_gain else in_cart | is_taken(history.types)
    ]
    if len(rest := _without(relevant, left_out)):
        yield _Request(case, Ask.CART, history, left_out, rest)


def _without(items: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.int32]:
    """Both ascend."""
    return items[others.take(others.searchsorted(items), mode="clip") != items] if len(others) else items


_Chances = Callable[[int, NDArray[np.int32]], NDArray[np.float64]]


def _chances(
    requests: list[_Request], width: int, imputer: Imputer | None, threshold: float | None
) -> _Chances:
    """What gives the chance that the user of a request likes some items."""
    if imputer is None or threshold is None:
        return lambda _, items: np.ones(len(items))
    items, values, times, _ = map(
        np.concatenate, zip(*(request.history for request in requests), strict=True)
    )
    starts = np.cumsum([0, *(len(request.history.items) for request in requests)])
    factors = imputer.fold_in(SparseRows(starts, items, values, width), times)
    return lambda at, items: imputer.chance(factors, np.full(len(items), at, np.int32), items, threshold)


def _answer_all(
    model: ListModel, requests: list[_Request], chosen: NDArray[np.intp], chances: _Chances, out: Shortlists
) -> None:
    """Fill in the shortlists of the `chosen` requests, and the two baselines' lists."""
    fitted, size = model.support > 0, out.items.shape[1]
    rising = model.trend.counts[1] if model.trend.ordered else model.support
    charts = [np.argsort(-scores, kind="stable").astype(np.int32) for scores in (model.support, rising)]

    def answer(first: int, stop: int) -> None:
        for at in chosen[first:stop].tolist():
            request, eligible = requests[at], fitted.copy()
            eligible[request.left_out] = False
            sources = model.sources(request.history)
            rows, affinities = strongest(model.affinity, sources, eligible, size)
            out.items[at, : len(rows)] = rows
            inputs = model.inputs(sources, rows, affinities, chances(at, rows))
            out.features[at][:, : len(rows)], out.priors[at, : len(rows)] = inputs
            baselines = (out.popular, out.trending) if request.ask == Ask.NEW else ()
            for chart, lists in zip(charts, baselines, strict=False):
                top = chart[: LENGTH + len(request.left_out)]
                top = top[eligible[top]][:LENGTH]
                lists[at, : len(top)] = top

    map_shards(answer, even_shards(len(chosen), 100_000))
