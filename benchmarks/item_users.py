"""The users listed for an item, beside their peers: `python -m benchmarks.item_users FILE`.

The file is imported as events, and the model is fitted on the oldest nine tenths. For each item, the
customers who take it for the first time in the newest tenth are to be found, among those who were known
before. The peers are the most active customers, and the buyers of the item's nearest neighbours by cosine.
Each has the best of a few settings, chosen on the test period.
"""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from benchmarks.files import imported_data
from rankwise.data.events import positive
from rankwise.data.interactions import Interactions
from rankwise.data.timeline import before
from rankwise.linalg.sparse import SparseRows
from rankwise.linalg.topk import top_k
from rankwise.models.lists.prospects import Prospects
from rankwise.training.fit import fit
from rankwise.training.list_quality import LENGTH, grade
from rankwise.training.options import FitOptions

NEIGHBORS = (20, 100, 500)
# The newest shares of the fitted log over which activity is counted.
WINDOWS = (1, 0.3, 0.1)
Scoring = Callable[[int], NDArray]
"""Gives every user's score for an item."""


def marks(log: Interactions) -> csr_array:
    """Items × users: 1 where the user has an entry."""
    counts = csr_array((np.ones(log.size), (log.items, log.entry_users())), shape=(log.width, log.height))
    return (counts > 0).astype(np.float32)


def most_active(log: Interactions) -> dict[str, Scoring]:
    activity = {}
    for share in WINDOWS:
        recent = log.where(log.times >= np.quantile(log.times, 1 - share))
        activity[f"rows in the newest {share:.0%}"] = recent.counts
        activity[f"items in the newest {share:.0%}"] = marks(recent).sum(axis=0)
    return {name: lambda _, counts=counts: counts for name, counts in activity.items()}


def neighbors_buyers(log: Interactions) -> dict[str, Scoring]:
    buyers = marks(log)
    lengths = np.sqrt(np.maximum(buyers.sum(axis=1), 1))
    cosines = ((buyers @ buyers.T).toarray() / lengths / lengths[:, None]).astype(np.float32)
    np.fill_diagonal(cosines, 0)

    def by_nearest(count: int) -> Scoring:
        def score(item: int) -> NDArray:
            nearest = top_k(cosines[item], count)
            return cosines[item, nearest] @ buyers[nearest]

        return score

    return {f"{count} neighbours": by_nearest(count) for count in NEIGHBORS}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--item-column")
    parser.add_argument(
        "--until", type=float, default=1, help="use only this share of the log, to develop on"
    )
    arguments = parser.parse_args()

    data = imported_data(arguments.file, events=True, item_column=arguments.item_column)
    whole = data.interactions
    cut, end = np.quantile(whole.times, [0.9 * arguments.until, arguments.until], method="lower")
    past = before(whole, cut)
    model = fit(replace(data, interactions=past), FitOptions(events=True, max_rank=1))[0].lists

    customers = positive(past).counts > 0
    if data.guests is not None:
        customers[data.guests] = False
    eligible = customers & (marks(past).toarray() == 0)
    wanted = eligible & (marks(positive(before(whole, end + 1))).toarray() > 0)
    items = np.flatnonzero(wanted.any(axis=1) & (model.support > 0)).tolist()
    table = csr_array(wanted[items].astype(np.float32))
    truth = SparseRows(
        table.indptr.astype(np.int64), table.indices.astype(np.int32), table.data, whole.height
    )

    def ndcg(score: Scoring) -> float:
        lists = np.full((len(items), LENGTH), -1, np.int32)
        for row, item in enumerate(items):
            best = top_k(np.where(eligible[item], score(item), -np.inf).astype(np.float32), LENGTH)
            lists[row, : len(best)] = best
        return grade(truth, lists, 1).ndcg

    prospects = Prospects(model, past)

    def by_model(item: int) -> NDArray:
        cosines = model.audiences.cosines(model.audiences.directions(np.array([item], np.int32)))[0]
        return prospects.fitted_scores(prospects.gains(cosines, item), item)

    ours = ndcg(by_model)
    print(f"{len(items):,} items, {customers.sum():,} customers: NDCG@10 {ours:.4f}")
    ratios = []
    for peer, settings in (("Most active", most_active), ("Neighbours' buyers", neighbors_buyers)):
        theirs, setting = max((ndcg(score), name) for name, score in settings(positive(past)).items())
        ratios.append(ours / theirs)
        print(f"{peer}, by {setting}: {theirs:.4f}: {ratios[-1]:.2f}x")
    return int(min(ratios) <= 1)


if __name__ == "__main__":
    sys.exit(main())
