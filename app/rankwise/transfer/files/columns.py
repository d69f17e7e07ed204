"""Matches a table's columns to what they hold, by the caller's options and then by their names."""

import re
from collections.abc import Collection, Mapping
from typing import TypeVar

from rankwise.errors import Invalid

Patterns = tuple[str, ...]
"""Regular expressions for a column's name, best first."""

Purpose = TypeVar("Purpose", bound=str)
"""What a column holds: a role in a file of ratings, or a field in a catalogue."""


def match_columns(
    names: list[str],
    patterns: Mapping[Purpose, Patterns],
    settled: Mapping[Purpose, list[int]],
    *,
    ignored: Collection[int] = (),
    several: Collection[str] = (),
) -> dict[Purpose, list[int]]:
    """Add to the `settled` columns those whose names suit the other purposes. A column serves one purpose.

    Two names that suit a purpose equally are refused, unless it is one that takes `several` columns.
    """
    found = dict(settled)
    for purpose, suitable in patterns.items():
        taken = {*ignored, *positions_of(found)}
        free = ["" if at in taken else name for at, name in enumerate(names)]
        if purpose not in found and (best := best_matches(suitable, free)):
            found[purpose] = best if purpose in several else [only(purpose, best, names)]
    return found


def locate_chosen(names: list[str], chosen: Mapping[Purpose, str]) -> dict[Purpose, list[int]]:
    """The 0-based column that each `*_column` option names. An option of 0 has none."""
    return {purpose: _locate(purpose, column, names) for purpose, column in chosen.items()}


def positions_of(found: Mapping[Purpose, list[int]]) -> list[int]:
    """Every column that has a purpose."""
    return [at for positions in found.values() for at in positions]


def best_matches(patterns: Patterns, names: list[str]) -> list[int]:
    """The positions of the names that suit the earliest pattern that any suits.

    Case, punctuation, remarks in brackets and RecBole's types (`item_id:token`) do not count.
    """
    plain = [re.sub(r"\(.*\)|:(token|float)(_seq)?$|[\W_]", "", name.casefold()) for name in names]
    for pattern in patterns:
        if found := [position for position, name in enumerate(plain) if re.fullmatch(pattern, name)]:
            return found
    return []


def suits(pattern: str, name: str) -> bool:
    """Whether one name suits a pattern, as `best_matches` compares them."""
    return bool(best_matches((pattern,), [name]))


def named(column: str, names: list[str]) -> list[int]:
    """The positions of the columns with this name, or failing that with this name in another case."""
    exact = [at for at, name in enumerate(names) if name == column]
    return exact or [at for at, name in enumerate(names) if name and name.casefold() == column.casefold()]


def is_position(column: str, names: list[str]) -> bool:
    """Whether an option gives a column by its position from 1, or is 0 for none."""
    return column.isdecimal() and len(column) < 10 and int(column) <= len(names)


def only(purpose: str, positions: list[int], names: list[str]) -> int:
    """The one column for a purpose. Refuses the file if several suit it."""
    if len(positions) > 1:
        rivals = " and ".join(f"{position + 1} ({names[position]!r})" for position in positions[:5])
        raise Invalid(
            "ambiguous_columns",
            f"Columns {rivals} could each be the {purpose}. Choose one with `{purpose}_column`.",
        )
    return positions[0]


def _locate(purpose: str, column: str, names: list[str]) -> list[int]:
    if is_position(column, names):
        return [int(column) - 1] if int(column) else []
    if found := named(column, names):
        return [only(purpose, found, names)]
    known = f"one of {names[:20]} or " if any(names) else ""
    raise Invalid(
        "unknown_column",
        f"There is no column {column!r}. Set `{purpose}_column` to {known}a position up to {len(names)}.",
    )
