"""Decides which column of a catalogue holds what, and tells a catalogue from a file of ratings."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from app.errors import Invalid
from app.transfer.files.header import (
    ITEM_WORDS,
    MAX_TITLE_ROWS,
    USER_WORDS,
    Head,
    best_matches,
    extent,
    is_value,
    locate,
    matches,
    only,
    sample_rows,
)
from app.transfer.files.options import CatalogueOptions
from app.transfer.files.values import is_number, mostly

Field = Literal[
    "item", "title", "tags", "hidden", "available_until", "available_from", "metadata", "embedding"
]

# Best first. Every column that suits the tags is read; two that suit another field equally are ambiguous.
_PATTERNS: dict[Field, tuple[str, ...]] = {
    "item": (
        f"({ITEM_WORDS})id|iid",
        "g?id",
        f"({ITEM_WORDS})?sku",
        "asin|isbn|handle",
        f"({ITEM_WORDS})(no|number|code)",
        "item",
        ITEM_WORDS,
    ),
    "title": (f"({ITEM_WORDS}|g)?title", f"({ITEM_WORDS}|display)?name", ITEM_WORDS),
    "tags": (f"({ITEM_WORDS})?(tags?|genres?|category|categories)",),
    "hidden": ("(is)?hidden",),
    "available_until": ("availableuntil", "expires(at|on)?|(expiry|expiration)(date)?|validuntil"),
    "available_from": ("availablefrom",),
    "metadata": ("metadata",),
    "embedding": ("embeddings?",),
}

# MovieLens 100K's `u.item`: a flag for each of the genres follows the first five columns.
_MOVIELENS_COLUMNS = ["item", "title", "release_date", "video_release_date", "url"]
_MOVIELENS_GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller"),
    *("War", "Western"),
)

_USUAL_ORDER: tuple[Field, ...] = ("item", "title", "tags")

# Names that only a file of ratings or orders has.
_USER_ID = (f"({USER_WORDS})(id|name|no|number)?|uid|(customer|buyer)email|lineitem.+",)


def _named_head(
    rows: dict[int, list[str]], names: list[str] | None, item_column: str | None = None
) -> Head | None:
    """The table below the first row that names columns of a catalogue, or under its format's `names`."""
    lines, cells = list(rows), list(rows.values())
    if names is not None:
        return Head(list(names), 1, cells)
    usual = sorted(map(extent, cells))[len(cells) // 2]
    for at, row in enumerate(cells[:MAX_TITLE_ROWS]):
        known = sum(bool(best_matches(patterns, row)) for patterns in _PATTERNS.values())
        chosen = (
            item_column and not item_column.isdecimal() and item_column.casefold() in map(str.casefold, row)
        )
        has_id = chosen or best_matches(_PATTERNS["item"][:-1], row)
        below_full_row = at and extent(cells[at - 1]) >= usual
        if extent(row) >= min(usual, 2) and (
            has_id or (known and not below_full_row and not _has_digit(row[0]))
        ):
            return Head(row, lines[at] + 1, cells[at + 1 :])
        if extent(row) >= usual and _has_digit(row[0]) and usual > 2:
            break
    return None


def _is_movielens(rows: list[list[str]]) -> bool:
    first = len(_MOVIELENS_COLUMNS)
    fitting = sum(
        len(row) == first + len(_MOVIELENS_GENRES) and set(row[first:]) <= {"0", "1"} for row in rows
    )
    return 2 * fitting > len(rows)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


@dataclass(frozen=True)
class CatalogueLayout:
    """The 0-based columns of each field. Only the tags may have more than one."""

    head: Head
    fields: dict[Field, list[int]]
    others: dict[str, int]
    """The columns that go into metadata, by key."""
    flags: dict[str, int] = field(default_factory=dict)
    """Columns of 0 or 1, by the tag that a 1 stands for."""

    @property
    def item(self) -> int:
        """The column of the items' ids."""
        return self.fields["item"][0]


def find_catalogue_layout(
    block: pl.DataFrame, names: list[str] | None, options: CatalogueOptions
) -> CatalogueLayout:
    """Give each column of a catalogue its field, from the first block. Raises `Invalid` when in doubt."""
    rows = sample_rows(block, fewest_cells=1)
    head = _named_head(rows, names, options.item_column) if names or options.header is not False else None
    head = head or _unfamiliar_head(rows, options)
    if not head.sample:
        raise Invalid("no_usable_rows", "The file has a header, but no items below it.")
    if not any(head.names) and _is_movielens(head.sample):
        described = _by_name(replace(head, names=_MOVIELENS_COLUMNS), options)
        flags = {genre: at for at, genre in enumerate(_MOVIELENS_GENRES, len(_MOVIELENS_COLUMNS))}
        return replace(described, head=head, flags=flags)
    if options.item_column is None:
        _refuse_ratings(head)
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
    for name, patterns in _PATTERNS.items():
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
    first, *below = map(_has_digit, head.column(layout.item))
    if options.header is None and not first:
        advice = "Set `header` to true" + (
            "" if options.item_column else " and name the ids with `item_column`"
        )
        if below and all(below):
            raise Invalid("ambiguous_header", f"Line {head.first_line} seems to name the columns. {advice}.")
        raise Invalid(
            "ambiguous_header",
            f"Line {head.first_line} could name the columns. {advice} if it does, "
            "or set `header` to false if it is an item.",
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


def refuse_catalogue(block: pl.DataFrame, names: list[str] | None) -> None:
    """Refuse a catalogue that was sent as ratings."""
    rows = sample_rows(block, fewest_cells=2)
    head = _named_head(rows, names)
    if _names_a_catalogue(head) if head else _shaped_like_a_catalogue(Head([], 1, list(rows.values()))):
        raise Invalid(
            "wrong_kind_of_file",
            "The file seems to be a catalogue of items. Send it to /import/items, or use "
            "`rankwise import --items`. If it does hold ratings, set `user_column`, or `user` if they are "
            "one person's.",
        )


def _refuse_ratings(head: Head) -> None:
    if _holds_ratings(head):
        raise Invalid(
            "wrong_kind_of_file",
            "The file seems to hold ratings. Send it to /import, or use `rankwise import` without "
            "`--items`. If it is a catalogue, set `item_column`.",
        )


def _names_a_catalogue(head: Head) -> bool:
    names = head.names
    if best_matches(_USER_ID, names) or all(matches(role, names) for role in ("user", "item", "rating")):
        return False
    if best_matches(("(my|your)(rating|score)|(order|invoice)(id|no|number)",), names):
        return False
    ids = best_matches(_PATTERNS["item"], names)
    if not ids or _repeats(head.column(ids[0])):
        return False
    if best_matches(_PATTERNS["item"][:-2], names):
        return _describes_items(names)
    # Beside a bare `item` or `product`, a `name` is likelier to be a person's.
    return _describes_items(["" if name.casefold() == "name" else name for name in names])


def _shaped_like_a_catalogue(head: Head) -> bool:
    titled = mostly(_has_words, head.column(1)) and not _repeats(head.column(0))
    tagged = any("|" in cell for cell in head.column(2)) and not mostly(is_value, head.column(2))
    return _is_movielens(head.sample) or (titled and tagged)


def _holds_ratings(head: Head) -> bool:
    if best_matches(_USER_ID, head.names):
        return bool(matches("rating", head.names)) or not _describes_items(head.names)
    if ids := best_matches(_PATTERNS["item"], head.names):
        return all(matches(role, head.names) for role in ("user", "rating")) and _repeats(head.column(ids[0]))
    if best_matches(_PATTERNS["tags"], head.names):
        return False
    # The first row may be a header of unfamiliar names.
    first, second, third = (head.column(at)[1:] or head.column(at) for at in range(3))
    numeric = mostly(is_number, second) or (mostly(is_number, third) and not mostly(_has_words, second))
    return numeric or 2 * len(set(first)) <= len(first)


def _describes_items(names: list[str]) -> bool:
    return any(best_matches(patterns[:2], names) for field, patterns in _PATTERNS.items() if field != "item")


def _has_words(cell: str) -> bool:
    return " " in cell


def _repeats(cells: list[str]) -> bool:
    return len(set(cells)) < len(cells)
