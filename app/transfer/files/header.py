"""Finds the header of a table, below any title, and the columns that its names or the options point to."""

import re
from dataclasses import dataclass
from statistics import mode
from typing import Literal, get_args

import polars as pl

from app.errors import Invalid
from app.transfer.files.options import ReadOptions
from app.transfer.files.values import is_gap, is_number, looks_dated, mostly

Role = Literal["user", "item", "rating", "timestamp", "type", "session", "id"]
EVENT_ROLES: tuple[Role, ...] = ("type", "session", "id")

USER_WORDS = (
    "user|customer|member|reviewer|rater|person|visitor|client|account|profile|player|reader|respondent"
)
ITEM_WORDS = (
    "item|movie|film|product|book|song|track|artist|game|anime|joke|business|article|recipe|video|content"
)
ORDER_WORDS = "order|invoice|transaction|basket|receipt"
ORDER = f"({ORDER_WORDS})(id|no|number)"
VISIT = "(user)?session(id)?|visit(id)?"
QUANTITY = "(lineitem)?(quantity|qty)"
# Best first: `movieId` is taken over `title`. Two names that match the same pattern are ambiguous.
_PATTERNS: dict[Role, tuple[str, ...]] = {
    "user": (
        f"({USER_WORDS})id|uid",
        USER_WORDS,
        f"({USER_WORDS})(name|no|number)|name",
        f"({USER_WORDS})?email(address)?",
    ),
    "item": (
        f"({ITEM_WORDS})id|iid",
        "isbn|asin|sku|t?const",
        ITEM_WORDS,
        f"({ITEM_WORDS})(name|title|no|number)|title",
        f"(line)?({ITEM_WORDS})sku|stockcode",
    ),
    "rating": (
        f"({USER_WORDS}|{ITEM_WORDS}|my|your|star|review)?(ratings?|score)|stars?|overall",
        f"rate|grade|vote|value|weight|preference|(play|view|listen|click)?count|plays|views|{QUANTITY}",
    ),
    "timestamp": (
        "timestamp(ms|utc)?|ts|datetime|unix(review)?time|epoch|rated(at|on)|daterated",
        "(rating|review|event|order|purchase)?(date|time)|(created|updated)(at)?|when",
        "(invoice|transaction)(date|time)",
    ),
}

MAX_TITLE_ROWS = 30
_SAMPLE_ROWS = 200


def chosen_columns(options: ReadOptions) -> dict[Role, str]:
    """The `*_column` options that are set, by role."""
    given = {role: getattr(options, f"{role}_column") for role in get_args(Role)}
    return {role: column for role, column in given.items() if column is not None}


def matches(role: Role, names: list[str]) -> list[int]:
    """The positions of the names that suit a role best."""
    return best_matches(_PATTERNS[role], names)


def best_matches(patterns: tuple[str, ...], names: list[str]) -> list[int]:
    """The positions of the names that suit the earliest pattern that any suits.

    Case, punctuation, remarks in brackets and RecBole's types (`item_id:token`) do not count.
    """
    plain = [re.sub(r"\(.*\)|:(token|float)(_seq)?$|[\W_]", "", name.casefold()) for name in names]
    for pattern in patterns:
        if found := [position for position, name in enumerate(plain) if re.fullmatch(pattern, name)]:
            return found
    return []


def find_roles(names: list[str], options: ReadOptions) -> dict[Role, int | None]:
    """The columns that the options or the names settle; None for a role that the options turn off."""
    roles = {role: locate(role, column, names) for role, column in chosen_columns(options).items()}
    taken = [position for position in roles.values() if position is not None]
    if len(set(taken)) < len(taken):
        raise Invalid("ambiguous_columns", "Two of the `*_column` options name the same column.")
    free = ["" if position in taken else name for position, name in enumerate(names)]
    bare_name = best_matches(("name",), free)
    # `Name` is the film in one person's export, and the number of the order in Shopify's.
    if bare_name and (options.user or best_matches(("lineitem.+",), names)):
        free[bare_name[0]] = "" if not options.user or matches("item", free) else "title"
    for role in _PATTERNS:
        if role in roles or (options.layout == "wide" and role in ("item", "rating")):
            continue
        if found := matches(role, free):
            roles[role] = only(role, found, names)
    return roles


def locate(role: str, column: str, names: list[str]) -> int | None:
    """The 0-based column that an option names; None for 0."""
    exact = [position for position, name in enumerate(names) if name == column]
    loose = [position for position, name in enumerate(names) if name.casefold() == column.casefold()]
    if column.isdecimal() and len(column) < 10 and int(column) <= len(names):
        return int(column) - 1 if int(column) else None
    if not loose:
        known = f"one of {names[:20]} or " if any(names) else ""
        raise Invalid(
            "unknown_column",
            f"There is no column {column!r}. Set `{role}_column` to {known}a position up to {len(names)}.",
        )
    return only(role, exact or loose, names)


