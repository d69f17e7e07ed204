"""Many rows of one dataset in one statement, in the form that each database runs fastest.

Table and column names come from the schema; every value is a bound parameter.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection, Executable, Table, event

Values = NDArray[Any] | Sequence[Any]

# SQLite opens the table's cursors anew for each statement, which costs as much as writing a row.
_ROWS_PER_STATEMENT = 100


def upsert(
    connection: Connection,
    table: Table,
    dataset_id: int,
    columns: Mapping[str, Values],
    update: Sequence[str] = (),
    **shared: int,
) -> None:
    """Insert rows, or set the `update` and `shared` columns of those that exist. No row may occur twice."""
    if not len(next(iter(columns.values()))):
        return
    insert = f"INSERT INTO {table.name} ({', '.join(['dataset_id', *shared, *columns])})"
    changes = ", ".join(f"{column} = excluded.{column}" for column in (*update, *shared))
    conflict = f"ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET {changes}"
    constants = (dataset_id, *shared.values())
    if connection.dialect.name == "sqlite":
        # Numbered parameters serve every row, and each plain one takes the next free number.
        numbered = ", ".join(f"?{n + 1}" for n in range(len(constants)))
        row = f"({numbered}{', ?' * len(columns)})"
        for count, groups in _row_groups(columns):
            statement = f"{insert} VALUES {', '.join([row] * count)} {conflict}"
            connection.exec_driver_sql(statement, [(*constants, *group) for group in groups])
    else:
        unnest, arrays = _unnest(connection, table, columns)
        statement = f"{insert} SELECT {'%s, ' * len(constants)}* FROM {unnest} {conflict}"
        connection.exec_driver_sql(statement, (*constants, *arrays))


def lookup(
    connection: Connection, table: Table, dataset_id: int, by: Mapping[str, Values], fetch: Sequence[str]
) -> list[Any]:
    """For each row that matches an entry of `by`: (that entry's position, *fetch).

    The join order is forced, so the cost is one index probe an entry even on stale statistics.
    """
    if not len(next(iter(by.values()))):
        return []
    fetched = ", ".join(f"found.{column}" for column in fetch)
    if connection.dialect.name == "sqlite":
        if len(by) == 1:  # a flat list saves parsing each entry again
            ((column, values),) = by.items()
            entries, match = orjson.dumps(_as_list(values)).decode(), f" AND found.{column} = wanted.value"
        else:
            entries = orjson.dumps(list(zip(*map(_as_list, by.values()), strict=True))).decode()
            match = "".join(
                f" AND found.{c} = json_extract(wanted.value, '$[{n}]')" for n, c in enumerate(by)
            )
        statement = (
            f"SELECT wanted.key, {fetched} FROM json_each(?) AS wanted"
            f" CROSS JOIN {table.name} AS found WHERE found.dataset_id = ?{match}"
        )
        return fetch_tuples(connection, statement, (entries, dataset_id))
    unnest, arrays = _unnest(connection, table, by)
    match = "".join(f" AND {column} = wanted.{column}" for column in by)
    # The subquery hides the id. For a dataset newer than its statistics, the planner would expect no
    # rows, and scan the whole dataset for each entry by any index that starts with `dataset_id`.
    statement = (
        f"SELECT wanted.n - 1, {fetched} FROM {unnest} WITH ORDINALITY AS wanted ({', '.join(by)}, n),"
        f" LATERAL (SELECT * FROM {table.name} WHERE dataset_id = (SELECT %s){match} OFFSET 0) AS found"
    )
    return fetch_tuples(connection, statement, (*arrays, dataset_id))


def fetch_tuples(connection: Connection, statement: str, parameters: tuple[Any, ...] = ()) -> list[Any]:
    """The driver's own tuples, which numpy takes directly."""
    with connection.exec_driver_sql(statement, parameters) as result:
        return list(result.cursor.fetchall())


def tuples_of(connection: Connection, query: Executable) -> list[Any]:
    """`fetch_tuples` for a query whose columns need no conversion."""
    with connection.execute(query) as result:
        return list(result.cursor.fetchall())


@contextmanager
def receiving_bytes(connection: Connection) -> Iterator[None]:
    """PostgreSQL otherwise sends bytes as hexadecimal text, which takes four times as long."""

    def ask_for_binary(_connection: Connection, cursor: Any, *_: object) -> None:
        if connection.dialect.name == "postgresql":
            cursor.format = type(cursor.format).BINARY

    event.listen(connection, "before_cursor_execute", ask_for_binary)
    try:
        yield
    finally:
        event.remove(connection, "before_cursor_execute", ask_for_binary)


def _row_groups(columns: Mapping[str, Values]) -> Iterator[tuple[int, list[list[Any]]]]:
    """Rows to a statement, and each statement's parameters: full groups, then the rest one by one."""
    width = len(columns)
    flat: list[Any] = [None] * width * len(next(iter(columns.values())))
    for position, values in enumerate(columns.values()):
        flat[position::width] = _as_list(values)
    grouped = len(flat) - len(flat) % (width * _ROWS_PER_STATEMENT)
    for count, start, stop in ((_ROWS_PER_STATEMENT, 0, grouped), (1, grouped, len(flat))):
        if start < stop:
            yield count, [flat[at : at + count * width] for at in range(start, stop, count * width)]


def _as_list(values: Values) -> Sequence[Any]:
    return values.tolist() if isinstance(values, np.ndarray) else values


def _unnest(connection: Connection, table: Table, columns: Mapping[str, Values]) -> tuple[str, list[Any]]:
    types = (table.c[name].type.compile(connection.dialect).partition(" COLLATE")[0] for name in columns)
    return f"unnest({', '.join(f'%s::{name}[]' for name in types)})", [*map(_as_array, columns.values())]


def _as_array(values: Values) -> str | list[Any]:
    if not isinstance(values, np.ndarray):
        return list(values)
    # Numbers are spelled alike in JSON and in an array literal, and orjson outruns psycopg's dumper.
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return "{" + text[1:-1] + "}"
