"""Writes, moves and deletes events, and decides which are the same. docs/events.md has the rules.

A stored event is never changed in place. It is removed and written anew, and its user is marked as by a
deletion, so that the rows after a revision are always additions to those before it.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, and_, false, or_, select, tuple_

from rankwise.errors import Conflict, NotFound
from rankwise.store import changes, event_ids, keys, retention, schema
from rankwise.store.database import lookup, remove, tuples_of, upsert
from rankwise.store.datasets import Dataset
from rankwise.store.schema import events
from rankwise.store.token_rules import TokenRules, protected_event
from rankwise.timestamps import UNDATED

Undated = Literal["replace", "add"]
"""What a file's undated rows do to a stored total. By default they only raise it."""

Events = NDArray[np.void]
"""Events on their way in, in order of arrival."""
EVENT = np.dtype(
    [
        ("user", "O"),  # for a guest, `keys.GUEST` and the session
        ("item", "O"),
        ("type", "O"),  # this and the next two may be None
        ("session", "O"),
        ("id", "O"),
        ("weight", "f8"),
        ("timestamp", "i8"),
        ("request", "i4"),  # repeats add up within a request, and a later request's replace them
        ("stamped", "?"),  # dated by the server, so a retry keeps the first date
        ("refines", "?"),  # may be a stored event that lacked its type, session or id
    ],
    align=True,
)
_BLANK = np.array([(None, None, None, None, None, 0, 0, 0, False, False)], EVENT)

_KEY = ("user_key", "timestamp", "digest")
_ROW = np.dtype(
    [
        *[("user_key", "i4"), ("timestamp", "i8"), ("digest", "i8"), ("item_key", "i4"), ("weight", "f8")],
        *[("type_hash", "i4"), ("session_hash", "i4"), ("type", "O"), ("session", "O"), ("id", "O")],
    ],
    align=True,
)
_COLUMNS = _ROW.names or ()
_FOUND = np.dtype([("position", "i8"), *((name, _ROW[name]) for name in _COLUMNS)], align=True)
ROWS_PER_MOVE = 25_000


def blank(count: int) -> Events:
    """Events to fill in, whose texts are None and whose numbers are 0."""
    return _BLANK.repeat(count)  # six times as fast as np.empty, which fills objects one by one


def merge(
    connection: Connection, dataset: Dataset, sent: Events, undated: Undated | None = None
) -> NDArray[np.bool_]:
    """Merge into a locked dataset, and tell which events counted: all but those that a later one repeats."""
    counted = _last_of_each_id(sent)
    sent = sent[counted]
    users = keys.assign(connection, schema.users, dataset, sent["user"].tolist())
    items = keys.assign(connection, schema.items, dataset, sent["item"].tolist())
    rows = _rows_of(sent, users.keys)
    rows["item_key"] = items.keys
    rows, sent, counted[np.flatnonzero(counted)] = _add_up_repeats(rows, sent)
    if undated == "add":
        sent["refines"] &= sent["timestamp"] != UNDATED

    stored = _same_as_stored(connection, dataset, rows, sent)
    at = stored["position"]
    if len(resent := stored[sent["stamped"][at]]):
        # A copy with another role is no retry, or a token's view could set the date of a later purchase.
        retried = resent[_same_role(dataset, resent, rows[resent["position"]])]
        rows["timestamp"][retried["position"]] = retried["timestamp"]
    if undated != "replace":
        totals = stored[_is_total(stored)]
        combine = np.add if undated == "add" else np.maximum
        rows["weight"][totals["position"]] = combine(rows["weight"][totals["position"]], totals["weight"])
    unchanged = np.all([rows[name][at] == stored[name] for name in _COLUMNS], axis=0)
    rows, replaced = np.delete(rows, at[unchanged]), stored[~unchanged]

    if len(rows):
        growth = len(rows) - _remove(connection, dataset, replaced)
        _insert(connection, dataset, rows)
        changes.record_write(
            connection, dataset, events, rows["user_key"], growth=growth, users=users, items=items
        )
        changes.mark_deletion(connection, dataset, replaced["user_key"])
        retention.note_written(connection, dataset, rows["timestamp"])
    return counted


