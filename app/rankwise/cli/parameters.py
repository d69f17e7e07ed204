"""The arguments and options that commands share, and those made from the fields of a schema."""

from functools import cached_property
from inspect import Parameter, Signature, isfunction
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from typer import Argument, Option
from typer.core import TyperCommand

Dataset = Annotated[str, Argument(metavar="DATASET", help="The dataset's name.")]
Source = Annotated[Path, Argument(metavar="FILE", help="A file, or - for standard input.", readable=False)]
AsJson = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Limit = Annotated[int | None, Option("--limit", "-n", help="How many to list.", show_default="10")]
Axis = Annotated[Literal["users", "items"] | None, Option(show_default="users")]
RankBy = Annotated[
    Literal["relevance", "rating", "similar_users", "similar_items", "trending"] | None,
    Option(show_default="relevance; for a group, rating"),
]
Cursor = Annotated[str | None, Option(help="The next_cursor of the page before.")]
Explain = Annotated[bool, Option("--explain", help="Name the user's items that count most.")]


def filter_options(
    tag: Annotated[
        list[str] | None, Option(metavar="TAG", help="Only items with this tag. Repeatable.")
    ] = None,
    without_tag: Annotated[
        list[str] | None, Option(metavar="TAG", help="Only items without this tag. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="ITEM", help="An item to leave out. Repeatable.")
    ] = None,
    candidates: Annotated[
        list[str] | None, Option("--candidate", metavar="ITEM", help="Only this item. Repeatable.")
    ] = None,
    filter: Annotated[
        str | None, Option(metavar="CONDITION", help="Such as 'price < 20 AND stock > 0'.")
    ] = None,
) -> None:
    """Which items a list may hold. Spelled out, since their schema would load the kernels for --help."""


def rule_options(
    boost: Annotated[
        list[str] | None, Option(metavar="CONDITION=FACTOR", help="Multiply these items' scores. Repeatable.")
    ] = None,
    max_per: Annotated[
        list[str] | None, Option(metavar="NAME=COUNT", help="Such as brand=2. Repeatable.")
    ] = None,
    diversity: Annotated[str | None, Option(metavar="0..1", help="Avoid near-duplicates.")] = None,
    fields: Annotated[list[str] | None, Option(metavar="NAME,NAME", help="Metadata to show.")] = None,
    keep: Annotated[bool, Option("--keep", help="List every --candidate, with unknown ones last.")] = False,
    scenario: Annotated[str | None, Option(metavar="NAME", help="Saved options. Nothing is logged.")] = None,
) -> None:
    """The rules of a list's order, typed or saved."""


FILTER_OPTIONS = "rankwise.cli.parameters:filter_options"
RULE_OPTIONS = "rankwise.cli.parameters:rule_options"
READ_OPTIONS = "rankwise.transfer.files.options:ReadOptions"
CATALOGUE_OPTIONS = "rankwise.transfer.files.options:CatalogueOptions"
DATASET_SETTINGS = "rankwise.dataset_settings:DatasetSettings"


def command_with(schemas: dict[str, tuple[str, ...]]) -> type[TyperCommand]:
    """A command that also takes the named fields of each schema, or all of them if none is named.
    A function stands for its parameters.

    Their values are in `context.meta[schema]`, under the first schema that has the field. Schemas
    load only when their command is used, which keeps pydantic out of `rankwise --help`.
    """

    class Command(TyperCommand):
        @cached_property
        def added(self) -> dict[str, list[Any]]:
            added: dict[str, list[Any]] = {}
            for schema, names in schemas.items():
                taken = {option.name for options in added.values() for option in options}
                added[schema] = [option for option in _options(schema, names) if option.name not in taken]
            return added

        def get_params(self, ctx: Any) -> list[Any]:
            own = super().get_params(ctx)
            added = [option for options in self.added.values() for option in options]
            return [*self.params, *added, *own[len(self.params) :]]

        def invoke(self, ctx: Any) -> Any:
            for schema, options in self.added.items():
                ctx.meta[schema] = {option.name: ctx.params.pop(option.name) or None for option in options}
            return super().invoke(ctx)

    return Command


def list_options(context: typer.Context) -> dict[str, Any]:
    """The filters and rules that were typed, as a list's schema takes them."""
    typed = context.meta[FILTER_OPTIONS] | context.meta.get(RULE_OPTIONS, {})
    if boosts := typed.get("boost"):
        typed["boost"] = [
            dict(zip(("when", "by"), text.rpartition("=")[::2], strict=True)) for text in boosts
        ]
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in typed.items() if value
    }


def _options(schema: str, names: tuple[str, ...]) -> list[Any]:
    holder, source = typer.Typer(add_completion=False), resolve_name(schema)
    holder.command()(source if isfunction(source) else _carrier(source.model_fields, names))
    return list(typer.main.get_command(holder).params)


def _carrier(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    def carrier() -> None: ...

    parameters = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=_as_option(fields[name]))
        for name in names or fields
    ]
    vars(carrier)["__signature__"] = Signature(parameters)
    return carrier


def _as_option(field: Any) -> Any:
    """Values stay text, for the schema to judge as it judges a query string."""
    kinds = [field.annotation]
    if get_origin(field.annotation) not in (Literal, list, dict):
        kinds = [kind for kind in get_args(field.annotation) if kind is not NoneType] or kinds
    shape: Any = str
    metavar, help_text = "VALUE", field.description.replace("`", "")
    if kinds == [bool]:
        metavar = "true|false"
    elif get_origin(kinds[0]) is Literal:
        metavar = "|".join([*get_args(kinds[0]), *["NUMBER" for _ in kinds[1:]]])
    elif get_origin(kinds[0]) is list:
        shape, help_text = list[str], f"{help_text} Repeatable."
    elif get_origin(kinds[0]) is dict:
        shape, metavar, help_text = list[str], "NAME=VALUE", f"{help_text} Repeatable."
    elif get_origin(kinds[0]) is tuple:
        shape, metavar = tuple[str, str], "LOW HIGH"
    return Annotated[shape | None, typer.Option(metavar=metavar, help=help_text)]


ListCommand = command_with({FILTER_OPTIONS: (), RULE_OPTIONS: ()})
