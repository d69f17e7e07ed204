"""The one query of a typical request: its dataset's row, and its user's key and revision."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.store import datasets, schema
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.keys import UNKNOWN

_COLUMNS = ", ".join(f"d.{column.name}" for column in schema.datasets.columns)
_SQLITE = (
    f"SELECT 0, u.key, u.revision, {_COLUMNS} FROM datasets AS d"
    " LEFT JOIN users AS u ON u.dataset_id = d.id AND u.name = ?2 WHERE d.name = ?1"
)
_POSTGRESQL = (
    f"SELECT asked.n - 1, u.key, u.revision, {_COLUMNS}"
    " FROM unnest(%s::text[], %s::text[]) WITH ORDINALITY AS asked (dataset, name, n)"
    " JOIN datasets AS d ON d.name = asked.dataset LEFT JOIN LATERAL"
    " (SELECT key, revision FROM users WHERE dataset_id = d.id AND name = asked.name OFFSET 0) AS u ON true"
)


@dataclass(slots=True)
class Head:
    dataset: Dataset
    user: str | None
    user_key: int
    user_revision: int


def read_heads(database: Database, asked: Sequence[tuple[str, str | None]]) -> list[Head | None]:
    """For each pair of a dataset's name and a user's. None if there is no such dataset."""
    if database.is_sqlite:
        rows = {place: row for place, pair in enumerate(asked) for row in database.glance(_SQLITE, pair)}
    else:
        rows = {
            row[0]: row for row in database.glance(_POSTGRESQL, tuple(map(list, zip(*asked, strict=True))))
        }
    heads: list[Head | None] = [None] * len(asked)
    for place, (_, key, revision, *columns) in rows.items():
        heads[place] = Head(
            datasets.from_row(columns), asked[place][1], UNKNOWN if key is None else key, revision or 0
        )
    return heads
