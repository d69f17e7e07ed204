"""What each kind of noise costs other users' lists, with and without a fit after it.

Every row of a file counts as a purchase. The log is cut a few times, and the noise arrives at the cut. The
rows that follow are played forward, and lists are graded on the same visits with the noise and without it.
"""

import argparse
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.files import data_of, read_log
from rankwise.data.entries import ENTRY, Entries
from rankwise.data.events import is_taken, without_lone_views
from rankwise.data.interactions import ABSENT, Histories, Index, Interactions, TrainingData, Type
from rankwise.linalg.shards import single_threaded_blas
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.scorer import Asks, ListScorer
from rankwise.models.lists.tail import Tail
from rankwise.models.lists.tail_arrays import Rows
from rankwise.models.lists.tail_rows import compare_with_fit, in_order, new_rows
from rankwise.models.lists.type_weights import default_type_weights
from rankwise.timestamps import DAY, SECOND
from rankwise.training.list_quality import DISCOUNTS, LENGTH
from rankwise.training.lists import fit_chart_beside, fit_list_svd, fit_lists
from rankwise.training.options import FitOptions
from rankwise.training.validate import Tuning, validate

# The periods end where those of "Forward in time" begin, so that work on noise does not tune to them.
LAST_CUT = 0.9
PERIOD = 0.05
# Real rows leave this long free after a cut, for the noise.
GAP = 60 * SECOND
YEAR = 365 * DAY
VISITS_PER_BATCH = 25


@dataclass(frozen=True)
class Site:
    """A log with no noise. Its rows from `resumed` on are to be foreseen, and none lies from `cut` to
    then."""

    entries: Entries
    cut: int
    resumed: int
    user_count: int
    item_count: int

    @property
    def own_item(self) -> int:
        """An item of the catalogue that nobody has had."""
        return self.item_count

    @property
    def undefined_item(self) -> int:
        """An item outside the catalogue, which `catalogue_only` keeps off lists."""
        return self.item_count + 1

    @property
    def past(self) -> Entries:
        return self.entries[self.entries["time"] < self.cut]

    @property
    def future(self) -> Entries:
        return self.entries[self.entries["time"] >= self.resumed]

    def with_rows(self, users: NDArray[np.int64], items: NDArray[np.integer], kind: Type) -> Entries:
        """The log with some rows, which arrive within two seconds just before it resumes."""
        rows = np.zeros(len(users), ENTRY)
        rows["user"] = users
        rows["item"] = items
        rows["value"] = 1
        rows["time"] = self.resumed - GAP + np.linspace(0, 2 * SECOND, len(users)).astype(np.int64)
        rows["type"] = kind
        return np.append(self.entries, rows)

    def strangers(self, count: int) -> NDArray[np.int64]:
        return self.user_count + np.arange(count)


Noise = Callable[[Site, np.random.Generator], Entries]
"""Gives a site's entries with the noise. Rows that it adds come last."""


def five_rows_fewer(site: Site, random: np.random.Generator) -> Entries:
    past = np.flatnonzero(site.entries["time"] < site.cut)
    return np.delete(site.entries, random.choice(past, 5, replace=False))


def flood_of_views(site: Site, random: np.random.Generator) -> Entries:
    items = random.choice(np.unique(site.past["item"]), 4500)
    return site.with_rows(site.strangers(1).repeat(len(items)), items, Type.VIEW)


def one_view_guests(count: int, item_count: int | None = None) -> Noise:
    """So many guests view any one item each, or one of a few."""

    def noise(site: Site, random: np.random.Generator) -> Entries:
        items = random.permutation(np.unique(site.past["item"]))[:item_count]
        return site.with_rows(site.strangers(count), random.choice(items, count), Type.VIEW)

    return noise


def lines_stamped_apart(site: Site, _: np.random.Generator) -> Entries:
    """Each visit's rows are stamped a microsecond apart, as the lines of one request are."""
    entries = site.entries[np.lexsort((site.entries["time"], site.entries["user"]))]
    places = np.arange(len(entries))
    starts_visit = (np.diff(entries["user"], prepend=-1) != 0) | (np.diff(entries["time"], prepend=0) != 0)
    entries["time"] += places - np.maximum.accumulate(places * starts_visit)
    return entries


def carts_beside_best_seller(site: Site, _: np.random.Generator) -> Entries:
    items = np.tile([np.bincount(site.past["item"]).argmax(), site.own_item], 20)
    return site.with_rows(site.strangers(1).repeat(len(items)), items, Type.CART)


def tracking_bug(site: Site, random: np.random.Generator) -> Entries:
    users = random.choice(np.unique(site.past["user"]), 200, replace=False)
    return site.with_rows(users, np.full(len(users), site.undefined_item), Type.PURCHASE)


