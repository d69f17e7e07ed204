"""The log: one JSON object to a line, on standard error."""

import logging
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    """Writes a record as one JSON object. More fields come from `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        """The record's line."""
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            "exception": self.formatException(record.exc_info) if record.exc_info else None,
            **getattr(record, "fields", {}),
        }
        present = {name: value for name, value in entry.items() if value is not None}
        return orjson.dumps(present, option=orjson.OPT_UTC_Z).decode()


def configure(level: str) -> None:
    """Send the log to standard error, from this level up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler])
    for name in ("rankwise", "uvicorn"):
        logging.getLogger(name).setLevel(level.upper())
