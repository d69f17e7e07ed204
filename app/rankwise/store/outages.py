"""What a caller is told when the database cannot answer just now. The cause goes to the log."""

import logging

from rankwise.errors import Unavailable

log = logging.getLogger(__name__)

_NO_SUCH_TABLE_OR_COLUMN = ("42P01", "42703")


def lacks_schema(error: BaseException | None) -> bool:
    """Whether PostgreSQL missed a table or column, as it does during a restore or after an upgrade."""
    return getattr(error, "sqlstate", None) in _NO_SUCH_TABLE_OR_COLUMN


def failed(cause: BaseException | None) -> Unavailable:
    """The error for a statement or a connection that the driver could not complete."""
    log.warning("The database failed: %s", cause)
    detail = "The database is down, read-only or being changed, or its disk is full. Try again."
    return Unavailable("database_unavailable", detail)


def all_busy() -> Unavailable:
    """The error for a caller who has waited too long for a connection."""
    log.warning("No database connection came free in time")
    return Unavailable("database_unavailable", "All connections to the database are busy. Try again.")
