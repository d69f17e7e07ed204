"""Keeps the rows that an import replaces or deletes, so that it can be undone.

Each rating, event and item has the `import_key` of the import that wrote it, or 0. So a row that an import
only adds needs nothing kept.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Table, bindparam, delete, update

from rankwise.store import schema
from rankwise.store.database import upsert
from rankwise.store.datasets import Dataset
from rankwise.store.keyed_rows import key_names

KEPT = {
    schema.ratings: schema.replaced_ratings,
    schema.events: schema.replaced_events,
    schema.items: schema.replaced_items,
}
"""The table that keeps each table's replaced rows."""
NO_IMPORT = 0

Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Writer:
    """The import, or the request, that is writing."""

    import_key: int
    undoable: tuple[int, ...] = ()
    """The keys of the dataset's other imports that can still be undone."""


REQUEST = Writer(NO_IMPORT)


def keep(
    connection: Connection,
    dataset: Dataset,
    table: Table,
    writer: Writer,
    rows: Columns,
    which: NDArray[np.bool_] | bool = True,
) -> None:
    """Keep the stored rows `which` are about to be replaced or deleted, if an import does it."""
    if writer.import_key == NO_IMPORT:
        return
    of_others = which & (rows["import_key"] != writer.import_key)
    columns = {name: values[of_others] for name, values in rows.items()}
    kept = KEPT[table]
    changing = [name for name in columns if name not in kept.primary_key.columns]
    upsert(connection, kept, dataset.id, columns, changing, replaced_by=writer.import_key, repeated=False)


def note_repeats(
    connection: Connection,
    dataset: Dataset,
    table: Table,
    writer: Writer,
    rows: Columns,
    which: NDArray[np.bool_],
) -> None:
    """Note `which` stored rows were sent again as they are, so that they outlast an undo of the import that
    first brought them. Their revisions stay, since no fit or list need hear of it."""
    if not which.any():
        return
    names = [*key_names(table), "import_key"]
    if writer.import_key == NO_IMPORT:
        imported = which & (rows["import_key"] != NO_IMPORT)
        owned = zip(*(rows[name][imported].tolist() for name in names), strict=True)
        change_owners(connection, dataset, table, [(*row, NO_IMPORT) for row in owned])
    else:
        at_risk = which & np.isin(rows["import_key"], writer.undoable)
        columns = {name: rows[name][at_risk] for name in names}
        upsert(connection, KEPT[table], dataset.id, columns, replaced_by=writer.import_key, repeated=True)


def change_owners(
    connection: Connection, dataset: Dataset, table: Table, rows: list[tuple[Any, ...]]
) -> None:
    """Give stored rows another `import_key`. Each of `rows` is (*key, the present one, the new one)."""
    if not rows:
        return
    names = [*key_names(table), "import_key"]
    statement = update(table).values(import_key=bindparam("new"))
    statement = statement.where(
        table.c.dataset_id == dataset.id, *(table.c[name] == bindparam(f"_{name}") for name in names)
    )
    parameters = [*(f"_{name}" for name in names), "new"]
    connection.execute(statement, [dict(zip(parameters, row, strict=True)) for row in rows])


def purge(
    connection: Connection, dataset_id: int, table: Table, where: Callable[[Table], ColumnElement[bool]]
) -> None:
    """Forget some of the rows kept for `table`, so that no undo brings them back."""
    kept = KEPT[table]
    connection.execute(delete(kept).where(kept.c.dataset_id == dataset_id, where(kept)))
