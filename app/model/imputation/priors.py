"""Priors that know whom an item drew, or what a user chose to rate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.imputation.tiles import aligned
from app.model.matrices.products import times
from app.model.matrices.sparse import SparseRows
from app.model.pattern import PLACE_RANK

ROWS_PER_FEATURE = 16
MIN_VARIANCE = 1e-5


@dataclass(frozen=True)
class Prior:
    """A row's vector is normal around its features times `weights` (f, d), with `precision` (d, d)."""

    weights: NDArray[np.float32]
    precision: NDArray[np.float32]

    def means(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.matmul(features, self.weights, out=aligned(len(features), len(self.precision)))


def place_rank(rows: int) -> int:
    """How many directions of the pattern a regression over this many rows can afford."""
    return min(PLACE_RANK, rows // ROWS_PER_FEATURE)


def row_features(rows: SparseRows, places: NDArray[np.float32], least_count: int = 1) -> NDArray[np.float32]:
    """(n, f): the `places` (width, f − 2) of a row's columns summed over √count, its log count, and 1."""
    counts = np.maximum(rows.counts, 1)
    features = np.ones((rows.height, places.shape[1] + 2), np.float32)
    if len(rows.columns) < len(places):
        # A few rows should not pay for a copy of all the places.
        places, columns = places[rows.columns], np.arange(len(rows.columns), dtype=np.int32)
    else:
        columns = rows.columns
    features[:, :-2] = times(SparseRows(rows.starts, columns, np.ones_like(rows.values), len(places)), places)
    features[:, :-2] /= np.sqrt(counts, dtype=np.float32)[:, None]
    features[:, -2] = np.log(np.maximum(counts, least_count))
    return features


class PriorRegression:
    """Learns a prior by ridge regression of the rows' posteriors on their `features` (n, f)."""

    def __init__(self, features: NDArray[np.float32], ridge: float) -> None:
        self.features = features
        gram = (features.T @ features).astype(np.float64)
        # Places are as long as the table makes them, so their penalty follows their mean square.
        penalties = np.ones(len(gram))
        penalties[:-2] = ridge * gram.diagonal()[:-2].sum() / len(features) or 1
        self._inverse = np.linalg.inv(gram + np.diag(penalties))

    def fit(self, means: NDArray[np.float32], covariance_sum: NDArray[np.float64]) -> Prior:
        """From posterior `means` (n, d) and the sum of the posterior covariances (d, d)."""
        weights = (self._inverse @ (self.features.T @ means)).astype(np.float32)
        misses = self.features @ weights
        misses -= means
        covariance = (misses.T @ misses + covariance_sum) / len(means)
        precision = np.linalg.inv(covariance + MIN_VARIANCE * np.eye(len(covariance)))
        return Prior(weights, precision.astype(np.float32))
