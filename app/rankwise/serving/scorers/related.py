"""Scorers of the lists beside one item: its substitutes, what goes with it, and what follows it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.linalg.jit import Vector, kernel
from rankwise.linalg.quantized import WORK_PER_ROW
from rankwise.models.lists.baskets import SHRINKAGE
from rankwise.models.lists.item_weights import ItemWeights
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.tail_links import met_since_fit
from rankwise.models.popularity import stepped
from rankwise.serving.context import Basis, Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import Attribution, BatchScorer, Candidates, Linear, Scorer, Search, Wanted
from rankwise.serving.scorers.charts import well_liked

Kind = Literal["similar", "together", "next"]

# The parts of `similar`, beside the cosine of the audiences.
TASTE, CONTENT = 1.0, 1.0
# Items that never met the one asked about fill the page, below those that did.
FILLER = 1e-3
# The most that one user can add to a link by baskets, and about the most by steps.
ONE_USERS_BASKETS = 0.71
ONE_USERS_STEPS = 2.0
# A link must be this many times as strong. Otherwise one user who views everything would tip every other's
# over.
CLEAR_MARGIN = 1.25
# Beside an item with this many users, neither such a link counts, nor the audience of an item with one or
# two.
GUARDED_USERS = 20
# An item that stands for a blend has a link only if that comes to this share of the strongest.
MIN_BLENDED_SHARE = 0.05
# For a model that does not hold its own.
USUAL_LINK_UNITS = (15.0, 10.0)
# A fitted transition comes to about this share of the cosine of its users.
NEXT_SHARE = 0.5


def related(context: Context, position: int, kind: Kind) -> Scorer:
    """The scorer of one kind of list beside the item at `position`."""
    if context.served:
        return Related(context, position, kind)
    by_content = context.items.content_cosines(position)
    return Linear(CONTENT * by_content + FILLER * well_liked(context.items).scores)


class Related(BatchScorer):
    """Scores every item by its likeness to one, and by the links between the two."""

    def __init__(self, context: Context, position: int, kind: Kind) -> None:
        served = context.require_model()
        self.searched = context.items
        self.context = context
        self.position = position
        self.kind = kind
        self.audience = context.items.vector(position, served.model.lists.audiences.directions)
        self.basis: Basis = "model" if self.audience.any() else "popular"

    @classmethod
    def search_for(cls, scorers: Sequence[Self], wanted: Sequence[Wanted]) -> Search:
        """The scan of every item, whatever is wanted of it."""
        return _Scan(scorers)

    @property
    def least_score(self) -> float:
        """The lowest score, or 0."""
        return self._scores.least_score

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """The best `count`, all that tie with them, and a few more."""
        return self._scores.candidates(eligible, count)

    def attribute(self, positions: Positions) -> Attribution:
        """None: the scores are not personal."""
        return self._scores.attribute(positions)

    @cached_property
    def _scores(self) -> Linear:
        scan = _Scan([self])
        scan.run()
        return scan.scorers()[0]


class _Scan:
    """Finds every item's cosines to each of several items, by audience and by taste.

    Taste is whether the same people rate both items above their own average, which tells a hit's own kind
    from the other hits that everyone has seen.
    """

    def __init__(self, sources: Sequence[Related]) -> None:
        served = sources[0].context.require_model()
        items = sources[0].context.items
        self._sources = sources
        self._scans = [(served.model.lists.audiences, np.array([each.audience for each in sources]))]
        if tastes := served.tastes:
            directions = [items.vector(each.position, tastes.directions, rated=True) for each in sources]
            self._scans.append((tastes, np.array(directions)))
        self.work = WORK_PER_ROW * len(items.rows) * len(sources) * len(self._scans)

    def run(self) -> None:
        self._cosines = [table.cosines(directions) for table, directions in self._scans]

    def scorers(self) -> list[Linear]:
        return list(map(_scored, self._sources, *self._cosines))


def _scored(
    source: Related, by_audience: NDArray[np.float32], by_taste: NDArray[np.float32] | None = None
) -> Linear:
    """Every item's score, given its cosines by row of each model."""
    context, position, kind = source.context, source.position, source.kind
    items = context.items
    audience = items.blended(by_audience * items.trust)
    if by_taste is None:
        taste = np.zeros(len(items.rows), np.float32)
    else:
        taste = items.blended(by_taste * items.rated_trust, rated=True)
    content = items.content_cosines(position)
    guard = _guard(context, position)
    scores = _log_similarities(audience, taste, content, items.relative_support, items.barely_known, guard)
    np.exp(scores, out=scores)
    if kind != "similar":
        met = _met_in_fit(context, position, kind, guard) + _met_since_fit(context, position, kind)
        scores = met + scores * (FILLER * float(met[met > 0].min(initial=1)))
    return Linear(scores, source.basis)


