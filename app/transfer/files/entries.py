"""Rows of cells to entries: the text of one rating each, from a long table or a wide one."""

import polars as pl

from app.transfer.files.layout import Layout
from app.transfer.files.table import cell

_WIDTH = pl.col("cells").list.len()


def to_entries(rows: pl.DataFrame, names: list[str], layout: Layout, *, spaced: bool) -> pl.DataFrame:
    """Text columns `user`, `item`, `rating`, `timestamp` and `fault`, with `line`."""
    rows = without_fillers(rows, names, layout.user)
    if layout.item is not None:
        fewest = max(layout.user, layout.item, layout.rating or 0) + 1
    else:  # With spaces between cells, nothing shows which cell of a short row was left out.
        fewest = len(names) if spaced else 0
    shared = {
        "user": _text(layout.user),
        "timestamp": _text(layout.timestamp),
        "fault": shape_fault(rows, names, fewest),
    }
    if layout.item is not None:
        return rows.select("line", item=_text(layout.item), rating=_text(layout.rating), **shared)
    return _unpivot(rows.select("line", "cells", **shared), names, layout)


def shape_fault(rows: pl.DataFrame, names: list[str], fewest: int) -> pl.Expr:
    """Why a row does not fit the table, or null."""
    overflows = pl.lit(False)
    if rows.select((len(names) < _WIDTH).any()).item():
        overflows = pl.col("cells").list.slice(len(names)).list.join("") != ""
    misshapen = pl.format(f"the row has {{}} cells where the table has {len(names)}", _WIDTH)
    return pl.coalesce("fault", pl.when(overflows | (fewest > _WIDTH)).then(misshapen))


def _unpivot(rows: pl.DataFrame, names: list[str], layout: Layout) -> pl.DataFrame:
    position, faulty = pl.col("position"), pl.col("fault").is_not_null()
    cells = rows.with_columns(position=pl.int_ranges(_WIDTH)).explode("cells", "position")
    item = pl.lit(pl.Series(names)).gather(position.clip(upper_bound=len(names) - 1))
    return (
        cells.with_columns(item=item, rating="cells")
        .filter(pl.when(faulty).then(position == 0).otherwise(position.is_in(layout.items)))
        .drop("cells", "position")
    )


def without_fillers(rows: pl.DataFrame, names: list[str], id_column: int) -> pl.DataFrame:
    """Drops blank rows, and the header where files joined end to end repeat it."""
    suspects = rows.filter(_text(id_column).is_in(["", names[id_column]]) & pl.col("fault").is_null())
    joined = pl.col("cells").list.join("")
    fillers = suspects.filter(joined.is_in(["", "".join(names)]))
    return rows.filter(~pl.col("line").is_in(fillers["line"].implode()))


def _text(position: int | None) -> pl.Expr:
    return pl.lit("") if position is None else cell(position).fill_null("")
