"""Who rated or took up which item, and when: the input of a fit, and the source of every user's history."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from itertools import accumulate
from operator import attrgetter
from tempfile import TemporaryFile
from typing import Any, Concatenate, Generic, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from rankwise.linalg.jit import Vector, kernel
from rankwise.linalg.mapped import release
from rankwise.linalg.partitions import Partitions, Remote, Whole
from rankwise.linalg.sparse import RemoteRows, SparseRows, Table, checked_indices, first_entries, take_entries
from rankwise.timestamps import MILLISECOND, SENT_AT, UNDATED

ABSENT = -1


class Type(IntEnum):
    """What an interaction is: a rating, or the role of an event. Stored models hold these numbers."""

    RATING = 0
    PURCHASE = 1
    VIEW = 2
    CART = 3
    DISLIKE = 4
    RETURN = 5


@dataclass(frozen=True)
class Index:
    """The map between the stored keys of users, or of items, and the rows of an array."""

    keys: NDArray[np.int32]
    """The key of each row."""
    rows_by_key: NDArray[np.int32]
    """The row of each key. The last entry is ABSENT, and stands for every key out of range."""

    @classmethod
    def of(cls, keys: NDArray[np.int32]) -> Self:
        """The index in which row r has the key `keys[r]`."""
        rows_by_key = np.full(keys.max(initial=-1) + 2, ABSENT, np.int32)
        rows_by_key[keys] = np.arange(len(keys))
        return cls(keys, rows_by_key)

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self, keys: NDArray[np.int32]) -> NDArray[np.int32]:
        """The row of each key, or ABSENT. A key of -1 is absent too."""
        return _look_up(self.rows_by_key, np.ascontiguousarray(keys, np.int32))


class History(NamedTuple):
    """One user's ratings and events, in order of item and then time."""

    items: Vector[np.int32]
    values: Vector[np.float32]
    times: Vector[np.int64]
    types: Vector[np.uint8]

    def where(self, kept: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "History":
        """The entries that `kept` marks or lists."""
        return History(self.items[kept], self.values[kept], self.times[kept], self.types[kept])

    def joined(self, later: "History") -> "History":
        """This history with some later entries."""
        both = History(
            np.append(self.items, later.items),
            np.append(self.values, later.values),
            np.append(self.times, later.times),
            np.append(self.types, later.types),
        )
        return both.where(np.argsort(both.items, kind="stable"))

    def totals(self) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The distinct items, each with its rating or the summed weight of its events."""
        _, last, totals = _sum_repeats(np.array([0, len(self.items)]), self.items, self.values)
        return self.items[last], totals


NO_HISTORY = History(
    np.empty(0, np.int32), np.empty(0, np.float32), np.empty(0, np.int64), np.empty(0, np.uint8)
)


class Histories(NamedTuple):
    """Several users' histories, end to end. User u has the `entries` from `starts[u]` to `starts[u + 1]`."""

    starts: NDArray[np.int64]
    entries: History

    @staticmethod
    def of(histories: Sequence[History]) -> "Histories":
        """These histories, of which there is at least one."""
        starts = np.array([0, *accumulate(len(history.items) for history in histories)])
        if len(histories) == 1:
            return Histories(starts, histories[0])
        columns = [np.concatenate(column) for column in zip(*histories, strict=True)]
        return Histories(starts, History(*columns))

    def history(self, user: int) -> History:
        """One user's entries."""
        return self.entries.where(slice(self.starts[user], self.starts[user + 1]))

    def where(self, kept: NDArray[np.bool_]) -> "Histories":
        """The entries that `kept` marks."""
        return self if kept.all() else Histories(_kept_starts(self.starts, kept), self.entries.where(kept))


class InteractionLog(Partitions["Interactions"]):
    """Ratings and events, grouped by user, in this process or on a cluster."""

    @property
    @abstractmethod
    def optional_columns(self) -> frozenset[str]:
        """Which it has of `times`, `types` and `sessions`."""

    @abstractmethod
    def table(self, task: Callable[Concatenate["Interactions", ...], SparseRows], *arguments: Any) -> Table:
        """The matrix of users × items that a task makes of each partition."""

    @abstractmethod
    def for_model(self) -> "Interactions":
        """All of it as arrays, which are mapped from disk if it is not in memory already."""

    def matrix(self) -> Table:
        """Users × items: each rating, or the summed weight of the events."""
        return self.table(Interactions.matrix)


AnyLog = TypeVar("AnyLog", bound=InteractionLog, default="Interactions", covariant=True)
SameLog = TypeVar("SameLog", bound=InteractionLog)


@dataclass(frozen=True)
class Interactions(Whole["Interactions"], InteractionLog):
    """Ratings and events in this process, grouped by user.

    User u has the entries from `starts[u]` to `starts[u + 1]`, in order of item and then time. An item has
    one entry for a rating, and one for each event. To save memory, `times` is None if nothing is dated,
    `types` if there are only ratings, and `sessions` if there are none.
    """

    starts: NDArray[np.int64]
    items: NDArray[np.int32]
    values: NDArray[np.float32]
    width: int
    """The number of items."""
    times: NDArray[np.int64] | None = None
    types: NDArray[np.uint8] | None = None
    sessions: NDArray[np.int32] | None = None
    """A hash of each entry's session, or 0."""

    @classmethod
    def of(
        cls,
        users: NDArray[np.integer],
        items: NDArray[np.int32],
        values: NDArray[np.floating],
        times: NDArray[np.int64],
        types: NDArray[np.uint8],
        shape: tuple[int, int],
        sessions: NDArray[np.int32] | None = None,
    ) -> Self:
        """Group entries that come in any order. `shape` is the number of users and of items."""
        pairs, rated = users.astype(np.int64) << 32 | items, not types.any()
        order = pairs.argsort() if rated else np.lexsort((types, times, pairs))
        return cls(
            pairs[order].searchsorted(np.arange(shape[0] + 1) << 32),
            items[order],
            values[order].astype(np.float32),
            shape[1],
            visit_times(times[order]) if (times != UNDATED).any() else None,
            None if rated else types[order],
            sessions[order] if sessions is not None and sessions.any() else None,
        )

    @classmethod
    def of_matrix(cls, ratings: SparseRows) -> Self:
        """Undated ratings, one for each entry."""
        return cls(ratings.starts, ratings.columns, ratings.values, ratings.width)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The users of several parts, one part after the other."""
        dated, typed = any(p.times is not None for p in parts), any(p.types is not None for p in parts)
        grouped = any(part.sessions is not None for part in parts)
        return cls(
            np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)])),
            np.concatenate([part.items for part in parts]),
            np.concatenate([part.values for part in parts]),
            parts[0].width,
            np.concatenate([part.all_times() for part in parts]) if dated else None,
            np.concatenate([part.all_types() for part in parts]) if typed else None,
            np.concatenate([part.all_sessions() for part in parts]) if grouped else None,
        )

    @property
    def optional_columns(self) -> frozenset[str]:
        """Which it has of `times`, `types` and `sessions`."""
        return frozenset(name for name in _OPTIONAL if getattr(self, name) is not None)

    def table(self, task: Callable[Concatenate["Interactions", ...], SparseRows], *arguments: Any) -> Table:
        """What the task makes of it."""
        return next(self.gather(task, *arguments))

    def for_model(self) -> Self:
        """Itself."""
        return self

    def blocks(self) -> Iterator["Interactions"]:
        """Runs of users. A pass over a mapped log leaves none of it in memory."""
        for block in super().blocks():
            yield block
            self.release()

    def release(self) -> None:
        """Give back the memory of a mapped log, which comes back as it is read."""
        for name in ("items", "values", *self.optional_columns):
            release(getattr(self, name))

    def all_times(self) -> NDArray[np.int64]:
        """The time of each entry, or UNDATED."""
        return np.full(len(self.items), UNDATED) if self.times is None else self.times

    def all_types(self) -> NDArray[np.uint8]:
        """The Type of each entry."""
        return np.zeros(len(self.items), np.uint8) if self.types is None else self.types

    def all_sessions(self) -> NDArray[np.int32]:
        """The session of each entry, or 0."""
        return np.zeros(len(self.items), np.int32) if self.sessions is None else self.sessions

    def entry_users(self) -> NDArray[np.int32]:
        """The user of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), np.diff(self.starts))

    def count_by_user(self, marks: NDArray[np.bool_]) -> NDArray[np.int64]:
        """How many of each user's entries are marked."""
        return np.diff(_kept_starts(self.starts, marks))

    def last_of_pairs(self) -> NDArray[np.bool_]:
        """A mark on the latest entry of each user and item."""
        if self.types is None:
            return np.ones(len(self.items), bool)
        return _sum_repeats(self.starts, self.items, self.values)[1]

    def history(self, user: int) -> History:
        """One user's entries."""
        first, stop = self.starts.item(user), self.starts.item(user + 1)
        times = np.full(stop - first, UNDATED) if self.times is None else self.times[first:stop]
        types = np.zeros(stop - first, np.uint8) if self.types is None else self.types[first:stop]
        return History(self.items[first:stop], self.values[first:stop], times, types)

    def ratings_at(self, users: NDArray[np.int32], items: NDArray[np.int32]) -> list[tuple[int, float]]:
        """The position and rating of each of these pairs that has one."""
        return _ratings_at(
            self.starts,
            self.items,
            self.values,
            NO_HISTORY.types if self.types is None else self.types,
            users,
            items,
        )

    def matrix(self) -> SparseRows:
        """Users × items: each rating, or the summed weight of the events."""
        if self.types is None:
            return SparseRows(self.starts, self.items, self.values, self.width)
        starts, last, totals = _sum_repeats(self.starts, self.items, self.values)
        return SparseRows(starts, self.items[last], totals, self.width)

    def take(self, users: NDArray[np.integer]) -> Self:
        """These users, in the order given."""
        rows = checked_indices(users, self.height)
        starts = np.append(0, np.cumsum(self.starts[rows + 1] - self.starts[rows]))
        return self._select(starts, partial(take_entries, self.starts, rows))

    def where(self, kept: NDArray[np.bool_]) -> Self:
        """The entries marked as `kept`, in a table of the same shape."""
        return self._select(_kept_starts(self.starts, kept), lambda column: column[kept])

    def _select(self, starts: NDArray[np.int64], select: Callable[[NDArray[Any]], NDArray[Any]]) -> Self:
        optional: list[Any] = [self.times, self.types, self.sessions]
        rest: list[Any] = [None if column is None else select(column) for column in optional]
        return type(self)(starts, select(self.items), select(self.values), self.width, *rest)