def check_totals(connection: Connection, dataset: Dataset, sent: Events, *, weighted: bool) -> None:
    """Refuse a file's undated rows if they could mean either a new total or more to add. Only a file with a
    column of weights may raise a total."""
    sent = sent[_last_of_each_id(sent)]
    user_keys = keys.find_all(connection, schema.users, dataset, sent["user"].tolist())
    sent = sent[user_keys != keys.UNKNOWN]
    if not len(sent):
        return
    rows, sent, _ = _add_up_repeats(_rows_of(sent, user_keys[user_keys != keys.UNKNOWN]), sent)
    stored = _same_as_stored(connection, dataset, rows, sent)
    totals = stored[_is_total(stored)]
    new = rows["weight"][totals["position"]]
    for total in totals[new < totals["weight"] if weighted else new != totals["weight"]][:1]:
        event, weight = sent[total["position"]], rows["weight"][total["position"]]
        who = f"session {event['session']!r}" if keys.is_guest(event["user"]) else f"user {event['user']!r}"
        raise Conflict(
            "ambiguous_totals",
            f"The undated rows of {who} and item {event['item']!r} come to {weight:g}, and the stored total "
            f"is {total['weight']:g}. Set `undated` to replace if the file holds totals, or to add if it "
            "holds new events. Nothing was stored.",
        )


def _last_of_each_id(sent: Events) -> NDArray[np.bool_]:
    """Marks all events but those whose user and id come again later."""
    kept = _lacks(sent["id"])
    named = np.flatnonzero(~kept)
    last = dict(zip(zip(sent["user"][named], sent["id"][named], strict=True), named.tolist(), strict=True))
    kept[list(last.values())] = True
    return kept


def _rows_of(sent: Events, user_keys: NDArray[np.int32]) -> NDArray[np.void]:
    """The rows to store, but for their items' keys."""
    rows = np.zeros(len(sent), _ROW)
    for name in ("timestamp", "weight", "type", "session", "id"):
        rows[name] = sent[name]
    item, kind, session = _hashes(sent)
    rows["user_key"], rows["type_hash"], rows["session_hash"] = user_keys, kind, session
    rows["digest"] = item ^ kind ^ session
    named = np.flatnonzero(~_lacks(sent["id"]))
    rows["digest"][named] = event_ids.hashes("id", sent["id"][named].tolist())
    at, times, digests = _service_ids(sent, named)
    own = times == sent["timestamp"][at]  # as in an export
    rows["digest"][at[own]], rows["id"][at[own]] = digests[own], None
    return rows


def _hashes(sent: Events) -> list[NDArray[np.int64]]:
    return [event_ids.hashes(field, sent[field].tolist()) for field in ("item", "type", "session")]


def _service_ids(sent: Events, among: NDArray[np.intp]) -> NDArray[np.int64]:
    """(3, n): the positions of the events with an id that the service gave, and its timestamp and digest."""
    parsed = zip(among.tolist(), map(event_ids.parse, sent["id"][among]), strict=True)
    return np.array([(at, *numbers) for at, numbers in parsed if numbers], np.int64).reshape(-1, 3).T


def _add_up_repeats(
    rows: NDArray[np.void], sent: Events
) -> tuple[NDArray[np.void], Events, NDArray[np.bool_]]:
    """One row for each key, in key order, with the summed weight of the last request that has it. Also
    returns the event behind each, and which of `sent` went into a sum."""
    order = np.lexsort([rows[name] for name in reversed(_KEY)])
    last = np.ones(len(rows), bool)
    last[:-1] = np.any([rows[name][order[:-1]] != rows[name][order[1:]] for name in _KEY], axis=0)
    group = np.empty(len(rows), np.intp)
    group[order] = np.cumsum(last) - last
    distinct, behind = rows[order[last]], sent[order[last]]
    counted = sent["request"] == behind["request"][group]
    distinct["weight"] = np.bincount(group, rows["weight"] * counted)
    return distinct, behind, counted


