"""The precision report as a picture. Matplotlib is optional, so it is imported late."""

import textwrap
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from rankwise.cli.files import written_whole
from rankwise.cli.output import printable
from rankwise.errors import Invalid
from rankwise.serving.ranks import PrecisionReport, RankRow

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("png", "svg", "pdf")


def plot_precision(report: PrecisionReport, beyond: list[RankRow], dataset: str, path: Path) -> None:
    """Draw a rank report to a file, with some rows `beyond` its own."""
    file_format = path.suffix[1:].lower()
    if file_format not in FORMATS:
        raise Invalid("invalid_request", "--plot: the name must end in .png, .svg or .pdf")
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise Invalid("plot_missing", "--plot needs matplotlib: pip install 'rankwise[plot]'") from None

    figure, rows = Figure(figsize=(12, 4.5), layout="constrained"), [*report.ranks, *beyond]
    figure.suptitle(textwrap.fill(f"{printable(dataset)}: {report.advice}", 130), parse_math=False)
    kept, worth, cost = figure.subplots(1, 3, width_ratios=(3, 2, 2), sharex=True)
    _draw_precision(kept, report, rows)
    graded = [row for row in rows if row.neighbor_ndcg is not None]
    worth.plot(_column(graded, "rank"), _column(graded, "neighbor_ndcg"), "o-")
    worth.set(ylabel="How well neighbours foretell ratings, NDCG", ylim=(0, None))
    cost.plot(_column(rows, "rank"), _column(rows, "bytes") / 1e6)
    cost.set(ylabel="Memory of the vectors, MB", ylim=(0, None))
    for axes in (kept, worth, cost):
        axes.set_xlabel("Rank")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    with written_whole(path) as file, warnings.catch_warnings(action="ignore"):  # of glyphs the font lacks
        figure.savefig(file, format=file_format, dpi=130)


def _draw_precision(axes: "Axes", report: PrecisionReport, rows: list[RankRow]) -> None:
    ranks, estimate, margin = (
        _column(rows, name) for name in ("rank", "estimated_precision", "estimated_margin")
    )
    axes.fill_between(ranks, estimate - margin, estimate + margin, alpha=0.25)
    axes.plot(ranks, _column(rows, "precision"), "C0.-", markersize=4, label="Precision, with its margin")
    if any(row.singular_value is None for row in rows):
        axes.plot(ranks, estimate, "C0--", label="Estimated, above the ranks kept")
    axes.plot(ranks, _column(rows, "neighbor_recall"), "C2-.", label="Recall of ten neighbours")
    axes.axhline(report.target, color="grey", linestyle=":", label=f"Target, {report.target * 100:g}%")
    if report.needed_rank:
        label = f"Needed rank, {report.needed_rank}"
        axes.axvline(report.needed_rank, color="black", linewidth=0.8, label=label)
    axes.set(ylabel="Share kept", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.legend(fontsize="small")


def _column(rows: list[RankRow], name: str) -> NDArray[np.float64]:
    """NaN, which is not drawn, where a figure is unknown."""
    return np.array([getattr(row, name) for row in rows], np.float64)
