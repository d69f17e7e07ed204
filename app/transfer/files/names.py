"""The names that people give to the columns of a ratings file."""

import re
from typing import Literal

from app.errors import Invalid
from app.transfer.files.options import ReadOptions

Role = Literal["user", "item", "rating", "timestamp"]

USER_WORDS = (
    "user|customer|member|reviewer|rater|person|visitor|client|account|profile|player|reader|respondent"
)
ITEM_WORDS = (
    "item|movie|film|product|book|song|track|artist|game|anime|joke|business|article|recipe|video|content"
)
# Best first: `movieId` is taken over `title`. Two names that match the same pattern are ambiguous.
_PATTERNS: dict[Role, tuple[str, ...]] = {
    "user": (f"({USER_WORDS})id|uid", USER_WORDS, f"({USER_WORDS})(name|no|number)|name"),
    "item": (
        f"({ITEM_WORDS})id|iid|isbn|asin|sku",
        ITEM_WORDS,
        f"({ITEM_WORDS})(name|title|no|number)|title",
    ),
    "rating": (
        f"({USER_WORDS}|{ITEM_WORDS}|my|your|star|review)?(ratings?|score)|stars?|overall",
        "rate|grade|vote|value|weight|preference|(play|view|listen|click)?count|plays|views|quantity|qty",
    ),
    "timestamp": (
        "timestamp(ms|utc)?|ts|datetime|unix(review)?time|epoch|rated(at|on)|daterated",
        "(rating|review|event|order|purchase)?(date|time)|(created|updated)(at)?|when",
    ),
}


def chosen_columns(options: ReadOptions) -> dict[Role, str]:
    given: dict[Role, str | None] = {
        "user": options.user_column,
        "item": options.item_column,
        "rating": options.rating_column,
        "timestamp": options.timestamp_column,
    }
    return {role: column for role, column in given.items() if column is not None}


def matches(role: Role, names: list[str]) -> list[int]:
    return best_matches(_PATTERNS[role], names)


def best_matches(patterns: tuple[str, ...], names: list[str]) -> list[int]:
    """The positions of the names that suit the earliest pattern that any suits."""
    plain = [re.sub(r"\(.*\)|[\W_]", "", name.casefold()) for name in names]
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
    for role in _PATTERNS:
        if role in roles or (options.layout == "wide" and role in ("item", "rating")):
            continue
        if found := matches(role, free):
            roles[role] = only(role, found, names)
    return roles


def locate(role: str, column: str, names: list[str]) -> int | None:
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
    if len(positions) > 1:
        rivals = " and ".join(f"{position + 1} ({names[position]!r})" for position in positions[:5])
        raise Invalid(
            "ambiguous_columns",
            f"Columns {rivals} could each be the {role}. Choose one with `{role}_column`.",
        )
    return positions[0]
