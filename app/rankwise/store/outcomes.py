"""Works out what came of each logged list: a click, a purchase, and how much revenue.

Lists, credits and purchases arrive in any order, and can be taken back. So each change works out afresh what
it may have touched, in two steps. A user's stored purchases are attributed to their credits, and a list's
credits are summed into its row.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, bindparam, select

from rankwise.data.entries import UNKNOWN
from rankwise.data.interactions import Type
from rankwise.intake.roles import hashes_with_roles
from rankwise.models.attribution import Click, Sale, attribute
from rankwise.store import tallies
from rankwise.store.database import lookup
from rankwise.store.datasets import Dataset
from rankwise.store.keyed_rows import key_names, lookup_rows, put_rows
from rankwise.store.schema import ANONYMOUS, credits, events, logged_lists
from rankwise.store.tallies import CountedList
from rankwise.timestamps import DAY

ListKey = tuple[int, int, int]
"""A list's scenario, time and nonce."""

_KEY_WIDTH = len(key_names(credits))
_SALES = (
    select(*events.c["item_key", "timestamp", "type_hash", "weight", "price"])
    .where(events.c.dataset_id == bindparam("dataset_id"), events.c.user_key == bindparam("user_key"))
    .where(events.c.timestamp >= bindparam("since"))
    .where(events.c.type_hash.in_(bindparam("type_hashes", expanding=True)))
)


class StoredCredit(NamedTuple):
    """A row of `credits`."""

    scenario_id: int
    served_at: int
    nonce: int
    viewer: int
    item_key: int
    purchase: bool
    by_token: bool
    user_key: int
    first_at: int
    last_at: int
    led_to_purchase: bool = False
    revenue: float = 0.0

    @property
    def list_key(self) -> ListKey:
        """The list that it is for."""
        return self.scenario_id, self.served_at, self.nonce

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells it from other credits."""
        return self[:_KEY_WIDTH]


class _List(NamedTuple):
    """A row of `logged_lists`, after its key."""

    viewer: int
    variant: str
    comparison: int
    item_keys: bytes
    other_item_keys: bytes | None
    clicked: bool
    purchased: bool
    revenue: float

    def takes(self, credit: StoredCredit) -> bool:
        """Whether a credit counts: its item was on this list, and no token gave it to another user's."""
        if credit.by_token and self.viewer not in (credit.viewer, ANONYMOUS):
            return False
        if self.other_item_keys is None:
            return True
        return credit.item_key in np.frombuffer(self.item_keys + self.other_item_keys, "<i4")

    def counted(self, key: ListKey) -> CountedList:
        scenario_id, served_at, _ = key
        return CountedList(
            scenario_id, served_at, self.viewer, self.variant, self.comparison, self.clicked, self.purchased
        )


def add_credits(connection: Connection, dataset: Dataset, new: Sequence[StoredCredit]) -> None:
    """Store credits in a locked dataset, and apply them. One that repeats another only widens its times."""
    stored = lookup_rows(
        connection, credits, dataset.id, [credit.key for credit in new], StoredCredit._fields
    )
    merged = {key: StoredCredit(*row) for key, row in stored.items()}
    for credit in new:
        known = merged.get(credit.key, credit)
        merged[credit.key] = known._replace(
            user_key=credit.user_key,
            first_at=min(known.first_at, credit.first_at),
            last_at=max(known.last_at, credit.last_at),
        )
    _put_credits(connection, dataset, merged.values())
    _apply(connection, dataset, new)


def settle_new_lists(connection: Connection, dataset: Dataset, list_keys: Collection[ListKey]) -> None:
    """Apply the credits that reached a locked dataset before their lists did."""
    _apply(connection, dataset, _credits_of_lists(connection, dataset, list_keys))


def settle_sales(connection: Connection, dataset: Dataset, rows: NDArray[np.void]) -> None:
    """Apply any purchases and returns among some rows that were added to a locked dataset's events."""
    if dataset.scenario_revision:
        sales = rows[np.isin(rows["type_hash"], list(_sale_roles(dataset)))]
        pairs = set(sales[["user_key", "item_key"]].tolist())
        settle_lists(connection, dataset, _attribute_pairs(connection, dataset, pairs))


def settle_users(connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32]) -> None:
    """Attribute some users' purchases afresh, after any change to their events in a locked dataset."""
    if dataset.scenario_revision:
        given = _credits(connection, dataset, {"user_key": np.unique(user_keys).tolist()})
        settle_lists(connection, dataset, _attribute(connection, dataset, given))


def _apply(connection: Connection, dataset: Dataset, new: Sequence[StoredCredit]) -> None:
    pairs = {(credit.user_key, credit.item_key) for credit in new if credit.user_key != UNKNOWN}
    changed = _attribute_pairs(connection, dataset, pairs)
    settle_lists(connection, dataset, changed | {credit.list_key for credit in new})


