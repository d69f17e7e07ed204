"""Writes, moves and deletes events, and finds the stored ones that they repeat. docs/events.md has the rules.

A stored event is never changed in place. It is removed and written anew, and its user is marked as by a
deletion, so that the rows after a revision are always additions to those before it.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, and_, false, or_, select, tuple_

from rankwise.errors import Conflict, NotFound
from rankwise.intake import event_ids
from rankwise.intake.events import (
    KEY,
    ROW,
    Events,
    add_up_repeats,
    field_hashes,
    lacks,
    last_of_each_id,
    rows_of,
    service_ids,
)
from rankwise.store import changes, keys, outcomes, replaced, retention, schema
from rankwise.store.database import lookup, remove, tuples_of, upsert
from rankwise.store.datasets import Dataset
from rankwise.store.replaced import REQUEST, Writer
from rankwise.store.schema import events
from rankwise.store.token_rules import TokenRules, protected_event
from rankwise.timestamps import UNDATED

Undated = Literal["replace", "add"]
"""What a file's undated rows do to a stored total. By default they only raise it."""

_COLUMNS = ROW.names or ()
_STORED = (*_COLUMNS, "import_key")
_FOUND = np.dtype(
    [("position", "i8"), *((name, ROW[name]) for name in _COLUMNS), ("import_key", "i4")], align=True
)
ROWS_PER_MOVE = 25_000


def merge(
    connection: Connection,
    dataset: Dataset,
    sent: Events,
    undated: Undated | None = None,
    writer: Writer = REQUEST,
) -> NDArray[np.bool_]:
    """Merge into a locked dataset, and tell which events counted: all but those that a later one repeats."""
    counted = last_of_each_id(sent)
    sent = sent[counted]
    users = keys.assign(connection, schema.users, dataset, sent["user"].tolist())
    items = keys.assign(connection, schema.items, dataset, sent["item"].tolist())
    rows = rows_of(sent, users.keys)
    rows["item_key"] = items.keys
    rows, sent, summed = add_up_repeats(rows, sent)
    counted[np.flatnonzero(counted)] = summed
    if undated == "add":
        sent["refines"] &= sent["timestamp"] != UNDATED

    stored = _same_as_stored(connection, dataset, rows, sent)
    outdated = stored
    if len(stored):
        rows, outdated = _reconcile(connection, dataset, rows, sent, stored, undated, writer)

    if len(rows):
        growth = len(rows) - _remove(connection, dataset, outdated)
        _insert(connection, dataset, rows, writer)
        changes.record_write(
            connection, dataset, events, rows["user_key"], growth=growth, users=users, items=items
        )
        if len(outdated):
            changes.mark_deletion(connection, dataset, outdated["user_key"])
        outcomes.settle_sales(connection, dataset, rows)
        retention.note_written(connection, dataset, rows["timestamp"])
    return counted


def _reconcile(
    connection: Connection,
    dataset: Dataset,
    rows: NDArray[np.void],
    sent: Events,
    stored: NDArray[np.void],
    undated: Undated | None,
    writer: Writer,
) -> tuple[NDArray[np.void], NDArray[np.void]]:
    """Settle new rows with the `stored` events that they repeat. Returns the rows that are still to be
    written, and the stored events that those replace, which it keeps for an undo."""
    at = stored["position"]
    resent = stored[sent["stamped"][at]]
    # A copy with another role is no retry, or a token's view could set the date of a later purchase.
    retried = resent[_same_role(dataset, resent, rows[resent["position"]])]
    rows["timestamp"][retried["position"]] = retried["timestamp"]

    if undated != "replace":
        totals = stored[_is_total(stored)]
        combine = np.add if undated == "add" else np.maximum
        rows["weight"][totals["position"]] = combine(rows["weight"][totals["position"]], totals["weight"])
    # A copy that says nothing of the price, as in a file without that column, leaves it.
    unpriced = stored[~_has_price(rows[at])]
    rows["price"][unpriced["position"]] = unpriced["price"]

    unchanged = np.all([rows[name][at] == stored[name] for name in _COLUMNS], axis=0)
    outdated = stored[~unchanged]
    replaced.note_repeats(
        connection, dataset, events, writer, {name: stored[name] for name in _STORED}, unchanged
    )
    _keep(connection, dataset, writer, outdated, successors=rows[outdated["position"]])
    return np.delete(rows, at[unchanged]), outdated


def check_totals(connection: Connection, dataset: Dataset, sent: Events, *, weighted: bool) -> None:
    """Refuse a file's undated rows if they could mean either a new total or more to add. Only a file with a
    column of weights may raise a total."""
    rows, sent = _of_known_users(connection, dataset, sent)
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


def repeated_by(connection: Connection, dataset: Dataset, sent: Events) -> NDArray[np.void]:
    """The stored events that a merge would take some of `sent` for."""
    return _same_as_stored(connection, dataset, *_of_known_users(connection, dataset, sent))


def _of_known_users(
    connection: Connection, dataset: Dataset, sent: Events
) -> tuple[NDArray[np.void], Events]:
    """The rows that a merge would make for the users who are stored already, and the event behind each."""
    sent = sent[last_of_each_id(sent)]
    user_keys = keys.find_all(connection, schema.users, dataset, sent["user"].tolist())
    known = user_keys != keys.UNKNOWN
    rows, behind, _ = add_up_repeats(rows_of(sent[known], user_keys[known]), sent[known])
    return rows, behind