def only(role: str, positions: list[int], names: list[str]) -> int:
    """The one column for a role. Refuses the file if several suit it."""
    if len(positions) > 1:
        rivals = " and ".join(f"{position + 1} ({names[position]!r})" for position in positions[:5])
        raise Invalid(
            "ambiguous_columns",
            f"Columns {rivals} could each be the {role}. Choose one with `{role}_column`.",
        )
    return positions[0]


@dataclass(frozen=True)
class Head:
    """The top of a table. `names` has an entry for each column, all empty without a header."""

    names: list[str]
    first_line: int
    sample: list[list[str]]
    """The first rows of data."""

    def label(self, position: int) -> str:
        """What an option calls a column: its name, or else its position from 1."""
        return self.names[position] or str(position + 1)

    def column(self, position: int) -> list[str]:
        """The cells of a column in the sample."""
        return [row[position] if position < len(row) else "" for row in self.sample]


def read_head(block: pl.DataFrame, names: list[str] | None, options: ReadOptions) -> Head:
    """Find the header in the first block of a ratings file, or take the `names` that its format gives."""
    first_rows = sample_rows(block, fewest_cells=2)
    head = _find_head(first_rows, options) if names is None else Head(list(names), 1, [*first_rows.values()])
    if not head.sample:
        raise Invalid("no_usable_rows", "The file has a header, but no ratings below it.")
    return head


def sample_rows(block: pl.DataFrame, fewest_cells: int) -> dict[int, list[str]]:
    """The first rows with that many filled cells, by line."""
    filled = block.filter(pl.col("cells").list.eval(pl.element() != "").list.sum() >= fewest_cells)
    first_rows = dict(filled.head(_SAMPLE_ROWS).select("line", "cells").iter_rows())
    if not first_rows:
        faults = block.drop_nulls("fault").select(pl.format("On line {}, {}.", "line", "fault")).to_series()
        cause = "The file is empty or has a single column. If it has more, set `delimiter`."
        raise Invalid("no_usable_rows", faults[0] if len(faults) else cause)
    return first_rows


def _find_head(first_rows: dict[int, list[str]], options: ReadOptions) -> Head:
    lines, rows = list(first_rows), list(first_rows.values())
    width = mode(map(len, reversed(rows)))
    while rows[0][0].startswith("#") and len(rows[0]) != width:
        if rows[0][0] == "#" and len(rows[0]) == width + 1:  # a header written as a comment
            rows[0] = rows[0][1:]
        else:
            del lines[0], rows[0]
    at = None if options.header is False else _header_position(rows, options)
    if at is None:
        return Head([""] * mode(sorted(map(extent, rows), reverse=True)), lines[0], rows)
    names, sample = rows[at], rows[at + 1 :]
    if sample and all(extent(row) == len(names) + 1 for row in sample) and not matches("user", names):
        names = ["", *names]  # R, and people typing a wide table, leave out the corner cell.
    return Head(names, lines[at] + 1, sample)


def _header_position(rows: list[list[str]], options: ReadOptions) -> int | None:
    for at, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if _names_known_columns(row, options):
            return at
        if extent(row) > 2 and is_number(row[2]):
            break
    full = min(3, mode(map(extent, rows)))
    at = next(at for at, row in enumerate(rows) if extent(row) >= full)
    if not (options.header or options.layout == "wide" or _looks_like_names(rows[at], rows[at + 1 :])):
        return None
    return at + 1 if _groups_columns(rows[at], rows[at + 1 :]) else at


def _groups_columns(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row holds captions, each over several of the names in the next row."""
    if len(below) < 2 or any(is_value(cell) or is_gap(cell) for cell in below[0][1 : extent(below[0])]):
        return False
    return len(set(filter(None, row))) < len(set(filter(None, below[0])))


def _names_known_columns(row: list[str], options: ReadOptions) -> bool:
    chosen = {column.casefold() for column in chosen_columns(options).values() if not column.isdecimal()}
    if chosen and chosen <= {name.casefold() for name in row}:
        return True
    return bool(
        matches("item", row)
        and (matches("user", row) or matches("rating", row) or best_matches((VISIT, ORDER), row))
    )


def _looks_like_names(row: list[str], below: list[list[str]]) -> bool:
    if any(name and name == cell for other in below for name, cell in zip(row[:2], other, strict=False)):
        return False  # An id recurs in its column, and a name does not.
    if matches("user", row[:1]) or (not row[0] and all(other[0] for other in below)):
        return True
    # A word at the top of a column of numbers or dates.
    return any(
        not is_value(name) and not is_gap(name) and _holds_values(position, below)
        for position, name in enumerate(row)
        if position >= min(2, len(row) - 1)
    )


def _holds_values(position: int, rows: list[list[str]]) -> bool:
    return mostly(is_value, [row[position] for row in rows if position < len(row)])


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, and so is not the name of a column."""
    return is_number(cell) or looks_dated(cell)


def extent(row: list[str]) -> int:
    """The width of a row without its trailing empty cells."""
    return max(position for position, cell in enumerate(row, 1) if cell)