_OPTIONAL: dict[str, Callable[[Interactions], NDArray[Any]]] = {
    "times": Interactions.all_times,
    "types": Interactions.all_types,
    "sessions": Interactions.all_sessions,
}


class RemoteLog(Remote[Interactions], InteractionLog):
    """Ratings and events on a cluster."""

    @cached_property
    def optional_columns(self) -> frozenset[str]:
        """The optional columns that any partition has."""
        return frozenset().union(*self.gather(attrgetter("optional_columns")))

    def table(self, task: Callable[Concatenate[Interactions, ...], SparseRows], *arguments: Any) -> Table:
        """The matrix, left beside the partitions."""
        return RemoteRows(self._cluster, self._run(task, arguments), self.bounds, self.width)

    def for_model(self) -> Interactions:
        """Copy it to nameless temporary files, a block at a time, and map those."""
        readers: dict[str, Callable[[Interactions], NDArray[Any]]] = {
            name: _OPTIONAL.get(name) or attrgetter(name)
            for name in ("items", "values", *self.optional_columns)
        }
        with ExitStack() as stack:
            files, counts = {name: stack.enter_context(TemporaryFile()) for name in readers}, []
            for block in self.blocks():
                counts.append(block.counts)
                for name, read in readers.items():
                    read(block).tofile(files[name])
            arrays: dict[str, Any] = {
                name: np.asarray(np.memmap(files[name], read(block).dtype, "r"))
                for name, read in readers.items()
            }
        return Interactions(np.cumsum(np.concatenate([[0], *counts])), width=self.width, **arrays)


