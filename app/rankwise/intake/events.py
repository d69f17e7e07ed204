"""Events on their way in, and which of them are the same event. docs/events.md has the rules."""

import numpy as np
from numpy.typing import NDArray

from rankwise.intake import event_ids

GUEST = "\x1f"
"""A guest's events are kept under this mark and their session. No id holds it, so no user is a guest."""

Events = NDArray[np.void]
"""Events on their way in, in order of arrival."""
EVENT = np.dtype(
    [
        ("user", "O"),  # for a guest, GUEST and the session
        ("item", "O"),
        ("type", "O"),  # this and the next two may be None
        ("session", "O"),
        ("id", "O"),
        ("price", "O"),  # a float, or None
        ("weight", "f8"),
        ("timestamp", "i8"),
        ("request", "i4"),  # repeats add up within a request, and a later request's replace them
        ("stamped", "?"),  # dated by the server, so a retry keeps the first date
        ("refines", "?"),  # may be a stored event that lacked its type, session or id
    ],
    align=True,
)
_BLANK = np.array([(None, None, None, None, None, None, 0, 0, 0, False, False)], EVENT)

KEY = ("user_key", "timestamp", "digest")
"""What tells one stored event from another: see event_ids.py."""
ROW = np.dtype(
    [
        *[("user_key", "i4"), ("timestamp", "i8"), ("digest", "i8"), ("item_key", "i4"), ("weight", "f8")],
        *[("type_hash", "i4"), ("session_hash", "i4"), ("type", "O"), ("session", "O"), ("id", "O")],
        ("price", "O"),
    ],
    align=True,
)


def blank_events(count: int) -> Events:
    """Events to fill in, whose texts and prices are None and whose other numbers are 0."""
    return _BLANK.repeat(count)  # six times as fast as np.empty, which fills objects one by one


def last_of_each_id(sent: Events) -> NDArray[np.bool_]:
    """Marks all events but those whose user and id come again later."""
    kept = lacks(sent["id"])
    named = np.flatnonzero(~kept)
    last = dict(zip(zip(sent["user"][named], sent["id"][named], strict=True), named.tolist(), strict=True))
    kept[list(last.values())] = True
    return kept


def rows_of(sent: Events, user_keys: NDArray[np.int32]) -> NDArray[np.void]:
    """The rows to store, but for their items' keys."""
    rows = np.zeros(len(sent), ROW)
    for name in ("timestamp", "weight", "type", "session", "id", "price"):
        rows[name] = sent[name]
    item, kind, session = field_hashes(sent)
    rows["user_key"], rows["type_hash"], rows["session_hash"] = user_keys, kind, session
    rows["digest"] = item ^ kind ^ session
    named = np.flatnonzero(~lacks(sent["id"]))
    rows["digest"][named] = event_ids.hashes("id", sent["id"][named].tolist())
    at, times, digests = service_ids(sent, named)
    own = times == sent["timestamp"][at]  # as in an export
    rows["digest"][at[own]], rows["id"][at[own]] = digests[own], None
    return rows


def field_hashes(sent: Events) -> list[NDArray[np.int64]]:
    """The hashes of each event's item, type and session."""
    return [event_ids.hashes(field, sent[field].tolist()) for field in ("item", "type", "session")]


def service_ids(sent: Events, among: NDArray[np.intp]) -> NDArray[np.int64]:
    """(3, n): the positions of the events with an id that the service gave, and its timestamp and digest."""
    parsed = zip(among.tolist(), map(event_ids.parse, sent["id"][among]), strict=True)
    return np.array([(at, *numbers) for at, numbers in parsed if numbers], np.int64).reshape(-1, 3).T


def add_up_repeats(
    rows: NDArray[np.void], sent: Events
) -> tuple[NDArray[np.void], Events, NDArray[np.bool_]]:
    """One row for each key, in key order, with the summed weight of the last request that has it. Also
    returns the event behind each, and which of `sent` went into a sum."""
    order = np.lexsort([rows[name] for name in reversed(KEY)])
    last = np.ones(len(rows), bool)
    last[:-1] = np.any([rows[name][order[:-1]] != rows[name][order[1:]] for name in KEY], axis=0)
    group = np.empty(len(rows), np.intp)
    group[order] = np.cumsum(last) - last
    distinct, behind = rows[order[last]], sent[order[last]]
    counted = sent["request"] == behind["request"][group]
    distinct["weight"] = np.bincount(group, rows["weight"] * counted)
    if len(distinct) < len(rows):
        _average_prices(distinct, rows[counted], group[counted])
    return distinct, behind, counted


def _average_prices(sums: NDArray[np.void], rows: NDArray[np.void], group: NDArray[np.intp]) -> None:
    """Where rows of different prices went into a sum, give it the price that keeps their total."""
    differs = np.unique(group[rows["price"] != sums["price"][group]])
    if len(differs):
        paid = np.nan_to_num(rows["price"].astype(np.float64)) * rows["weight"]
        sums["price"][differs] = np.bincount(group, paid)[differs] / sums["weight"][differs]


def lacks(texts: NDArray[np.object_]) -> NDArray[np.bool_]:
    """Marks the texts that are None."""
    return ~texts.astype(bool)
