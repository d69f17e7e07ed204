"""Creates the tables of an empty database, and upgrades those of an earlier release."""

from sqlalchemy import exc, inspect

from rankwise.errors import Conflict
from rankwise.store import schema_version
from rankwise.store.database import Connection, Database, cause_of


def migrate(database: Database, *, upgrade: bool = True) -> None:
    """Bring the database up to the current schema. If several processes call at once, the first migrates
    and the others wait.

    Without `upgrade`, an earlier release's database is refused, since that release may still be serving it.
    """
    database.prepare()
    with database.write_any_schema() as connection:
        database.dialect.lock_schema(connection)
        found = _version_of(connection)
        if found is None:
            _run_migrations(connection)
        elif found not in schema_version.known():
            raise Conflict("unknown_schema", schema_version.mismatch(found))
        elif found != schema_version.current():
            if not upgrade:
                raise Conflict("upgrade_needed", schema_version.mismatch(found))
            database.dialect.hold_off_writers(connection)
            _run_migrations(connection)
    database.check_current()


def _version_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql(schema_version.SQL).scalar()


def _run_migrations(connection: Connection) -> None:
    # Alembic is slow to import, and most starts have nothing to migrate.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(schema_version.scripts()).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except exc.DBAPIError as error:
        detail = (
            f"Rankwise could not set up its tables: {cause_of(error)}. "
            "It needs a database of its own, in which it may create them."
        )
        raise Conflict("migration_failed", detail) from error
