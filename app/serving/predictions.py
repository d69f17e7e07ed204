"""Imputed ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from app.model.imputation.imputer import Forecast
from app.model.index import ABSENT
from app.serving.histories import Basis, Histories, SentRating, read_histories
from app.serving.snapshot import Snapshot


@dataclass(frozen=True)
class Prediction:
    user: str | None
    """Null for a guest."""
    item: str
    title: str | None
    rating: float
    """The model's value, even where the user has rated the item."""
    low: float | None
    """`low` to `high` is an 80% interval, or null where there is too little data to estimate one."""
    high: float | None
    observed: float | None
    """The user's own rating, if there is one."""
    basis: Basis


class Forecaster:
    """Forecasts for some users. Items are rows of the shelf, or ABSENT."""

    def __init__(self, snapshot: Snapshot, histories: Histories) -> None:
        self._snapshot, self._histories = snapshot, histories
        self._model = snapshot.served.model.ratings if snapshot.served else None

    def forecast(self, positions: NDArray[np.int32], items: NDArray[np.int32]) -> Forecast:
        """Unclipped, so that items above the top of the scale still have an order."""
        if self._model:
            return self._model.imputer.forecast(self._tastes, positions, items)
        popularity = self._snapshot.shelf.popularity
        return Forecast(np.append(popularity.shrunk_means, popularity.mean)[items], None, None)

    def chance(self, positions: NDArray[np.int32], items: NDArray[np.int32]) -> NDArray[np.float64]:
        threshold = self._snapshot.shelf.popularity.like_threshold
        if not self._model or threshold is None:
            return np.ones(len(items))
        return self._model.imputer.chance(self._tastes, positions, items, threshold)

    def clip(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        observed = (self._model.lowest, self._model.highest) if self._model else (-np.inf, np.inf)
        low, high = self._snapshot.dataset.settings.scale or observed
        return values.clip(low, high)

    @cached_property
    def _tastes(self) -> NDArray[np.float32]:
        assert self._model
        tastes = self._model.tastes[self._histories.model_rows]
        if len(stale := np.flatnonzero(self._histories.model_rows == ABSENT)):
            tastes[stale] = self._model.imputer.fold_in(self._histories.fresh.take(stale))
        return tastes


def predict(
    snapshot: Snapshot, users: Sequence[str | None], items: Sequence[str], sent: Sequence[SentRating] = ()
) -> list[Prediction]:
    """One prediction for each user and the item beside it."""
    snapshot.require_ratings()
    if not items:
        return []
    position_of = {name: position for position, name in enumerate(dict.fromkeys(users))}
    histories = read_histories(snapshot, list(position_of), sent)
    positions = np.array([position_of[name] for name in users], np.int32)
    keys, forecaster = snapshot.catalogue.keys(items), Forecaster(snapshot, histories)
    rows = snapshot.shelf.items.rows(keys)
    forecast = forecaster.forecast(positions, rows)
    ratings, lows, highs = (
        repeat(None) if values is None else forecaster.clip(values).tolist()
        for values in (forecast.rating, forecast.low, forecast.high)
    )
    titles = snapshot.catalogue.titles_shown(keys)
    bases = np.where(rows == ABSENT, "mean", np.array(histories.bases("mean"))[positions]).tolist()
    observed = histories.observed(snapshot, positions, keys)
    return list(map(Prediction, users, items, titles, ratings, lows, highs, observed, bases))


def unrated_items(snapshot: Snapshot, user: str, after: int, limit: int) -> NDArray[np.intp]:
    """The keys of the next items after `after` that the user has not rated."""
    rated = read_histories(snapshot, [user]).rated_keys(snapshot, 0)
    keys = np.flatnonzero(snapshot.catalogue.available() & ~snapshot.catalogue.mask(rated))
    return keys[keys > after][:limit]
