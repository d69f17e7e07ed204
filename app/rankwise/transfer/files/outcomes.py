"""Watches the unread columns that say what became of an event, so that a cancelled order is no purchase.

There are four kinds: an order's status, a mark such as `cancelled_at`, a confirmation such as `is_paid`, and
flags such as `is_view`.
"""

import re
from typing import Literal

import polars as pl

from rankwise.errors import Invalid
from rankwise.transfer.files.columns import suits
from rankwise.transfer.files.header import Head
from rankwise.transfer.files.table import cell_text
from rankwise.transfer.files.values import TRUTHS, is_gap, mostly
from rankwise.transfer.files.where import quoted_name, quoted_values

_Kind = Literal["status", "mark", "confirmation", "flag"]

_UNDONE = (
    "cancel+(ed|ation|ad[oa])?|fail(ed|ure)?|refund(ed)?|void(ed)?|declined|rejected|denied|returned|expired"
    "|abandoned|charged?_?back|reversed|trash(ed)?|deleted|fraud|storniert|annul+(ée?|ato)|geannuleerd"
)
_UNDONE_STATUS = rf"(?i)(^|[\W_])({_UNDONE})([\W_]|$)"
_DONE_STATUS = r"(?i)(wc-)?(completed?|paid|shipped|delivered|fulfilled|success(ful)?|pending|processing|ok)"
_STATUS_NAME = ".*(status|statut|stato|estado)|(order|payment|transaction)?(state|stage|outcome|result)"
_OTHERS_STATUS_NAME = "(user|customer|member(ship)?|account|subscription|marital|product|stock|show|series).*"
_MARK_NAME = "(is|was)?(order)?((cancel+(ed|ation)?|refund(ed)?|void(ed)?|failed)(at|on|date)?|return(ed)?)"
_CONFIRMATION_NAME = "(is|was)?(order|payment)?(paid|success(ful)?|succeeded)"
_PURCHASE = "purchased?|bought|buy|order(ed)?|transaction|conver(ted|sion)|book(ed|ing)"
_LESSER = "view(ed)?|click(ed)?|(add(ed)?to|in)?(cart|basket|wishlist)|liked?|impression"
_FLAG_NAME = "(is|has|was|did)?(product|item|page)?({})(flag|event)?"
# More than a condition has room for, so that a list cut short is refused and never used.
_MAX_VALUES = 500


