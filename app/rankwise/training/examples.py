"""Asks the scorer for the lists of a split's cases, as requests would, to train and grade the ranker on.

A split by time is played forward over a model that has not seen it. So the ranker learns what the fitted
terms are worth beside the live ones, at each age of a model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_taken
from rankwise.data.interactions import ABSENT, NO_HISTORY, Histories, History, Interactions
from rankwise.data.splits import Split
from rankwise.linalg.shards import even_shards, map_shards
from rankwise.linalg.sparse import SparseRows
from rankwise.models.lists.affinity import REPEATS
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.scorer import WORK_PER_USER, Asks, Liking, ListScorer, batches
from rankwise.models.lists.tail import Tail
from rankwise.models.lists.tail_arrays import ROW, Rows
from rankwise.models.lists.tail_rows import in_order, new_rows
from rankwise.timestamps import SENT_AT
from rankwise.training.list_quality import LENGTH
from rankwise.training.lists import fit_chart_beside, is_liked

# A search takes longer in a large catalogue, which therefore gets fewer.
MIN_EXAMPLES = 4_000
MAX_EXAMPLES = 14_000
MAX_CELLS = 150_000_000
# Requests come with carts and from guests with a few items, so the ranker must have seen some of each.
CART_SHARE = 0.4
MORE_CARTS = 2
GUEST_SHARE = 0.08
FEW_ITEMS = 5
CASES_PER_READ = 4_000
# The held-out time is played in about this many steps.
MAX_STEPS = 1000
# Over all the steps. In a large catalogue, `/trending` is therefore graded as it stood a few steps before.
MAX_SORTED_ITEMS = 2_000_000


class Way(IntEnum):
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
class Examples:
    """n shortlists of k items, with ABSENT for no item, and what their users went on to
    like."""

    users: NDArray[np.int32]
    ways: NDArray[np.uint8]
    items: NDArray[np.int32]
    features: list[NDArray[np.float32]]
    """(f, k) for each. They take hundreds of megabytes, so a list saves copying them when more are joined."""
    priors: NDArray[np.float32]
    """(n, k): the log scores without a ranker, and −∞ for no item."""
    relevant: SparseRows
    """A row for each shortlist, of the held-out items that were liked and could have been listed."""
    popular: NDArray[np.int32]
    """(n, LENGTH): what `/popular` would have listed."""
    trending: NDArray[np.int32]
    """(n, LENGTH): what `/trending` would have listed."""

    @staticmethod
    def joined(parts: Sequence["Examples"]) -> "Examples":
        """Several parts, one after the other."""
        return Examples(
            users=np.concatenate([part.users for part in parts]),
            ways=np.concatenate([part.ways for part in parts]),
            items=np.concatenate([part.items for part in parts]),
            features=[features for part in parts for features in part.features],
            priors=np.concatenate([part.priors for part in parts]),
            relevant=SparseRows.stacked([part.relevant for part in parts]),
            popular=np.concatenate([part.popular for part in parts]),
            trending=np.concatenate([part.trending for part in parts]),
        )


@dataclass(frozen=True)
class _Request:
    case: int
    way: Way
    history: History
    left_out: NDArray[np.int32]
    relevant: NDArray[np.int32]


class _Step(NamedTuple):
    """Some requests that are answered together, when the tail has heard of so many held-out rows."""

    known_rows: int
    requests: list[_Request]


def draw_examples(
    split: Split, model: ListModel, liking: Liking | None, like_threshold: float | None, *, to_learn: bool
) -> Examples | None:
    """Examples from a seeded sample of the cases with a relevant item, or None if there is no such case.

    `model` and `liking` come from the training part. Only if `to_learn` are lists asked for in other ways
    than the default.
    """
    wanted = split.wanted()
    wanted = wanted.where(is_liked(wanted, like_threshold) & _could_be_listed(wanted, split, model))
    count = int(np.clip(MAX_CELLS // split.train.width, MIN_EXAMPLES, MAX_EXAMPLES))
    requests = list(islice(_requests(split, wanted, model, to_learn=to_learn), count))
    if not requests:
        return None

    rows = _later_rows(split)
    steps = _steps(split, requests, rows)
    chart = fit_chart_beside(model, split.train)

    def play(first: int, stop: int) -> list[Examples]:
        scorer = ListScorer(model, liking, Tail(model, chart))
        return list(_play_forward(scorer, rows, steps[first:stop], split))

    parts = map_shards(play, even_shards(len(steps), WORK_PER_USER * len(requests) // len(steps)))
    return Examples.joined([examples for part in parts for examples in part])


def _could_be_listed(wanted: Interactions, split: Split, model: ListModel) -> NDArray[np.bool_]:
    """Which held-out entries are of an item that anyone had had before."""
    fitted: NDArray[np.bool_] = model.support[wanted.items] > 0
    if not split.later:
        return fitted
    first_times = np.full(wanted.width, SENT_AT)
    np.minimum.at(first_times, split.later.items, split.later.all_times())
    return fitted | (first_times[wanted.items] < wanted.all_times())


def _later_rows(split: Split) -> Rows:
    """What happened after the training part, as a service would come to hear of it."""
    later = split.later
    if not later:
        return np.empty(0, ROW)
    columns = later.items, later.values, later.all_times(), later.all_types(), later.all_sessions()
    rows = new_rows(later.entry_users(), *columns)
    rows["fresh"] = True
    return in_order(rows)


def _steps(split: Split, requests: list[_Request], rows: Rows) -> list[_Step]:
    """The requests in time order. Those with few rows between them share a step, so that they make a
    batch."""
    moments = split.held.all_times()[split.held.starts[[request.case for request in requests]]]
    rows_before = np.ascontiguousarray(rows["time"]).searchsorted(moments)
    stride = len(rows) // MAX_STEPS + 1
    steps = []
    for _, of_stride in groupby(
        np.argsort(rows_before, kind="stable").tolist(), lambda at: rows_before[at] // stride
    ):
        chosen = list(of_stride)
        known_rows = int(rows_before[chosen[0]])
        for batch in batches(chosen, split.train.width):
            steps.append(_Step(known_rows, [requests[at] for at in batch]))
    return steps


def _play_forward(scorer: ListScorer, rows: Rows, steps: list[_Step], split: Split) -> Iterator[Examples]:
    """Let the scorer's tail hear of the `rows`, and at each step ask for its lists."""
    width = split.train.width
    # A random split has no tail to bring up the items that the fit lacks.
    offered = np.ones(width, bool) if split.later else scorer.fitted
    by_popularity = np.argsort(-scorer.model.support, kind="stable")
    by_trend = by_popularity
    steps_per_sort = len(steps) * width // MAX_SORTED_ITEMS + 1
    known_rows = 0
    for number, step in enumerate(steps):
        scorer.tail.update(rows[known_rows : step.known_rows])
        known_rows = step.known_rows
        if split.later and number % steps_per_sort == 0:
            by_trend = np.argsort(-scorer.tail.trending(width))

        batch = step.requests
        eligible = np.tile(offered, (len(batch), 1))
        for own, request in zip(eligible, batch, strict=True):
            own[request.left_out] = False
        histories = Histories.of([request.history for request in batch])
        shortlists, priors = scorer.shortlists(Asks(histories, eligible))

        relevant = np.concatenate([request.relevant for request in batch])
        starts = np.cumsum([0, *(len(request.relevant) for request in batch)])
        yield Examples(
            users=split.users[[request.case for request in batch]],
            ways=np.array([request.way for request in batch], np.uint8),
            items=np.where(priors > -np.inf, shortlists.items, ABSENT),
            features=list(shortlists.features),
            priors=priors,
            relevant=SparseRows(starts, relevant, np.ones(len(relevant), np.float32), width),
            popular=_leading(by_popularity, batch, eligible),
            trending=_leading(by_trend, batch, eligible),
        )


