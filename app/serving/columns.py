"""Items' metadata in memory, as typed columns for filters and rules. A column is made at its first use."""

import itertools
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

Scalar = float | str | None

NO_TEXT, NESTED = -1, -2
COLUMNS_KEPT = 64
_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
_EXACT = 2**53
_versions = itertools.count()


def typed(value: Any) -> Scalar:
    """A value as it compares. Text that spells a number is one, unless that would round a long id."""
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        return value
    if not isinstance(value, str | int | float):
        return None
    with suppress(ValueError):
        if not isinstance(value, float) and abs(int(value)) > _EXACT:
            return str(value)
    number = float(value)
    return number if abs(number) < np.inf else str(value)


def members(value: Any) -> set[float | str]:
    """The values in a list. Anything else is a list of one."""
    return {
        each for each in map(typed, value if isinstance(value, list | tuple) else [value]) if each is not None
    }


class Column:
    """One name's values, by item key. `numbers` is NaN for all but numbers. `codes` indexes `texts`, or is
    NO_TEXT, or NESTED for a list or an object."""

    def __init__(self, size: int) -> None:
        self.numbers, self.codes = np.full(size, np.nan), np.full(size, NO_TEXT, np.int32)
        self.texts: list[str] = []
        self.code_of: dict[float | str, int] = {}
        self._listed_by: dict[float | str, set[int]] = defaultdict(set)
        self._arrays: dict[float | str, NDArray[np.int32]] = {}
        self._lists_lock = threading.Lock()
        self.version = next(_versions)
        """No other column, nor this one before a change, has the same."""

    def put(self, key: int, old: Any, new: Any) -> None:
        """Replace one item's value."""
        scalar, code = typed(new), NO_TEXT
        if isinstance(scalar, str) and (code := self.code_of.setdefault(scalar, len(self.texts))) == len(
            self.texts
        ):
            self.texts.append(scalar)
        self.numbers[key] = scalar if isinstance(scalar, float) else np.nan
        self.codes[key] = NESTED if scalar is None and new is not None else code
        before, after = (members(value) if isinstance(value, list | tuple) else set() for value in (old, new))
        for changed, change in ((before - after, set.discard), (after - before, set.add)):
            for member in changed:
                with self._lists_lock:
                    change(self._listed_by[member], key)
                    self._arrays.pop(member, None)
                    if not self._listed_by[member]:
                        del self._listed_by[member]
        self.version = next(_versions)

    def equal_to(self, value: float | str) -> NDArray[np.bool_]:
        """Which items have exactly this value."""
        found = (
            self.numbers == value if isinstance(value, float) else self.codes == self.code_of.get(value, -3)
        )
        return np.asarray(found)

    def holding(self, values: Iterable[float | str]) -> NDArray[np.bool_]:
        """Which items have one of these values, or a list with it."""
        found, values = np.zeros(len(self.codes), bool), list(values)
        if numbers := [value for value in values if isinstance(value, float)]:
            found |= np.isin(self.numbers, numbers)
        if codes := [self.code_of[value] for value in values if value in self.code_of]:
            found |= np.isin(self.codes, codes, kind="sort")
        with self._lists_lock:
            for value in self._listed_by.keys() & values:
                if (keys := self._arrays.get(value)) is None:
                    keys = self._arrays[value] = np.array(list(self._listed_by[value]), np.int32)
                found[keys] = True
        return found

    def grown(self, added: int) -> "Column":
        """A copy with room for more items."""
        copy = Column(len(self.codes) + added)
        copy.numbers[: len(self.codes)], copy.codes[: len(self.codes)] = self.numbers, self.codes
        copy.texts, copy.code_of = list(self.texts), dict(self.code_of)
        copy._listed_by.update((member, set(keys)) for member, keys in self._listed_by.items())
        return copy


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
                    column = Column(len(self))
                    for key in range(len(self)):
                        if (value := self.of(key).get(name)) is not None:
                            column.put(key, None, value)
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
