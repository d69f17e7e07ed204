"""What every command needs first: settings, a log, and a migrated database."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from pydantic import ValidationError

from app import logs
from app.errors import Invalid
from app.settings import Settings
from app.store.database import Database
from app.store.migrate import migrate


def read_settings(**options: object) -> Settings:
    """The process's settings, with the log set up. Options given on the command line win over the
    environment."""
    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    except ValidationError as error:
        mistakes = (f"RANKWISE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise Invalid("invalid_settings", "; ".join(mistakes)) from None
    logs.configure(settings.log_level)
    return settings


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """The database, migrated to the current schema."""
    with closing(Database.of(settings)) as database:
        migrate(database)
        yield database
