"""Last-click attribution: which of a user's clicks each of their purchases is credited to."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankwise.data.events import end_of, net_of_returns
from rankwise.data.interactions import History, Type
from rankwise.timestamps import DAY, SECOND

WINDOW = 7 * DAY
"""How long after a click a purchase of its item is credited to it."""


class Click(NamedTuple):
    """A user's clicks on one item of one list. Of several, only the first and the last are known."""

    item: int
    first_at: int
    last_at: int
    is_purchase: bool


class Sale(NamedTuple):
    """A purchase or a return."""

    item: int
    time: int
    role: Type
    quantity: float
    price: float | None


def attribute(clicks: Sequence[Click], sales: Sequence[Sale]) -> dict[int, float]:
    """The revenue, net of returns, of each of one user's clicks that led to a purchase, by its position."""
    by_item = defaultdict(list)
    for position, click in enumerate(clicks):
        by_item[click.item].append(position)

    earned: dict[int, float] = defaultdict(float)
    for (item, time), revenue in _net_revenue(sales).items():
        claims = [(claim, at) for at in by_item[item] if (claim := _claim(clicks[at], time))]
        if claims:
            _, position = max(claims)
            earned[position] += revenue
    return earned


def _claim(click: Click, bought_at: int) -> tuple[bool, int] | None:
    """How well a click explains a purchase, if it can: best if the purchase itself named the list, and then
    the later the better."""
    # A purchase that is dated by its day or its second may have come at the end of it.
    latest = max(end_of(bought_at), bought_at + SECOND * (bought_at % SECOND == 0))
    if click.first_at > latest or bought_at > click.last_at + WINDOW:
        return None
    named_it = click.is_purchase and bought_at in (click.first_at, click.last_at)
    return named_it, click.last_at if click.last_at <= latest else click.first_at


def _net_revenue(sales: Sequence[Sale]) -> dict[tuple[int, int], float]:
    """By item and time, what each purchase brought in. A return takes back the price that was paid."""
    quantities: dict[tuple[int, int, Type], float] = defaultdict(float)
    paid: dict[tuple[int, int], float] = defaultdict(float)
    for sale in sales:
        quantities[sale.item, sale.time, sale.role] += sale.quantity
        if sale.role == Type.PURCHASE:
            paid[sale.item, sale.time] += sale.quantity * (sale.price or 0)

    order = sorted(quantities)
    items, times, roles = zip(*order, strict=True)
    values = np.array([quantities[key] for key in order], np.float32)
    net = net_of_returns(
        History(np.array(items, np.int32), values, np.array(times, np.int64), np.array(roles, np.uint8))
    )
    revenue = dict.fromkeys(paid, 0.0)
    for item, time, kept in zip(net.items.tolist(), net.times.tolist(), net.values.tolist(), strict=True):
        bought = float(np.float32(quantities[item, time, Type.PURCHASE]))
        revenue[item, time] = paid[item, time] * kept / bought if kept else 0.0
    return revenue
