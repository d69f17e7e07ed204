"""A matrix that is sparse, or sparse plus low rank, seen only through its products."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.model.matrices import products
from app.model.matrices.products import Dense
from app.model.matrices.sparse import SparseRows


@dataclass(frozen=True)
class LinearMap:
    """M = `sparse` + `left` `right`ᵀ, with `left` (height, k) and `right` (width, k); k may be 0."""

    sparse: SparseRows
    left: NDArray[np.float64]
    right: NDArray[np.float64]

    @staticmethod
    def of(sparse: SparseRows) -> "LinearMap":
        return LinearMap(sparse, np.empty((sparse.height, 0)), np.empty((sparse.width, 0)))

    @cached_property
    def unit(self) -> float:
        """About the size of the largest cell."""
        values = self.sparse.values
        low_rank = np.abs(self.left).max(axis=0, initial=0) @ np.abs(self.right).max(axis=0, initial=0)
        return float(max(values.max(initial=0), -values.min(initial=0), low_rank)) or 1.0

    def transposed(self) -> "LinearMap":
        return LinearMap(self.sparse.transposed(), self.right, self.left)

    def to_dense(self) -> NDArray[np.float64]:
        return self.sparse.to_dense() + self.left @ self.right.T

    def times(self, dense: Dense) -> NDArray[np.float32]:
        """M X: (width, k) to (height, k)."""
        product = products.times(self.sparse, dense)
        if self.left.size:
            product += self.left @ (self.right.T @ dense)
        return product

    def gram_times(self, dense: Dense) -> NDArray[np.float32]:
        """Mᵀ M X / `unit`², which stays within float32 whatever the unit: (width, k) to (width, k)."""
        if self.left.size:
            image = self.times(dense / self.unit)
            product = products.transposed_times(self.sparse, image)
            product += self.right @ (self.left.T @ image)
        else:
            product = products.gram_times(self.sparse, dense / self.unit)
        product /= self.unit
        return product
