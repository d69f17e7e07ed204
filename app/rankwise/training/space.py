"""Fits the reduced space at the rank that the target needs, and measures what each rank keeps."""

import math
from collections.abc import Callable
from dataclasses import replace

from rankwise.limits import MAX_RANK
from rankwise.linalg.simd import LANES
from rankwise.linalg.sparse import Table
from rankwise.models.neighbors.precision.estimate import rough_curves
from rankwise.models.neighbors.precision.neighbor_quality import measure_neighbor_quality
from rankwise.models.neighbors.precision.report import Precision, measure_precision
from rankwise.models.neighbors.svd import AXES, NeighborSvd, fit_space
from rankwise.training.options import FitOptions

# The budget: ratings × rank, the shorter side × rank², and (users + items) × rank.
SPARSE_WORK, DENSE_WORK, NUMBERS = 10**9, 4 * 10**9, 30 * 10**6
GRADED_RANKS = (4, 8, 16, 32, 64, 128, 256, 512)


def affordable_rank(design: Table, *, rough: bool = False) -> int:
    """The highest rank within the budget, and twice that for a `rough` SVD. It depends on the table's size
    alone, so that a fit repeats on any machine."""
    shorter = min(design.height, design.width)
    rank = min(
        SPARSE_WORK // design.size,
        math.isqrt(DENSE_WORK // shorter),
        NUMBERS // (design.height + design.width),
    )
    return min(2 * rank if rough else rank, shorter, MAX_RANK)


def fit_measured_space(
    design: Table, options: FitOptions, begin_stage: Callable[[str], None]
) -> tuple[NeighborSvd, Precision]:
    """The space and its report. With no `max_rank`, it grows until both axes reach the target."""
    rank, target = options.first_rank, options.target_precision
    ceiling, furthest = options.max_rank or affordable_rank(design), affordable_rank(design, rough=True)
    begin_stage("precision")
    # A rough SVD that goes only a little further would add nothing to extrapolating.
    worthwhile = rank < furthest and furthest >= min(2 * rank, design.height, design.width, MAX_RANK)
    rough = rough_curves(design, furthest) if worthwhile else (None, None)
    while True:
        begin_stage("svd")
        space = fit_space(design, rank)
        begin_stage("precision")
        report = measure_precision(design, space, rough)
        short = [axis for axis in report.estimates if not report.among(axis).smallest_rank(target)]
        if rank >= ceiling or not short:
            return space, _with_quality(report, design, target)
        needed = max(report.needed_rank(axis, target, surely=True) or ceiling for axis in short)
        rank = min(LANES * (max(needed, rank + rank // 8) // LANES + 1), ceiling)
        del space


def _with_quality(report: Precision, design: Table, target: float) -> Precision:
    """The report with neighbours graded at a few ranks, the recommended and the last among them."""
    kept = len(report.frobenius_error)
    usual = {kept, *(rank for rank in GRADED_RANKS if rank < kept)}
    ranks = (sorted({*usual, report.among(axis).smallest_rank(target) or kept}) for axis in AXES)
    users, items = measure_neighbor_quality(design, *ranks)
    return replace(
        report, users=replace(report.users, quality=users), items=replace(report.items, quality=items)
    )
