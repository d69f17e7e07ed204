"""Simulates month-long A/B tests whose verdict is read every day, and counts those that ever name a winner.

python -m benchmarks.ab_tests [--runs 1000]
"""

import argparse
from dataclasses import dataclass

import numpy as np

from rankwise.models.experiments import Figures, capped, verdict

DAYS = 30
HEAVY_LISTS_A_DAY = 600
BUYS_AFTER_CLICK = 0.2


@dataclass(frozen=True)
class Trial:
    """The truth of a simulated test. Users differ in how often they come and in how much they click."""

    users: int = 2000
    rates: tuple[float, ...] = (0.1, 0.1)
    shares: tuple[float, ...] = (0.5, 0.5)
    later_shares: tuple[float, ...] | None = None
    """From the middle of the month, when the comparison starts again, as it does in the service."""
    drift: float = 0.0
    """What every rate gains in the month, as a share of itself."""
    heavy_user: bool = False
    """Whether one user reloads all day and clicks on everything."""
    price_spread: float | None = None
    """The standard deviation of log prices, for a test of revenue."""
    one_list_each: bool = False


EQUAL = {
    "Nothing else": Trial(),
    "200 users in all": Trial(users=200),
    "One list for each user": Trial(one_list_each=True),
    "Three variants": Trial(rates=(0.1,) * 3, shares=(1 / 3,) * 3),
    "Rates drift from 10% to 13%": Trial(drift=0.3),
    "The same, and shares go from 90/10 to 50/50": Trial(
        drift=0.3, shares=(0.9, 0.1), later_shares=(0.5, 0.5)
    ),
    "One user clicks 600 lists a day": Trial(heavy_user=True),
    "Revenue, with long-tailed prices": Trial(price_spread=2),
    "The same, with shares of 95/5": Trial(price_spread=2, shares=(0.95, 0.05)),
    "The same, at 50/50 with the heavy user": Trial(price_spread=2, heavy_user=True),
}
GAINS = {
    "Clicks, one list for each user": Trial(10_000, (0.1, 0.13), one_list_each=True),
    "Clicks, returning users": Trial(10_000, (0.1, 0.13)),
    "The same, with the heavy user in the worse variant": Trial(10_000, (0.1, 0.13), heavy_user=True),
    "Revenue, returning users": Trial(10_000, (0.1, 0.13), price_spread=1),
}


def first_winner(trial: Trial, random: np.random.Generator) -> int | None:
    """The number of the first variant that a daily reading names, if any does."""
    place = random.random(trial.users)
    first_day = random.integers(DAYS, size=trial.users)
    lists_a_day = random.lognormal(-2, 1.2, trial.users) * (not trial.one_list_each)
    keenness = random.gamma(2, 0.5, trial.users)
    if trial.heavy_user:
        place[0] = first_day[0] = 0
        lists_a_day[0] = HEAVY_LISTS_A_DAY
        keenness[0] = np.inf

    shares = trial.shares
    lists, clicks, revenue = totals = np.zeros((3, trial.users))
    for day in range(DAYS):
        if trial.later_shares and day == DAYS // 2:
            shares = trial.later_shares
            totals[:] = 0
        variant = np.cumsum(shares)[:-1].searchsorted(place)
        rate = np.take(trial.rates, variant) * (1 + trial.drift * day / DAYS)

        shown = (first_day == day) + random.poisson(lists_a_day * (first_day <= day))
        clicked = random.binomial(shown, np.minimum(rate * keenness, 1))
        lists += shown
        clicks += clicked
        if trial.price_spread:
            buyers = np.repeat(np.arange(trial.users), random.binomial(clicked, BUYS_AFTER_CLICK))
            np.add.at(revenue, buyers, random.lognormal(3, trial.price_spread, len(buyers)))

        members = {str(number): (variant == number) & (lists > 0) for number in range(len(shares))}
        if trial.price_spread:
            spent = {name: revenue[own] for name, own in members.items()}
            figures = capped({name: Figures.of_buyers(own[own > 0], len(own)) for name, own in spent.items()})
        else:
            rates = {name: clicks[own] / lists[own] for name, own in members.items()}
            figures = {name: Figures.of(own, np.ones(len(own))) for name, own in rates.items()}
        winner = verdict(figures).winner
        if winner:
            return int(winner)
    return None


def winners(trial: Trial, runs: int) -> list[int | None]:
    """What each of so many seeded tests names."""
    random = np.random.default_rng(0)
    return [first_winner(trial, random) for _ in range(runs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    for name, trial in EQUAL.items():
        print(f"Equal: {name}: a winner in {1 - winners(trial, runs).count(None) / runs:.1%}", flush=True)
    for name, trial in GAINS.items():
        named = winners(trial, runs)
        print(f"Gain: {name}: right in {named.count(1) / runs:.1%}, wrong in {named.count(0) / runs:.1%}")


if __name__ == "__main__":
    main()
