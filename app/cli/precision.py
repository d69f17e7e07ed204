"""`rankwise precision`: the rank report as a table."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from app.cli.output import Figure, figure, print_json, print_table, say
from app.cli.parameters import AsJson, Axis, Dataset

if TYPE_CHECKING:
    from app.serving.ranks import PrecisionReport, RankRow

FIRST_RANKS_SHOWN = 8


def precision(
    dataset: Dataset,
    axis: Axis = None,
    ranks: Annotated[list[str] | None, Option(metavar="RANKS", help="Such as 2,16,500.")] = None,
    target: Annotated[float | None, Option(help="The precision to keep, such as 0.95.")] = None,
    epsilon: Annotated[float | None, Option(help="Also size a random projection with this error.")] = None,
    every_rank: Annotated[bool, Option("--all", help="List every rank, as --json does.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw a .png, .svg or .pdf too.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show how much of the cosine ranking each rank keeps."""
    from app.cli.plot import plot_precision
    from app.cli.validation import validated
    from app.cli.workspace import fitted
    from app.services.neighbors import PrecisionQuery, report_precision

    query = validated(PrecisionQuery, axis=axis, ranks=ranks, target=target, epsilon=epsilon)
    with fitted(dataset) as call:
        report = asyncio.run(report_precision(call, dataset, query))
    if plot:
        plot_precision(report, dataset, plot)
    if as_json:
        print_json(report)
    else:
        _print_report(report, report.ranks if ranks or every_rank else _landmarks(report))


def _landmarks(report: "PrecisionReport") -> list["RankRow"]:
    """The first ranks, the powers of two, the recommended rank and the last."""
    named = {*range(FIRST_RANKS_SHOWN + 1), report.recommended_rank, report.ranks[-1].rank}
    return [row for row in report.ranks if row.rank in named or row.rank.bit_count() == 1]


def _print_report(report: "PrecisionReport", rows: list["RankRow"]) -> None:
    print_table(
        ["Rank", "Singular value", "Precision", "±", "Loss", "Spectral", "Recall@10", "Frobenius"],
        (
            [
                Figure(f"{'*' if row.rank == report.recommended_rank else ''}{row.rank}"),
                figure(row.singular_value, ",.2f"),
                *(figure(share, ".1%") for share in _shares(row)),
            ]
            for row in rows
        ),
    )
    rank, goal = report.recommended_rank, f"{report.target * 100:g}% precision among {report.axis}"
    if report.target_met:
        say(f"* Rank {rank} is the smallest that keeps {goal}.")
    elif report.triplets:
        say(f"* No rank up to {rank} keeps {goal}. Raise --max-rank in `rankwise fit`.")
    else:
        say(f"* There are too few distinct {report.axis} to measure precision.")
    if report.johnson_lindenstrauss_dimension:
        say(f"A random projection would need {report.johnson_lindenstrauss_dimension:,} dimensions.")


def _shares(row: "RankRow") -> tuple[float | None, ...]:
    sampled = (row.precision, row.margin, row.precision_loss)
    return *sampled, row.spectral_precision, row.neighbor_recall, row.frobenius_error
