"""Decides which column of a catalogue holds what, and tells a catalogue from a file of ratings."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from rankwise.errors import Invalid
from rankwise.transfer.files.columns import (
    Patterns,
    best_matches,
    locate_chosen,
    match_columns,
    positions_of,
    suits,
)
from rankwise.transfer.files.header import Head, HeaderSigns, Row, find_head
from rankwise.transfer.files.options import CatalogueOptions
from rankwise.transfer.files.roles import ITEM_WORDS, ORDER, ORDER_WORDS, QUANTITY, USER_WORDS, VISIT, matches
from rankwise.transfer.files.table import cell_text
from rankwise.transfer.files.values import has_digit, is_number, is_value, mostly

Field = Literal[
    "item", "title", "tags", "hidden", "available_until", "available_from", "metadata", "embedding"
]

# Every column that suits the tags is read; two that suit another field equally are ambiguous.
_PATTERNS: dict[Field, Patterns] = {
    "item": (
        f"({ITEM_WORDS})id|iid",
        "g?id",
        f"({ITEM_WORDS})?sku",
        "asin|isbn|handle",
        f"({ITEM_WORDS})(no|number|code)|stockcode",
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

# In an export of orders most columns describe the order or its buyer, and must not become public metadata.
_ORDER_LINE_TITLE = (f"(line)?({ITEM_WORDS})(title|name)", "title", f"({ITEM_WORDS})?description", ITEM_WORDS)
_ORDER_LINE_FACTS = (
    f"(line)?({ITEM_WORDS}|unit)?(price|brand|vendor|manufacturer|colou?r|size|department|description)"
    f"|({ITEM_WORDS})(type|ur[il]|image)"
)


def _is_familiar(row: Row) -> bool:
    return bool(best_matches(_PATTERNS["item"][:-1], row))


def _count_header_rows(rows: list[Row]) -> int:
    names_a_field = any(best_matches(patterns, rows[0]) for patterns in _PATTERNS.values())
    return int(names_a_field and not has_digit(rows[0][0]))


_SIGNS = HeaderSigns(fewest_cells=1, is_familiar=_is_familiar, count_header_rows=_count_header_rows)


def _is_movielens(rows: list[list[str]]) -> bool:
    first = len(_MOVIELENS_COLUMNS)
    fitting = sum(
        len(row) == first + len(_MOVIELENS_GENRES) and set(row[first:]) <= {"0", "1"} for row in rows
    )
    return 2 * fitting > len(rows)


@dataclass(frozen=True)
class CatalogueLayout:
    """The 0-based columns of each field. Only the tags may have more than one."""

    head: Head
    fields: dict[Field, list[int]]
    others: dict[str, int]
    """The columns that go into metadata, by key."""
    flags: dict[str, int] = field(default_factory=dict)
    """Columns of 0 or 1, by the tag that a 1 stands for."""
    repeats_items: bool = False
    """Whether the file lists each item many times, so that its commonest values count."""

    @property
    def item(self) -> int:
        """The column of the items' ids."""
        return self.fields["item"][0]


def find_catalogue_head(block: pl.DataFrame, names: list[str] | None, options: CatalogueOptions) -> Head:
    """The top of a catalogue."""
    head = find_head(block, names, options, _SIGNS)
    if not head.sample:
        raise Invalid("no_usable_rows", "The file has a header, but no items below it.")
    return head


def find_catalogue_layout(head: Head, block: pl.DataFrame, options: CatalogueOptions) -> CatalogueLayout:
    """Give each column of a catalogue its field, from the first block. Raises `Invalid` when in doubt."""
    if not any(head.names) and _is_movielens(head.sample):
        described = _by_name(replace(head, names=_MOVIELENS_COLUMNS), options)
        flags = {genre: at for at, genre in enumerate(_MOVIELENS_GENRES, len(_MOVIELENS_COLUMNS))}
        return replace(described, head=head, flags=flags)
    if options.item_column is None:
        _refuse_ratings(head)
    layout = _by_name(head, options) if any(head.names) else _by_position(head, options)

    rows = block.filter(cell_text(layout.item) != "")
    repeats = len(rows) - _count_distinct(rows, layout.item)
    if _holds_orders(head, ids_repeat=repeats > 0):
        return _of_order_lines(head, layout.item, options)
    if not (options.item_column and options.title_column and 5 * repeats > len(rows)):
        return layout
    # Orders under unfamiliar names. A column describes the item if its rows mostly agree.
    facts = {
        name: at
        for name, at in layout.others.items()
        if 2 * (len(rows) - _count_distinct(rows, layout.item, at)) >= repeats or suits(".*price", name)
    }
    return replace(layout, others=facts, repeats_items=True)


