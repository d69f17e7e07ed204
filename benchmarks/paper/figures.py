"""The studies as pictures."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.paper.curves import MAPES
from benchmarks.paper.study import PAPER_MAPE, Study

DPI = 100


def draw_figures(studies: Sequence[Study], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, draw in {
        "precision-by-rank": _precision_by_rank,
        "error-by-sparsity": _error_by_sparsity,
    }.items():
        figure = draw(studies)
        for axes in figure.axes:
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(folder / f"{name}.png", dpi=DPI)


def _precision_by_rank(studies: Sequence[Study]) -> Figure:
    figure = Figure(figsize=(max(3 * len(studies), 8), 5.5), layout="constrained")
    grid = figure.subplots(2, len(studies), sharex="col", sharey="row", squeeze=False, height_ratios=(2, 1))
    for study, (precision, spectrum) in zip(studies, grid.T, strict=True):
        _draw_precision(precision, study)
        spectrum.plot(study.curves.ranks, study.curves.singular_values, color="black")
        spectrum.set(xlabel="Rank", yscale="log")
        spectrum.set_xscale("log", base=2)
        spectrum.xaxis.set_major_formatter("{x:g}")
    grid[0, 0].set_ylabel("Precision among users")
    grid[1, 0].set_ylabel("Singular value")
    _add_legend(figure)
    return figure


def _draw_precision(axes: Axes, study: Study) -> None:
    curves = study.curves
    axes.plot(curves.ranks, curves.sampled("users"), label="SVD, sampled")
    axes.plot(curves.ranks, curves.estimated(), "--", label="SVD, reconstructed estimate")
    axes.plot(curves.ranks, study.projected, ":", label="Gaussian random projection, sampled")
    axes.set_title(study.name if curves.whole else f"{study.name}, to rank {curves.ranks[-1]}")
    axes.set_ylim(0.4, 1.01)
    axes.yaxis.set_major_formatter("{x:.0%}")


def _error_by_sparsity(studies: Sequence[Study]) -> Figure:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    figure.suptitle(
        "Error among users: random matrices of each set's shape (lines), and the set itself (stars)"
    )
    for axes, (span, mape) in zip(figure.subplots(1, len(MAPES), sharex=True), MAPES.items(), strict=True):
        axes.axhspan(*PAPER_MAPE, color="grey", alpha=0.2, label="The paper, on real sets")
        for study in studies:
            random = study.random_by_sparsity
            mapes = [mape(curves, "users") for curves in random.values()]
            (line,) = axes.plot(list(random), mapes, "o-", markersize=4, label=study.name)
            axes.plot(study.sparsity, mape(study.curves, "users"), "*", markersize=13, color=line.get_color())
        axes.set(title=span.capitalize(), xlabel="Empty cells", ylabel="MAPE", ylim=(0, None))
        axes.xaxis.set_major_formatter("{x:.0%}")
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
    _add_legend(figure)
    return figure


def _add_legend(figure: Figure) -> None:
    """One for all panels, which draw the same series."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
