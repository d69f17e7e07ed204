"""Items' metadata in memory, as columns for filters and rules. A column is made at its first use."""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any

import orjson

from rankwise.filters.columns import Column

COLUMNS_KEPT = 64


class Attributes:
    """What a condition may name: each item's metadata, `title` and `tags`. It changes in place, so that a
    change of stock costs nothing like a copy."""

    def __init__(self) -> None:
        self._items: list[tuple[str | None, tuple[str, ...] | None, str | None]] = []
        self._columns: dict[str, Column] = {}
        self._names: Counter[str] | None = None
        self._lock = threading.Lock()
        self.metadata_bytes = 0

    def __len__(self) -> int:
        return len(self._items)

    def metadata(self, key: int) -> dict[str, Any]:
        """One item's metadata."""
        return dict(orjson.loads(self._items[key][2] or "{}"))

    def of(self, key: int) -> dict[str, Any]:
        """All of one item's attributes."""
        title, tags, _ = self._items[key]
        return self.metadata(key) | {"title": title, "tags": tags}

    def names(self) -> Counter[str]:
        """How many items have each name."""
        if self._names is None:
            with self._lock:
                named = (name for key in range(len(self)) for name in self.metadata(key))
                self._names = Counter(named) + Counter(["title", "tags"])
        return self._names

    def column(self, name: str) -> Column:
        """The values of one name."""
        if (column := self._columns.get(name)) is None:
            with self._lock:
                if (column := self._columns.get(name)) is None:
                    column = Column.of(self.of(key).get(name) for key in range(len(self)))
                    self._columns = dict([*self._columns.items(), (name, column)][-COLUMNS_KEPT:])
        return column

    def are_ready(self, names: Iterable[str]) -> bool:
        """Whether these columns can be had without reading every item."""
        return all(self._names is not None and name in self._columns for name in names)

    def put(self, key: int, title: str | None, tags: tuple[str, ...], metadata: str | None) -> None:
        """Replace one item's attributes. `metadata` is JSON."""
        with self._lock:
            self.metadata_bytes += len(metadata or "") - len(self._items[key][2] or "")
            if not self._columns and self._names is None:
                self._items[key] = title, tags, metadata
                return
            old, self._items[key] = self.of(key), (title, tags, metadata)
            new = self.of(key)
            if self._names is not None:
                self._names.update(new.keys() - old.keys())
                self._names.subtract(old.keys() - new.keys())
            for name, column in list(self._columns.items()):
                if old.get(name) != new.get(name):
                    column.put(key, old.get(name), new.get(name))
                if len(column.texts) > 2 * len(self) + 1000:  # Most of its texts are no longer in use.
                    del self._columns[name]

    def grown(self, added: int) -> "Attributes":
        """A copy with room for more items."""
        copy = Attributes()
        with self._lock:
            copy._items, copy.metadata_bytes = self._items + [(None, None, None)] * added, self.metadata_bytes
            copy._columns = {name: column.grown(added) for name, column in self._columns.items()}
            copy._names = None if self._names is None else self._names.copy()
        return copy
