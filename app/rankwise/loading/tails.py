"""Keeps a served model's tail up to date, by reading what has been written since the last look."""

import threading

import numpy as np
from numpy.typing import NDArray

from rankwise.data.entries import Entries
from rankwise.data.interactions import ABSENT
from rankwise.models.lists.tail_arrays import ROW, Rows
from rankwise.models.lists.tail_rows import compare_with_fit, in_order, new_rows
from rankwise.serving.served import ServedModel
from rankwise.store import imports, interactions, users
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.timestamps import SENT_AT

# Up to this many rows since the fit, the counts are exact. Past it, a tail starts again from half as many:
# those of the users who wrote last.
MAX_FRESH_ROWS = 1_250_000
# More than this are left unread while a file is being merged, since lists would wait for every chunk of it.
MAX_ROWS_WHILE_MERGING = 5_000
# The event loop itself takes in up to QUICK_CHANGES, if none of their users has over QUICK_HISTORY rows.
QUICK_CHANGES = 100
QUICK_HISTORY = 2_000
# The revision before a dataset's first write. To read since then is to read all of a user's rows.
BEGINNING = 0


class TailReader:
    """Follows one dataset for one served model."""

    def __init__(
        self, database: Database, served: ServedModel, dataset: Dataset, fitted_changes: int
    ) -> None:
        """`fitted_changes` is the dataset's `change_count` when the model was fitted."""
        self._database = database
        self._served = served
        self._fitted_changes = fitted_changes
        self._lock = threading.Lock()
        self._start_from_fit(dataset)

    def is_behind(self, dataset: Dataset) -> bool:
        """Whether the tail may lack a write that the dataset's row tells of."""
        return self._revision < dataset.revision

    def catch_up(self, dataset: Dataset) -> None:
        """Take in all writes up to the dataset's revision."""
        with self._lock:
            if not self.is_behind(dataset) or self._waits_for_import(dataset):
                return
            tail = self._served.tail
            if self._must_start_again(dataset):
                tail.clear()
                self._start_from_fit(dataset)

            changes = self._database.fetch(users.changes(self._database.dialect, dataset, self._revision))
            readmitted = np.isin(changes["key"], list(self._excluded)) & ~changes["removed"]
            replaced = changes["had_deletions"] | changes["removed"] | readmitted
            rows = self._read(dataset, changes["key"][~changes["removed"]], replaced[~changes["removed"]])
            tail.update(rows, self._numbers(changes["key"][replaced]))

            self._excluded.difference_update(changes["key"][readmitted].tolist())
            self._excluded.update(changes["key"][changes["excluded"]].tolist())
            self._have_read(dataset)

    async def catch_up_on_loop(self, dataset: Dataset) -> None:
        """The same on the event loop, if there are only a few new rows. Otherwise it stays behind."""
        if self._backlog(dataset) > QUICK_CHANGES or self._must_start_again(dataset):
            return
        if self._lock.acquire(blocking=False):
            try:
                await self._add_few_rows(dataset)
            finally:
                self._lock.release()

    async def _add_few_rows(self, dataset: Dataset) -> None:
        sql = self._database.dialect
        fetch = self._database.fetch_on_loop
        keys = await fetch(users.few_changes(sql, dataset, self._revision, QUICK_HISTORY))
        if keys is None or not self._excluded.isdisjoint(keys):
            return
        entries = await fetch(interactions.reading(sql, dataset, np.array(keys, np.int32), self._revision))
        rows = self._rows_of(entries, dataset)
        rows = in_order(rows[rows["fresh"]])
        if self._served.tail.is_quick_to_add(rows):
            self._served.tail.update(rows)
            self._have_read(dataset)

    def _must_start_again(self, dataset: Dataset) -> bool:
        """Whether the tail would grow past its bound, or its events may have other roles now."""
        rows = self._served.tail.present["fresh_rows"] + self._backlog(dataset)
        return bool(rows > MAX_FRESH_ROWS) or dataset.settings.event_types != self._event_types

    def _start_from_fit(self, dataset: Dataset) -> None:
        self._revision = self._served.revision
        self._change_count = self._fitted_changes
        self._event_types = dataset.settings.event_types
        self._excluded: set[int] = set()

    def _have_read(self, dataset: Dataset) -> None:
        """Later rows may have been read too. They will be read again, and the tail passes over them then."""
        if self.is_behind(dataset):
            self._revision = dataset.revision
            self._change_count = dataset.change_count

    def _backlog(self, dataset: Dataset) -> int:
        return dataset.change_count - self._change_count

    def _waits_for_import(self, dataset: Dataset) -> bool:
        if self._backlog(dataset) <= MAX_ROWS_WHILE_MERGING:
            return False
        with self._database.read() as connection:
            return bool(imports.merging(connection, dataset))

    def _read(self, dataset: Dataset, keys: NDArray[np.int32], replaced: NDArray[np.bool_]) -> Rows:
        """The new rows of some users, the latest to write first. Of those whose rows are to be `replaced`:
        all that the tail should have, which may include some of the model's recent ones."""
        recent = self._served.model.lists.recent
        since = np.where(replaced, self._served.revision, self._revision)
        if recent and replaced.any():
            since[replaced & np.isin(self._numbers(keys), recent.users)] = BEGINNING
        most = MAX_FRESH_ROWS if self._backlog(dataset) <= MAX_FRESH_ROWS else MAX_FRESH_ROWS // 2

        parts = [np.empty(0, ROW)]
        block_size = interactions.users_per_block(dataset)
        for first in range(0, len(keys), block_size):
            block = slice(first, first + block_size)
            for revision in np.unique(since[block]).tolist():
                wanted = np.sort(keys[block][since[block] == revision])
                rows = self._rows_of(interactions.read(self._database, dataset, wanted, revision), dataset)
                fitted_from = recent.start if recent and revision == BEGINNING else SENT_AT
                parts.append(rows[rows["fresh"] | (rows["time"] >= fitted_from)])
            if sum(map(len, parts)) >= most:
                break
        return in_order(np.concatenate(parts))[-most:]

    def _rows_of(self, entries: Entries, dataset: Dataset) -> Rows:
        data = self._served.model.data
        numbers = self._numbers(entries["user"])
        positions = self._served.positions_of(entries["item"])
        rows = new_rows(
            numbers, positions, entries["value"], entries["time"], entries["type"], entries["session"]
        )
        compare_with_fit(rows, data.interactions, events=dataset.events)
        return rows

    def _numbers(self, user_keys: NDArray[np.int32]) -> NDArray[np.int32]:
        """What the tail knows some users by: their row in the model, or else a number past its last row."""
        fitted = self._served.model.data.users
        rows = fitted.rows(user_keys)
        return np.where(rows == ABSENT, user_keys + len(fitted), rows)