def old_purchase(site: Site, random: np.random.Generator) -> Entries:
    entries = site.with_rows(site.strangers(1), random.choice(site.past["item"], 1), Type.PURCHASE)
    entries["time"][-1] -= YEAR
    return entries


def few_customers(site: Site, random: np.random.Generator) -> Entries:
    """Each of 25 users views four items and buys one."""
    entries = site.with_rows(site.strangers(25).repeat(5), random.choice(site.past["item"], 125), Type.VIEW)
    entries["type"][len(site.entries) + 4 :: 5] = Type.PURCHASE
    return entries


class Case(NamedTuple):
    """A kind of noise, on a site whose rows are of one `kind` and which has been silent for some time."""

    name: str
    noise: Noise
    kind: Type = Type.PURCHASE
    silence: int = 0


CASES = (
    Case("Control: five random rows removed", five_rows_fewer),
    Case("One user sends 4,500 views in 2 s", flood_of_views),
    Case("10,000 guests view one item each", one_view_guests(10_000)),
    Case("100,000 guests do", one_view_guests(100_000)),
    Case("10,000 guests view one of three items", one_view_guests(10_000, 3)),
    Case("An order's lines are stamped 1 µs apart", lines_stamped_apart),
    Case("One user carts the best-seller and their own item, 20 times", carts_beside_best_seller),
    Case("200 users buy `undefined`", tracking_bug),
    Case("A site of views gets a year-old purchase", old_purchase, kind=Type.VIEW),
    Case("100 views and 25 sales come after a year's silence", few_customers, silence=YEAR),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="+", help="files of user, item and timestamp")
    parser.add_argument("--cuts", type=int, default=2)
    parser.add_argument("--visits", type=int, default=5000, help="graded after each cut, at most")
    parser.add_argument("--only", default="", help="run the cases whose names hold this text")
    options = parser.parse_args()
    cases = [case for case in CASES if options.only in case.name]

    changes = []
    with single_threaded_blas():
        for path in options.logs:
            ndcg, visits = _measure(read_log(path, events=True), cases, options.cuts, options.visits)
            changes.append(ndcg[:, 1:] / ndcg[:, :1] - 1)
            print(f"{path.name}: NDCG@10 {ndcg[0, 0]:.4f} on {visits:,} visits")
            _print_table(cases, changes[-1])
    print("The mean of the logs")
    _print_table(cases, np.mean(changes, axis=0))
    print(f"{time.process_time():.0f} s of CPU")


def _print_table(cases: list[Case], changes: NDArray[np.float64]) -> None:
    print(f"{'':62}No fit   A fit")
    for case, (live, fitted) in zip(cases, changes, strict=True):
        print(f"{case.name:60}{live:+8.1%}{fitted:+8.1%}", flush=True)


def _measure(
    log: Interactions, cases: list[Case], cuts: int, most_visits: int
) -> tuple[NDArray[np.float64], int]:
    """NDCG@10 (cases, 3): with no noise, with it, and with it and a fit. Also the visits of the first
    case."""
    shares = LAST_CUT - PERIOD * np.arange(cuts, -1, -1)
    bounds = np.quantile(log.all_times(), shares, method="lower").tolist()
    gains: list[list[NDArray[np.float64]]] = [[] for _ in cases]
    for seed, (cut, stop) in enumerate(pairwise(bounds)):
        fits = _Fits()
        clean: dict[tuple[Type, int], NDArray[np.float64]] = {}
        for own_gains, case in zip(gains, cases, strict=True):
            site = _site(log, cut, stop, case)
            visits = _visits(site, most_visits)
            before = fits.of(site, site.past)
            if (case.kind, case.silence) not in clean:
                clean[case.kind, case.silence] = _gains(site, site.entries, before, site.future, visits)

            noisy = case.noise(site, np.random.default_rng(seed))
            is_future = noisy["time"] >= site.resumed
            is_added = np.arange(len(noisy)) >= len(site.entries)
            after = fits.of(site, noisy[~is_future])
            live = _gains(site, noisy, before, noisy[is_future | is_added], visits)
            fitted = _gains(site, noisy, after, noisy[is_future], visits)
            own_gains.append(np.array([clean[case.kind, case.silence], live, fitted]))
    return np.array([np.hstack(own).mean(axis=1) for own in gains]), np.hstack(gains[0]).shape[1]


def _site(log: Interactions, cut: int, stop: int, case: Case) -> Site:
    entries = np.zeros(log.size, ENTRY)
    entries["user"] = log.entry_users()
    entries["item"] = log.items
    entries["value"] = 1
    entries["time"] = log.all_times()
    entries["type"] = case.kind
    entries = entries[entries["time"] < stop]
    delay = case.silence + GAP
    entries["time"][entries["time"] >= cut] += delay
    return Site(entries, cut, cut + delay, log.height, log.width)


