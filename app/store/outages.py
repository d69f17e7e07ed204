"""What a caller is told when the database cannot answer just now. The cause goes to the log."""

import logging

from app.errors import Unavailable

log = logging.getLogger(__name__)


def failed(cause: BaseException | None) -> Unavailable:
    """The error for a statement or a connection that the driver could not complete."""
    log.warning("The database failed: %s", cause)
    detail = "The database is down or read-only, or its disk is full. Try again."
    return Unavailable("database_unavailable", detail)


def all_busy() -> Unavailable:
    """The error for a caller who has waited too long for a connection."""
    log.warning("No database connection came free in time")
    return Unavailable("database_unavailable", "All connections to the database are busy. Try again.")