def _same_as_stored(
    connection: Connection, dataset: Dataset, rows: NDArray[np.void], sent: Events
) -> NDArray[np.void]:
    """The stored events that some of `rows` repeat, each with the position of its repeat."""
    unmatched, found = rows["user_key"] < dataset.next_user_key, [np.empty(0, _FOUND)]
    named = ~lacks(sent["id"])

    def match(at: NDArray[np.intp], **by: NDArray[np.generic]) -> None:
        stored = _find(connection, dataset, user_key=rows["user_key"][at], **by)
        stored["position"] = at[stored["position"]]
        if len(stored):
            # A stored event stands for one new event at most.
            both = np.concatenate([*found, stored])
            found[:] = [both[np.unique(both[list(KEY)], return_index=True)[1]]]
            unmatched[found[0]["position"]] = False

    if len(at := np.flatnonzero(unmatched & named)):
        match(at, id=sent["id"][at])
        at, times, digests = service_ids(sent, np.flatnonzero(unmatched & named))
        match(at, timestamp=times, digest=digests)
    # The server gives out each time once, so an event that it has just dated can be a repeat only by its id.
    if len(at := np.flatnonzero(unmatched & ~named & ~sent["stamped"])):
        match(at, timestamp=rows["timestamp"][at], digest=rows["digest"][at])
    if (unmatched & sent["refines"]).any():
        item, kind, session = field_hashes(sent)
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
    rows = np.array(tuples_of(connection, own), ROW)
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
        rows = np.array(tuples_of(connection, own.where(later)), ROW)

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
    rivals = _find(connection, dataset, **{name: rows[name] for name in KEY})
    is_total = _is_total(rivals) & (rivals["item_key"] == rows["item_key"][rivals["position"]])
    totals = rivals[is_total]
    rows["weight"][totals["position"]] += totals["weight"]

    taken = np.append(rivals["position"][~is_total], _namesakes(connection, dataset, rows)["position"])
    rows["digest"][taken] = np.random.default_rng().integers(2**63, size=len(taken))
    rows["id"][taken] = None
    return _remove(connection, dataset, totals)


def _namesakes(connection: Connection, dataset: Dataset, rows: NDArray[np.void]) -> NDArray[np.void]:
    """The stored events with the user and the caller's id of one of `rows`, each with that row's position."""
    named = np.flatnonzero(~lacks(rows["id"]))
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
    if dataset.last_import_key:
        _forget_kept_copies(connection, dataset, user_key, which)
    return changes.delete_where(connection, dataset, events, which)


def _forget_kept_copies(
    connection: Connection, dataset: Dataset, user_key: int, which: ColumnElement[bool]
) -> None:
    """An import may have deleted an event that was then sent again. Once that is deleted too, no undo may
    bring it back."""
    kept = schema.replaced_events
    same_key = (events.c.timestamp == kept.c.timestamp) & (events.c.digest == kept.c.digest)
    going = select(events.c.digest).where(events.c.dataset_id == dataset.id, which)
    is_copy = going.where(same_key).exists() | going.where(events.c.id == kept.c.id).exists()
    replaced.purge(connection, dataset.id, events, lambda _: (kept.c.user_key == user_key) & is_copy)


def delete_versions(
    connection: Connection, dataset: Dataset, versions: NDArray[np.void], writer: Writer
) -> int:
    """Delete for an import those of some events that still have the revision given, and return how many."""
    stored = _find(connection, dataset, **{name: versions[name] for name in (*KEY, "revision")})
    _keep(connection, dataset, writer, stored)
    _remove(connection, dataset, stored)
    changes.record_deletion(connection, dataset, events, stored["user_key"])
    return len(stored)


def _find(connection: Connection, dataset: Dataset, **by: NDArray[np.generic]) -> NDArray[np.void]:
    return np.array(lookup(connection, events, dataset.id, by, _STORED), _FOUND)


def _keep(
    connection: Connection,
    dataset: Dataset,
    writer: Writer,
    stored: NDArray[np.void],
    successors: NDArray[np.void] | None = None,
) -> None:
    """Keep events for an undo, each with the key of the row that takes its place, if any does."""
    columns = {name: stored[name] for name in _STORED}
    if successors is not None:
        columns |= {"new_timestamp": successors["timestamp"], "new_digest": successors["digest"]}
    replaced.keep(connection, dataset, events, writer, columns)


def _insert(
    connection: Connection, dataset: Dataset, rows: NDArray[np.void], writer: Writer = REQUEST
) -> None:
    # A column that no row fills is left to its default, which saves a plain log half of the work.
    filled = [name for name in _COLUMNS if name in (*KEY, "item_key") or rows[name].any()]
    if "price" not in filled and _has_price(rows).any():
        filled.append("price")  # All are free.
    columns = {name: rows[name] for name in filled}
    upsert(
        connection, events, dataset.id, columns, revision=dataset.next_revision, import_key=writer.import_key
    )


def _remove(connection: Connection, dataset: Dataset, stored: NDArray[np.void]) -> int:
    remove(connection, events, dataset.id, {name: stored[name] for name in KEY})
    return len(stored)


def _same_role(dataset: Dataset, first: NDArray[np.void], second: NDArray[np.void]) -> NDArray[np.bool_]:
    role_of = dataset.settings.roles
    pairs = zip(first["type"], second["type"], strict=True)
    return np.array([role_of.get(one) == role_of.get(other) for one, other in pairs], bool)


def _has_price(rows: NDArray[np.void]) -> NDArray[np.bool_]:
    priced: NDArray[np.bool_] = rows["price"] != np.array(None)
    return priced


def _is_total(stored: NDArray[np.void]) -> NDArray[np.bool_]:
    totals: NDArray[np.bool_] = (stored["timestamp"] == UNDATED) & lacks(stored["id"])
    return totals
