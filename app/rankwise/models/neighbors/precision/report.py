"""What each rank costs: the precision report of a fitted space."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.shards import single_threaded_blas
from rankwise.linalg.sparse import Table
from rankwise.models.neighbors.precision.estimate import Curve, continued, extrapolated
from rankwise.models.neighbors.precision.neighbor_quality import NeighborQuality
from rankwise.models.neighbors.precision.recall import neighbor_recall
from rankwise.models.neighbors.precision.spectrum import tail_sums
from rankwise.models.neighbors.precision.triplets import tally_triplets
from rankwise.models.neighbors.svd import AXES, Axis, NeighborSvd


@dataclass(frozen=True)
class AxisPrecision:
    """Figures for users or for items. Arrays hold rank r at index r − 1; None means nothing to measure.

    `triplets` counts the untied ones, on which `precision` rests. If `exact`, those are all there are.
    """

    precision: NDArray[np.float64] | None
    margin: NDArray[np.float64] | None
    neighbor_recall: NDArray[np.float64] | None
    tied_share: float | None
    triplets: int
    exact: bool
    rough: Curve | None = None
    """Precision on a rough SVD that goes past the kept ranks."""
    quality: NeighborQuality | None = None

    def smallest_rank(self, target: float) -> int | None:
        """The smallest kept rank whose precision reaches `target`, if any does."""
        return None if self.precision is None else first_rank(self.precision >= target)


@dataclass(frozen=True)
class Precision:
    """The rank report. `frobenius_error` (r,) is ‖A − A_r‖ / ‖A‖. `value_sums` (min(users, items),) is σ₁
    + … + σ_r."""

    users: AxisPrecision
    items: AxisPrecision
    frobenius_error: NDArray[np.float64]
    value_sums: NDArray[np.float64]

    def among(self, axis: Axis) -> AxisPrecision:
        """The figures of one axis."""
        return self.users if axis == "users" else self.items

    @cached_property
    def estimates(self) -> dict[Axis, Curve]:
        """The precision of every rank of the table, kept or not, for each axis that has any."""
        return {
            axis: extrapolated(continued(Curve(own.precision, own.margin), own.rough), self.value_sums)
            for axis in AXES
            if (own := self.among(axis)).precision is not None and own.margin is not None
        }

    def needed_rank(self, axis: Axis, target: float, *, surely: bool = False) -> int | None:
        """The smallest rank, kept or not, that reaches `target`. With `surely`, its whole margin does."""
        if (curve := self.estimates.get(axis)) is None:
            return None
        return first_rank(curve.precision - curve.margin * surely >= target)

    def spectral_precision(self, rank: int) -> float | None:
        """log(σ₁ + … + σ_r) / log(σ₁ + … + σ_N), our reconstruction of the estimate in Yoo (2020),
        doi:10.14801/jkiit.2020.18.3.31. None outside ranks 1 to N, or where the ratio is not a share."""
        if not 1 <= rank <= len(self.value_sums):
            return None
        kept, total = self.value_sums[rank - 1], self.value_sums[-1]
        return math.log(kept) / math.log(total) if kept >= 1 and total > 1 else None


def first_rank(reaching: NDArray[np.bool_]) -> int | None:
    """The rank of the first True, if there is one."""
    first = int(reaching.argmax())
    return first + 1 if reaching[first] else None


def measure_precision(
    design: Table, space: NeighborSvd, rough: tuple[Curve | None, Curve | None] = (None, None)
) -> Precision:
    """Measure what each rank of a space keeps. `rough` are the curves of users and of items beyond it."""
    by_item = design.transposed()
    with single_threaded_blas():
        if design.height >= design.width:
            tail = tail_sums(design, space.values, space.item_vectors)
        else:
            tail = tail_sums(by_item, space.values, space.user_vectors)
        head = np.cumsum(space.values)
        return Precision(
            users=_measure_axis(design, space.user_vectors, rough[0]),
            items=_measure_axis(by_item, space.item_vectors, rough[1]),
            frobenius_error=_frobenius_error(design, space.values, complete=not tail.any()),
            value_sums=np.concatenate([head, head[-1:] + tail]),
        )


def johnson_lindenstrauss_dimension(rows: int, epsilon: float) -> int:
    """The smallest dimension above 8 ln(rows) / ε², at which a random projection keeps distances within ε."""
    if not 0 < epsilon < 1:
        raise ValueError("epsilon must be between 0 and 1")
    # Exact arithmetic, since a tiny ε² underflows a float.
    return math.floor(Fraction(8 * math.log(max(rows, 1))) / Fraction(epsilon) ** 2) + 1


def _measure_axis(rows: Table, vectors: NDArray[np.float32], rough: Curve | None) -> AxisPrecision:
    tally = tally_triplets(rows, vectors)
    return AxisPrecision(
        precision=tally.precision(),
        margin=tally.margin(),
        neighbor_recall=neighbor_recall(rows, vectors),
        tied_share=1 - tally.untied / tally.drawn if tally.drawn else None,
        triplets=tally.untied,
        exact=tally.exact,
        rough=rough,
    )


def _frobenius_error(design: Table, values: NDArray[np.float64], *, complete: bool) -> NDArray[np.float64]:
    """Eckart–Young: the squared error is the sum of the squares of the values dropped."""
    total = float(np.sum(design.row_norms() ** 2))
    kept = np.cumsum(values**2)
    if total == 0:
        return np.zeros(len(values))
    errors: NDArray[np.float64] = np.sqrt(np.maximum(1 - kept / (kept[-1] if complete else total), 0))
    return errors
