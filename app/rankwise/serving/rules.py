"""Business rules: the stage of a list between its scores and its page."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from rankwise.filters.columns import Mask
from rankwise.filters.conditions import Condition
from rankwise.filters.values import Number, members
from rankwise.linalg.svd import unit_rows
from rankwise.models.popularity import TRUSTED_SUPPORT
from rankwise.serving.context import Basis, Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import Attribution, Candidates, Scorer, Scores

# Rules choose among this many of the best items at a time.
POOL = 100
# An item with the lowest score still stands this fraction as high as the best, so that a boost can lift it.
LEAST_HEIGHT = 1e-4
# A place for a new item goes to the best of this many, drawn at random.
DRAWN_PER_PLACE = 3

Best = Callable[[Mask, int], Candidates]
"""Gives up to so many eligible items that have not been shown, best first."""


@dataclass(frozen=True)
class Rules:
    """How a list departs from the order of its scores."""

    boosts: Sequence[tuple[Condition, float]] = ()
    max_per: Mapping[str, int] = field(default_factory=dict)
    diversity: float = 0.0
    explore: float = 0.0
    """The share of places that go to new items."""
    demoted: Mapping[int, float] = field(default_factory=dict)
    """Multipliers below 1, by item key."""

    @property
    def columns(self) -> set[str]:
        """The names that are read of every item."""
        return {*self.max_per, *(name for when, _ in self.boosts for name in when.columns)}

    def first_wanted(self, limit: int) -> int | None:
        """How many of all the eligible items a page of `limit` first asks its scorer for. None if it first
        asks among only some of them."""
        if self.boosts or self.explore:
            return None
        pool = max(limit + 1, POOL) if self.max_per or self.diversity else limit + 1
        return pool + len(self.demoted)


class Boosted:
    """A scorer whose scores, measured from the lowest possible, are multiplied.

    Items with the same boosts are asked for together, so a boost lifts an item from any depth.
    """

    def __init__(self, context: Context, scorer: Scorer, rules: Rules, source: int | None) -> None:
        self.basis: Basis = scorer.basis
        self.least_score = scorer.least_score
        self._scorer = scorer
        self._keys = context.items.positions.keys
        self._demoted = rules.demoted
        self._boosts = [(context.items.holding(when, source), by) for when, by in rules.boosts]

    def candidates(self, eligible: Mask, count: int) -> Candidates:
        """The best of each combination of boosts."""
        groups = self._groups(eligible)
        found = [self._scorer.candidates(mask, count + len(self._demoted)) for mask, _ in groups]
        positions, scores = map(np.concatenate, zip(*found, strict=True))

        factors = np.repeat([factor for _, factor in groups], [len(part.positions) for part in found])
        if self._demoted:
            factors *= [self._demoted.get(key, 1.0) for key in self._keys[positions].tolist()]

        heights = scores - np.float64(self.least_score)
        least_height = LEAST_HEIGHT * (heights.max(initial=0) or 1)
        heights = np.where((heights > 0) | (factors < 1), heights, least_height)
        return Candidates(positions, np.where(factors == 1, scores, self.least_score + heights * factors))

    def _groups(self, eligible: Mask) -> list[tuple[Mask, float]]:
        """The eligible items, split by the boosts that they get, with the product of each group's boosts."""
        groups = [(eligible, 1.0)]
        for boosted, by in self._boosts:
            halves = []
            for mask, factor in groups:
                halves.append((mask & boosted, factor * by))
                halves.append((mask & ~boosted, factor))
            groups = [(mask, factor) for mask, factor in halves if mask.any()] or groups[:1]
        return groups

    def attribute(self, positions: Positions) -> Attribution:
        """The reasons before any boost."""
        return self._scorer.attribute(positions)


def select(
    context: Context, best: Best, scorer: Scorer, eligible: Mask, shown: list[int], limit: int, rules: Rules
) -> Candidates:
    """A page of `limit` items in order, and one more if there is one. `shown` are earlier pages' keys."""
    if not (rules.max_per or rules.diversity or rules.explore):
        return best(eligible, limit + 1)
    shown = [key for key in shown if key < len(context.items.catalogue)]
    picker = _Picker(context, best, scorer.least_score, shown, rules)
    if rules.explore:
        page = _pick_with_new_items(context, picker, eligible, shown, limit, rules.explore)
    else:
        page = picker.pick(eligible, limit + 1)
    positions = np.array([position for position, _ in page], np.int32)
    return Candidates(positions, np.array([score for _, score in page]))


