"""Retires all the connections of a SQLAlchemy pool, those in use too.

`Engine.dispose` would abandon the ones in use, and open a whole pool beside them.
"""

from typing import Any

from sqlalchemy import Engine, event, exc


class Generations:
    """Replaces each connection of an earlier generation when it is next taken from the pool."""

    def __init__(self, engine: Engine) -> None:
        self._current = 0
        event.listen(engine, "checkout", self._refuse_retired)

    def retire_all(self) -> None:
        """Begin a new generation."""
        self._current += 1

    def _refuse_retired(self, _connection: object, record: Any, _proxy: object) -> None:
        if record.info.setdefault("generation", self._current) != self._current:
            raise exc.DisconnectionError
