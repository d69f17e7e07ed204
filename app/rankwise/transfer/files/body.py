"""The rows below a table's header, with a column added for each path that the options name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from rankwise.errors import Invalid
from rankwise.transfer.files.columns import is_position, named
from rankwise.transfer.files.header import Head
from rankwise.transfer.files.options import FileOptions
from rankwise.transfer.files.paths import ColumnPath, find_paths, read_paths
from rankwise.transfer.files.table import WIDTH, shape_fault, without_fillers


@dataclass(frozen=True)
class Body:
    """A table's data. The `added` columns, by name, follow the file's own in `head` and in every row."""

    head: Head
    added: dict[str, list[ColumnPath]]
    blocks: Iterator[pl.DataFrame]

    @property
    def added_columns(self) -> range:
        """The positions of the added columns."""
        return range(len(self.head.names) - len(self.added), len(self.head.names))

    def rows(self, id_column: int) -> Iterator[pl.DataFrame]:
        """The blocks, without titles, blank rows and repeats of the header."""
        own_column = 0 if id_column in self.added_columns else id_column
        for block in self.blocks:
            yield self.below_header(without_fillers(block, self._own_names, own_column))

    def below_header(self, block: pl.DataFrame) -> pl.DataFrame:
        """The part of one block that is below the header."""
        rows = block.filter(pl.col("line") >= self.head.first_line)
        return _extended(rows, self._own_names, self.added) if self.added else rows

    @property
    def _own_names(self) -> list[str]:
        return self.head.names[: self.added_columns.start]

    def unread(self, read: set[int]) -> list[str]:
        """The labels of the columns that are not among those `read`, and that no path leads into."""
        sources = {path.position for paths in self.added.values() for path in paths}
        return [self.head.label(at) for at in self.head.filled_columns() if at not in read | sources]


def find_body(head: Head, blocks: Iterator[pl.DataFrame], options: FileOptions) -> Body:
    """Add a column for each `*_column` option that is a dotted path, or that joins several columns."""
    added = {
        column: paths
        for column in options.chosen_columns().values()
        if not (is_position(column, head.names) or named(column, head.names))
        if (paths := find_paths(column, head.names))
    }
    if not added:
        return Body(head, added, blocks)

    sample = pl.DataFrame({"cells": head.sample}).with_columns(fault=pl.lit(None, pl.String))
    for column, paths in added.items():
        if not any(_holds_json(head, path) for path in paths) and len(paths) == 1:
            detail = f"There is no column {column!r}, and {head.label(paths[0].position)!r} holds no JSON."
            raise Invalid("unknown_column", detail)
    extended = _extended(sample, head.names, added)["cells"].to_list()
    return Body(replace(head, names=[*head.names, *added], sample=extended), added, blocks)


def _holds_json(head: Head, path: ColumnPath) -> bool:
    cells = head.column(path.position)
    return not any(cells) or any(cell.startswith(("{", "[")) for cell in cells)


def _extended(rows: pl.DataFrame, names: list[str], added: dict[str, list[ColumnPath]]) -> pl.DataFrame:
    """A row that is too short stays so, and is rejected for lacking the added cells."""
    values = [pl.lit(read_paths(rows, paths)) for paths in added.values()]
    cells = pl.concat_list(pl.col("cells").list.head(len(names)), *values)
    return rows.with_columns(
        fault=shape_fault(rows, names, 0), cells=pl.when(len(names) <= WIDTH).then(cells).otherwise("cells")
    )