def _attribute_pairs(connection: Connection, dataset: Dataset, pairs: set[tuple[int, int]]) -> set[ListKey]:
    by = {"user_key": [user for user, _ in pairs], "item_key": [item for _, item in pairs]}
    return _attribute(connection, dataset, _credits(connection, dataset, by))


def _attribute(connection: Connection, dataset: Dataset, given: Sequence[StoredCredit]) -> set[ListKey]:
    """Store what purchases some credits led to, and return the lists of those that changed. With each credit
    must come all others of its user and item."""
    by_user = defaultdict(list)
    for credit in given:
        by_user[credit.user_key].append(credit)
    earned: dict[StoredCredit, float] = {}
    for own in by_user.values():
        earned |= _earnings(connection, dataset, own)

    now = [each._replace(led_to_purchase=each in earned, revenue=earned.get(each, 0.0)) for each in given]
    changed = [after for before, after in zip(given, now, strict=True) if after != before]
    _put_credits(connection, dataset, changed)
    return {credit.list_key for credit in changed}


def _earnings(
    connection: Connection, dataset: Dataset, own: Sequence[StoredCredit]
) -> dict[StoredCredit, float]:
    """The revenue of those of one user's credits that led to a purchase."""
    roles = _sale_roles(dataset)
    asked = {
        "dataset_id": dataset.id,
        "user_key": own[0].user_key,
        "since": min(credit.first_at for credit in own) // DAY * DAY,
        "type_hashes": list(roles),
    }
    clicked_items = {credit.item_key for credit in own}
    sales = [
        Sale(item_key, time, roles[type_hash], weight, price)
        for item_key, time, type_hash, weight, price in connection.execute(_SALES, asked)
        if item_key in clicked_items
    ]
    if not sales:
        return {}

    lists = _lists(connection, dataset, {credit.list_key for credit in own})
    valid = [credit for credit in own if credit.list_key in lists and lists[credit.list_key].takes(credit)]
    clicks = [Click(credit.item_key, credit.first_at, credit.last_at, credit.purchase) for credit in valid]
    return {valid[position]: revenue for position, revenue in attribute(clicks, sales).items()}


def _sale_roles(dataset: Dataset) -> dict[int, Type]:
    """By the hash of each type that is a purchase or a return, which it is."""
    roles = (Type.PURCHASE, Type.RETURN)
    return {type_hash: role for role in roles for type_hash in hashes_with_roles([role], dataset.settings)}


def settle_lists(connection: Connection, dataset: Dataset, list_keys: set[ListKey]) -> None:
    """Sum the credits of some lists of a locked dataset into their rows, and keep the tallies in step."""
    before = _lists(connection, dataset, list_keys)
    taken = defaultdict(list)
    for credit in _credits_of_lists(connection, dataset, before.keys()):
        if before[credit.list_key].takes(credit):
            taken[credit.list_key].append(credit)

    changed = {}
    for key, shown in before.items():
        own = taken[key]
        after = shown._replace(
            clicked=bool(own),
            purchased=any(credit.purchase or credit.led_to_purchase for credit in own),
            revenue=float(sum(credit.revenue for credit in own)),
        )
        if after != shown:
            changed[key] = after

    put_rows(connection, logged_lists, dataset.id, changed, _List._fields)
    removed = [before[key].counted(key) for key in changed]
    added = [after.counted(key) for key, after in changed.items()]
    tallies.change(connection, dataset.id, removed=removed, added=added)


def _lists(connection: Connection, dataset: Dataset, list_keys: set[ListKey]) -> dict[ListKey, _List]:
    """Those that are in the log."""
    found = lookup_rows(connection, logged_lists, dataset.id, list(list_keys), _List._fields)
    return {key: _List(*row) for key, row in found.items()}


def _credits_of_lists(
    connection: Connection, dataset: Dataset, list_keys: Collection[ListKey]
) -> list[StoredCredit]:
    by = {name: [key[at] for key in list_keys] for at, name in enumerate(key_names(logged_lists))}
    return _credits(connection, dataset, by)


def _put_credits(connection: Connection, dataset: Dataset, rows: Iterable[StoredCredit]) -> None:
    values = {credit.key: credit[_KEY_WIDTH:] for credit in rows}
    put_rows(connection, credits, dataset.id, values, StoredCredit._fields[_KEY_WIDTH:])


def _credits(connection: Connection, dataset: Dataset, by: dict[str, list[Any]]) -> list[StoredCredit]:
    return [
        StoredCredit(*row[1:]) for row in lookup(connection, credits, dataset.id, by, StoredCredit._fields)
    ]
