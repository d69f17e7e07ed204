"""Finds and reads the columns that only a file of events has: the type, the session, the id and the price."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from rankwise.event_types import EventRole, unknown_types
from rankwise.transfer.files.columns import Patterns, best_matches, named, only
from rankwise.transfer.files.header import Head
from rankwise.transfer.files.layout import Layout, holds_event_types
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.files.report import TypeCount
from rankwise.transfer.files.roles import EVENT_ROLES, ORDER, ORDER_WORDS, VISIT, Role, find_roles

_EXPORTED = ["user", "item", "rating", "timestamp", *EVENT_ROLES, "price"]

_PATTERNS: dict[Role, Patterns] = {
    "type": (
        "(event|action|interaction|behaviou?r)type",
        "event(name)?|action|interaction|behaviou?r",
        "type",
    ),
    "session": (VISIT, ORDER, ORDER_WORDS),
    "id": ("event(id|uuid)",),
}


def is_export(head: Head) -> bool:
    """Whether a file has the columns of an export of events, with or without its prices."""
    return _plain_names(head) in (_EXPORTED, _EXPORTED[:-1])


def _plain_names(head: Head) -> list[str]:
    return [name.casefold() for name in head.names if name]


def _has_unit_prices(head: Head) -> bool:
    """Whether a `price` is surely for one unit, as in an export. In a shop's own file it may be a line's."""
    names = set(_plain_names(head))
    return "price" in names and (names <= {*_EXPORTED, "weight"} or names >= set(_EXPORTED))


def shows_events(head: Head, options: ReadOptions) -> bool:
    """Whether a file can only be of events: a column of types holds familiar ones, and none a rating."""
    if options.type_column == "0" or options.layout == "wide":
        return False
    typed = any(holds_event_types(head, at) for at in best_matches(_PATTERNS["type"], head.names))
    return typed and find_roles(head, options).get("rating") is None


def with_event_columns(layout: Layout, head: Head, options: ReadOptions) -> Layout:
    """A long table's layout, with the type, session, id and price found among the columns that it leaves
    unread."""
    if layout.wide:
        return layout
    columns = dict(layout.columns)
    if options.price_column is None and _has_unit_prices(head):
        position = named("price", head.names)[0]
        if position not in columns.values():
            columns["price"] = position
    for role in EVENT_ROLES:
        free = [at for at in range(len(head.names)) if at not in columns.values()]
        if role not in options.chosen_columns() and (found := _candidates(role, head, free)):
            columns[role] = only(role, found, head.names)
    return replace(layout, columns=columns)


def _candidates(role: Role, head: Head, free: list[int]) -> list[int]:
    names = [name if at in free else "" for at, name in enumerate(head.names)]
    if found := best_matches(_PATTERNS[role], names):
        return found
    if role == "type":
        return [at for at in free if holds_event_types(head, at)]
    if best_matches(("lineitem.+",), head.names):  # In Shopify's export, `Name` and `Id` are the order's.
        return best_matches(("name",), names) if role == "session" else []
    # Among other columns, a bare `id` is as likely to be an order's or a product's.
    return best_matches(("id",), names) if role == "id" and len(free) == 1 else []


class EventReader:
    """Reads the types, sessions and ids of entries block by block, and counts the types."""

    def __init__(self, roles: Mapping[str | None, EventRole], *, is_export: bool) -> None:
        self._roles, self._is_export = roles, is_export
        self._counts: Counter[str | None] = Counter()
        self.guests = 0

    def read(self, entries: pl.DataFrame) -> pl.DataFrame:
        """Make blank cells null, and read a purchase of a negative amount as a return."""
        texts = (pl.when(pl.col(role) != "").then(role) for role in EVENT_ROLES)
        kind, value = pl.col("type"), pl.col("value")
        entries = entries.with_columns(texts).with_columns(kind.str.to_lowercase())
        returned = (value < 0) & (kind.is_null() | self._plays("purchase"))
        return entries.with_columns(
            user=pl.when((pl.col("user") != "") | pl.col("session").is_null()).then("user"),
            type=pl.when(returned).then(pl.lit("return")).otherwise(kind),
            value=pl.when(returned | self._plays("return")).then(value.abs()).otherwise(value),
            # Neither can be the fuller copy of a stored purchase.
            refines=~(value < 0) & (not self._is_export),
        )

    def count(self, good: pl.DataFrame) -> None:
        """Count some more usable entries."""
        self._counts.update(dict(good["type"].value_counts().iter_rows()))
        self.guests += good["user"].null_count()
        if unknown := self._counts.keys() - self._roles.keys():
            raise unknown_types(
                sorted(map(str, unknown)), ", or set `type_column` to 0 if the column holds no types"
            )

    def types(self) -> list[TypeCount]:
        """The counts so far, commonest first."""
        ranked = sorted(self._counts.items(), key=lambda pair: (-pair[1], pair[0] or ""))
        return [TypeCount(name, self._roles[name], rows) for name, rows in ranked]

    def is_return(self, kind: pl.Expr, weight: pl.Expr) -> pl.Expr:
        """Whether the text of a type and of a weight make a return."""
        return kind.str.to_lowercase().is_in(self._types_of("return")) | weight.str.starts_with("-")

    def _plays(self, role: EventRole) -> pl.Expr:
        return pl.col("type").is_in(self._types_of(role))

    def _types_of(self, role: EventRole) -> list[str]:
        return [name for name, own in self._roles.items() if name and own == role]
