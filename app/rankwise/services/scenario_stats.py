"""How often each variant of a scenario is clicked, and whether they differ by more than chance."""

import datetime

from pydantic import Field

from rankwise import timestamps
from rankwise.limits import MAX_RETAIN_DAYS
from rankwise.models import click_rates
from rankwise.models.click_rates import ClickRate
from rankwise.schemas import Answer, Schema
from rankwise.services.call import Call
from rankwise.services.scenario_options import Scenario
from rankwise.store import datasets, list_history, list_log, scenarios
from rankwise.store.list_history import DayCount, UserCount
from rankwise.timestamps import DAY

_FIRST_DAY = datetime.date(1970, 1, 1)


class StatsOptions(Schema):
    """Which lists to count."""

    days: float | None = Field(
        default=None,
        gt=0,
        le=MAX_RETAIN_DAYS,
        description="Those shown in the last so many days, by the wall clock. By default, all that are kept.",
    )


class DayStats(Answer):
    """The counts of the lists shown on one day, in UTC."""

    date: datetime.date
    lists: int
    clicks: int
    purchases: int


class VariantStats(Answer):
    """What came of one variant's lists."""

    name: str
    lists: int
    users: int
    """Distinct users. Each list for a guest counts as one."""
    clicks: int
    """Lists with a credited event or rating."""
    purchases: int
    """Lists with a credited purchase."""
    click_rate: float | None
    """Null with no lists."""
    low: float
    high: float
    """With `low`, the rate's 95% interval, which allows for one user seeing many lists."""
    by_day: list[DayStats]
    """Oldest first, without the days that had no list."""


class ScenarioStats(Answer):
    """A scenario's variants, and then any earlier ones that still have lists in the log."""

    variants: list[VariantStats]
    p_value: float | None
    """Of the difference between the present variants' click rates. Null until two have two users each."""
    could_be_chance: bool
    """False if `p_value` is below 0.05."""


def report_scenario_stats(call: Call, dataset: str, name: str, query: StatsOptions) -> ScenarioStats:
    """Each variant's click rate, and whether the difference could be chance."""
    with call.database.read() as connection:
        found, now = datasets.get(connection, dataset), timestamps.now()
        scenario, since = Scenario(scenarios.get(connection, found, name)), list_log.kept_since(found, now)
        if query.days:
            since = max(since, now - round(query.days * DAY))
        users = list_history.count_by_user(connection, found, scenario.id, since)
        days = list_history.count_by_day(connection, found, scenario.id, since)
    present = [variant.name for variant in scenario.variants]
    names = dict.fromkeys([*present, *sorted({row.variant for row in users})])
    rows = {name: [row for row in users if row.variant == name] for name in names}
    rates = {name: _rate(own) for name, own in rows.items() if own}
    p_value = click_rates.p_value([rates[name] for name in present if name in rates])
    return ScenarioStats(
        [_variant(name, own, rates.get(name), days) for name, own in rows.items()],
        p_value,
        could_be_chance=p_value is None or p_value >= click_rates.ALPHA,
    )


def _rate(rows: list[UserCount]) -> ClickRate:
    return click_rates.click_rate(*zip(*((row.lists, row.clicks, row.users) for row in rows), strict=True))


def _variant(name: str, rows: list[UserCount], rate: ClickRate | None, days: list[DayCount]) -> VariantStats:
    low, high = rate.interval if rate else (0.0, 1.0)
    return VariantStats(
        name,
        lists=sum(row.users * row.lists for row in rows),
        users=sum(row.users for row in rows),
        clicks=sum(row.users * row.clicks for row in rows),
        purchases=sum(row.purchases for row in rows),
        click_rate=rate.rate if rate else None,
        low=low,
        high=high,
        by_day=[
            DayStats(_FIRST_DAY + datetime.timedelta(row.day), row.lists, row.clicks, row.purchases)
            for row in days
            if row.variant == name
        ],
    )
