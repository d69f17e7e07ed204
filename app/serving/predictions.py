"""Imputed ratings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from app.model.imputation.imputer import Forecast
from app.model.index import ABSENT
from app.serving.histories import Basis, Histories, SentRating, read_histories
from app.serving.snapshot import Snapshot


@dataclass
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
        self._snapshot = snapshot
        self._model = snapshot.served.model.ratings if snapshot.served else None
        if self._model:
            self._tastes = self._model.tastes.take(histories.model_rows, axis=0)
            if len(stale := (histories.model_rows == ABSENT).nonzero()[0]):
                self._tastes[stale] = self._model.imputer.fold_in(histories.fresh.take(stale))

    def forecast(self, positions: NDArray[np.int32], items: NDArray[np.int32]) -> Forecast:
        """Unclipped, so that items above the top of the scale still have an order."""
        if self._model:
            return self._model.imputer.forecast(self._tastes, positions, items)
        popularity = self._snapshot.shelf.popularity
        return Forecast(np.append(popularity.shrunk_means, popularity.mean)[items], None, None)

    def ratings_and_chances(
        self, positions: NDArray[np.int32], items: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Unclipped ratings, and the chances of liking."""
        threshold = self._snapshot.shelf.popularity.like_threshold
        if not self._model or threshold is None:
            return self.forecast(positions, items).rating, np.ones(len(items))
        ratings, spreads = self._model.imputer.moments(self._tastes, positions, items)
        return ratings, self._model.imputer.chance_from(ratings, spreads, threshold)

    def clip(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        observed = (self._model.lowest, self._model.highest) if self._model else (-np.inf, np.inf)
        low, high = self._snapshot.dataset.settings.scale or observed
        return np.minimum(np.maximum(values, low), high)


def predict(
    snapshot: Snapshot, users: Sequence[str | None], items: Sequence[str], sent: Sequence[SentRating] = ()
) -> list[Prediction]:
    """One prediction for each user and the item beside it."""
    snapshot.require_ratings()
    if not items:
        return []
    position_of = {name: position for position, name in enumerate(dict.fromkeys(users))}
    histories = read_histories(snapshot, list(position_of), sent)
    places = [position_of[name] for name in users]
    positions = np.array(places, np.int32)
    keys, forecaster = snapshot.catalogue.keys(items), Forecaster(snapshot, histories)
    rows = snapshot.shelf.items.rows(keys)
    forecast = forecaster.forecast(positions, rows)
    ratings, lows, highs = (
        repeat(None) if values is None else forecaster.clip(values).tolist()
        for values in (forecast.rating, forecast.low, forecast.high)
    )
    titles = snapshot.catalogue.titles_shown(keys)
    of_user = histories.bases("mean")
    bases: list[Basis] = [
        "mean" if row == ABSENT else of_user[n] for n, row in zip(places, rows.tolist(), strict=True)
    ]
    observed = histories.observed(snapshot, positions, keys)
    return list(map(Prediction, users, items, titles, ratings, lows, highs, observed, bases))


def unrated_items(snapshot: Snapshot, user: str, after: int, limit: int) -> NDArray[np.intp]:
    """The keys of the next items after `after` that the user has not rated."""
    rated = read_histories(snapshot, [user]).rated_keys(snapshot, 0)
    keys = np.flatnonzero(snapshot.catalogue.available() & ~snapshot.catalogue.mask(rated))
    return keys[keys > after][:limit]
