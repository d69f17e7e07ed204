"""A shop's lists beside their peers: `python -m benchmarks.shop FILE [--item-column NAME]`.

The file is imported as events, and the model is fitted on the oldest nine tenths. In the newest tenth:

- half of each order is given, and the rest is to be found: once as a guest's cart, and once with the
  customer's earlier orders known too, which the peers cannot use;
- before each order, the customer's own items are ranked, and those bought again are to be found.

Each peer has the best of a few settings, chosen on the test orders.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from benchmarks.files import data_of, imported
from rankwise.data.events import positive
from rankwise.data.interactions import NO_HISTORY, Histories, History, Interactions
from rankwise.data.timeline import before
from rankwise.linalg.sparse import SparseRows
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.scorer import Asks, ListScorer
from rankwise.models.lists.tail import Tail
from rankwise.timestamps import SENT_AT
from rankwise.training.fit import fit
from rankwise.training.list_quality import LENGTH, grade
from rankwise.training.options import FitOptions

GOAL = 1.1
EASE_PENALTIES = (30, 100, 300, 1000, 3000)
Items = NDArray[np.int32]
Case = tuple[History, NDArray[np.bool_], Items]
"""What is known, which items may be listed, and which are to be found."""


def orders(log: Interactions) -> Iterator[tuple[int, int, Items]]:
    """The user, time and distinct items of each order."""
    for user in range(log.height):
        span = slice(log.starts[user], log.starts[user + 1])
        labels = np.where(log.all_sessions()[span] != 0, log.all_sessions()[span], log.all_times()[span])
        for label in np.unique(labels):
            lines = labels == label
            yield user, int(log.all_times()[span][lines].min()), np.unique(log.items[span][lines])


def ndcg(cases: list[Case], rank: Callable[[History, NDArray[np.bool_]], Items]) -> float:
    lists = np.full((len(cases), LENGTH), -1, np.int32)
    for row, (known, eligible, _) in enumerate(cases):
        found = rank(known, eligible)[:LENGTH]
        lists[row, : len(found)] = found
    wanted = [case[2] for case in cases]
    columns, starts = np.concatenate(wanted), np.cumsum([0, *map(len, wanted)])
    return grade(
        SparseRows(starts, columns, np.ones(len(columns), np.float32), len(cases[0][1])), lists, 1
    ).ndcg


def by_scores(score: Callable[[History], NDArray]) -> Callable[[History, NDArray[np.bool_]], Items]:
    return lambda known, eligible: np.flatnonzero(eligible)[
        np.argsort(-score(known)[eligible], kind="stable")
    ]


def by_model(model: ListModel) -> Callable[[History, NDArray[np.bool_]], Items]:
    scorer = ListScorer(model, None, Tail(model, None))

    def rank(known: History, eligible: NDArray[np.bool_]) -> Items:
        return scorer.top(Asks(Histories.of([known]), eligible[None]), LENGTH).leading(LENGTH)[0]

    return rank


def half_baskets(
    tests: list[tuple[int, int, Items]], fitted: NDArray[np.bool_], log: Interactions | None = None
) -> list[Case]:
    """With a `log`, the cart is a signed-in customer's."""
    random, cases = np.random.default_rng(0), []
    for user, moment, items in tests:
        if len(items := random.permutation(items[fitted[items]])) >= 2:
            given, eligible = items[: len(items) // 2], fitted.copy()
            ones = np.ones(len(given))
            cart = History(
                given, ones.astype(np.float32), SENT_AT + np.arange(len(given)), ones.astype(np.uint8)
            )
            eligible[given] = False
            known = log.history(user) if log else NO_HISTORY
            cases.append(
                (known.where(known.times < moment).joined(cart), eligible, np.sort(items[len(given) :]))
            )
    return cases


def reorders(log: Interactions, tests: list[tuple[int, int, Items]], fitted: NDArray[np.bool_]) -> list[Case]:
    cases = []
    for user, moment, items in tests:
        known, own = log.history(user), np.zeros(log.width, bool)
        known = known.where(known.times < moment)
        own[known.items] = True
        if len(again := items[(own & fitted)[items]]):
            cases.append((known, own & fitted, again))
    return cases


def basket_peers(baskets: list[Items], width: int, cases: list[Case]) -> dict[str, float]:
    columns, starts = np.concatenate(baskets), np.cumsum([0, *map(len, baskets)])
    table = csr_array((np.ones(len(columns)), columns, starts), shape=(len(baskets), width))
    gram = (table.T @ table).toarray()

    def summed(weights: NDArray[np.float64]) -> float:
        return ndcg(cases, by_scores(lambda known: weights[known.items].sum(axis=0)))

    inverses = (np.linalg.inv(gram + penalty * np.eye(width)) for penalty in EASE_PENALTIES)
    ease = max(summed(-inverse / inverse.diagonal()) for inverse in inverses)
    return {"co-occurrence counts": summed(gram), "EASE on baskets": ease}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--item-column")
    parser.add_argument(
        "--until", type=float, default=1, help="use only this share of the log, to develop on"
    )
    arguments = parser.parse_args()
    whole = imported(arguments.file, events=True, item_column=arguments.item_column)
    cut, end = np.quantile(whole.times, [0.9 * arguments.until, arguments.until], method="lower")
    past, log = before(whole, cut), positive(before(whole, end + 1))
    model = fit(data_of(past), FitOptions(events=True, max_rank=1))[0].lists
    fitted, tests = model.support > 0, [order for order in orders(log) if order[1] >= cut]

    carts, repeats = half_baskets(tests, fitted), reorders(log, tests, fitted)
    popularity = model.support / (model.support.max() + 1)  # Breaks ties.
    frequent = by_scores(lambda known: np.bincount(known.items, minlength=log.width) + popularity)
    peers = basket_peers([order[2] for order in orders(positive(past))], log.width, carts)
    tasks = {
        "Half a guest's basket": (carts, peers),
        "Half a customer's basket": (half_baskets(tests, fitted, log), peers),
        "Again": (repeats, {"own most frequent": ndcg(repeats, frequent)}),
    }
    ratios = []
    for task, (cases, peers) in tasks.items():
        ours = ndcg(cases, by_model(model))
        for peer, theirs in peers.items():
            ratios.append(ours / theirs)
            print(
                f"{task}, {len(cases):,} orders: NDCG@10 {ours:.4f}, {peer} {theirs:.4f}: {ratios[-1]:.2f}x"
            )
    return int(min(ratios) < GOAL)


if __name__ == "__main__":
    sys.exit(main())
