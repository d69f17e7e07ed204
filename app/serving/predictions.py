"""Imputed ratings."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from app.model.imputation.imputer import Forecast
from app.model.index import ABSENT
from app.serving.histories import Basis, Histories, SentRating, read_histories
from app.serving.snapshot import Snapshot

_NO_TASTE = np.empty((1, 0), np.float32)


class Prediction(TypedDict):  # half the cost of a dataclass, ten thousand times over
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
    """Forecasts for some users, by their positions. Items are rows of the model, or ABSENT."""

    def __init__(self, snapshot: Snapshot, histories: Histories) -> None:
        self._popularity = snapshot.shelf.popularity
        self._model = model = snapshot.served.model.ratings if snapshot.served else None
        self.bounds = snapshot.dataset.settings.scale or (
            (model.lowest, model.highest) if model else (-np.inf, np.inf)
        )
        if model and histories.fresh:
            stale = np.flatnonzero(histories.model_rows == ABSENT)
            self._tastes = model.tastes.take(histories.model_rows, axis=0)
            self._rows = np.arange(len(self._tastes), dtype=np.int32)
            if len(stale):
                self._tastes[stale] = model.imputer.fold_in(histories.fresh.take(stale))
        elif model:
            self._tastes, self._rows = model.tastes, histories.model_rows

    def forecast(self, positions: NDArray[np.int32], items: NDArray[np.int32]) -> Forecast:
        if self._model:
            return self._model.imputer.forecast(self._tastes, self._rows.take(positions), items, self.bounds)
        return Forecast(self._means(items).clip(*self.bounds), None, None)

    def ratings_and_chances(
        self, position: int, items: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """One user's chances of liking, and unclipped ratings, which have an order above the scale's top."""
        threshold = self._popularity.like_threshold
        if not self._model or threshold is None:
            return self._means(items), np.ones(len(items))
        imputer, user = self._model.imputer, self._rows[position : position + 1].repeat(len(items))
        ratings, spreads = imputer.moments(self._tastes, user, items)
        return ratings, imputer.chance_from(ratings, spreads, threshold)

    def taste(self, position: int) -> NDArray[np.float32]:
        if not self._model:
            return _NO_TASTE
        row = self._rows.item(position)
        return self._tastes[row : row + 1]

    def _means(self, items: NDArray[np.int32]) -> NDArray[np.float64]:
        return np.append(self._popularity.shrunk_means, self._popularity.mean)[items]


def predict(
    snapshot: Snapshot, users: Sequence[str | None], items: Sequence[str], sent: Sequence[SentRating] = ()
) -> list[Prediction]:
    """One prediction for each user and the item beside it."""
    snapshot.require_ratings()
    if not items:
        return []
    position_of: dict[str | None, int] = {}
    of_pair = [position_of.setdefault(name, len(position_of)) for name in users]
    histories = read_histories(snapshot, list(position_of), sent)
    positions, keys = np.array(of_pair, np.int32), snapshot.item_keys(items)
    rows = snapshot.shelf.rows_of(keys)
    forecast, bases = Forecaster(snapshot, histories).forecast(positions, rows), histories.bases("mean")
    return [
        {
            "user": user,
            "item": item,
            "title": title,
            "rating": rating,
            "low": low,
            "high": high,
            "observed": observed,
            "basis": "mean" if row == ABSENT else bases[position],
        }
        for user, item, title, rating, low, high, observed, row, position in zip(
            users,
            items,
            snapshot.catalogue.titles_shown(keys),
            forecast.rating.tolist(),
            repeat(None) if forecast.low is None else forecast.low.tolist(),
            repeat(None) if forecast.high is None else forecast.high.tolist(),
            histories.observed(snapshot, positions, keys, rows),
            rows.tolist(),
            of_pair,
            strict=False,
        )
    ]


def unrated_items(snapshot: Snapshot, user: str, after: int, limit: int) -> NDArray[np.intp]:
    """The keys of the next items after `after` that the user has not rated."""
    unrated, places = snapshot.catalogue.available(), snapshot.shelf.places
    unrated[places.keys[read_histories(snapshot, [user]).rated_places(snapshot, 0)]] = False
    keys = np.flatnonzero(unrated)
    return keys[keys > after][:limit]
