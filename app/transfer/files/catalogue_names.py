"""The names that people give to the columns of a catalogue, and the published ones that have none."""

from typing import Literal

from app.transfer.files.header import MAX_TITLE_ROWS, Head, extent
from app.transfer.files.names import ITEM_WORDS, best_matches

Field = Literal["item", "title", "tags", "hidden", "available_until", "metadata"]

# Best first. Every column that suits the tags is read; two that suit another field equally are ambiguous.
PATTERNS: dict[Field, tuple[str, ...]] = {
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
    "metadata": ("metadata",),
}

# MovieLens 100K's `u.item`: a flag for each of the genres follows the first five columns.
MOVIELENS_COLUMNS = ["item", "title", "release_date", "video_release_date", "url"]
MOVIELENS_GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller"),
    *("War", "Western"),
)


def named_head(
    rows: dict[int, list[str]], names: list[str] | None, item_column: str | None = None
) -> Head | None:
    """The table below the first row that names columns of a catalogue, or under its format's `names`."""
    lines, cells = list(rows), list(rows.values())
    if names is not None:
        return Head(list(names), 1, cells)
    usual = sorted(map(extent, cells))[len(cells) // 2]
    for at, row in enumerate(cells[:MAX_TITLE_ROWS]):
        known = sum(bool(best_matches(patterns, row)) for patterns in PATTERNS.values())
        chosen = (
            item_column and not item_column.isdecimal() and item_column.casefold() in map(str.casefold, row)
        )
        has_id = chosen or best_matches(PATTERNS["item"][:-1], row)
        below_full_row = at and extent(cells[at - 1]) >= usual
        if extent(row) >= min(usual, 2) and (
            has_id or (known and not below_full_row and not has_digit(row[0]))
        ):
            return Head(row, lines[at] + 1, cells[at + 1 :])
        if extent(row) >= usual and has_digit(row[0]) and usual > 2:
            break
    return None


def is_movielens(rows: list[list[str]]) -> bool:
    first = len(MOVIELENS_COLUMNS)
    fitting = sum(
        len(row) == first + len(MOVIELENS_GENRES) and set(row[first:]) <= {"0", "1"} for row in rows
    )
    return 2 * fitting > len(rows)


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
