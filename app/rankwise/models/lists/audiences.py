"""Compares items by who takes them, or who likes them, whatever the number of those people."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, Vector, kernel, read_only
from rankwise.linalg.quantized import dots, quantize_query, quantize_rows
from rankwise.models.lists.affinity import Affinity


class Audiences(NamedTuple):
    """Items' vectors, as directions in which each dimension counts by its gain."""

    vectors: Matrix[np.int8]
    gains: Vector[np.float32]
    units: Vector[np.float32]
    """1 over each vector's length, or 0."""

    @staticmethod
    def of(affinity: Affinity) -> "Audiences":
        """Those of an affinity's items, less the first dimension, which is only popularity. This reads every
        vector."""
        gains = affinity.gains.copy()
        gains[:1] = 0
        return Audiences(affinity.vectors, read_only(gains), read_only(_units(affinity.vectors, gains)))

    @staticmethod
    def of_tastes(tastes: NDArray[np.float32]) -> "Audiences":
        """Those of a rating model's factors (n, r), which all count alike."""
        vectors = read_only(quantize_rows(np.ascontiguousarray(tastes))[0])
        gains = read_only(np.ones(tastes.shape[1], np.float32))
        return Audiences(vectors, gains, read_only(_units(vectors, gains)))

    def directions(self, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        """Some rows at length 1."""
        return directions_of(self, rows)

    def cosines(self, directions: NDArray[np.floating]) -> NDArray[np.float32]:
        """Every row's cosine (d, n) to each of some `directions`, or blends of them."""
        return _all_cosines(self, np.asarray(directions, np.float32))


@kernel
def _units(vectors: Matrix[np.int8], gains: Vector[np.float32]) -> NDArray[np.float32]:
    units = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        square = np.float32(0)
        for k in range(len(gains)):
            square += gains[k] * np.float32(vectors[row, k]) ** 2
        units[row] = 1 / np.sqrt(square) if square > 0 else 0
    return units


@kernel
def directions_of(audiences: Audiences, rows: Vector[np.int32]) -> NDArray[np.float32]:
    """Some rows at length 1."""
    vectors, gains, units = audiences
    directions = np.empty((len(rows), len(gains)), np.float32)
    for at, row in enumerate(rows):
        if not 0 <= row < len(units):
            raise IndexError("no such item")
        for k in range(len(gains)):
            directions[at, k] = np.float32(vectors[row, k]) * units[row]
    return directions


@kernel
def cosines_at(
    audiences: Audiences, direction: Vector[np.float32], rows: Vector[np.int32]
) -> NDArray[np.float32]:
    """Some rows' cosines to a `direction` of length 1."""
    vectors, gains, units = audiences
    codes, scale = quantize_query(gains * direction)
    cosines = dots(vectors, rows, codes)
    for at in range(len(cosines)):
        cosines[at] *= units[np.uint32(rows[at])] * np.float32(scale)
    return cosines


@kernel
def _all_cosines(audiences: Audiences, directions: Matrix[np.float32]) -> NDArray[np.float32]:
    if directions.shape[1] != len(audiences.gains):
        raise ValueError("expected an entry of each direction for each gain")
    rows = np.arange(len(audiences.units), dtype=np.int32)
    cosines = np.empty((len(directions), len(rows)), np.float32)
    for at in range(len(directions)):
        length = np.sqrt(np.sum(audiences.gains * directions[at] ** 2))
        own = cosines_at(audiences, directions[at] / np.float32(length or 1), rows)
        for row in range(len(rows)):
            cosines[at, row] = own[row]
    return cosines
