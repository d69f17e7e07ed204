"""Which column of a catalogue holds what."""

from collections import Counter
from dataclasses import dataclass, field, replace

import polars as pl

from app.errors import Invalid
from app.transfer.files.catalogue_names import (
    MOVIELENS_COLUMNS,
    MOVIELENS_GENRES,
    PATTERNS,
    Field,
    has_digit,
    is_movielens,
    named_head,
)
from app.transfer.files.header import Head, extent, sample_rows
from app.transfer.files.mixups import refuse_ratings
from app.transfer.files.names import best_matches, locate, only
from app.transfer.files.options import CatalogueOptions

_USUAL_ORDER: tuple[Field, ...] = ("item", "title", "tags")


@dataclass(frozen=True)
class CatalogueLayout:
    """0-based columns. Only the tags may have more than one."""

    head: Head
    fields: dict[Field, list[int]]
    others: dict[str, int]
    """The columns that go into metadata, by key."""
    flags: dict[str, int] = field(default_factory=dict)
    """Columns of 0 or 1, by the tag that a 1 stands for."""

    @property
    def item(self) -> int:
        return self.fields["item"][0]


def find_catalogue_layout(
    block: pl.DataFrame, names: list[str] | None, options: CatalogueOptions
) -> CatalogueLayout:
    rows = sample_rows(block, fewest_cells=1)
    head = named_head(rows, names, options.item_column) if names or options.header is not False else None
    head = head or _unfamiliar_head(rows, options)
    if not head.sample:
        raise Invalid("no_usable_rows", "The file has a header, but no items below it.")
    if not any(head.names) and is_movielens(head.sample):
        described = _by_name(replace(head, names=MOVIELENS_COLUMNS), options)
        flags = {genre: at for at, genre in enumerate(MOVIELENS_GENRES, len(MOVIELENS_COLUMNS))}
        return replace(described, head=head, flags=flags)
    if options.item_column is None:
        refuse_ratings(head)
    return _by_name(head, options) if any(head.names) else _by_position(head, options)


def _unfamiliar_head(rows: dict[int, list[str]], options: CatalogueOptions) -> Head:
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    lines, cells = list(rows), list(rows.values())
    first = next(
        (at for at, row in enumerate(cells) if extent(row) >= min(width, 2) and len(row) >= width), 0
    )
    if options.header:
        return Head(cells[first], lines[first] + 1, cells[first + 1 :])
    return Head([""] * width, lines[first], cells[first:])


def _by_name(head: Head, options: CatalogueOptions) -> CatalogueLayout:
    fields = _chosen(head, options)
    for name, patterns in PATTERNS.items():
        free = ["" if at in _taken(fields) else column for at, column in enumerate(head.names)]
        if name not in fields and (found := best_matches(patterns, free)):
            fields[name] = found if name == "tags" else [only(name, found, head.names)]
    return _layout(head, fields)


def _by_position(head: Head, options: CatalogueOptions) -> CatalogueLayout:
    fields = _chosen(head, options)
    free = [at for at in range(len(head.names)) if at not in _taken(fields) and any(head.column(at))]
    wanted = [name for name in _USUAL_ORDER if name not in fields]
    if len(free) > len(wanted) and not fields:
        raise Invalid(
            "ambiguous_columns",
            f"It is not clear what the {len(free)} columns hold. "
            "Set `item_column`, `title_column` and `tags_column`.",
        )
    if len(free) <= len(wanted):
        fields |= {name: [at] for name, at in zip(wanted, free, strict=False)}
    layout = _layout(head, fields)
    if options.header is None and not has_digit(head.column(layout.item)[0]):
        raise Invalid(
            "ambiguous_header",
            f"Line {head.first_line} could be an item or the names of the columns. Set `header` to false, "
            "or name the column of ids with `item_column`.",
        )
    return layout


def _chosen(head: Head, options: CatalogueOptions) -> dict[Field, list[int]]:
    """No columns for a field that the options turn off."""
    given = zip(_USUAL_ORDER, (options.item_column, options.title_column, options.tags_column), strict=True)
    found = {name: locate(name, column, head.names) for name, column in given if column is not None}
    return {name: [] if at is None else [at] for name, at in found.items()}


def _layout(head: Head, fields: dict[Field, list[int]]) -> CatalogueLayout:
    if not fields.get("item"):
        raise Invalid("missing_column", "No column holds the item's id. Set `item_column` or `delimiter`.")
    others = [(name, at) for at, name in enumerate(head.names) if name and at not in _taken(fields)]
    for name, count in Counter(name for name, _ in others).items():
        if count > 1:
            raise Invalid("ambiguous_columns", f"{count} columns are named {name!r}. Rename all but one.")
    return CatalogueLayout(head, {name: found for name, found in fields.items() if found}, dict(others))


def _taken(fields: dict[Field, list[int]]) -> set[int]:
    return {at for found in fields.values() for at in found}
