"""The typed columns that conditions are evaluated on."""

import itertools
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Scalar = float | str | None

NO_TEXT, NESTED = -1, -2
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

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Column":
        """The column of some values."""
        column = cls(len(values))
        for key, value in enumerate(values):
            if value is not None:
                column.put(key, None, value)
        return column

    def take(self, keys: NDArray[np.int64]) -> "Column":
        """The values at these keys, of a column that holds no lists."""
        taken = Column(0)
        taken.numbers = self.numbers[keys]
        taken.codes = self.codes[keys]
        taken.texts = self.texts
        taken.code_of = self.code_of
        return taken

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


class Rows(Protocol):
    """What a condition chooses among: a catalogue's items, or a file's rows."""

    def __len__(self) -> int: ...

    def names(self) -> Counter[str]:
        """How many rows have each name."""

    def column(self, name: str) -> Column:
        """The values of one name."""
