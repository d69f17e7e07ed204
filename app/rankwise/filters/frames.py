"""Conditions over the rows of a file."""

from collections import Counter

import polars as pl

from rankwise.filters.columns import Column


class FrameRows:
    """A frame as the rows that a condition chooses among: `parse(text).holds(FrameRows(frame))`."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return self._frame.height

    def names(self) -> Counter[str]:
        """The frame's columns."""
        return Counter(self._frame.columns)

    def column(self, name: str) -> Column:
        """The cells of one column. Each distinct cell is read once."""
        if name not in self._columns:
            cells = self._frame[name].cast(pl.String)
            distinct = cells.drop_nulls().unique()
            places = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(len(distinct))
            self._columns[name] = Column.of([*distinct, None]).take(places.to_numpy())
        return self._columns[name]
