"""`rankwise export` and `rankwise backup`: the commands that write a file."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from rankwise.cli.files import STREAM, written_whole
from rankwise.cli.output import print_json, progress_bar, say
from rankwise.cli.parameters import AsJson, Axis, Dataset, RankBy, list_options
from rankwise.errors import Invalid
from rankwise.limits import MAX_BATCH, MAX_RANK

What = Literal["ratings", "events", "items", "vectors", "recommendations"]
Format = Literal["csv", "jsonl", "parquet"]

_FORMATS: dict[str, Format] = {".csv": "csv", ".jsonl": "jsonl", ".parquet": "parquet"}
# Every other option is one of recommendations.
_APPLIES_TO = {"user": ["ratings", "events"], "axis": ["vectors"], "rank": ["vectors"]}


def export(
    context: typer.Context,
    dataset: Dataset,
    target: Annotated[Path, Argument(metavar="FILE", help="Or - for standard output.", readable=False)],
    what: Annotated[What, Option(help="Vectors and recommendations need a model.")] = "ratings",
    file_format: Annotated[Format | None, Option("--format", show_default="by the file's ending")] = None,
    user: Annotated[str | None, Option(help="Only this user's ratings or events.")] = None,
    axis: Axis = None,
    rank: Annotated[int | None, Option(min=1, max=MAX_RANK, help="The length of the vectors.")] = None,
    limit: Annotated[int | None, Option(min=1, max=MAX_BATCH, help="Recommendations for each user.")] = None,
    rank_by: RankBy = None,
    include_rated: Annotated[bool | None, Option(help="Keep what each user has rated or bought.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write ratings, events, items, vectors or every user's list to a file."""
    options = {
        "user": user,
        "axis": axis,
        "rank": rank,
        "limit": limit,
        "rank_by": rank_by,
        "include_rated": include_rated,
    }
    given = {name: value for name, value in options.items() if value is not None} | list_options(context)
    for name in given:
        if what not in (kinds := _APPLIES_TO.get(name, ["recommendations"])):
            needed = " or ".join(kinds)
            raise Invalid("invalid_request", f"--{name.replace('_', '-')} needs --what {needed}.")
    if as_json and target == STREAM:
        raise Invalid("invalid_request", "--json describes a file written. For rows, use --format jsonl.")
    file_format, size = file_format or _format_of(target), 0
    with ExitStack() as stack:
        parts = _content(stack, dataset, what, file_format, given)
        with written_whole(target) as file, progress_bar("Exporting") as report:
            for part in parts:
                size += file.write(part)
                report(f"Exporting: {size / 1e6:,.1f} MB", 0, None)
    if as_json:
        print_json({"file": str(target), "what": what, "format": file_format, "bytes": size})
    elif target.is_file() and target != STREAM:
        say(f"Wrote the {what} of {dataset!r} to {target}: {size:,} bytes.")


def _format_of(target: Path) -> Format:
    if known := _FORMATS.get(target.suffix.lower() or ".csv"):
        return known
    raise Invalid("invalid_request", f"End the name in {', '.join(_FORMATS)}, or give --format.")


def _content(
    stack: ExitStack, dataset: str, what: What, file_format: Format, given: dict[str, Any]
) -> Iterator[bytes]:
    from rankwise.cli.validation import checked_id, validated
    from rankwise.cli.workspace import fitted, open_workspace
    from rankwise.services import exports

    if what == "vectors":
        vectors = exports.VectorsExport(format=file_format, **given)
        return asyncio.run(
            exports.export_vectors(stack.enter_context(fitted(dataset)), dataset, vectors)
        ).content
    if what == "recommendations":
        lists = validated(exports.ListsExport, format=file_format, **given)
        return asyncio.run(
            exports.export_recommendations(stack.enter_context(fitted(dataset)), dataset, lists)
        ).content
    call = stack.enter_context(open_workspace()).call()
    if what == "items":
        return exports.export_items(call, checked_id(dataset), exports.Export(format=file_format)).content
    user = checked_id(given["user"], "--user") if given else None
    service = exports.export_events if what == "events" else exports.export_file
    return service(call, checked_id(dataset), exports.RatingsExport(format=file_format, user=user)).content


def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Copy the SQLite database, safely even while it is served."""
    from rankwise.cli.workspace import open_workspace

    with open_workspace(any_schema=True) as workspace, workspace.database.read() as connection:
        workspace.database.dialect.back_up(connection, file)
