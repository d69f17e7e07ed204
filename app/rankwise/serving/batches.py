"""Makes several answers together, so that scorers of one kind share one search."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from rankwise.serving.scorers import BatchScorer, Scorer, Search, Wanted

Result = TypeVar("Result", covariant=True)


@dataclass(frozen=True, slots=True)
class Pending(Generic[Result]):
    """An answer that lacks only its scorer's candidates."""

    scorer: Scorer
    wanted: Wanted | None
    """The first call that `finish` makes of the scorer, if that is known."""
    finish: Callable[[Scorer], Result]
    """Takes the scorer, or one from a Batch that gives the same."""

    def make(self) -> Result:
        """The answer, as a batch of one."""
        return make_together([self])[0]


class Batch:
    """The searches that some pending answers need. Another thread may `run` them."""

    def __init__(self, pending: Sequence[Pending[object]]) -> None:
        self._scorers = [each.scorer for each in pending]
        members: dict[Hashable, dict[int, tuple[BatchScorer, Wanted]]] = defaultdict(dict)
        for at, each in enumerate(pending):
            if each.wanted and isinstance(each.scorer, BatchScorer):
                members[each.scorer.searched][at] = each.scorer, each.wanted

        self._searches: list[tuple[list[int], Search]] = []
        for alike in members.values():
            scorers, wanted = zip(*alike.values(), strict=True)
            self._searches.append((list(alike), scorers[0].search_for(scorers, wanted)))

    @property
    def work(self) -> int:
        """About how many nanoseconds `run` takes."""
        return sum(search.work for _, search in self._searches)

    def run(self) -> None:
        """The long step, which needs no GIL."""
        for _, search in self._searches:
            search.run()

    def scorers(self) -> list[Scorer]:
        """What to finish each answer with, once the searches have run."""
        scorers = self._scorers.copy()
        for places, search in self._searches:
            for at, scorer in zip(places, search.scorers(), strict=True):
                scorers[at] = scorer
        return scorers


def make_together(pending: Sequence[Pending[Result]]) -> list[Result]:
    """The answers of one batch, made in this thread."""
    batch = Batch(pending)
    batch.run()
    return [each.finish(scorer) for each, scorer in zip(pending, batch.scorers(), strict=True)]
