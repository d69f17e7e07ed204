"""The precision of the ranks above those kept: measured on a rough SVD, and beyond that extrapolated."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.randomized import rough_projections
from rankwise.linalg.sparse import Table
from rankwise.models.neighbors.precision.triplets import GROUPS_PER_ROUND, tally_triplets

# What a rough SVD may get wrong, as a share of the loss.
ROUGH_ERROR = 0.05
# What extrapolation may get wrong, as a share of the loss that it claims to have been made up.
EXTRAPOLATION_ERROR = 0.5
MIN_MARGIN = 0.0005
# The bounds of the power by which the loss follows the tail of the spectrum.
MIN_POWER, MAX_POWER = 0.1, 2.0


class Curve(NamedTuple):
    """Precision and its 95% margin. Rank r is at index r − 1."""

    precision: NDArray[np.float64]
    margin: NDArray[np.float64]


def rough_curves(design: Table, rank: int) -> tuple[Curve | None, Curve | None]:
    """The precision of users and of items on a rough SVD, up to `rank`. None where all triplets are tied."""

    def curve(rows: Table, vectors: NDArray[np.float32]) -> Curve | None:
        tally = tally_triplets(rows, vectors, seed=1, groups=GROUPS_PER_ROUND // 4)
        precision, margin = tally.precision(), tally.margin()
        if precision is None or margin is None:
            return None
        # In a sparse table, the rough directions drown the short vectors of rare rows, at any rank.
        drowned = (1 - tally.untied / tally.drawn) * (1 - precision[len(precision) // 8])
        return Curve(precision, margin + ROUGH_ERROR * (1 - precision + drowned) + MIN_MARGIN)

    users, items = rough_projections(design, rank)
    return curve(design, users), curve(design.transposed(), items)


def continued(kept: Curve, rough: Curve | None) -> Curve:
    """The `kept` ranks, and then the `rough` ones, whose first losses are scaled so that the curves meet."""
    count = len(kept.precision)
    if rough is None or len(rough.precision) <= count:
        return kept
    own, theirs, losses = 1 - kept.precision[-1], 1 - rough.precision[count - 1], 1 - rough.precision[count:]
    if own and theirs:
        losses = np.minimum(losses * (own / theirs) ** (count / np.arange(count, len(rough.precision))), 1)
    return Curve(np.append(kept.precision, 1 - losses), np.append(kept.margin, rough.margin[count:]))


def extrapolated(known: Curve, value_sums: NDArray[np.float64]) -> Curve:
    """A curve extended to every rank of a table with these running sums of singular values.

    The loss is taken to be a power of Σ σ⁴ over the values dropped, which is the squared error of the Gram
    matrix. The power is fitted to the last three quarters of the `known` ranks.
    """
    count, losses = len(known.precision), 1 - known.precision
    if count >= len(value_sums):
        return known
    values = np.diff(value_sums, prepend=0)
    tails = np.append(np.cumsum((values[:0:-1] / values[0]) ** 4)[::-1], 0)
    used = np.flatnonzero((losses > 0) & (tails[:count] > 0))
    used = used[used >= count // 4]
    power = 0.5
    if len(used) > 1 and np.ptp(logs := np.log(tails[used])) > 0:
        power = np.clip(np.cov(logs, np.log(losses[used]))[0, 1] / logs.var(ddof=1), MIN_POWER, MAX_POWER)
    shares = (tails[count:] / tails[count - 1]) ** power if tails[count - 1] else tails[count:] + 1
    loss = losses[-1] * shares
    doubt = EXTRAPOLATION_ERROR * np.minimum(losses[-1] - loss, 4 * losses[-1] * np.sqrt(shares))
    margin = known.margin[-1] * shares + doubt + MIN_MARGIN
    return Curve(np.append(known.precision, 1 - loss), np.append(known.margin, margin))