@dataclass(frozen=True)
class TrainingData(Generic[AnyLog]):
    """Interactions, with the stored keys of their users and items.

    Where there are both ratings and events, the users and items that have ratings come first. So the rating
    table is a corner of the whole, and no event changes it.
    """

    users: Index
    items: Index
    interactions: AnyLog
    rounded: bool = True
    """Whether float32 has changed some rating, as it does 3.7 and not 3.5."""
    guests: NDArray[np.int32] | None = None
    """The rows of the users who are only a session."""


@kernel
def visit_times(times: Vector[np.int64]) -> NDArray[np.int64]:
    """Stored times as models see them: to the millisecond. The lines of an order that came in one request are
    stamped a microsecond apart, and are one visit all the same."""
    rounded = np.empty(len(times), np.int64)
    for entry, time in enumerate(times):
        rounded[entry] = time // MILLISECOND * MILLISECOND if UNDATED < time < SENT_AT else time
    return rounded


@kernel
def _look_up(rows_by_key: Vector[np.int32], keys: Vector[np.int32]) -> NDArray[np.int32]:
    rows, last = np.empty(len(keys), np.int32), np.uint32(len(rows_by_key) - 1)
    for position in range(len(keys)):
        rows[position] = rows_by_key[min(np.uint32(keys[position]), last)]
    return rows


