"""Large values, kept as numbered chunks so that each is written and removed in a short transaction."""

from sqlalchemy import Connection, Table, delete, insert, select

from rankwise.store.database import Database, dialect_of


def add(connection: Connection, table: Table, owner_id: str, position: int, data: bytes) -> None:
    """Store one chunk."""
    connection.execute(insert(table).values(owner_id=owner_id, position=position, data=data))


def first_from(connection: Connection, table: Table, owner_id: str, start: int) -> tuple[int, bytes] | None:
    """The position and data of the first chunk from `start` on, if there is one."""
    query = select(table.c.position, table.c.data).where(
        table.c.owner_id == owner_id, table.c.position >= start
    )
    with dialect_of(connection).receiving_bytes(connection):
        row = connection.execute(query.order_by(table.c.position).limit(1)).first()
    return (row.position, row.data) if row else None


def remove(connection: Connection, table: Table, owner_id: str, position: int) -> None:
    """Delete one chunk."""
    connection.execute(delete(table).where(table.c.owner_id == owner_id, table.c.position == position))


def remove_all(database: Database, table: Table, owner_id: str) -> None:
    """Delete an owner's chunks, each in its own transaction."""
    with database.read() as connection:
        positions = connection.scalars(select(table.c.position).where(table.c.owner_id == owner_id)).all()
    for position in positions:
        with database.write_step() as connection:
            remove(connection, table, owner_id, position)