def _count_distinct(rows: pl.DataFrame, *columns: int) -> int:
    return rows.select(cell_text(at).alias(str(at)) for at in columns).n_unique()


def _holds_orders(head: Head, *, ids_repeat: bool) -> bool:
    """A catalogue may have a seller or a stock too, so one such name is not enough."""
    order_names = (ORDER, ORDER_WORDS, "(order|invoice|purchase)date", "lineitem.+")
    orders = bool(best_matches(order_names, head.names))
    buyers = bool(best_matches((*_USER_ID, "email"), head.names))
    quantities = bool(best_matches((QUANTITY,), head.names))
    if ids_repeat:
        return orders or buyers
    return orders and (buyers or quantities)


def _of_order_lines(head: Head, item: int, options: CatalogueOptions) -> CatalogueLayout:
    # Beside an email address, a bare `name` is the buyer's.
    titles = _ORDER_LINE_TITLE + (() if best_matches((".*email.*",), head.names) else ("name",))
    patterns: dict[Field, Patterns] = {
        "title": titles,
        "tags": (f"({ITEM_WORDS})?(genres?|category|categories)|({ITEM_WORDS})tags?",),
    }
    settled = _chosen(head, options)
    settled["item"] = [item]
    fields = match_columns(head.names, patterns, settled, several=["tags"])
    layout = _layout(head, fields)
    facts = {name: at for name, at in layout.others.items() if suits(_ORDER_LINE_FACTS, name)}
    return replace(layout, others=facts, repeats_items=True)


def _by_name(head: Head, options: CatalogueOptions) -> CatalogueLayout:
    return _layout(head, match_columns(head.names, _PATTERNS, _chosen(head, options), several=["tags"]))


def _by_position(head: Head, options: CatalogueOptions) -> CatalogueLayout:
    fields = _chosen(head, options)
    free = [at for at in range(len(head.names)) if at not in positions_of(fields) and any(head.column(at))]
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
    first, *below = map(has_digit, head.column(layout.item))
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
    return locate_chosen(head.names, options.chosen_columns())


def _layout(head: Head, fields: dict[Field, list[int]]) -> CatalogueLayout:
    if not fields.get("item"):
        raise Invalid("missing_column", "No column holds the item's id. Set `item_column` or `delimiter`.")
    others = [(name, at) for at, name in enumerate(head.names) if name and at not in positions_of(fields)]
    for name, count in Counter(name for name, _ in others).items():
        if count > 1:
            raise Invalid("ambiguous_columns", f"{count} columns are named {name!r}. Rename all but one.")
    return CatalogueLayout(head, {name: found for name, found in fields.items() if found}, dict(others))


def refuse_catalogue(block: pl.DataFrame, names: list[str] | None) -> None:
    """Refuse a catalogue that was sent as ratings."""
    head = find_head(block, names, CatalogueOptions(), replace(_SIGNS, fewest_cells=2))
    if _names_a_catalogue(head) if any(head.names) else _shaped_like_a_catalogue(head):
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
            "`--items`. To take a catalogue from it, set `item_column`.",
        )


def _names_a_catalogue(head: Head) -> bool:
    names = head.names
    if best_matches(_USER_ID, names) or all(matches(role, names) for role in ("user", "item", "rating")):
        return False
    if best_matches(("(my|your)(rating|score)", ORDER, VISIT, "userpseudoid"), names):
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