@kernel
def _ratings_at(
    starts: Vector[np.int64],
    stored: Vector[np.int32],
    values: Vector[np.float32],
    types: Vector[np.uint8],
    users: Vector[np.int32],
    items: Vector[np.int32],
) -> list[tuple[int, float]]:
    """With no `types`, every entry is a rating."""
    found = []
    for pair, first in enumerate(first_entries(starts, stored, users, items)):
        for entry in range(first, starts[users[pair] + 1] if first >= 0 else first):
            if stored[entry] != items[pair]:
                break
            if not len(types) or types[entry] == Type.RATING.value:
                found.append((pair, float(values[entry])))
    return found


@kernel
def _kept_starts(starts: Vector[np.int64], kept: Vector[np.bool_]) -> NDArray[np.int64]:
    new_starts = np.zeros(len(starts), np.int64)
    for user in range(len(starts) - 1):
        new_starts[user + 1] = new_starts[user] + kept[starts[user] : starts[user + 1]].sum()
    return new_starts


@kernel
def _sum_repeats(
    starts: Vector[np.int64], items: Vector[np.int32], values: Vector[np.float32]
) -> tuple[NDArray[np.int64], NDArray[np.bool_], NDArray[np.float32]]:
    """For the distinct items of each user: their starts, a mark on each one's last entry, and their sums."""
    new_starts, last = np.zeros(len(starts), np.int64), np.zeros(len(items), np.bool_)
    totals, used, total = np.empty(len(items), np.float32), 0, 0.0
    for user in range(len(starts) - 1):
        for entry in range(starts[user], starts[user + 1]):
            total += values[entry]
            if entry + 1 == starts[user + 1] or items[entry + 1] != items[entry]:
                last[entry], totals[used] = True, total
                used, total = used + 1, 0.0
        new_starts[user + 1] = used
    return new_starts, last, totals[:used]
