"""Sweeps away the users who were given a browser token and never did anything.

A token needs a stored user, so that an erasure can end it. A site that mints one for every visitor would
otherwise keep a row for each of them for ever.
"""

from contextlib import suppress

from sqlalchemy import delete, select, update

from rankwise.errors import NotFound
from rankwise.store import datasets, imports
from rankwise.store.database import Database, database_time
from rankwise.store.schema import users
from rankwise.store.users import NEVER_RATED
from rankwise.timestamps import DAY

KEPT_FOR = 7 * DAY  # far longer than any token lasts
USERS_PER_SWEEP = 5_000


def sweep(database: Database) -> None:
    """Remove some of the users whose last token is old. The next sweep goes on with the rest."""
    with database.read() as connection:
        before = database_time(connection) - KEPT_FOR
        query = select(users.c.dataset_id, users.c.key).where(users.c.last_token_at < before)
        due = connection.execute(query.order_by(users.c.last_token_at).limit(USERS_PER_SWEEP)).all()
    keys_by_dataset: dict[int, list[int]] = {}
    for dataset_id, key in due:
        keys_by_dataset.setdefault(dataset_id, []).append(key)
    for dataset_id, keys in keys_by_dataset.items():
        with suppress(NotFound):
            _remove_if_unused(database, dataset_id, keys, before)


def _remove_if_unused(database: Database, dataset_id: int, keys: list[int], before: int) -> None:
    with database.write_step() as connection:
        dataset = datasets.get_by_id(connection, dataset_id, lock=True)
        if imports.merging(connection, dataset):
            return  # The rest of the file may have rows of theirs.
        due = (users.c.dataset_id == dataset_id) & users.c.key.in_(keys) & (users.c.last_token_at < before)
        removal = delete(users).where(due, users.c.revision == NEVER_RATED).returning(users.c.name)
        # One who was erased or merged away has no name, and has left the count already.
        named = sum(name is not None for name in connection.scalars(removal))
        datasets.set_columns(connection, dataset, user_count=dataset.user_count - named)
        connection.execute(update(users).where(due).values(last_token_at=None))