def _leading(
    order: NDArray[np.intp], batch: Sequence[_Request], eligible: NDArray[np.bool_]
) -> NDArray[np.int32]:
    """For each request that is graded: the first LENGTH eligible items in some `order`."""
    lists = np.full((len(batch), LENGTH), ABSENT, np.int32)
    for at, request in enumerate(batch):
        if request.way == Way.NEW:
            top = order[: LENGTH + len(request.left_out)]
            top = top[eligible[at, top]][:LENGTH]
            lists[at, : len(top)] = top
    return lists


def _requests(split: Split, wanted: Interactions, model: ListModel, *, to_learn: bool) -> Iterator[_Request]:
    """Each case in random order, asked for in each way that suits it. Then more carts, if there is room."""
    random = np.random.default_rng(0)
    by_time = split.kind == "time"
    has_repeats = model.affinity.repeat_gain > REPEATS / 2
    targets = wanted.matrix()
    cases = random.permutation(np.flatnonzero(targets.counts))
    for case, history in _histories(split, cases):
        relevant = targets.row(case)[0]
        own = history.items[is_taken(history.types)] if by_time else history.items
        new = _without(relevant, own)
        if len(new) and (by_time or len(own)):
            yield _Request(case, Way.NEW, history, own, new)
        if not to_learn:
            continue
        if by_time and has_repeats and len(own):
            yield _Request(case, Way.ANY, history, own[:0], relevant)
        if len(new) and random.random() < GUEST_SHARE:
            newest_first = np.lexsort((random.random(len(history.items)), -history.times))
            remembered = np.sort(newest_first[: random.integers(FEW_ITEMS + 1)])
            yield _Request(case, Way.GUEST, history.where(remembered), own, new)
        if by_time and len(relevant) > 1 and random.random() < CART_SHARE:
            yield from _with_cart(split, case, history, relevant, model, random)

    if by_time and to_learn:
        baskets = cases[targets.counts[cases] > 1]
        for case, history in _histories(split, np.tile(baskets, MORE_CARTS)):
            yield from _with_cart(split, case, history, targets.row(case)[0], model, random)


