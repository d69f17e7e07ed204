"""Checks that a column of ids holds ids: not lists, nor markers of a missing value, nor shared names."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations

import polars as pl

from rankwise.errors import Invalid
from rankwise.transfer.files.columns import best_matches, suits
from rankwise.transfer.files.header import Head, extent
from rankwise.transfer.files.json_text import parse_cell
from rankwise.transfer.files.table import cell_text
from rankwise.transfer.files.values import GAPS, is_gap, is_number, is_value, looks_dated, mostly

NESTED = r"""^(\[\s*([\[{"'][\s\S]*|-?\d[-\d.,\s]*)?\]|\{\s*(["'][\s\S]*|[\w-]+(,[\w-]+)+)?\})$"""
"""A list or an object, as JSON, Python or PostgreSQL writes one. `[REC]` and `{4F2A-…}` are not."""

_MARKERS = (
    *filter(None, GAPS),
    *("nan", "<na>", "nil", "(null)", "undefined", "unknown", "(not set)", "anonymous", "guest"),
)
# Only a program writes these, so unlike `NA` or `Unknown` they are no name even among text.
_PROGRAMS_MARKERS = ("null", "\\n", "#n/a", "<na>", "(null)", "undefined", "(not set)")
_IDS_JUDGED_PER_BLOCK = 200
_ONE_ROW_EACH = "Write one row for each item, with its user or its order beside it"


def refuse_nested(head: Head, at: int, purpose: str) -> None:
    """Refuse a column of ids whose cells are mostly lists or objects."""
    cells = head.column(at)
    label = head.label(at)
    if not holds_nested(head, at):
        return
    example = next(cell for cell in cells if re.match(NESTED, cell))
    if example.startswith("[") or (":" not in example and "," in example):
        advice = "Write one row for each member of the lists, so that each event or item has its own line"
        held = "lists of objects" if re.match(r"\[\s*\{", example) else "lists"
    else:
        paths = [f"{label}.{path}" for path in _leaves(parse_cell(example))][:10]
        advice = f"Set `{purpose}_column` to another column" + (f", or to one of {paths}" if paths else "")
        held = "objects"
    raise Invalid("nested_ids", f"Column {label!r} holds {held}, not {purpose} ids. {advice}.")


def holds_nested(head: Head, at: int) -> bool:
    """Whether most of a column's cells are lists or objects."""
    return mostly(lambda cell: bool(re.match(NESTED, cell)), head.column(at))


def _leaves(value: object) -> Iterator[str]:
    """The dotted paths to the values in an object, two levels deep."""
    for key, member in value.items() if isinstance(value, dict) else ():
        if isinstance(member, dict):
            yield from (f"{key}.{inner}" for inner in member)
        else:
            yield key


def refuse_joined_items(head: Head, at: int) -> None:
    """Refuse a column of items whose cells list several, as in `tea|jam`."""
    cells = [cell for cell in head.column(at) if cell]
    plural = suits("(item|product|sku|movie|article|track)(id)?(s|list)|basket|cart", head.names[at])
    numbers_apart = "|(?<=\\d) (?=\\d)" if plural else ""
    split = [re.split(rf"\s*[,;|]\s*{numbers_apart}", cell) for cell in cells]
    several = [parts for parts in split if len(parts) > 1]
    alone = {parts[0] for parts in split if len(parts) == 1}
    # A title may have a comma too, but its parts are not items by themselves.
    of_items = [parts for parts in several if alone.intersection(parts)]
    if several and (plural or (len(of_items) > 1 and 2 * len(of_items) > len(several) > len(cells) / 4)):
        raise Invalid(
            "nested_ids",
            f"Column {head.label(at)!r} seems to list several items in a cell. {_ONE_ROW_EACH}. "
            "If each cell is one id, set `literal_ids` to true.",
        )


def refuse_baskets(head: Head) -> None:
    """Refuse a table with no header whose lines may be baskets, each a list of items."""
    # A date at the end of a row is often left out, and is never an item.
    rows = [row[: extent(row)] for row in head.sample]
    lengths = Counter(len(row) - (len(row) > 2 and looks_dated(row[-1])) for row in rows)
    odd = len(rows) - max(lengths.values())
    padded = len(set(map(len, head.sample))) == 1
    ragged = odd > len(rows) / 10 and (len(lengths) > 2 or not padded)

    names = [
        {cell for cell in head.column(at) if not (is_value(cell) or is_gap(cell))}
        for at in range(min(3, max(lengths)))
    ]
    shared = any(
        len(first & second) > max(0 if odd else 1, min(len(first), len(second)) / 4)
        for first, second in combinations(names, 2)
    )
    signs = ["the rows differ in length"] * ragged + ["the same names stand in several columns"] * shared
    if signs:
        raise Invalid(
            "ambiguous_layout",
            f"The file has no header, and {' and '.join(signs)}, so each line may be a basket. "
            f"{_ONE_ROW_EACH}, under a header such as `order_id,item`. If each line is already one rating "
            "or event, set `user_column` and `item_column`.",
        )


def markers_among(codes: list[str]) -> list[str]:
    """The codes that can stand for a missing id, in each usual case. A number cannot: 99 may be a user."""
    return in_each_case([code for code in codes if code.lower() in _MARKERS])


def in_each_case(words: list[str]) -> list[str]:
    """The words as given, in lower case, in upper case and capitalised."""
    return [case(word) for word in words for case in (str, str.lower, str.upper, str.title)]


class MissingIdCheck:
    """Watches one column of ids, block by block, for markers such as `NA` among numbers."""

    def __init__(self) -> None:
        self._spellings = [*markers_among(list(_MARKERS)), "NaN"]
        self._markers: Counter[str] = Counter()
        self._numbers = 0
        self._texts = 0

    def add(self, ids: pl.Series) -> None:
        """Look at some more ids."""
        marked = ids.is_in(self._spellings)
        if marked.any():
            self._markers.update(dict(ids.filter(marked).value_counts().iter_rows()))
            ids = ids.filter(~marked)
        judged = [text for text in ids.gather_every(1 + len(ids) // _IDS_JUDGED_PER_BLOCK) if text]
        numbers = sum(map(is_number, set(judged)))
        self._numbers += numbers
        self._texts += len(set(judged)) - numbers

    def doubtful(self) -> list[str]:
        """The markers seen. Where other ids are text, only a program's, and only if they join rows."""
        if 20 * self._texts > self._numbers:
            repeated = [marker for marker, count in self._markers.items() if count > 1]
            return sorted(marker for marker in repeated if marker.lower() in _PROGRAMS_MARKERS)
        by_itself = not self._numbers and self._markers.total() == 1
        return [] if by_itself else sorted(self._markers)


class NamesakeCheck:
    """Watches items that go by their titles for two that only a year or an author tells apart."""

    def __init__(self, head: Head, item: int, unread: list[int]) -> None:
        self._head = head
        self._item = item
        names = [name if at in unread else "" for at, name in enumerate(head.names)]
        titled = suits("name|title|(movie|film|book|song|track)(name|title)?", head.names[item])
        makers = best_matches(("(release)?year|(author|director|artist)(name)?",), names)
        self._other = makers[0] if titled and makers and not mostly(is_number, head.column(item)) else None
        self._links = best_matches((".*uri",), names)
        self._pairs = pl.DataFrame(schema={"item": pl.String, "other": pl.String})

    def add(self, rows: pl.DataFrame) -> None:
        """Refuse the file as soon as one title has two years or authors."""
        if self._other is None:
            return
        pairs = rows.select(item=cell_text(self._item), other=cell_text(self._other))
        pairs = pairs.filter(pl.col("item") != "", pl.col("other") != "")
        self._pairs = pl.concat([self._pairs, pairs]).unique(maintain_order=True)
        shared = self._pairs.filter(pl.col("item").is_duplicated())
        if shared.is_empty():
            return
        title = self._head.names[self._item]
        other = self._head.names[self._other]
        choices = [f"{title},{other}", *(self._head.names[at] for at in self._links)]
        raise Invalid(
            "ambiguous_columns",
            f"The rows for {shared['item'][0]!r:.60} differ in {other!r}, so several items may share that "
            f"name. Set `item_column` to `{'` or `'.join(choices)}` to keep them apart, or to `{title}` if "
            "they are one.",
        )