class _Visit(NamedTuple):
    time: int
    user: int
    new_items: NDArray[np.int32]


def _visits(site: Site, most: int) -> list[_Visit]:
    """A sample of the visits to foresee, in order, each with the items that its user had not had."""
    by_time = site.entries[np.lexsort((site.entries["user"], site.entries["time"]))]
    _, firsts = np.unique(by_time["user"].astype(np.int64) << 32 | by_time["item"], return_index=True)
    new = by_time[np.sort(firsts)]
    new = new[new["time"] >= site.resumed]
    parts = np.split(new, 1 + np.flatnonzero(np.diff(new["time"]) | np.diff(new["user"])))
    chosen = np.sort(np.random.default_rng(0).permutation(len(parts))[:most])
    return [_Visit(int(parts[at]["time"][0]), int(parts[at]["user"][0]), parts[at]["item"]) for at in chosen]


def _log_of(site: Site, entries: Entries) -> Interactions:
    shape = max(site.user_count, int(entries["user"].max()) + 1), site.undefined_item + 1
    return Interactions.of(*(entries[name] for name in ("user", "item", "value", "time", "type")), shape)


class _Fit(NamedTuple):
    data: TrainingData
    lists: ListModel


class _Fits:
    """Fits the list model. Noise that a fit passes over leaves the same rows, so those are fitted once."""

    def __init__(self) -> None:
        self._by_digest: dict[bytes, ListModel] = {}

    def of(self, site: Site, entries: Entries) -> _Fit:
        whole = data_of(_log_of(site, entries))
        present = np.flatnonzero(whole.interactions.counts).astype(np.int32)
        data = replace(whole, users=Index.of(present), interactions=whole.interactions.take(present))
        data = without_lone_views(data)

        log = data.interactions
        columns = log.starts, log.items, log.all_times(), log.all_types()
        digest = hashlib.sha256(b"".join(column.tobytes() for column in columns)).digest()
        if digest not in self._by_digest:
            self._by_digest[digest] = _fit_lists(log)
        return _Fit(data, self._by_digest[digest])


def _fit_lists(log: Interactions) -> ListModel:
    validation = validate(log, FitOptions(events=True), lambda _: None)
    tuning = validation.tuning if validation else Tuning()
    weights = tuning.type_weights or default_type_weights(log)
    lists = fit_lists(log, fit_list_svd(log, weights), None, weights, ordered=tuning.ordered)
    return replace(lists, ranker=tuning.ranker)


def _tail_rows(fit: _Fit, later: Entries) -> Rows:
    """What a service would read into its tail, of the entries that came after a fit."""
    fitted_rows = fit.data.users.rows(later["user"])
    users = np.where(fitted_rows == ABSENT, later["user"] + len(fit.data.users), fitted_rows)
    rows = new_rows(users, *(later[name] for name in ("item", "value", "time", "type", "session")))
    compare_with_fit(rows, fit.data.interactions, events=True)
    return in_order(rows)


def _gains(
    site: Site, entries: Entries, fit: _Fit, later: Entries, visits: list[_Visit]
) -> NDArray[np.float64]:
    """The NDCG@10 of each visit's list. The `later` ones of the `entries` are written after the fit."""
    log = _log_of(site, entries)
    rows = _tail_rows(fit, later)
    times = np.ascontiguousarray(rows["time"])
    scorer = ListScorer(fit.lists, None, Tail(fit.lists, fit_chart_beside(fit.lists, fit.data.interactions)))

    gains = []
    known_rows = 0
    for first in range(0, len(visits), VISITS_PER_BATCH):
        batch = visits[first : first + VISITS_PER_BATCH]
        arrived_rows = int(times.searchsorted(batch[0].time))
        scorer.tail.update(rows[known_rows:arrived_rows])
        known_rows = arrived_rows

        histories = []
        eligible = np.ones((len(batch), log.width), bool)
        eligible[:, site.undefined_item] = False
        for own, visit in zip(eligible, batch, strict=True):
            history = log.history(visit.user)
            history = history.where(history.times < visit.time)
            own[history.items[is_taken(history.types)]] = False
            histories.append(history)
        lists = scorer.top(Asks(Histories.of(histories), eligible), LENGTH).leading(LENGTH)
        for found, visit in zip(lists, batch, strict=True):
            hits = (found[:, None] == visit.new_items).any(axis=1)
            gains.append(hits @ DISCOUNTS / DISCOUNTS[: len(visit.new_items)].sum())
    return np.array(gains)


if __name__ == "__main__":
    main()
