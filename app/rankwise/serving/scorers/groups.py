"""The scorer of one list for several users."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rankwise.serving.context import Basis, Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import Attribution, Candidates, Scorer
from rankwise.serving.scorers.personal import PERSONAL, RankBy, Rating

Strategy = Literal["average", "least_misery"]


def for_group(context: Context, rank_by: RankBy, strategy: Strategy) -> Scorer:
    """The scorer of a list for all the context's users together."""
    scorer = partial(Rating, own_first=True) if rank_by == "rating" else PERSONAL[rank_by]
    members = [scorer(context, user) for user in range(len(context.user_keys))]
    return Group(members, strategy, len(context.items.rows), rescale=rank_by != "rating")


class Group:
    """The members' scores, combined by a strategy."""

    def __init__(self, members: Sequence[Scorer], strategy: Strategy, width: int, *, rescale: bool) -> None:
        """With `rescale`, each member's best score becomes 1, so that a long history outvotes no short
        one."""
        self._members, self._strategy = members, strategy
        self.basis: Basis = min(
            (member.basis for member in members), key=("fold_in", "model", "mean", "popular").index
        )
        tops = (
            member.candidates(np.ones(width, bool), 1).scores.max(initial=0) if rescale else 1
            for member in members
        )
        self._units = [float(top) or 1.0 for top in tops]
        self.least_score = min(
            member.least_score / unit for member, unit in zip(members, self._units, strict=True)
        )

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Every eligible item."""
        positions, table = np.flatnonzero(eligible).astype(np.int32), []
        for member, unit in zip(self._members, self._units, strict=True):
            found, scores = member.candidates(eligible, len(eligible)), np.zeros(len(eligible))
            scores[found.positions] = found.scores / unit
            table.append(scores[positions])
        return Candidates(positions, combined(table, self._strategy))

    def attribute(self, positions: Positions) -> Attribution:
        """The mean of the members' reasons."""
        parts = [member.attribute(positions) for member in self._members]
        sources = np.unique(np.concatenate([part.sources for part in parts]))
        affinities, shares = np.zeros(len(positions)), np.zeros((len(positions), len(sources)))
        for part, unit in zip(parts, self._units, strict=True):
            affinities += part.affinities / (unit * len(parts))
            shares[:, sources.searchsorted(part.sources)] += part.shares / (unit * len(parts))
        return Attribution(affinities, sources, shares)


def combined(per_member: Sequence[NDArray[Any]], strategy: Strategy) -> NDArray[np.float64]:
    """The members' mean, or for `least_misery` the unhappiest member's value."""
    return np.asarray((np.min if strategy == "least_misery" else np.mean)(per_member, axis=0))