def _same_as_stored(
    connection: Connection, dataset: Dataset, rows: NDArray[np.void], sent: Events
) -> NDArray[np.void]:
    """The stored events that some of `rows` repeat, each with the position of its repeat."""
    unmatched, found = rows["user_key"] < dataset.next_user_key, [np.empty(0, _FOUND)]
    named = ~_lacks(sent["id"])

    def match(at: NDArray[np.intp], **by: NDArray[np.generic]) -> None:
        stored = _find(connection, dataset, user_key=rows["user_key"][at], **by)
        stored["position"] = at[stored["position"]]
        if len(stored):
            # A stored event stands for one new event at most.
            both = np.concatenate([*found, stored])
            found[:] = [both[np.unique(both[list(_KEY)], return_index=True)[1]]]
            unmatched[found[0]["position"]] = False

    if len(at := np.flatnonzero(unmatched & named)):
        match(at, id=sent["id"][at])
        at, times, digests = _service_ids(sent, np.flatnonzero(unmatched & named))
        match(at, timestamp=times, digest=digests)
    at = np.flatnonzero(unmatched & ~named)
    match(at, timestamp=rows["timestamp"][at], digest=rows["digest"][at])
    if (unmatched & sent["refines"]).any():
        item, kind, session = _hashes(sent)
        tried = [rows["digest"]]
        for digests in (item ^ kind ^ session, item ^ kind, item ^ session, item):
            at = np.flatnonzero(unmatched & sent["refines"] & np.all(digests != tried, axis=0))
            match(at, timestamp=rows["timestamp"][at], digest=digests[at])
            tried.append(digests)
    return found[0]


def move(connection: Connection, dataset: Dataset, source_key: int, target: str) -> tuple[int, int]:
    """Copy one user's events to another in a locked dataset. Returns how many were copied, and how many the
    other had already."""
    own = select(*events.c[*_COLUMNS]).where(
        events.c.dataset_id == dataset.id, events.c.user_key == source_key
    )
    own = own.order_by(events.c.timestamp, events.c.digest).limit(ROWS_PER_MOVE)
    rows = np.array(tuples_of(connection, own), _ROW)
    if not len(rows):
        return 0, 0

    users = keys.assign(connection, schema.users, dataset, [target])
    moved = repeated = summed = 0
    while len(rows):
        later = tuple_(events.c.timestamp, events.c.digest) > rows[["timestamp", "digest"]][-1].item()
        rows["user_key"] = users.keys[0]
        new = _without_repeats(connection, dataset, rows)
        summed += _make_room(connection, dataset, new)
        _insert(connection, dataset, new)
        moved += len(new)
        repeated += len(rows) - len(new)
        rows = np.array(tuples_of(connection, own.where(later)), _ROW)

    changed = users.keys.repeat(moved)
    changes.record_write(connection, dataset, events, changed, growth=moved - summed, users=users)
    if summed:
        changes.mark_deletion(connection, dataset, users.keys)
    return moved, repeated


def _without_repeats(connection: Connection, dataset: Dataset, rows: NDArray[np.void]) -> NDArray[np.void]:
    """The moved rows, less those that their new user has with the same caller's id, item, time and role."""
    stored = _namesakes(connection, dataset, rows)
    moved = rows[stored["position"]]
    same = (stored["item_key"] == moved["item_key"]) & (stored["timestamp"] == moved["timestamp"])
    same &= _same_role(dataset, stored, moved)
    return np.delete(rows, stored["position"][same])


def _make_room(connection: Connection, dataset: Dataset, rows: NDArray[np.void]) -> int:
    """Change moved rows so that none replaces an event of their new user: an undated total takes in the
    stored one, and any other event whose id is taken gets a new one. Returns how many totals it took in."""
    rivals = _find(connection, dataset, **{name: rows[name] for name in _KEY})
    is_total = _is_total(rivals) & (rivals["item_key"] == rows["item_key"][rivals["position"]])
    totals = rivals[is_total]
    rows["weight"][totals["position"]] += totals["weight"]

    taken = np.append(rivals["position"][~is_total], _namesakes(connection, dataset, rows)["position"])
    rows["digest"][taken] = np.random.default_rng().integers(2**63, size=len(taken))
    rows["id"][taken] = None
    return _remove(connection, dataset, totals)


