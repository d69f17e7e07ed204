"""Reads and writes many rows of a dataset as dictionaries, by their primary keys less the dataset's id."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import Connection, Table

from rankwise.store.database import lookup, remove, upsert

Key = TypeVar("Key", bound=tuple[Any, ...])


def key_names(table: Table) -> list[str]:
    """The columns of a table's primary key that follow `dataset_id`."""
    return table.primary_key.columns.keys()[1:]


def lookup_rows(
    connection: Connection, table: Table, dataset_id: int, keys: Sequence[Key], fetch: Sequence[str]
) -> dict[Key, Sequence[Any]]:
    """Some columns of those rows that exist."""
    if not keys:
        return {}
    found = lookup(connection, table, dataset_id, _columns(key_names(table), keys), fetch)
    return {keys[row[0]]: row[1:] for row in found}


def put_rows(
    connection: Connection,
    table: Table,
    dataset_id: int,
    rows: Mapping[Key, Sequence[Any]],
    names: Sequence[str],
) -> None:
    """Insert rows with values for the columns `names`, or set those in the rows that exist."""
    if rows:
        columns = _columns(key_names(table), rows.keys()) | _columns(names, rows.values())
        upsert(connection, table, dataset_id, columns, names)


def remove_rows(connection: Connection, table: Table, dataset_id: int, keys: Collection[Key]) -> None:
    """Delete those rows that exist."""
    if keys:
        remove(connection, table, dataset_id, _columns(key_names(table), keys))


def _columns(names: Sequence[str], rows: Collection[Sequence[Any]]) -> dict[str, list[Any]]:
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
