"""The sign of life that workers leave in the database: one row, with the time that any was last seen."""

from sqlalchemy import Connection, select

from rankwise.store.database import Database, database_time, dialect_of
from rankwise.store.schema import heartbeat
from rankwise.timestamps import SECOND

# Each beat writes a page to the disk, so they are only as frequent as noticing within a minute needs.
INTERVAL = 30 * SECOND
MAX_SILENCE = 55 * SECOND


def beat(database: Database) -> None:
    """Record that a worker is alive, unless one has lately. So more workers write no more."""
    with database.read() as connection:
        now = database_time(connection)
        seen_at = last_seen(connection)
    if seen_at is not None and abs(now - seen_at) < INTERVAL:
        return
    with database.write() as connection:
        row = dialect_of(connection).insert(heartbeat).values(id=1, seen_at=now)
        connection.execute(row.on_conflict_do_update(index_elements=["id"], set_={"seen_at": now}))


def last_seen(connection: Connection) -> int | None:
    """The time of the last beat on the database's clock, or None if no worker has ever run."""
    return connection.execute(select(heartbeat.c.seen_at)).scalar_one_or_none()
