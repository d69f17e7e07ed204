"""The precision report as a picture. Matplotlib is optional, so it is imported late."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from app.cli.files import written_whole
from app.cli.output import printable
from app.errors import Invalid
from app.serving.ranks import PrecisionReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMATS = ("png", "svg", "pdf")


def plot_precision(report: PrecisionReport, dataset: str, path: Path) -> None:
    """Draw a rank report to a file."""
    file_format = path.suffix[1:].lower()
    if file_format not in FORMATS:
        raise Invalid("invalid_request", "--plot: the name must end in .png, .svg or .pdf")
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise Invalid("plot_missing", "--plot needs matplotlib: pip install 'rankwise[plot]'") from None

    figure = Figure(figsize=(11, 4.5), layout="constrained")
    figure.suptitle(f"What each rank keeps: {printable(dataset)}, {report.axis}", parse_math=False)
    kept, spectrum = figure.subplots(1, 2, width_ratios=(3, 2), sharex=True)
    _draw_precision(kept, report)
    spectrum.plot(_column(report, "rank"), _column(report, "singular_value"), ".-", markersize=4)
    spectrum.set(ylabel="Singular value", ylim=(0, None))
    for axes in (kept, spectrum):
        axes.set_xlabel("Rank")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    with written_whole(path) as file, warnings.catch_warnings(action="ignore"):  # of glyphs the font lacks
        figure.savefig(file, format=file_format, dpi=130)


def _draw_precision(axes: "Axes", report: PrecisionReport) -> None:
    ranks, precision, margin = (_column(report, name) for name in ("rank", "precision", "margin"))
    axes.fill_between(ranks, precision - margin, precision + margin, alpha=0.25)
    axes.plot(ranks, precision, ".-", markersize=4, label="Precision, with 95% margin")
    axes.plot(ranks, _column(report, "spectral_precision"), "--", label="Estimate from singular values")
    axes.plot(ranks, _column(report, "neighbor_recall"), "-.", label="Recall of ten neighbours")
    axes.axhline(report.target, color="grey", linestyle=":", label=f"Target, {report.target * 100:g}%")
    if report.target_met:
        label = f"Recommended rank, {report.recommended_rank}"
        axes.axvline(report.recommended_rank, color="black", linewidth=0.8, label=label)
    axes.set(ylabel="Share kept", ylim=(0, 1.02))
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.legend(fontsize="small")


def _column(report: PrecisionReport, name: str) -> NDArray[np.float64]:
    """NaN, which is not drawn, where a figure is unknown."""
    return np.array([getattr(row, name) for row in report.ranks], np.float64)
