"""Imputed ratings."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.errors import Conflict
from app.model.index import ABSENT
from app.serving.histories import read_histories
from app.serving.model_cache import Served
from app.serving.snapshot import Snapshot
from app.store import ratings, users
from app.store.users import UserStates

Basis = Literal["model", "fold_in", "mean", "popular"]


@dataclass(frozen=True)
class Prediction:
    user: str
    item: str
    rating: float
    """The model's value, even where the user has rated the item."""
    low: float | None
    """`low` to `high` is an 80% interval, or null where there is too little data to estimate one."""
    high: float | None
    observed: float | None
    """The stored rating, if there is one."""
    basis: Basis


def predict(snapshot: Snapshot, user_names: list[str], item_names: list[str]) -> list[Prediction]:
    """One prediction for each user and the item beside it."""
    if snapshot.dataset.settings.events:
        detail = "An events dataset has no ratings to predict. Ask for recommendations or neighbors instead."
        raise Conflict("events_have_no_ratings", detail)
    position_of = {name: position for position, name in enumerate(dict.fromkeys(user_names))}
    states = users.find(snapshot.connection, snapshot.dataset, list(position_of))
    positions = np.array([position_of[name] for name in user_names], np.int32)
    item_keys = snapshot.catalogue.keys(item_names)
    if isinstance(snapshot.source, Served):
        values, bases = _from_model(snapshot, snapshot.source, states, positions, item_keys)
    else:
        values, bases = snapshot.source.predict(item_keys), np.full(len(item_keys), "mean")
    stored = ratings.of_pairs(snapshot.connection, snapshot.dataset, states.keys[positions], item_keys)
    observed = np.where(np.isnan(stored), np.array(None), stored)
    columns = zip(user_names, item_names, values.tolist(), observed.tolist(), bases.tolist(), strict=True)
    return [
        Prediction(user, item, value, None, None, own, basis) for user, item, value, own, basis in columns
    ]


def unrated_items(snapshot: Snapshot, user: str, after: int, limit: int) -> NDArray[np.int32]:
    """The keys of the next items after `after` that the user has not rated."""
    state = users.find(snapshot.connection, snapshot.dataset, [user])
    rated = ratings.of_users(snapshot.connection, snapshot.dataset, state.keys)["item"]
    keys = np.arange(max(after + 1, 0), len(snapshot.catalogue), dtype=np.int32)
    return keys[~np.isin(keys, rated)][:limit]


def _from_model(
    snapshot: Snapshot,
    served: Served,
    states: UserStates,
    positions: NDArray[np.int32],
    item_keys: NDArray[np.int32],
) -> tuple[NDArray[np.float64], NDArray[np.str_]]:
    model = served.model
    assert model.imputer is not None
    assert model.tastes is not None
    histories = read_histories(snapshot, served, states)
    fresh = histories.model_rows == ABSENT
    tastes = model.tastes[histories.model_rows]
    tastes[fresh] = model.imputer.fold_in(histories.fresh)
    user_basis = np.full(len(fresh), "model", "U7")
    user_basis[fresh] = np.where(histories.fresh.counts > 0, "fold_in", "mean")
    items = model.table.items.rows(item_keys)
    low, high = snapshot.dataset.settings.scale or (model.lowest, model.highest)
    values = np.clip(model.imputer.predict(tastes, positions, items), low, high)
    return values, np.where(items == ABSENT, "mean", user_basis[positions])
