"""What a command works on: settings, a log, and the user's database or one that is thrown away."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pydantic import ValidationError

from rankwise import logs
from rankwise.cli.validation import checked_id
from rankwise.errors import Invalid, RankwiseError, Unavailable
from rankwise.settings import Settings
from rankwise.store import datasets
from rankwise.store.database import Database
from rankwise.store.migrate import migrate

if TYPE_CHECKING:
    from rankwise.services.call import Call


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
    """A server's database, upgraded to the current schema."""
    with closing(Database.of(settings)) as database:
        migrate(database)
        yield database


@dataclass(frozen=True)
class Workspace:
    """The settings and the database of one command."""

    settings: Settings
    database: Database

    def call(self) -> "Call":
        """The operator's call on the services. Whoever runs a command holds the database, so no key is
        needed."""
        from rankwise.services.call import Call
        from rankwise.services.runtime import Runtime

        return Call(Runtime(self.settings, self.database))


@contextmanager
def open_workspace(*, any_schema: bool = False, **overrides: object) -> Iterator[Workspace]:
    """Open the user's database, and create its tables if it is empty. Another release's is refused, unless
    the command can work on `any_schema`.

    The log is for servers: a command reports for itself, unless RANKWISE_LOG_LEVEL asks for more.
    """
    log = logging.getLogger("rankwise")
    level, settings = log.level, read_settings(**overrides)
    if "log_level" not in settings.model_fields_set:
        log.setLevel(logging.CRITICAL)
        logging.getLogger("rankwise.linalg.jit").setLevel(
            logging.WARNING
        )  # It says why a first query is slow.
    try:
        with closing(Database.of(settings)) as database:
            if any_schema:
                database.prepare()
            else:
                migrate(database, upgrade=False)
            yield Workspace(settings, database)
    except (RankwiseError, OSError, MemoryError):
        raise
    except Exception as error:
        log.exception("The command failed")
        reason = f"{type(error).__name__}: {error}".splitlines()[0]
        raise RankwiseError("internal_error", f"{reason}. RANKWISE_LOG_LEVEL=debug shows more.") from error
    finally:
        log.setLevel(level)


@contextmanager
def throwaway_workspace(**overrides: object) -> Iterator[Workspace]:
    """Open a new database that is deleted afterwards."""
    with TemporaryDirectory(prefix="rankwise-") as folder:
        url, cache = f"sqlite:///{folder}/rankwise.db", Path(folder) / "cache"
        with open_workspace(any_schema=False, database_url=url, cache_dir=cache, **overrides) as workspace:
            yield workspace


@contextmanager
def fitted(name: str) -> Iterator["Call"]:
    """A call on a dataset that has a model. With no worker running, the API's fallbacks would last for
    ever."""
    checked_id(name)
    with open_workspace() as workspace:
        with workspace.database.read() as connection:
            dataset = datasets.get(connection, name)
        if dataset.model_id is None:
            steps = f"`rankwise fit {shlex.quote(name)}`"
            if not dataset.interaction_count:
                steps = f"`rankwise import {shlex.quote(name)} FILE`, then {steps}"
            raise Unavailable("no_model_yet", f"The dataset {name!r} has no model yet. Run {steps}.")
        yield (call := workspace.call())
        call.runtime.tidy()
