"""Tables in partitions, so that one fit runs in a single process or on a cluster.

A partition is a run of a table's rows. A stage of a fit is a task on each partition, whose results are
summed or stacked. A table in memory is its own only partition, and its tasks use threads. On a cluster,
each partition stays with a worker, and only dense arrays and bounded samples travel.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, Concatenate, Generic, Protocol, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

_Part = TypeVar("_Part", bound="Whole[Any]")
_Result = TypeVar("_Result")
_Array = TypeVar("_Array", bound=NDArray[Any])

BLOCK_ENTRIES = 2_000_000


@dataclass(frozen=True)
class PerPartition:
    """An argument of which each partition's task gets its own value."""

    values: Sequence[Any]


def joined(parts: Iterable[_Array]) -> _Array:
    """Arrays end to end. A single one is not copied."""
    parts = list(parts)
    return parts[0] if len(parts) == 1 else cast(_Array, np.concatenate(parts))


class Partitions(ABC, Generic[_Part]):
    """A sparse table, wherever it is. Tasks and their arguments must be picklable."""

    width: int

    @property
    @abstractmethod
    def bounds(self) -> Sequence[int]:
        """The first row of each partition, and then the number of rows."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of entries."""

    @property
    @abstractmethod
    def counts(self) -> NDArray[np.int64]:
        """Entries in each row."""

    @abstractmethod
    def gather(self, task: Callable[Concatenate[_Part, ...], _Result], *arguments: Any) -> Iterator[_Result]:
        """`task(partition, *arguments)` of each partition, in their order."""

    @abstractmethod
    def map(self, task: Callable[Concatenate[_Part, ...], _Part], *arguments: Any, width: int = -1) -> Self:
        """The table, with the same rows, that a task makes of each partition. Give its `width` if that
        changes."""

    @abstractmethod
    def select(self, rows: NDArray[np.integer]) -> Self:
        """These rows, left where they are. They should come in long ascending runs."""

    @abstractmethod
    def take(self, rows: NDArray[np.integer]) -> _Part:
        """These rows, in the order given, in this process."""

    @abstractmethod
    def whole(self) -> _Part:
        """All of a small table, in this process."""

    @property
    def height(self) -> int:
        """The number of rows."""
        return self.bounds[-1]

    def by_rows(self, array: NDArray[Any]) -> PerPartition:
        """An argument with an entry for each row, of which a task gets those of its own rows."""
        if len(array) != self.height:
            raise ValueError(f"expected {self.height} rows, got {len(array)}")
        return PerPartition([array[first:stop] for first, stop in pairwise(self.bounds)])

    def sum(self, task: Callable[Concatenate[_Part, ...], _Result], *arguments: Any) -> _Result:
        """The sum of a task's results, taken in order so that it repeats exactly."""
        return reduce(operator.add, self.gather(task, *arguments))

    def stack(self, task: Callable[Concatenate[_Part, ...], _Array], *arguments: Any) -> _Array:
        """A task's results, which have an entry for each row, end to end."""
        stacked = None
        for (first, stop), part in zip(pairwise(self.bounds), self.gather(task, *arguments), strict=True):
            if stop - first == self.height:
                return part
            if stacked is None:  # Filled as they come, since joining them would take twice the memory.
                stacked = np.empty((self.height, *part.shape[1:]), part.dtype)
            stacked[first:stop] = part
        return cast(_Array, stacked)

    def every(self, stride: int, column: Callable[[_Part], _Array]) -> _Array:
        """A sample of a column that has a value for each entry."""
        return joined([cast(_Array, part) for part in self.gather(_every, stride, column)])

    def blocks(self) -> Iterator[_Part]:
        """Runs of rows that are small enough to hold, one at a time."""
        numbers = np.cumsum(self.counts) // BLOCK_ENTRIES
        return map(self.take, np.split(np.arange(self.height), np.flatnonzero(np.diff(numbers)) + 1))


