"""The one query of a typical request: its API key, its dataset's row, and its user's key and revision."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import orjson

from app.store import api_keys, datasets, schema
from app.store.api_keys import ApiKey
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.keys import UNKNOWN
from app.store.users import find_sql

_KEY_COLUMNS = [f"k.{field.name}" for field in fields(ApiKey)]
_COLUMNS = ", ".join([*_KEY_COLUMNS, *(f"d.{column.name}" for column in schema.datasets.columns)])
_JOINS = (
    "FROM (SELECT 1) AS one LEFT JOIN api_keys AS k ON k.digest = ? LEFT JOIN datasets AS d ON d.name = ?"
)
_SQLITE = f"SELECT ({find_sql('d.id', sqlite=True)}), {_COLUMNS} {_JOINS}"
_POSTGRESQL = f"SELECT ({find_sql('d.id', sqlite=False)}), {_COLUMNS} {_JOINS}".replace("?", "%s")


@dataclass(slots=True)
class Head:
    dataset: Dataset
    user: str | None
    user_key: int = UNKNOWN
    user_revision: int = 0


def read_heads(
    database: Database, secret_and_dataset: tuple[str | None, str | None], users: Sequence[str | None]
) -> list[tuple[ApiKey | None, Head | None]]:
    """For each user of one dataset. The key or the head is None if there is no such key or dataset."""
    secret, name = secret_and_dataset
    parameters = orjson.dumps(users).decode(), secret and api_keys.digest(secret), name
    ((found, *row),) = database.glance(_SQLITE if database.is_sqlite else _POSTGRESQL, parameters)
    key_row, dataset_row = row[: len(_KEY_COLUMNS)], row[len(_KEY_COLUMNS) :]
    key = None if key_row[0] is None else ApiKey(*key_row)
    if dataset_row[0] is None:
        return [(key, None)] * len(users)
    dataset = datasets.from_row(dataset_row)
    heads = [Head(dataset, user) for user in users]
    numbers = map(int, found.split(",") if found else ())
    for position, user_key, revision in zip(numbers, numbers, numbers, strict=True):
        heads[position].user_key, heads[position].user_revision = user_key, revision
    return [(key, head) for head in heads]