class OutcomeCheck:
    """Gathers what such columns hold, block by block. `refuse_doubt` then gives the `where` to add."""

    def __init__(self, head: Head, unread: list[int], *, has_types: bool) -> None:
        self._head = head
        kinds = {at: _kind(head, at) for at in unread}
        self._kinds = {at: kind for at, kind in kinds.items() if kind and not (has_types and kind == "flag")}
        self._values: dict[int, set[str]] = {at: set() for at in self._kinds}

    @property
    def of_orders(self) -> list[int]:
        """The columns that describe a whole order."""
        return [at for at, kind in self._kinds.items() if kind != "flag"]

    def ignore(self, columns: set[int]) -> None:
        """Stop watching columns that the caller's `where` deals with. One flag stands for all of them."""
        if any(self._kinds.get(at) == "flag" for at in columns):
            columns = columns | {at for at, kind in self._kinds.items() if kind == "flag"}
        self._kinds = {at: kind for at, kind in self._kinds.items() if at not in columns}

    def add(self, rows: pl.DataFrame, is_return: pl.Expr) -> None:
        """Look at some more rows. A return may well be marked as one."""
        for at, kind in self._kinds.items():
            cells = rows.filter(~is_return).select(cell_text(at).unique()).to_series()
            if kind == "status":
                partly = cells.str.contains("(?i)partial|^not?[ _]")
                cells = cells.filter(cells.str.contains(_UNDONE_STATUS) & ~partly)
            # Of a mark's dates, one is enough.
            ordinary = [cell for cell in cells if kind == "status" or _is_flag(cell)]
            self._values[at].update(ordinary, [cell for cell in cells if not _is_flag(cell)][:1])

    def refuse_doubt(self, where: str | None) -> None:
        """Refuse the file if some rows would be stored as what they are not."""
        undone = {at: self._keeping_done(at) for at in self.of_orders}
        conditions = {at: condition for at, condition in undone.items() if condition}
        if conditions:
            held = "; ".join(f"{self._head.label(at)!r} holds {self._undone(at)[:5]}" for at in conditions)
            raise Invalid(
                "unread_outcome",
                f"Some orders were cancelled, failed or refunded, and would be stored as purchases: {held}. "
                f"To leave them out, set `where` to `{_all_of(where, *conditions.values())}`.",
            )
        flags = [at for at, kind in self._kinds.items() if kind == "flag"]
        purchases = [at for at in flags if suits(_FLAG_NAME.format(_PURCHASE), self._head.names[at])]
        if flags and not any(all(map(_is_set, self._values[at])) for at in purchases):
            raise self._flags_refusal(flags, (purchases or flags)[0], where)

    def _undone(self, at: int) -> list[str]:
        if self._kinds[at] == "confirmation":
            return sorted(cell for cell in self._values[at] if not (_is_set(cell) or is_gap(cell)))
        return sorted(filter(_is_set, self._values[at]))

    def _keeping_done(self, at: int) -> str | None:
        """The condition that keeps the orders that went through, or None if all did."""
        undone = self._undone(at)
        if not undone:
            return None
        name = quoted_name(self._head.label(at))
        if self._kinds[at] != "mark":
            return f"{name} IS NULL OR {name} NOT IN ({quoted_values(undone[:_MAX_VALUES])})"
        unset = sorted(self._values[at] - {"", *undone})
        return f"{name} IS NULL" + (f" OR {name} IN ({quoted_values(unset)})" if unset else "")

    def _flags_refusal(self, flags: list[int], strongest: int, where: str | None) -> Invalid:
        label = self._head.label(strongest)
        spellings = sorted(filter(_is_set, self._values[strongest])) or ["true"]
        condition = f"{quoted_name(label)} IN ({quoted_values(spellings)})"
        return Invalid(
            "unread_outcome",
            f"Columns {[self._head.label(at) for at in flags]} say what happened, and would be left unread, "
            "so that every row became a purchase. Add a column `type` with values such as view, cart and "
            f"purchase. Or, to store only the rows marked {label!r}, as purchases, set `where` to "
            f"`{_all_of(where, condition)}`.",
        )


def _kind(head: Head, at: int) -> _Kind | None:
    name = head.names[at]
    cells = head.column(at)
    if suits(_MARK_NAME, name):
        return "mark"
    if suits(_CONFIRMATION_NAME, name) and all(map(_is_flag, cells)):
        return "confirmation"
    if suits(_FLAG_NAME.format(f"{_PURCHASE}|{_LESSER}"), name):
        return "flag" if all(map(_is_flag, cells)) and any(cells) else None
    if suits(_OTHERS_STATUS_NAME, name):
        return None
    return "status" if suits(_STATUS_NAME, name) or mostly(_is_status, cells) else None


def _is_status(cell: str) -> bool:
    return len(cell) < 30 and bool(re.fullmatch(_DONE_STATUS, cell) or re.search(_UNDONE_STATUS, cell))


def _is_flag(cell: str) -> bool:
    return not _is_set(cell) or cell.casefold() in TRUTHS


def _is_set(cell: str) -> bool:
    is_zero = re.fullmatch(r"0+([.,]0+)?", cell)
    return not (is_gap(cell) or is_zero) and TRUTHS.get(cell.casefold(), True)


def _all_of(*conditions: str | None) -> str:
    given = [condition for condition in conditions if condition]
    return given[0] if len(given) == 1 else " AND ".join(f"({condition})" for condition in given)
