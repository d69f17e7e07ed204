"""Brings a database up to the current schema."""

from pathlib import Path

from sqlalchemy import exc, inspect

from app.errors import Conflict
from app.store.database import Connection, Database, cause_of


def migrate(database: Database) -> None:
    """Bring the database up to the current schema. If several processes call at once, the first migrates
    and the others wait."""
    database.prepare()
    with database.write() as connection:
        database.dialect.lock_schema(connection)
        if not _is_current(connection):
            _upgrade(connection)


def _is_current(connection: Connection) -> bool:
    """Whether the database has had the last migration. Each script's name starts with its revision."""
    if not inspect(connection).has_table("alembic_version"):
        return False
    last = max(_scripts().glob("versions/[0-9]*.py")).name.partition("_")[0]
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalars().all() == [last]


def _upgrade(connection: Connection) -> None:
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        detail = f"This database was made by a newer Rankwise or by another program: {error}"
        raise Conflict("unknown_schema", detail) from error
    except exc.DBAPIError as error:
        detail = (
            f"Rankwise could not set up its tables: {cause_of(error)}. "
            "It needs a database of its own, in which it may create them."
        )
        raise Conflict("migration_failed", detail) from error


def _scripts() -> Path:
    """A wheel carries the migrations beside this file; a checkout has them at its top."""
    packaged = Path(__file__).with_name("migrations")
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "migrations"
