"""Scorers of the lists beside one item: its substitutes, what goes with it, and what follows it."""

import math
from functools import reduce
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.linalg.jit import Vector, kernel
from rankwise.models.lists.item_weights import ItemWeights
from rankwise.models.ratings.bayesian.model import Bayesian
from rankwise.serving.context import Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import Linear
from rankwise.serving.scorers.charts import well_liked

Kind = Literal["similar", "together", "next"]

# The parts of `similar`, beside the cosine of the audiences.
TASTE, CONTENT = 1.0, 1.0
# Items that never met the one asked about fill the page, below those that did.
FILLER = 1e-3


def related(context: Context, position: int, kind: Kind) -> Linear:
    """The scorer of one kind of list beside the item at `position`."""
    items = context.items
    by_content = items.content_cosines(position)
    if not context.served:
        return Linear(CONTENT * by_content + FILLER * well_liked(context.items).scores)
    lists, at = context.served.model.lists, np.array([position], np.int32)
    vector = items.vectors(at, lists.audiences.directions)[0]
    by_audience = items.blended(lists.audiences.cosines(vector) * items.trust)
    scores = _log_similarities(by_audience, _taste_cosines(context, at), by_content, items.relative_support)
    np.exp(scores, out=scores)
    if kind != "similar" and (row := items.rows.item(position)) != ABSENT:
        moves = lists.affinity.transitions
        tables = [lists.affinity.together] if kind == "together" else [moves.forward, moves.adjacent]
        met = items.blended(reduce(np.add, [_row_of(table, row) for table in tables]))
        scores = met + scores * (FILLER * float(met[met > 0].min(initial=1)))
    return Linear(scores, "model" if vector.any() else "popular")


def _row_of(table: ItemWeights, row: int) -> NDArray[np.float32]:
    return np.bincount(table.targets[row], table.strengths[row], len(table.targets)).astype(np.float32)


def _taste_cosines(context: Context, at: Positions) -> NDArray[np.float32]:
    """Whether the same people rate both items above their own average, which tells a hit's own kind from the
    other hits that everyone has seen."""
    ratings, items = context.require_model().model.ratings, context.items
    if not (ratings and isinstance(model := ratings.imputer.model, Bayesian)):
        return np.zeros(len(items.rows), np.float32)
    taste = items.vectors(at, model.tastes.__getitem__, rated=True)[0].astype(np.float32)
    taste /= math.sqrt(taste @ taste) or 1.0
    return items.blended(model.tastes @ taste * items.rated_trust, rated=True)


@kernel
def _log_similarities(
    audience: Vector[np.float32],
    taste: Vector[np.float32],
    content: Vector[np.float32],
    support: Vector[np.float32],
) -> NDArray[np.float32]:
    """At most about 0. Support breaks ties, as among the items of which nothing is known."""
    if not len(audience) == len(taste) == len(content) == len(support):
        raise ValueError("expected each figure for every item")
    logs = np.empty(len(audience), np.float32)
    for at in range(len(logs)):
        logs[at] = (
            audience[at] - 1 + TASTE * (taste[at] - 1) + CONTENT * (content[at] - 1) + FILLER * support[at]
        )
    return logs
