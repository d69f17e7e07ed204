"""Reaches values that are not a whole column: a dotted path into JSON, or several columns joined."""

from dataclasses import dataclass

import polars as pl

from rankwise.transfer.files.columns import named
from rankwise.transfer.files.json_text import cell_of, parse_cell
from rankwise.transfer.files.table import cell_text

JOINER = " - "


@dataclass(frozen=True)
class ColumnPath:
    """A 0-based column, and the keys to follow in its JSON."""

    position: int
    keys: tuple[str, ...] = ()


def find_paths(column: str, names: list[str]) -> list[ColumnPath]:
    """The parts of what a caller named: one for `a` or `a.b`, two for `a,b`. Empty if one is unknown."""
    whole = _find_path(column, names)
    if whole and not (whole.keys and "," in column):
        return [whole]
    parts = [_find_path(part.strip(), names) for part in column.split(",")]
    return [part for part in parts if part] if all(parts) else []


def read_paths(rows: pl.DataFrame, paths: list[ColumnPath]) -> pl.Series:
    """The text that the paths lead to in each row, or "" where they lead nowhere."""
    parts = pl.DataFrame({str(at): _read_path(rows, path) for at, path in enumerate(paths)})
    filled = pl.all().replace("", None)
    return parts.select(pl.concat_str(filled, separator=JOINER, ignore_nulls=True)).to_series()


def _find_path(column: str, names: list[str]) -> ColumnPath | None:
    steps = column.split(".")
    # A name may itself hold dots, so the longest is tried first.
    for length in range(len(steps), 0, -1):
        if found := named(".".join(steps[:length]), names):
            return ColumnPath(found[0], tuple(steps[length:]))
    return None


def _read_path(rows: pl.DataFrame, path: ColumnPath) -> pl.Series:
    cells = rows.select(cell_text(path.position)).to_series()
    if not path.keys:
        return cells
    distinct = cells.unique()
    reached = [cell_of(_follow(parse_cell(cell), path.keys)) or "" for cell in distinct]
    return cells.replace_strict(distinct, pl.Series(reached, dtype=pl.String), return_dtype=pl.String)


def _follow(value: object, keys: tuple[str, ...]) -> object:
    """In a list, a number picks one member, from 0, and any other key is followed in every member."""
    if not keys:
        return value
    if isinstance(value, dict):
        return _follow(value.get(keys[0]), keys[1:])
    if not isinstance(value, list):
        return None
    if keys[0].isdecimal():
        return _follow({str(at): member for at, member in enumerate(value)}, keys)
    reached = (_follow(member, keys) for member in value)
    return [member for member in reached if member is not None] or None
