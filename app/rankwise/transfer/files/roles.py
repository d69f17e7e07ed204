"""The names by which a file of ratings or events shows its header, and the role of each column."""

from dataclasses import replace
from functools import partial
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
from rankwise.transfer.files.header import Head, HeaderSigns, Row, extent, find_head
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.files.time_of_day import clock_columns
from rankwise.transfer.files.values import is_gap, is_value, mostly

Role = Literal["user", "item", "rating", "timestamp", "time", "type", "session", "id", "price"]
EVENT_ROLES: tuple[Role, ...] = ("type", "session", "id")

Roles = dict[Role, int | None]
"""0-based columns; None for a role that no column has, because the options say so."""

USER_WORDS = (
    "user|customer|member|reviewer|rater|person|visitor|client|account|profile|player|reader|respondent"
)
ITEM_WORDS = (
    "item|movie|film|product|book|song|track|artist|game|anime|joke|business|article|recipe|video|content"
)
ORDER_WORDS = "order|invoice|transaction|basket|receipt"
ORDER = f"({ORDER_WORDS}|bill|ticket|cart)(id|no|num|number)"
VISIT = "(user|ga)?session(id)?|visit(id)?"
QUANTITY = "(lineitem)?(quantity|qty)"

# `movieId` is taken over `title`. Two names that match the same pattern are ambiguous.
_PATTERNS: dict[Role, Patterns] = {
    "user": (
        f"({USER_WORDS})id|uid",
        USER_WORDS,
        f"({USER_WORDS})(name|no|number)|name",
        f"({USER_WORDS})?email(address)?",
        "(userpseudo|anonymous|distinct)id",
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
        "eventtimestamp",
        "(rating|review|event|order|purchase)?(date|time)|(created|updated)(at)?|when",
        "(invoice|transaction|utc)(date|time)",
    ),
}


def matches(role: Role, names: list[str]) -> list[int]:
    """The positions of the names that suit a role best."""
    return best_matches(_PATTERNS[role], names)


def find_ratings_head(block: pl.DataFrame, names: list[str] | None, options: ReadOptions) -> Head:
    """The top of a file of ratings or events."""
    signs = HeaderSigns(
        fewest_cells=2,
        is_familiar=partial(_is_familiar, one_person=bool(options.user)),
        count_header_rows=partial(_count_header_rows, expected=options.header or options.layout == "wide"),
    )
    head = find_head(block, names, options, signs)
    if not head.sample:
        raise Invalid("no_usable_rows", "The file has a header, but no ratings below it.")
    one_short = all(extent(row) == len(head.names) + 1 for row in head.sample)
    if one_short and not matches("user", head.names):
        # R, and people typing a wide table, leave out the corner cell.
        return replace(head, names=["", *head.names])
    return head


def find_roles(head: Head, options: ReadOptions) -> Roles:
    """The columns that the options or the names settle."""
    names = list(head.names)
    chosen: dict[Role, list[int]] = locate_chosen(names, options.chosen_columns())
    taken = positions_of(chosen)
    if len(set(taken)) < len(taken):
        raise Invalid("ambiguous_columns", "Two of the `*_column` options name the same column.")

    ignored = {*taken, *clock_columns(head)}
    free = ["" if at in ignored else name for at, name in enumerate(names)]
    # `Name` is the film in one person's export, and the number of the order in Shopify's.
    for at in best_matches(("name",), free)[:1]:
        if options.user and not matches("item", free):
            names[at] = "title"
        elif options.user or best_matches(("lineitem.+",), names):
            ignored.add(at)

    patterns = dict(_PATTERNS)
    if options.layout == "wide":
        del patterns["item"], patterns["rating"]
    elif "item" not in chosen:
        _refuse_artist_beside_track(free)
    found = match_columns(names, patterns, chosen, ignored=ignored)
    return {role: positions[0] if positions else None for role, positions in found.items()}


def _refuse_artist_beside_track(names: list[str]) -> None:
    """Either may be the item, and a track's name alone does not say which track it is."""
    artists = [at for at in matches("item", names) if suits("artist(id|name)?", names[at])]
    tracks = best_matches(("(track|song)(name|title)?", "title"), names)
    if artists and tracks:
        artist = names[artists[0]]
        track = names[tracks[0]]
        raise Invalid(
            "ambiguous_columns",
            f"Columns {artist!r} and {track!r} could each be the item. Set `item_column` to `{artist}` for "
            f"artists, or to `{artist},{track}` for tracks, which keeps those of the same name apart.",
        )


def _is_familiar(row: Row, *, one_person: bool) -> bool:
    if not matches("item", row):
        return False
    if matches("user", row) or matches("rating", row) or best_matches((VISIT, ORDER), row):
        return True
    # A few more familiar words are unlikely to be data, or the items of a wide table.
    others = matches("timestamp", row) or best_matches((ORDER_WORDS, "artist(name)?", "album"), row)
    return bool(one_person or others) and not any(map(is_value, row))


def _count_header_rows(rows: list[Row], *, expected: bool) -> int:
    if not (expected or _looks_like_names(rows[0], rows[1:])):
        return 0
    return 2 if _groups_columns(rows[0], rows[1:]) else 1


def _groups_columns(row: Row, below: list[Row]) -> bool:
    """Whether the row holds captions, each over several of the names in the next row."""
    if len(below) < 2 or any(is_value(cell) or is_gap(cell) for cell in below[0][1 : extent(below[0])]):
        return False
    return len(set(filter(None, row))) < len(set(filter(None, below[0])))


def _looks_like_names(row: Row, below: list[Row]) -> bool:
    if any(name and name == cell for other in below for name, cell in zip(row[:2], other, strict=False)):
        return False  # An id recurs in its column, and a name does not.
    if best_matches((f"({USER_WORDS}|{ITEM_WORDS}|session)id", ORDER), row):
        return True
    if matches("user", row[:1]) or (not row[0] and all(other[0] for other in below)):
        return True
    # A word at the top of a column of numbers or dates.
    return any(
        not is_value(name) and not is_gap(name) and _holds_values(position, below)
        for position, name in enumerate(row)
        if position >= min(2, len(row) - 1)
    )


def _holds_values(position: int, rows: list[Row]) -> bool:
    return mostly(is_value, [row[position] for row in rows if position < len(row)])
