"""What came of each variant of a scenario, and whether one has won."""

import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rankwise import timestamps
from rankwise.limits import MAX_RETAIN_DAYS
from rankwise.models import click_rates, experiments
from rankwise.models.experiments import Figures
from rankwise.schemas import Answer, Schema
from rankwise.services.call import Call
from rankwise.services.scenario_options import Scenario
from rankwise.store import datasets, list_log, scenario_counts, scenarios
from rankwise.store.scenario_counts import DayCount, Spending
from rankwise.store.schema import NO_COMPARISON
from rankwise.timestamps import DAY

Metric = Literal["clicks", "purchases", "revenue"]

_FIRST_DAY = datetime.date(1970, 1, 1)
# Enough for any currency, and few enough to hide the error of adding binary fractions.
_MONEY_DECIMALS = 8


class StatsOptions(Schema):
    """Which lists to count, and what to judge them by."""

    days: float | None = Field(
        default=None,
        gt=0,
        le=MAX_RETAIN_DAYS,
        description="Count those shown in the last so many days, by the wall clock. By default, all that are "
        "kept. It has no bearing on the verdict.",
    )
    metric: Metric = Field(default="clicks", description="What the verdict compares.")


class DayStats(Answer):
    """The counts of the lists shown on one day, in UTC."""

    date: datetime.date
    lists: int
    clicks: int
    purchases: int
    revenue: float


class VariantStats(Answer):
    """What came of one variant's lists."""

    name: str
    lists: int
    users: int
    """Distinct users. Each list for a guest counts as one."""
    clicks: int
    """Lists with a view, a cart, a purchase or a rating that is not hated, of one of their items.
    The item is not checked on a list of over 1,000. A browser token's click counts only for its own user's
    list or a guest's. Deleting one event leaves its click counted."""
    purchases: int
    """Lists with a credited purchase, even one that was returned. A purchase that is dated by day alone
    follows that day's clicks too."""
    click_rate: float | None
    """Null with no lists."""
    low: float
    high: float
    """With `low`, the rate's 95% interval, which allows for one user seeing many lists."""
    revenue: float
    """Price times quantity of the credited purchases, less returns."""
    revenue_per_user: float | None
    """Null with no users."""
    revenue_low: float
    revenue_high: float | None
    """With `revenue_low`, the 95% interval of `revenue_per_user`. Null with no revenue."""
    by_day: list[DayStats]
    """Oldest first, without the days that had no list."""


class ScenarioStats(Answer):
    """A scenario's variants, then any earlier ones that still have lists in the log, and the verdict."""

    variants: list[VariantStats]
    metric: Metric
    compared_since: datetime.datetime | None
    """The last change of the scenario's rules or shares. The verdict uses only the lists shown since."""
    winner: str | None
    """The variant that beats each of the others by more than chance, if one does."""
    p_value: float | None
    """Valid however often it is read. Null until two variants have two users each."""
    could_be_chance: bool
    """False if `p_value` is below 0.05."""


def report_scenario_stats(call: Call, dataset: str, name: str, query: StatsOptions) -> ScenarioStats:
    """Each variant's clicks, purchases and revenue, and the winner if there is one."""
    with call.database.read() as connection:
        found = datasets.get(connection, dataset)
        stored = scenarios.get(connection, found, name)
        now = timestamps.now()
        since = list_log.kept_since(found, now)
        if query.days:
            since = max(since, now - round(query.days * DAY))

        days = scenario_counts.count_by_day(connection, found, stored.id, since)
        whole_log = scenario_counts.histograms(connection, found, stored.id, NO_COMPARISON)
        compared = scenario_counts.histograms(connection, found, stored.id, stored.comparison)
        present = [variant.name for variant in Scenario(stored).variants]
        listed = dict.fromkeys([*present, *sorted({row.variant for row in days})])
        spending = {
            variant: scenario_counts.spending(connection, found, stored.id, variant, since, stored.comparison)
            for variant in {*listed, *compared}
        }
        revenues = {
            variant: scenario_counts.revenue_by_day(connection, found, stored.id, variant, since)
            for variant in listed
        }

    verdict = experiments.verdict(_figures(query.metric, compared, spending))
    return ScenarioStats(
        [
            _variant(variant, days, whole_log.get(variant), spending[variant].counted, revenues[variant])
            for variant in listed
        ],
        query.metric,
        timestamps.to_datetime(stored.compared_since),
        verdict.winner,
        verdict.p_value,
        could_be_chance=verdict.p_value is None or verdict.p_value >= experiments.ALPHA,
    )


def _figures(
    metric: Metric, histograms: dict[str, NDArray[np.void]], spending: dict[str, Spending]
) -> dict[str, Figures]:
    """Each user's figure: what they spent, or the share of their lists that they clicked or bought from."""
    if metric != "revenue":
        return {
            name: Figures.of(own[metric] / own["lists"], own["users"]) for name, own in histograms.items()
        }
    spent = {
        name: Figures.of_buyers(spending[name].compared, own["users"].sum())
        for name, own in histograms.items()
    }
    return experiments.capped(spent)


def _variant(
    name: str,
    all_days: list[DayCount],
    histogram: NDArray[np.void] | None,
    spent: NDArray[np.float64],
    revenue_by_day: dict[int, float],
) -> VariantStats:
    days = [row for row in all_days if row.variant == name]
    lists = sum(row.lists for row in days)
    clicks = sum(row.clicks for row in days)
    users = sum(row.users for row in days)

    low, high = 0.0, 1.0
    if lists and histogram is not None:
        whole_log = click_rates.click_rate(histogram["lists"], histogram["clicks"], histogram["users"])
        low, high = whole_log.of_part(lists, clicks, users).interval

    revenue = round(float(spent.sum()), _MONEY_DECIMALS)
    revenue_low, revenue_high = experiments.revenue_interval(spent, users) if users else (0.0, None)
    return VariantStats(
        name,
        lists=lists,
        users=users,
        clicks=clicks,
        purchases=sum(row.purchases for row in days),
        click_rate=clicks / lists if lists else None,
        low=low,
        high=high,
        revenue=revenue,
        revenue_per_user=revenue / users if users else None,
        revenue_low=revenue_low,
        revenue_high=revenue_high,
        by_day=[
            DayStats(
                _FIRST_DAY + datetime.timedelta(row.day),
                row.lists,
                row.clicks,
                row.purchases,
                round(revenue_by_day.get(row.day, 0.0), _MONEY_DECIMALS),
            )
            for row in days
        ],
    )
