"""Generates the demo's shop. Every product, brand, customer, order and click is invented.

The events have planted structure, so that each kind of list can be judged by eye: customers keep to a
department and a brand, some products are bought together, supplies are bought again, one product is rising,
and one variant of the scenario is clicked more than the other.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from rankwise.timestamps import DAY, SECOND

CUSTOMERS, GUESTS = 300, 120
DAYS_OPEN, DAYS_LOGGED, DAYS_RISING = 56, 14, 7
RISING_ITEM, NEW_ITEM = "sku-34", "sku-new"
SCENARIO = "home"
SCENARIO_OPTIONS = {
    "limit": 6,
    "filter": "stock > 0",
    "fields": ["brand", "price", "stock"],
    "public": True,
    "variants": {"plain": {"share": 0.5}, "varied": {"share": 0.5, "diversity": 0.3}},
}
_CLICK_RATES = {"plain": 0.1, "varied": 0.18}

_BRANDS = ("Orrowick", "Tavelune", "Brindlefen")
# Each product with its usual price. The second goes with the first, and the last is a supply that runs out.
_DEPARTMENTS = {
    "coffee": {
        "coffee dripper": 24,
        "paper filters": 5,
        "coffee grinder": 59,
        "milk frother": 29,
        "coffee beans": 12,
    },
    "tea": {"teapot": 32, "tea strainer": 7, "tea caddy": 14, "tea cups": 22, "green tea": 8},
    "camping": {"tent": 149, "tent pegs": 9, "sleeping bag": 79, "head torch": 25, "stove gas": 6},
    "baking": {"loaf tin": 15, "cooling rack": 11, "rolling pin": 17, "mixing bowl": 19, "bread flour": 4},
    "garden": {"plant pot": 13, "pot saucer": 4, "trowel": 12, "watering can": 21, "potting soil": 7},
    "stationery": {"fountain pen": 45, "bottled ink": 10, "desk lamp": 39, "pencil case": 12, "notebook": 6},
}
_MINUTE = 60 * SECOND


@dataclass(frozen=True)
class Product:
    """An entry of the generated catalogue."""

    item: str
    title: str
    tags: list[str]
    metadata: dict[str, Any]


@dataclass(frozen=True)
class ShownList:
    """One showing of the scenario's list."""

    user: str
    variant: str
    timestamp: int


@dataclass(frozen=True)
class Event:
    """What a customer did. A guest's event has no `user`."""

    user: str | None
    session: str
    item: str
    type: str
    timestamp: int
    came_from: ShownList | None = None


@dataclass(frozen=True)
class Shop:
    """The generated catalogue and its history."""

    catalogue: list[Product]
    events: list[Event]
    lists: list[ShownList]


@dataclass(frozen=True)
class _Shopper:
    """A customer or a guest, with the department and the brand that they prefer."""

    user: str | None
    department: str
    brand: str


_Ranges = dict[tuple[str, str], list[Product]]
"""The products by department and brand, in the order of `_DEPARTMENTS`."""


def generate_shop(now: int, variant_for: Callable[[str], str], seed: int = 0) -> Shop:
    """Invent a shop whose history ends at `now`. `variant_for` names a user's variant of the scenario."""
    random = Random(seed)
    ranges = _invent_products(random)
    metadata = {"brand": _BRANDS[0], "price": 34.99, "stock": 40}
    newcomer = Product(
        NEW_ITEM, f"{_BRANDS[0]} travel coffee grinder", ["coffee", "new", "generated"], metadata
    )
    shop = Shop([*(product for each in ranges.values() for product in each), newcomer], [], [])

    def moment(days: int) -> int:
        return now - random.randrange(60 * _MINUTE, days * DAY, SECOND)  # an hour is left for the visit

    for user in [*(f"customer-{number + 1}" for number in range(CUSTOMERS)), *[None] * GUESTS]:
        shopper = _Shopper(user, *random.choice([*ranges]))
        for _ in range(random.randint(2, 4) if user else 1):
            shop.events.extend(_visit(random, ranges, shopper, moment(DAYS_OPEN), now))
        if user:
            shown = [
                ShownList(user, variant_for(user), moment(DAYS_LOGGED)) for _ in range(random.randint(2, 9))
            ]
            shop.lists.extend(shown)
            shop.events.extend(event for each in shown for event in _response(random, ranges, shopper, each))
    return shop


def _invent_products(random: Random) -> _Ranges:
    ranges: _Ranges = {}
    number = 0
    for department, prices in _DEPARTMENTS.items():
        for brand in _BRANDS:
            for kind, usual in prices.items():
                number += 1
                price = round(round(usual * random.uniform(0.8, 1.3)) - 0.01, 2)
                stock = 0 if number % 13 == 0 else random.randint(1, 60)
                tags = [department, *(["sale"] if price < 0.9 * usual else []), "generated"]
                metadata = {"brand": brand, "price": price, "stock": stock}
                product = Product(f"sku-{number}", f"{brand} {kind}", tags, metadata)
                ranges.setdefault((department, brand), []).append(product)
    return ranges


def _browse(random: Random, ranges: _Ranges, shopper: _Shopper) -> list[str]:
    """The items of one brand in one department, most often the shopper's own."""
    department = shopper.department if random.random() < 0.75 else random.choice([*_DEPARTMENTS])
    brand = shopper.brand if random.random() < 0.7 else random.choice(_BRANDS)
    return [product.item for product in ranges[department, brand]]


def _visit(random: Random, ranges: _Ranges, shopper: _Shopper, start: int, now: int) -> Iterator[Event]:
    """The events of one session, and the returns that follow from it."""
    main, companion, *others, _ = _browse(random, ranges, shopper)
    viewed = random.sample([main, *others], random.randint(1, 2))
    if start > now - DAYS_RISING * DAY and RISING_ITEM not in viewed and random.random() < 0.25:
        viewed.append(RISING_ITEM)
    carted = [item for item in viewed if random.random() < 0.5]
    bought = [item for item in carted if random.random() < 0.8]
    if main in bought and random.random() < 0.9:
        bought.append(companion)
    if random.random() < 0.4:
        bought.append(ranges[shopper.department, shopper.brand][-1].item)

    session = _session(random)
    steps = {"view": viewed, "cart": carted, "purchase": bought}
    for minute, (kind, item) in enumerate((kind, item) for kind, items in steps.items() for item in items):
        yield Event(shopper.user, session, item, kind, start + minute * _MINUTE)
    for item in bought:
        if shopper.user and random.random() < 0.05 and (later := start + random.randint(2, 9) * DAY) < now:
            yield Event(shopper.user, _session(random), item, "return", later)


def _response(random: Random, ranges: _Ranges, shopper: _Shopper, shown: ShownList) -> Iterator[Event]:
    """The click that a list may get, and the purchase that may follow."""
    if random.random() < _CLICK_RATES[shown.variant]:
        item, session = random.choice(_browse(random, ranges, shopper)), _session(random)
        yield Event(shown.user, session, item, "click", shown.timestamp + _MINUTE, shown)
        if random.random() < 0.3:
            yield Event(shown.user, session, item, "purchase", shown.timestamp + 5 * _MINUTE, shown)


def _session(random: Random) -> str:
    return f"visit-{random.getrandbits(40):010x}"
