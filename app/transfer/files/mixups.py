"""Telling ratings from a catalogue, since either could be misread as the other."""

import polars as pl

from app.errors import Invalid
from app.transfer.files.catalogue_names import PATTERNS, is_movielens, named_head
from app.transfer.files.header import Head, is_value, sample_rows
from app.transfer.files.names import USER_WORDS, best_matches, matches
from app.transfer.files.numbers import is_number, mostly

_USER_ID = (f"({USER_WORDS})(id|name|no|number)?|uid",)


def refuse_catalogue(block: pl.DataFrame, names: list[str] | None) -> None:
    rows = sample_rows(block, fewest_cells=2)
    head = named_head(rows, names)
    if _names_a_catalogue(head) if head else _shaped_like_a_catalogue(Head([], 1, list(rows.values()))):
        raise Invalid(
            "wrong_kind_of_file",
            "The file seems to be a catalogue of items. Send it to /import/items, or use "
            "`rankwise import --items`. If it does hold ratings, set `user_column`.",
        )


def refuse_ratings(head: Head) -> None:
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
    ids = best_matches(PATTERNS["item"], names)
    if not ids or _repeats(head.column(ids[0])):
        return False
    if best_matches(PATTERNS["item"][:-2], names):
        return _describes_items(names)
    # Beside a bare `item` or `product`, a `name` is likelier to be a person's.
    return _describes_items(["" if name.casefold() == "name" else name for name in names])


def _shaped_like_a_catalogue(head: Head) -> bool:
    titled = mostly(_has_words, head.column(1)) and not _repeats(head.column(0))
    tagged = any("|" in cell for cell in head.column(2)) and not mostly(is_value, head.column(2))
    return is_movielens(head.sample) or (titled and tagged)


def _holds_ratings(head: Head) -> bool:
    if best_matches(_USER_ID, head.names):
        return bool(matches("rating", head.names)) or not _describes_items(head.names)
    if ids := best_matches(PATTERNS["item"], head.names):
        return all(matches(role, head.names) for role in ("user", "rating")) and _repeats(head.column(ids[0]))
    if best_matches(PATTERNS["tags"], head.names):
        return False
    # The first row may be a header of unfamiliar names.
    first, second, third = (head.column(at)[1:] or head.column(at) for at in range(3))
    numeric = mostly(is_number, second) or (mostly(is_number, third) and not mostly(_has_words, second))
    return numeric or 2 * len(set(first)) <= len(first)


def _describes_items(names: list[str]) -> bool:
    return any(best_matches(patterns[:2], names) for field, patterns in PATTERNS.items() if field != "item")


def _has_words(cell: str) -> bool:
    return " " in cell


def _repeats(cells: list[str]) -> bool:
    return len(set(cells)) < len(cells)