def _met_in_fit(context: Context, position: int, kind: Kind, guard: float) -> NDArray[np.float32]:
    """By position: the fitted link from one item."""
    items = context.items
    row = items.rows.item(position)
    if row == ABSENT:
        return np.zeros(len(items.positions), np.float32)
    lists = context.require_model().model.lists
    moves = lists.affinity.transitions
    together = kind == "together"
    strengths = _row_of(lists.affinity.together if together else moves.forward, row)
    several_users = _beyond_one_user(lists, row, strengths, together, guard)
    if not together:
        strengths += _row_of(moves.adjacent, row)
    links = items.blended(strengths * several_users)
    # Nearly every blend holds a trace of some linked item, which must not put it ahead of the similar ones.
    links[(items.content_shares > 0) & (links < MIN_BLENDED_SHARE * links.max())] = 0
    return links


def _beyond_one_user(
    lists: ListModel, row: int, strengths: NDArray[np.float32], together: bool, guard: float
) -> NDArray[np.float32] | float:
    """The share of each of a row's links that one user alone could not have made."""
    if lists.link_totals is None or lists.link_units is None:
        return 1.0
    own_totals, other_totals = lists.link_totals[[0, 0] if together else [1, 2]]
    linked = np.flatnonzero(strengths)
    counts = (
        strengths[linked]
        / lists.link_units[0 if together else 1]
        * np.sqrt(own_totals[row] * other_totals[linked])
    )
    one_user = (ONE_USERS_BASKETS if together else ONE_USERS_STEPS) * guard
    shares = np.zeros(len(strengths), np.float32)
    shares[linked] = np.maximum(1 - one_user / counts, 0) * (counts > CLEAR_MARGIN * one_user)
    return shares


def _guard(context: Context, position: int) -> float:
    """From 0 to 1: how far an item has users enough that no one of them should speak for it."""
    items = context.items
    if position < len(items.support) and items.support.item(position) >= GUARDED_USERS:
        return 1.0  # which saves counting every item's users since the fit
    users: int = items.users().item(position)
    return min(max(2 * users / GUARDED_USERS - 1, 0.0), 1.0)


def _met_since_fit(context: Context, position: int, kind: Kind) -> NDArray[np.float32] | float:
    """By position: the cosine of two items over the users who have linked them since, in the fit's units."""
    items = context.items
    served = context.require_model()
    if not served.tail.present["fresh_rows"]:
        return 0.0
    together = kind == "together"
    links = stepped(met_since_fit(served.tail.box, position, together, len(items.positions)), items.step)
    linked = np.flatnonzero(links)
    if len(linked):
        units = served.model.lists.link_units
        together_unit, next_unit = USUAL_LINK_UNITS if units is None else units
        users = items.users() + SHRINKAGE
        links[linked] *= (together_unit if together else NEXT_SHARE * next_unit) / np.sqrt(
            users[position] * users[linked]
        )
    return np.asarray(links, np.float32)


def _row_of(table: ItemWeights, row: int) -> NDArray[np.float32]:
    return np.bincount(table.targets[row], table.strengths[row], len(table.targets)).astype(np.float32)


@kernel
def _log_similarities(
    audience: Vector[np.float32],
    taste: Vector[np.float32],
    content: Vector[np.float32],
    support: Vector[np.float32],
    barely_known: Vector[np.bool_],
    guard: float,
) -> NDArray[np.float32]:
    """At most about 0. Support breaks ties, as among the items of which nothing is known."""
    if not len(audience) == len(taste) == len(content) == len(support) == len(barely_known):
        raise ValueError("expected each figure for every item")
    logs = np.empty(len(audience), np.float32)
    for at in range(len(logs)):
        by_users = (audience[at] + np.float32(TASTE) * taste[at]) * (1 - np.float32(guard) * barely_known[at])
        logs[at] = by_users - (1 + TASTE) + CONTENT * (content[at] - 1) + FILLER * support[at]
    return logs