def _pick_with_new_items(
    context: Context, picker: "_Picker", eligible: Mask, shown: list[int], limit: int, explore: float
) -> list[tuple[int, float]]:
    """A page in which about `explore` of the places, chosen at random, go to items with few users."""
    items = context.items
    random = np.random.default_rng()
    places = int(explore * limit + random.random())

    explored = []
    if places:
        new = np.flatnonzero(eligible & (items.padded(items.support) < TRUSTED_SUPPORT))
        unseen = np.setdiff1d(new, items.positions.rows_by_key[shown])
        drawn = np.zeros(len(eligible), bool)
        drawn[random.permutation(unseen)[: DRAWN_PER_PLACE * places]] = True
        explored = picker.pick(drawn, places)
        eligible[[position for position, _ in explored]] = False

    page = picker.pick(eligible, limit + 1 - len(explored))
    length = min(limit, len(page) + len(explored))
    chosen = np.sort(random.permutation(length)[: len(explored)])
    for place, entry in zip(chosen.tolist(), explored, strict=True):
        page.insert(place, entry)
    return page


class _Picker:
    """Takes items within the quotas of `max_per`: in order, or by maximal marginal relevance."""

    def __init__(
        self, context: Context, best: Best, least_score: float, shown: list[int], rules: Rules
    ) -> None:
        self._context = context
        self._best = best
        self._least_score = least_score
        self._rules = rules
        self._attributes = context.items.catalogue.attributes
        self._keys = context.items.positions.keys
        self._counts = Counter(group for key in shown for group in self._groups(key))
        self._taken: list[int] = context.items.positions.rows_by_key[shown].tolist()

    def pick(self, eligible: Mask, count: int) -> list[tuple[int, float]]:
        """Up to `count` positions with their scores. It uses `eligible` up."""
        diversity = self._rules.diversity
        picked: list[tuple[int, float]] = []
        while True:
            pool_size = max(count - len(picked), POOL)
            positions, scores = self._best(eligible, pool_size)
            order = self._diversified(positions, scores) if diversity else range(len(positions))
            for at in order:
                position = positions.item(at)
                if self._admit(position):
                    picked.append((position, scores.item(at)))
                    if len(picked) == count:
                        break
            if len(picked) == count or len(positions) < pool_size:
                return picked if diversity else sorted(picked, key=lambda entry: -entry[1])
            eligible[positions] = False
            eligible &= ~self._context.items.by_position(self._in_full_groups())

    def _groups(self, key: int) -> set[tuple[str, Number | str | None]]:
        """The quotas that an item counts toward, each as an attribute's name and its value."""
        if not self._rules.max_per:
            return set()
        own = self._attributes.of(key)
        return {(name, value.group) for name in self._rules.max_per for value in members(own.get(name))}

    def _admit(self, position: int) -> bool:
        """Take an item, unless one of its quotas is full."""
        groups = self._groups(self._keys.item(position))
        if any(self._counts[name, value] >= self._rules.max_per[name] for name, value in groups):
            return False
        self._counts.update(groups)
        self._taken.append(position)
        return True

    def _in_full_groups(self) -> Mask:
        found = np.zeros(len(self._attributes), bool)
        for name, quota in self._rules.max_per.items():
            full = [value for (own, value), count in self._counts.items() if own == name and count >= quota]
            found |= self._attributes.column(name).in_groups(full)
        return found

    def _diversified(self, positions: Positions, scores: Scores) -> Iterator[int]:
        """The indices of a pool, each chosen given the items taken so far."""
        diversity = self._rules.diversity
        heights = scores - self._least_score
        # Relevance breaks ties even at a diversity of 1.
        merits = max(1 - diversity, 1e-3) * heights / (heights.max(initial=0) or 1)
        vectors = _directions(self._context, positions)
        earlier = _directions(self._context, np.array(self._taken[-POOL:], np.int32))
        likeness = (vectors @ earlier.T).max(axis=1, initial=0)
        for _ in positions:
            at = int(np.argmax(merits - diversity * likeness))
            merits[at] = -np.inf
            taken_before = len(self._taken)
            yield at
            if len(self._taken) > taken_before:
                likeness = np.maximum(likeness, vectors @ vectors[at])


def _directions(context: Context, positions: Positions) -> NDArray[np.float32]:
    """Vectors whose products say how alike some items are. Before the first model, none are."""
    if not context.served:
        return np.zeros((len(positions), 1), np.float32)
    lists = context.served.model.lists
    vectors = context.items.vectors(positions, lists.audiences.directions)
    return unit_rows((vectors * np.sqrt(lists.affinity.gains))[:, 1:])
