"""Which rows of a sample are recent, and the figures that are counted on them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import Type
from rankwise.store.recent import Rows
from rankwise.timestamps import MILLISECOND, UNDATED

WINDOW_ROWS = 2_000
# A share of fewer rows than this says little.
MIN_ROWS = 100
# Over a second, since a file often has the live event's time rounded to one.
REPEAT_WITHIN = 1_500 * MILLISECOND


@dataclass(frozen=True)
class Window:
    """Some recent rows."""

    rows: Rows
    repeats: NDArray[np.bool_]
    """Marks the events that repeat another, which may lie outside the window."""
    order: str
    """How the rows were chosen, in words that follow "rows"."""


def windows_of(rows: Rows) -> list[Window]:
    """The rows with the latest dates, and those written last. A file may bring rows of any date, or none."""
    if len(rows) < MIN_ROWS:
        return []
    repeats = _repeats(rows)
    windows = []
    for column, order in (("time", "with the latest dates"), ("revision", "written last")):
        # Ties stay together, since a part of one write would be the rows of only a few of its users.
        recent = rows[column] >= np.sort(rows[column])[-WINDOW_ROWS:][0]
        windows.append(Window(rows[recent], repeats[recent], order))
    return windows


def _repeats(rows: Rows) -> NDArray[np.bool_]:
    """Of two events with one user, item, role and session at about one time, marks the one written later."""
    alike = ("user", "item", "type", "session")
    order = np.lexsort([rows[name] for name in ("time", *alike)])
    first = rows[order[:-1]]
    second = rows[order[1:]]

    paired = np.all([first[name] == second[name] for name in alike], axis=0)
    paired &= (first["type"] != Type.RATING) & (first["time"] != UNDATED)
    paired &= second["time"] - first["time"] <= REPEAT_WITHIN

    written_later = np.where(first["revision"] > second["revision"], order[:-1], order[1:])
    repeats = np.zeros(len(rows), bool)
    repeats[written_later[paired]] = True
    return repeats


def by_count(keys: NDArray[np.int32]) -> dict[int, int]:
    """How often each key occurs, the most frequent first."""
    distinct, counts = np.unique(keys, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return dict(zip(distinct[order].tolist(), counts[order].tolist(), strict=True))


def dominant(keys: NDArray[np.int32], total: int, share: float) -> dict[int, int]:
    """The counts of the keys that have over `share` of `total` rows, and ten times the median count. The
    second condition spares a shop with a handful of items, or of users."""
    counts = by_count(keys)
    large = {key: count for key, count in counts.items() if count > share * total}
    others = [count for key, count in counts.items() if key not in large]
    if not others:
        return large if len(large) == 1 and total >= WINDOW_ROWS else {}
    return {key: count for key, count in large.items() if count >= 10 * np.median(others)}


def users_by_action(rows: Rows) -> NDArray[np.int32]:
    """The user of each row, but only once for an order: rows that share a session and a time."""
    in_session = rows["session"] != 0
    orders = np.unique(rows[in_session][["user", "session", "time"]])
    return np.concatenate([rows["user"][~in_session], orders["user"]])