def _histories(split: Split, cases: NDArray[np.intp]) -> Iterator[tuple[int, History]]:
    """Each case with what was known of it, which may have to be fetched from a cluster."""
    for some in np.array_split(cases, len(cases) // CASES_PER_READ + 1):
        known = (split.histories or split.known).take(some)
        for row, case in enumerate(some.tolist()):
            yield case, known.history(row)


def _with_cart(
    split: Split,
    case: int,
    known: History,
    relevant: NDArray[np.int32],
    model: ListModel,
    random: np.random.Generator,
) -> Iterator[_Request]:
    """Up to half of a visit is sent as a cart, by its user or by a guest, and the rest is to be found."""
    signed_in = random.random() < 0.5
    may_repeat = random.random() < 0.5 and model.affinity.repeat_gain > REPEATS / 2
    visit = split.held.history(case)
    shuffled = random.permutation(len(visit.items))
    size = random.integers(1, max(len(shuffled) // 2, 1) + 1)
    cart = visit.where(shuffled[:size])
    cart = cart._replace(times=SENT_AT + np.arange(len(cart.items)))

    history = (known if signed_in else NO_HISTORY).joined(cart)
    in_cart = history.times >= SENT_AT
    left_out = history.items[in_cart if may_repeat else in_cart | is_taken(history.types)]
    rest = _without(relevant, left_out)
    if len(rest):
        yield _Request(case, Way.CART, history, left_out, rest)


def _without(items: NDArray[np.int32], others: NDArray[np.int32]) -> NDArray[np.int32]:
    """Those of some ascending `items` that are not among some ascending `others`."""
    if not len(others):
        return items
    missing: NDArray[np.bool_] = others.take(others.searchsorted(items), mode="clip") != items
    return items[missing]
