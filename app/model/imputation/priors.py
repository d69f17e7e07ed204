"""Priors that know whom an item drew, or what a user chose to rate."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.imputation.solve import Side, aligned
from app.model.products import times
from app.model.sparse import SparseRows

PLACE_RANK = 64
RIDGE = 1.0
MIN_VARIANCE = 1e-6


@dataclass(frozen=True)
class Prior:
    """A row's vector is normal around its features times `weights` (f, d), with `variances` (d,)."""

    weights: NDArray[np.float32]
    variances: NDArray[np.float32]

    def means(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.matmul(features, self.weights, out=aligned(len(features), len(self.variances)))


def row_features(rows: SparseRows, places: NDArray[np.float32]) -> NDArray[np.float32]:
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
    features[:, -2] = np.log(counts)
    return features


def fit_prior(features: NDArray[np.float32], side: Side) -> Prior:
    gram = (features.T @ features).astype(np.float64) + RIDGE * np.eye(features.shape[1])
    weights = np.linalg.solve(gram, features.T @ side.means).astype(np.float32)
    misses = side.means - features @ weights
    variances = (np.einsum("ij,ij->j", misses, misses) + side.variances.sum(axis=0)) / max(len(features), 1)
    return Prior(weights, np.maximum(variances, MIN_VARIANCE).astype(np.float32))