def _namesakes(connection: Connection, dataset: Dataset, rows: NDArray[np.void]) -> NDArray[np.void]:
    """The stored events with the user and the caller's id of one of `rows`, each with that row's position."""
    named = np.flatnonzero(~_lacks(rows["id"]))
    stored = _find(connection, dataset, user_key=rows["user_key"][named], id=rows["id"][named])
    stored["position"] = named[stored["position"]]
    return stored


def types_of_ids(connection: Connection, dataset: Dataset, user: str, ids: Sequence[str]) -> set[str | None]:
    """The types of the user's stored events that these ids name, be they the caller's or the service's."""
    user_key = keys.find(connection, schema.users, dataset, user)
    found = _find(connection, dataset, user_key=np.full(len(ids), user_key), id=np.array(ids, object))
    spelt = np.array(list(filter(None, map(event_ids.parse, ids))), np.int64).reshape(-1, 2)
    found_by_service_id = _find(
        connection, dataset, user_key=np.full(len(spelt), user_key), timestamp=spelt[:, 0], digest=spelt[:, 1]
    )
    return {*found["type"], *found_by_service_id["type"]}


def delete_event(
    connection: Connection, dataset: Dataset, user: str, event_id: str, token: TokenRules | None
) -> None:
    """Delete one event from a locked dataset."""
    user_key = keys.find(connection, schema.users, dataset, user)
    ways = [events.c.id == event_id]
    if numbers := event_ids.parse(event_id):
        ways.append(and_(events.c.timestamp == numbers[0], events.c.digest == numbers[1]))
    if not any(delete(connection, dataset, user_key, way, token) for way in ways):
        raise NotFound("event_not_found", f"User {user!r} has no event {event_id!r}.")


def delete(
    connection: Connection,
    dataset: Dataset,
    user_key: int,
    which: ColumnElement[bool],
    token: TokenRules | None,
) -> int:
    """Delete some of a user's events from a locked dataset, and return how many. A token deletes those of
    its roles, and is refused if there are only others."""
    which &= events.c.user_key == user_key
    if token:
        types = connection.scalars(
            select(events.c.type).distinct().where(events.c.dataset_id == dataset.id, which)
        ).all()
        allowed = [name for name in types if token.allows(dataset, [name])]
        if types and not allowed:
            raise protected_event()
        which &= or_(false(), *(events.c.type == name for name in allowed))
    return changes.delete_where(connection, dataset, events, which)


def _find(connection: Connection, dataset: Dataset, **by: NDArray[np.generic]) -> NDArray[np.void]:
    return np.array(lookup(connection, events, dataset.id, by, _COLUMNS), _FOUND)


def _insert(connection: Connection, dataset: Dataset, rows: NDArray[np.void]) -> None:
    # A column that no row fills is left to its default, which saves a plain log half of the work.
    filled = [name for name in _COLUMNS if name in (*_KEY, "item_key") or rows[name].any()]
    upsert(
        connection, events, dataset.id, {name: rows[name] for name in filled}, revision=dataset.next_revision
    )


def _remove(connection: Connection, dataset: Dataset, stored: NDArray[np.void]) -> int:
    remove(connection, events, dataset.id, {name: stored[name] for name in _KEY})
    return len(stored)


def _same_role(dataset: Dataset, first: NDArray[np.void], second: NDArray[np.void]) -> NDArray[np.bool_]:
    role_of = dataset.settings.roles
    pairs = zip(first["type"], second["type"], strict=True)
    return np.array([role_of.get(one) == role_of.get(other) for one, other in pairs], bool)


def _is_total(stored: NDArray[np.void]) -> NDArray[np.bool_]:
    totals: NDArray[np.bool_] = (stored["timestamp"] == UNDATED) & _lacks(stored["id"])
    return totals


def _lacks(texts: NDArray[np.object_]) -> NDArray[np.bool_]:
    return ~texts.astype(bool)
