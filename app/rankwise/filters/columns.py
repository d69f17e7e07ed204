"""The typed columns that conditions are evaluated on."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from rankwise.filters.values import Kind, Number, Scalar, members, scalar

Mask = NDArray[np.bool_]

NO_TEXT = -1
_versions = itertools.count()


class Column:
    """One name's values, with an entry in each array for each row."""

    def __init__(self, size: int) -> None:
        self.kinds = np.zeros(size, np.int8)
        self.numbers: NDArray[Any] = np.full(size, np.nan)
        """NaN where a value spells none. They become Python's own numbers once a float would round one."""
        self.codes = np.full(size, NO_TEXT, np.int32)
        """Places in `texts`."""
        self.texts: list[str] = []
        self.code_of: dict[str, int] = {}
        self.version = next(_versions)
        """No other column, nor this one before a change, has the same."""
        self._counts = [size] + [0] * (len(Kind) - 1)
        self._lists = _ListIndex()

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Column":
        """The column of some values."""
        column = cls(0)
        kinds = []
        numbers = []
        codes = []
        for key, value in enumerate(values):
            kind, number, text = scalar(value)
            kinds.append(kind)
            numbers.append(np.nan if number is None else number)
            codes.append(column._code(text))
            if isinstance(value, list | tuple):
                column._lists.replace(key, set(), members(value))
        column._set_kinds(np.array(kinds, np.int8))
        column.numbers = np.array(numbers, object if int in map(type, numbers) else float)
        column.codes = np.array(codes, np.int32)
        return column

    @classmethod
    def of_numbers(cls, numbers: NDArray[Any]) -> "Column":
        """The column of some computed numbers, in which NaN is NULL."""
        column = cls(len(numbers))
        column.numbers = numbers
        column._set_kinds((numbers == numbers) * np.int8(Kind.NUMBER))
        return column

    @property
    def kinds_held(self) -> list[Kind]:
        """The kinds that at least one row has, other than NULL."""
        return [kind for kind, count in zip(Kind, self._counts, strict=True) if count and kind != Kind.NULL]

    def put(self, key: int, old: Any, new: Any) -> None:
        """Replace one row's value."""
        kind, number, text = scalar(new)
        if isinstance(number, int):
            self.numbers = self.numbers.astype(object, copy=False)
        self._counts[kind] += 1
        self._counts[self.kinds.item(key)] -= 1
        self.kinds[key] = kind
        self.numbers[key] = np.nan if number is None else number
        self.codes[key] = self._code(text)
        if isinstance(old, list | tuple) or isinstance(new, list | tuple):
            self._lists.replace(key, _listed(old), _listed(new))
        self.version = next(_versions)

    def at(self, key: int) -> Scalar:
        """One row's value."""
        number = self.numbers.item(key)
        code = self.codes.item(key)
        return Scalar(
            Kind(self.kinds.item(key)),
            number if number == number else None,
            None if code == NO_TEXT else self.texts[code],
        )

    def listing(self, value: Scalar, is_equal: Callable[[Scalar], bool]) -> Mask:
        """Which rows are lists with a member that equals a value."""
        found = np.zeros(len(self.kinds), bool)
        for member, keys in self._lists.meaning(value.meaning):
            if is_equal(member):
                found[keys] = True
        return found

    def in_groups(self, groups: Collection[Number | str | None]) -> Mask:
        """Which rows have a value, or list one, whose `Scalar.group` is among these."""
        numbers = [group for group in groups if isinstance(group, float | int)]
        texts = [group for group in groups if isinstance(group, str)]
        found = np.zeros(len(self.kinds), bool)
        if numbers:
            found |= np.isin(self.numbers, np.array(numbers, self.numbers.dtype))
            found &= self.kinds != Kind.PADDED.value
        if codes := [self.code_of[text] for text in texts if text in self.code_of]:
            found |= np.isin(self.codes, codes, kind="sort")
        for group in groups:
            for member, keys in self._lists.meaning(scalar(group).meaning):
                if member.group == group:
                    found[keys] = True
        return found

    def take(self, keys: NDArray[np.int64]) -> "Column":
        """The values at these keys, of a column that holds no lists."""
        taken = Column(0)
        taken._set_kinds(self.kinds[keys])
        taken.numbers = self.numbers[keys]
        taken.codes = self.codes[keys]
        taken.texts = self.texts
        taken.code_of = self.code_of
        return taken

    def grown(self, added: int) -> "Column":
        """A copy with room for more rows."""
        blank = Column(added)
        copy = Column(0)
        copy._set_kinds(np.append(self.kinds, blank.kinds))
        copy.numbers = np.append(self.numbers, blank.numbers)
        copy.codes = np.append(self.codes, blank.codes)
        copy.texts = list(self.texts)
        copy.code_of = dict(self.code_of)
        copy._lists = self._lists.copy()
        return copy

    def _code(self, text: str | None) -> int:
        """A text's place in `texts`, to which a new one is added."""
        if text is None:
            return NO_TEXT
        if text not in self.code_of:
            self.texts.append(text)
            self.code_of[text] = len(self.texts) - 1
        return self.code_of[text]

    def _set_kinds(self, kinds: NDArray[np.int8]) -> None:
        self.kinds = kinds
        self._counts = [int(np.count_nonzero(kinds == kind.value)) for kind in Kind]


class Rows(Protocol):
    """What a condition chooses among: a catalogue's items, or a file's rows."""

    def __len__(self) -> int: ...

    def names(self) -> Counter[str]:
        """How many rows have each name."""

    def column(self, name: str) -> Column:
        """The values of one name."""


def _listed(value: Any) -> set[Scalar]:
    return members(value) if isinstance(value, list | tuple) else set()


class _ListIndex:
    """The rows whose list holds each value. Values such as 7 and "7" are filed together."""

    def __init__(self) -> None:
        self._keys: dict[Number | str | None, dict[Scalar, set[int]]] = {}
        self._arrays: dict[Scalar, NDArray[np.int32]] = {}
        self._lock = threading.Lock()

    def replace(self, key: int, before: set[Scalar], after: set[Scalar]) -> None:
        """Change one row's list."""
        with self._lock:
            for member in after - before:
                self._keys.setdefault(member.meaning, {}).setdefault(member, set()).add(key)
            for member in before - after:
                alike = self._keys[member.meaning]
                alike[member].remove(key)
                if not alike[member]:
                    del alike[member]
                if not alike:
                    del self._keys[member.meaning]
            for member in before ^ after:
                self._arrays.pop(member, None)

    def meaning(self, meaning: Number | str | None) -> list[tuple[Scalar, NDArray[np.int32]]]:
        """Each value with this `Scalar.meaning`, and the rows that list it."""
        with self._lock:
            alike = self._keys.get(meaning, {})
            for member in alike:
                if member not in self._arrays:
                    self._arrays[member] = np.array(list(alike[member]), np.int32)
            return [(member, self._arrays[member]) for member in alike]

    def copy(self) -> "_ListIndex":
        """An index that changes apart from this one."""
        copy = _ListIndex()
        with self._lock:
            for meaning, alike in self._keys.items():
                copy._keys[meaning] = {member: set(keys) for member, keys in alike.items()}
        return copy