class Whole(Partitions[_Part]):
    """A table in this process. Row r has the entries from `starts[r]` to `starts[r + 1]`."""

    starts: NDArray[np.int64]

    @classmethod
    @abstractmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of several tables, one table after the other."""

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    @property
    def bounds(self) -> Sequence[int]:
        """Those of a single partition."""
        return 0, self.height

    @property
    def size(self) -> int:
        """The number of entries."""
        return self.starts.item(-1)

    @property
    def counts(self) -> NDArray[np.int64]:
        """Entries in each row."""
        return self.starts[1:] - self.starts[:-1]

    def gather(self, task: Callable[Concatenate[_Part, ...], _Result], *arguments: Any) -> Iterator[_Result]:
        """The one result."""
        own = (each.values[0] if isinstance(each, PerPartition) else each for each in arguments)
        yield task(self.whole(), *own)

    def map(self, task: Callable[Concatenate[_Part, ...], _Part], *arguments: Any, width: int = -1) -> Self:
        """What the task makes of it."""
        return cast(Self, next(self.gather(task, *arguments)))

    def select(self, rows: NDArray[np.integer]) -> Self:
        """A copy of these rows."""
        return cast(Self, self.take(rows))

    def whole(self) -> _Part:
        """Itself."""
        return cast(_Part, self)

    def __sizeof__(self) -> int:
        """A cluster's scheduler goes by this, to move tasks to tables and not tables to tasks."""
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))


class ClusterLost(Exception):
    """The cluster cannot be reached, or cannot work for now."""


class Cluster(Protocol):
    """What runs tasks in other processes. A handle stands for a result that is kept there."""

    @property
    def thread_count(self) -> int:
        """The number of tasks that can run at once."""

    def run(
        self, task: Callable[..., Any], inputs: Sequence[Sequence[Any]], arguments: Sequence[Any]
    ) -> list[Any]:
        """Start `task(*results of the handles, *arguments)` for each list of handles in `inputs`."""

    def results(self, handles: Sequence[Any]) -> Iterator[Any]:
        """Wait for some results, and fetch them in order."""


class Remote(Partitions[_Part]):
    """A table on a cluster."""

    def __init__(self, cluster: Cluster, handles: Sequence[Any], bounds: Sequence[int], width: int) -> None:
        self._cluster, self._handles, self._bounds, self.width = cluster, handles, bounds, width

    @property
    def bounds(self) -> Sequence[int]:
        """The first row of each partition, and then the number of rows."""
        return self._bounds

    @cached_property
    def size(self) -> int:
        """The number of entries."""
        return sum(self.gather(operator.attrgetter("size")))

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """Entries in each row."""
        return np.asarray(self.stack(operator.attrgetter("counts")))

    def gather(self, task: Callable[Concatenate[_Part, ...], _Result], *arguments: Any) -> Iterator[_Result]:
        """Run a task beside each partition, and fetch the results."""
        return self._cluster.results(self._run(task, arguments))

    def map(self, task: Callable[Concatenate[_Part, ...], _Part], *arguments: Any, width: int = -1) -> Self:
        """Start a task beside each partition, and leave the results there."""
        handles = self._run(task, arguments)
        return type(self)(self._cluster, handles, self.bounds, self.width if width < 0 else width)

    def select(self, rows: NDArray[np.integer]) -> Self:
        """Each run of rows from one partition becomes a partition."""
        owners = np.searchsorted(self.bounds, rows, side="right") - 1
        bounds = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(rows)]
        sources = owners[bounds[:-1]].tolist() if len(rows) else [0]
        runs = [rows[a:b] - self.bounds[at] for at, (a, b) in zip(sources, pairwise(bounds), strict=True)]
        handles = self._cluster.run(_take, [[self._handles[at]] for at in sources], [PerPartition(runs)])
        return type(self)(self._cluster, handles, bounds, self.width)

    def take(self, rows: NDArray[np.integer]) -> _Part:
        """Fetch these rows."""
        distinct, order = np.unique(rows, return_inverse=True)
        found = self.select(distinct).whole()
        return found if np.array_equal(distinct, rows) else cast(_Part, found.take(order))

    def whole(self) -> _Part:
        """Fetch every partition."""
        parts: list[_Part] = list(self._cluster.results(self._handles))
        return parts[0].stacked(parts)

    def _run(self, task: Callable[..., Any], arguments: Sequence[Any]) -> list[Any]:
        return self._cluster.run(task, [[handle] for handle in self._handles], arguments)


def _take(part: Whole[Any], rows: NDArray[np.integer]) -> Any:
    return part.take(rows)


def _every(part: _Part, stride: int, column: Callable[[_Part], NDArray[Any]]) -> NDArray[Any]:
    return column(part)[::stride]
