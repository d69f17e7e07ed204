"""The facts about a fitted model that are kept beside it."""

from typing import Any

from rankwise.data.events import ratings_of
from rankwise.models.model import Model
from rankwise.models.neighbors.precision.cost import time_search
from rankwise.models.neighbors.svd import AXES
from rankwise.timestamps import UNDATED
from rankwise.training.validate import Validation


def summarize(model: Model, validation: Validation | None) -> dict[str, Any]:
    """A model's sizes, choices and grades. `strays` counts the ratings that the fit left out as mistakes."""
    learnt = int(model.popularity.support.sum())
    rated = ratings_of(model.data.interactions).size if model.ratings else learnt
    return {
        "users": len(model.data.users),
        "items": len(model.data.items),
        "ratings": rated,
        "newest_at": _newest_time(model),
        "strays": rated - learnt,
        "max_rank": len(model.space.values),
        "search_ms": {axis: time_search(model.space, axis) for axis in AXES},
        "method": model.ratings.imputer.method if model.ratings else None,
        "rank": model.ratings.imputer.rank if model.ratings else None,
        "like_threshold": model.popularity.like_threshold,
        "quality": validation.quality if validation else None,
        "chosen": validation.chosen if validation else None,
        "carried_from": None,
    }


def _newest_time(model: Model) -> int | None:
    blocks = model.data.interactions.blocks()
    newest = max(int(block.all_times().max(initial=UNDATED)) for block in blocks)
    return None if newest == UNDATED else newest
