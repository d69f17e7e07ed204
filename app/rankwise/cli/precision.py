"""`rankwise precision`: the rank report as a table."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from rankwise.cli.output import Figure, figure, print_json, print_table, say
from rankwise.cli.parameters import AsJson, Axis, Dataset

if TYPE_CHECKING:
    from rankwise.serving.ranks import PrecisionReport, RankRow

LANDMARKS = [2**power for power in range(11)]


def precision(
    dataset: Dataset,
    axis: Axis = None,
    ranks: Annotated[list[str] | None, Option(metavar="RANKS", help="Such as 2,16,500.")] = None,
    target: Annotated[float | None, Option(help="The precision to keep, such as 0.95.")] = None,
    epsilon: Annotated[float | None, Option(help="Also size a random projection with this error.")] = None,
    every_rank: Annotated[bool, Option("--all", help="List every kept rank, as --json does.")] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw a .png, .svg or .pdf too.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show which rank to use: what each keeps, what it is worth, and what it costs."""
    from rankwise.cli.plot import plot_precision
    from rankwise.cli.validation import validated
    from rankwise.cli.workspace import fitted
    from rankwise.services.neighbor_options import PrecisionQuery
    from rankwise.services.neighbors import report_precision

    query = validated(PrecisionQuery, axis=axis, ranks=ranks, target=target, epsilon=epsilon)
    with fitted(dataset) as call:
        report = asyncio.run(report_precision(call, dataset, query))
        shown = report.ranks
        if not ranks:
            marks = query.model_copy(update={"ranks": _landmarks(report)})
            shown = asyncio.run(report_precision(call, dataset, marks)).ranks
    if plot:
        plot_precision(report, [row for row in shown if row.rank > report.ranks[-1].rank], dataset, plot)
    if as_json:
        print_json(report)
    else:
        _print_report(report, report.ranks if every_rank else shown)


def _landmarks(report: "PrecisionReport") -> list[int]:
    """The powers of two, the recommended and the needed rank, and the last that is kept."""
    return [*LANDMARKS, report.recommended_rank, report.needed_rank or 1, report.ranks[-1].rank]


def _print_report(report: "PrecisionReport", rows: list["RankRow"]) -> None:
    say(report.advice)
    print_table(
        ["Rank", "Precision", "±", "Recall@10", "Neighbour NDCG", "Memory, MB", "Search, ms"],
        (
            [
                Figure(f"{'*' * (row.rank == report.needed_rank)}{row.rank}"),
                Figure(f"{'~' * _is_estimate(row)}{figure(row.estimated_precision, '.1%')}"),
                figure(row.estimated_margin, ".1%"),
                figure(row.neighbor_recall, ".1%"),
                figure(row.neighbor_ndcg, ".3f"),
                figure(row.bytes / 1e6, ",.2f"),
                figure(row.search_ms, ".3f"),
            ]
            for row in rows
        ),
    )
    if any(row.rank == report.needed_rank for row in rows):
        say("* The smallest rank that reaches the target.")
    if any(map(_is_estimate, rows)):
        say("~ An estimate, since the model does not keep this rank.")
    if report.johnson_lindenstrauss_dimension:
        say(f"A random projection would need {report.johnson_lindenstrauss_dimension:,} dimensions.")


def _is_estimate(row: "RankRow") -> bool:
    return row.precision is None and row.estimated_precision is not None
