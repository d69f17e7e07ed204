"""Gives the items of an import their keys. Every chunk names much the same items, so they are remembered."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rankwise.store import keys, schema
from rankwise.store.database import Connection
from rankwise.store.datasets import Dataset

MAX_REMEMBERED = 200_000
# One lookup in SQL costs about as much as indexing this many names.
NAMES_PER_LOOKUP = 8


class ItemKeys:
    """The items met so far. A dict or a join would cost a row four times as much in a large catalogue as in a
    small one, so they are searched in the order of their hashes."""

    def __init__(self) -> None:
        self._met: dict[str, int] = {}
        self._index()

    def assign(self, connection: Connection, dataset: Dataset, names: pl.Series) -> keys.Assigned:
        """As `keys.assign` does."""
        found = self._find(names)
        others = names.filter(unknown := found == keys.UNKNOWN).to_list()
        assigned = keys.assign(connection, schema.items, dataset, others)
        found[unknown] = assigned.keys
        if len(self._met) < MAX_REMEMBERED:
            self._met.update(zip(others, assigned.keys.tolist(), strict=True))
        self._lookups += len(others)
        if len(self._indexed) < len(self._met) < NAMES_PER_LOOKUP * self._lookups:
            self._index()
        return replace(assigned, keys=found)

    def _find(self, names: pl.Series) -> NDArray[np.int32]:
        if self._indexed.is_empty():
            return np.full(len(names), keys.UNKNOWN, np.int32)
        hashes, rows = names.hash().to_numpy(), np.empty(len(names), np.intp)
        order = hashes.argsort()
        rows[order] = self._indexed["hash"].to_numpy()[:-1].searchsorted(hashes[order])
        same = (self._indexed["name"].gather(rows) == names).to_numpy()
        return np.where(same, self._indexed["key"].to_numpy()[rows], np.int32(keys.UNKNOWN))

    def _index(self) -> None:
        names = pl.Series(list(self._met), dtype=pl.String)
        columns = {"name": names, "hash": names.hash(), "key": np.fromiter(self._met.values(), np.int32)}
        self._indexed, self._lookups = pl.DataFrame(columns).sort("hash").rechunk(), 0
