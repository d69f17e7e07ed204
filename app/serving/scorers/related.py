"""Scorers of the lists beside one item: its substitutes, what goes with it, and what follows it."""

from functools import reduce
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import ABSENT
from app.linalg.svd import unit_rows
from app.models.bayesian.model import Bayesian
from app.models.item_weights import ItemWeights
from app.serving.context import Context
from app.serving.scorers import Linear
from app.serving.scorers.charts import well_liked

Kind = Literal["similar", "together", "next"]

# The parts of `similar`, beside the cosine of the audiences.
TASTE, CONTENT = 1.0, 1.0
# Items that never met the one asked about fill the page, below those that did.
FILLER = 1e-3


def related(context: Context, position: int, kind: Kind) -> Linear:
    """The scorer of one kind of list beside the item at `position`."""
    items = context.listed
    by_content = CONTENT * items.content_cosines(position)
    if not context.served:
        return Linear(by_content + FILLER * well_liked(context.items).scores)
    lists = context.served.model.lists
    (vector,) = items.vectors(np.array([position], np.int32), lists.directions)
    cosines = items.blended(lists.cosines(vector) * items.trust) + by_content
    cosines += TASTE * _taste_cosines(context, position)
    # All the cosines may be negative, or 0 for an item of which nothing is known.
    scores = np.exp(cosines - (1 + TASTE + CONTENT)) * (1 + FILLER * items.relative_support)
    if kind != "similar" and (row := items.rows.item(position)) != ABSENT:
        moves = lists.affinity.transitions
        tables = [lists.affinity.together] if kind == "together" else [moves.forward, moves.adjacent]
        met = items.blended(reduce(np.add, [_row_of(table, row) for table in tables]))
        scores = met + scores * (FILLER * float(met[met > 0].min(initial=1)))
    return Linear(scores, "model" if vector.any() else "popular")


def _row_of(table: ItemWeights, row: int) -> NDArray[np.float32]:
    return np.bincount(table.targets[row], table.strengths[row], len(table.targets)).astype(np.float32)


def _taste_cosines(context: Context, position: int) -> NDArray[np.float32] | float:
    """Whether the same people rate both items above their own average, which tells a hit's own kind from the
    other hits that everyone has seen."""
    ratings, items = context.require_model().model.ratings, context.items
    if not (ratings and isinstance(model := ratings.imputer.model, Bayesian)):
        return 0.0
    (taste,) = unit_rows(items.vectors(np.array([position], np.int32), model.tastes.__getitem__))
    return items.blended(model.tastes @ taste * items.trust)
