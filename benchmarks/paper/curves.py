"""Sampled and estimated precision against rank, and how far apart they lie."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.sparse import SparseRows
from rankwise.models.neighbors.precision.report import AxisPrecision, Precision, measure_precision
from rankwise.models.neighbors.svd import Axis, fit_space
from rankwise.training.options import USUAL_RANK

CAPPED_RANK = USUAL_RANK
# Rank 1 scores 0 on positive ratings, which leaves no percentage to take.
LOW_RANKS = range(2, 65)
SPECTRUM_STEPS = 20


@dataclass(frozen=True)
class Curves:
    """Arrays hold rank r at index r − 1, and NaN where there is nothing to measure."""

    singular_values: NDArray[np.float64]
    report: Precision

    @staticmethod
    def measure(ratings: SparseRows, whole_up_to: int) -> "Curves":
        """At every rank if there are at most `whole_up_to`, and otherwise up to CAPPED_RANK."""
        full_rank = min(ratings.height, ratings.width)
        space = fit_space(ratings, full_rank if full_rank <= whole_up_to else CAPPED_RANK)
        return Curves(space.values, measure_precision(ratings, space))

    @property
    def ranks(self) -> NDArray[np.int64]:
        return np.arange(1, len(self.singular_values) + 1)

    @property
    def whole(self) -> bool:
        return len(self.singular_values) == len(self.report.value_sums)

    def among(self, axis: Axis) -> AxisPrecision:
        return self.report.among(axis)

    def sampled(self, axis: Axis) -> NDArray[np.float64]:
        return or_nan(self.among(axis).precision, len(self.ranks))

    def recall(self, axis: Axis) -> NDArray[np.float64]:
        return or_nan(self.among(axis).neighbor_recall, len(self.ranks))

    def estimated(self) -> NDArray[np.float64]:
        return np.array([self.report.spectral_precision(rank) for rank in self.ranks], np.float64)

    def smallest_estimated_rank(self, target: float) -> int | None:
        """Among all ranks, since the estimate reaches past those measured."""
        every_rank = range(1, len(self.report.value_sums) + 1)
        return next((r for r in every_rank if (self.report.spectral_precision(r) or 0) >= target), None)

    def errors(self, axis: Axis) -> NDArray[np.float64]:
        """The estimate's signed error, as a share of the sampled precision."""
        sampled = self.sampled(axis)
        return self.estimated() / np.where(sampled > 0, sampled, np.nan) - 1

    def whole_spectrum_mape(self, axis: Axis) -> float:
        """Over evenly spaced ranks, less the full rank, where the estimate is right by construction."""
        if not self.whole:
            return np.nan
        spaced = np.linspace(0, len(self.ranks), SPECTRUM_STEPS + 1)[1:-1].round()
        return self._mape(axis, np.isin(self.ranks, spaced) & (self.ranks >= LOW_RANKS.start))

    def low_rank_mape(self, axis: Axis) -> float:
        return self._mape(axis, np.isin(self.ranks, LOW_RANKS))

    def _mape(self, axis: Axis, counted: NDArray[np.bool_]) -> float:
        return float(np.abs(self.errors(axis)[counted]).mean()) if counted.any() else np.nan


MAPES = {
    "whole spectrum": Curves.whole_spectrum_mape,
    f"ranks {LOW_RANKS[0]} to {LOW_RANKS[-1]}": Curves.low_rank_mape,
}


def or_nan(shares: NDArray[np.float64] | None, ranks: int) -> NDArray[np.float64]:
    return np.full(ranks, np.nan) if shares is None else shares
