"""The spread of ratings, gathered block by block."""

import math
from collections import Counter

import polars as pl

from app.transfer.files.report import Spread, ValueCount

_SHOWN = 12
_MAX_DISTINCT = 10_000


class SpreadTally:
    def __init__(self) -> None:
        self.count = 0
        self._sum = 0.0
        self._min, self._max = math.inf, -math.inf
        # Given up for ratings on a continuous scale, where it would grow with the file.
        self._counts: Counter[float] | None = Counter()

    def add(self, ratings: pl.Series) -> None:
        values = ratings.to_numpy()
        self.count += len(values)
        self._sum += float(values.sum())
        self._min, self._max = float(values.min(initial=self._min)), float(values.max(initial=self._max))
        if self._counts is not None:
            self._counts.update(dict(ratings.value_counts().iter_rows()))
            if len(self._counts) > _MAX_DISTINCT:
                self._counts = None

    def spread(self) -> Spread:
        ranked = sorted((self._counts or {}).items(), key=lambda pair: (-pair[1], pair[0]))
        most_common = [ValueCount(*pair) for pair in ranked[:_SHOWN]]
        return Spread(self.count, self._min, self._max, self._sum / self.count, most_common)
