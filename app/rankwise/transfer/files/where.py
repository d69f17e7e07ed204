"""Keeps the rows of a file that meet the option `where`, which is written in the language of filters."""

from collections.abc import Iterable, Mapping

import polars as pl

from rankwise.errors import Invalid
from rankwise.filters.columns import Column
from rankwise.filters.conditions import parse
from rankwise.filters.frames import FrameRows
from rankwise.transfer.files.columns import is_position
from rankwise.transfer.files.header import Head
from rankwise.transfer.files.json_text import parse_cell
from rankwise.transfer.files.paths import ColumnPath, find_paths, read_paths
from rankwise.transfer.files.table import shape_fault


class RowFilter:
    """Applies a condition block by block, and counts the rows that fail it. With none, it keeps them all."""

    def __init__(self, where: str | None, head: Head) -> None:
        self._head = head
        self._condition = parse(where) if where else None
        self._paths: dict[str, list[ColumnPath]] = {}
        if self._condition:
            if self._condition.reads_source:
                raise Invalid("invalid_filter", 'In `where`, put a dotted path in quotes: "source.name".')
            self._paths = {name: _paths_of(name, head) for name in sorted(self._condition.columns)}
        self._kept = 0
        self.skipped = 0

    @property
    def columns(self) -> set[int]:
        """The positions of the columns that the condition names."""
        return {path.position for paths in self._paths.values() for path in paths}

    def keep(self, rows: pl.DataFrame, filled_in: Mapping[int, pl.Series] | None = None) -> pl.DataFrame:
        """The rows that meet the condition. `filled_in` has cells to test instead of some columns' own."""
        if self._condition is None or rows.is_empty():
            return rows
        instead = {ColumnPath(at): cells for at, cells in (filled_in or {}).items()}
        tested = {
            name: instead[paths[0]] if paths[0] in instead else read_paths(rows, paths)
            for name, paths in self._paths.items()
        }
        # The lines give the frame its height where the condition names no column.
        frame = pl.DataFrame(tested or {"": rows["line"].cast(pl.String)}).select(pl.all().replace("", None))
        meets = pl.Series(self._condition.holds(_Cells(frame)))
        # The cells of a misshapen row may have shifted, so it is passed on to be reported.
        misshapen = shape_fault(rows, self._head.names, 0).is_not_null()
        kept = rows.filter(misshapen | pl.lit(meets))
        self._kept += len(kept)
        self.skipped += len(rows) - len(kept)
        return kept

    def refuse_if_none_kept(self) -> None:
        """A condition that no row meets is likelier mistyped than meant."""
        if self.skipped and not self._kept:
            first = pl.DataFrame({"cells": self._head.sample[:1]})
            values = {name: read_paths(first, paths)[0][:60] for name, paths in self._paths.items()}
            raise Invalid("no_usable_rows", f"No row meets `where`. The first has {values}.")


class _Cells(FrameRows):
    """Text cells, of which those that hold a JSON list count as lists: `'sale' IN tags`."""

    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame)
        self._cells = frame

    def column(self, name: str) -> Column:
        cells = self._cells[name]
        if not cells.str.starts_with("[").any():
            return super().column(name)
        parsed = (parse_cell(cell) if cell and cell.startswith("[") else None for cell in cells)
        return Column.of(
            [cell if value is None else value for cell, value in zip(cells, parsed, strict=True)]
        )


def quoted_name(name: str) -> str:
    """A column's name as a condition spells it."""
    return '"' + name.replace('"', '""') + '"'


def quoted_values(values: Iterable[str]) -> str:
    """Texts as the list of an `IN` spells them."""
    return ", ".join("'" + value.replace("'", "''") + "'" for value in values)


def _paths_of(name: str, head: Head) -> list[ColumnPath]:
    if is_position(name, head.names) and int(name):
        return [ColumnPath(int(name) - 1)]
    if paths := find_paths(name, head.names):
        return paths
    known = f"one of {head.names[:20]}, or " if any(head.names) else ""
    raise Invalid(
        "invalid_filter",
        f'The file has no column {name!r}. In `where`, name {known}a position such as "3". '
        "Names go in double quotes, and text in single quotes.",
    )
