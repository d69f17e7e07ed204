"""Scorers: each is one way to order the items for a list. To add one, see docs/architecture.md."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Vector, kernel
from rankwise.linalg.topk import bar_for, gathered, reaching
from rankwise.serving.catalogue import NO_KEYS
from rankwise.serving.context import Basis
from rankwise.serving.items import Positions

Scores = NDArray[np.floating]


class Candidates(NamedTuple):
    """Items with their scores, in any order."""

    positions: Positions
    scores: Scores


class Attribution(NamedTuple):
    """Why some items score as they do: a linear score of each, and the part in it of each of `sources`."""

    affinities: Scores
    sources: Positions
    shares: Scores
    """(items, sources). What a row lacks of its affinity is not personal."""


class Scorer(Protocol):
    """What the list pipeline asks of a kind of list. A scorer does no I/O."""

    @property
    def basis(self) -> Basis:
        """What the scores rest on."""

    @property
    def least_score(self) -> float:
        """0, or the lowest that a score can be if that is less."""

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Eligible items that include the best `count`. An item's score does not depend on `count`."""

    def attribute(self, positions: Positions) -> Attribution:
        """The reasons for a few items."""


class Wanted(NamedTuple):
    """The arguments of a call of `Scorer.candidates` that is yet to be made."""

    eligible: NDArray[np.bool_]
    at_least: int


class Search(Protocol):
    """The long step of several scorers of one kind, which they take together."""

    @property
    def work(self) -> int:
        """About how many nanoseconds `run` takes."""

    def run(self) -> None:
        """Needs no GIL, and may be called on any thread."""

    def scorers(self) -> Sequence[Scorer]:
        """Once it has run, a stand-in for each scorer, which has its first candidates at hand."""


class BatchScorer:
    """The base of a scorer whose search can be shared with others of its kind."""

    searched: Hashable
    """What it searches. Scorers with the same can share a search."""

    @classmethod
    def search_for(cls, scorers: Sequence[Self], wanted: Sequence[Wanted]) -> Search:
        """Prepare one search for a call of each scorer."""
        raise NotImplementedError

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """By a search of its own."""
        search = self.search_for([self], [Wanted(eligible, count)])
        search.run()
        return search.scorers()[0].candidates(eligible, count)


class Scored:
    """A scorer whose first candidates have been found ahead, in a batch."""

    def __init__(self, scorer: Scorer, first: Candidates) -> None:
        self.least_score = scorer.least_score
        self._scorer = scorer
        self._first: Candidates | None = first

    @property
    def basis(self) -> Basis:
        """That of the scorer."""
        return self._scorer.basis

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """The first time, those that were found."""
        found = self._first or self._scorer.candidates(eligible, count)
        self._first = None
        return found

    def attribute(self, positions: Positions) -> Attribution:
        """The scorer's reasons."""
        return self._scorer.attribute(positions)


@dataclass
class Linear:
    """A score for every item, which may be a sum over the user's own items."""

    scores: Scores
    basis: Basis = "popular"
    sources: Positions = field(default_factory=lambda: NO_KEYS)
    shares: Callable[[Positions], Scores] = lambda positions: np.zeros((len(positions), 0))

    @property
    def least_score(self) -> float:
        """The lowest score, or 0."""
        return float(self.scores.min(initial=0))

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """The best `count`, all that tie with them, and a few more."""
        positions = _contenders(np.ascontiguousarray(self.scores, np.float32), eligible, count)
        return Candidates(positions, self.scores.take(positions))

    def attribute(self, positions: Positions) -> Attribution:
        """Each source's term of the sum."""
        return Attribution(self.scores[positions], self.sources, self.shares(positions))


@kernel
def _contenders(scores: Vector[np.float32], eligible: Vector[np.bool_], count: int) -> NDArray[np.int32]:
    if len(scores) != len(eligible):
        raise ValueError("expected a score for each item")
    offered = np.empty(len(scores), np.float32)
    for at in range(len(scores)):
        score = scores[at]
        offered[at] = score if eligible[at] else np.float32(-np.inf)
    positions = reaching(offered, bar_for(offered, count))
    return positions[gathered(eligible, positions)]
