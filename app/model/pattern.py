"""The SVD of who rated what, whatever the ratings were. Lists and the priors of ratings both rest on it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.sparse import SparseRows
from app.model.svd import Svd, truncated_svd

RANK = 128
# Rows are scaled by count^−α and columns by count^−β, so that heavy users and hits do not drown the rest.
ALPHA = BETA = 0.25


@dataclass(frozen=True)
class Pattern:
    """`scaled` is the 0/1 table with its rows and columns scaled, and `svd` its truncated SVD."""

    scaled: SparseRows
    item_scales: NDArray[np.float32]
    svd: Svd


def fit_pattern(ratings: SparseRows) -> Pattern:
    user_scales = (np.maximum(ratings.counts, 1) ** -ALPHA).astype(np.float32)
    item_scales = (np.maximum(ratings.column_counts(), 1) ** -BETA).astype(np.float32)
    values = item_scales[ratings.columns]
    values *= np.repeat(user_scales, ratings.counts)
    scaled = ratings.with_values(values)
    return Pattern(scaled, item_scales, truncated_svd(scaled, RANK, rough=True))
