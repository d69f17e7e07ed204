"""Reads a catalogue: each row becomes a change to an item. A bad field raises ValueError with the reason."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import Any, get_args

import orjson
import polars as pl

from rankwise.errors import Invalid
from rankwise.limits import (
    CONTROL_CHARACTERS,
    MAX_EMBEDDING_LENGTH,
    MAX_ID_LENGTH,
    MAX_MAGNITUDE,
    MAX_REPORTED_ROWS,
    MAX_TAGS,
    MAX_TITLE_LENGTH,
    METADATA_RULE,
    RESERVED_IDS,
    metadata_fits,
)
from rankwise.timestamps import DAY, YEARS_1_TO_9999
from rankwise.transfer.files.body import find_body
from rankwise.transfer.files.catalogue_layout import Field, find_catalogue_head, find_catalogue_layout
from rankwise.transfer.files.columns import suits
from rankwise.transfer.files.formats import open_table
from rankwise.transfer.files.ids import MissingIdCheck, refuse_nested
from rankwise.transfer.files.options import CatalogueOptions
from rankwise.transfer.files.order_lines import Change as Change
from rankwise.transfer.files.order_lines import commonest
from rankwise.transfer.files.ratings import first_broken, id_rules
from rankwise.transfer.files.report import CatalogueReadAs, CatalogueReport, RowError, mostly_bad
from rankwise.transfer.files.table import CellTable, Source, cell, peek, shape_fault
from rankwise.transfer.files.values import TRUTHS, TimestampReader, is_gap
from rankwise.transfer.files.where import RowFilter, quoted_name, quoted_values

_MOMENTS: tuple[Field, ...] = ("available_until", "available_from")
_TOTALS = ("total", "totals", "grand total", "sum")

# The first of these in a cell separates its tags, so that `Home, Garden|Sale` holds two.
_TAG_SEPARATORS = "|;,"
_NO_TAGS = "(no genres listed)"
_EXPORTED = list(get_args(Field))


class CatalogueFile:
    """An open catalogue. Exhaust `changes()`, which may still refuse it, and then ask for the rest."""

    def __init__(self, table: CellTable, options: CatalogueOptions) -> None:
        first, blocks = peek(table)
        self._table, self._options = table, options
        self._body = find_body(find_catalogue_head(first, table.names, options), blocks, options)
        head = self._body.head
        layout = find_catalogue_layout(head, self._body.below_header(first), options)
        others = {key: at for key, at in layout.others.items() if at not in table.unreadable}
        self._layout = replace(layout, others=others)
        self._literal_ids = bool(options.literal_ids) or head.names == _EXPORTED
        if not self._literal_ids:
            refuse_nested(head, layout.item, "item")
        self._id_rules = id_rules("item", literal=self._literal_ids)
        self._missing_ids = MissingIdCheck()
        self._filter = RowFilter(options.where, head)
        self.good_rows = 0
        self._timestamps = {name: TimestampReader(options.date_order) for name in _MOMENTS}
        self._errors: list[RowError] = []
        self._rejected = 0
        self._last_item: str | None = None
        self.rejected_items: set[str] = set()
        self.first_nameless_row: RowError | None = None
        """The first bad row of which even the item is in doubt."""

    def changes(self) -> Iterator[Change]:
        """Good rows in file order, with only the fields that the file has columns for.

        A file that lists each item many times gives one change for each.
        """
        if not self._layout.repeats_items:
            return self._good_rows()
        prices = [key for key in self._layout.others if suits("(line)?(item|product|unit)?price", key)]
        return commonest(self._good_rows(), prices)

    def _good_rows(self) -> Iterator[Change]:
        for block in self._body.rows(self._layout.item):
            for row in self._rows(self._filter.keep(block)).iter_rows(named=True):
                try:
                    change = self._change(row)
                except ValueError as error:
                    self._reject(row, str(error))
                else:
                    self._last_item = change["item"]
                    self.good_rows += 1
                    yield change
        self._filter.refuse_if_none_kept()
        self._refuse_missing_ids()
        good = self.good_rows
        if self._rejected > good and not (good and self._options.item_column):
            advice = "Mend the rows, or name the columns with `item_column`, `title_column` and `tags_column`"
            raise mostly_bad(good, self._rejected, self._errors[0], advice)
        if not good:
            raise Invalid("no_usable_rows", "The file has no items.")

    def _refuse_missing_ids(self) -> None:
        markers = self._missing_ids.doubtful()
        if markers and not self._literal_ids:
            label = self._layout.head.label(self._layout.item)
            condition = f"{quoted_name(label)} NOT IN ({quoted_values(markers)})"
            raise Invalid(
                "ambiguous_ids",
                f"{markers[0]!r} among the ids of column {label!r} may mean that a row has no item. "
                f"If so, add `{condition}` to `where`. If it is an id, set `literal_ids` to true.",
            )

    def report(self) -> CatalogueReport:
        """How the file was read, and what was wrong with its bad rows."""
        table, layout, names = self._table, self._layout, self._layout.head.names
        positions: dict[str, list[int]] = {name: list(found) for name, found in layout.fields.items()}
        for name, more in (("tags", layout.flags), ("metadata", layout.others)):
            positions.setdefault(name, []).extend(more.values())
        columns = {
            name: [names[at] or str(at + 1) for at in found] for name, found in positions.items() if found
        }
        read_as = CatalogueReadAs(
            table.format, table.encoding, table.delimiter, table.sheet, any(names), columns
        )
        unread = self._body.unread(set(chain.from_iterable(positions.values())))
        return CatalogueReport(self._rejected, self._errors, read_as, self._filter.skipped, unread)

    def _rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        layout, names = self._layout, self._layout.head.names
        used = [*layout.others.values(), *layout.flags.values(), *map(max, layout.fields.values())]
        rows = rows.with_columns(
            item=cell(layout.item).fill_null(""), fault=shape_fault(rows, names, max(used) + 1)
        )
        self._missing_ids.add(rows["item"])
        for name, reader in self._timestamps.items():
            if found := layout.fields.get(name):
                text = rows.select(pl.when(cell(found[0]) != "").then(cell(found[0]))).to_series()
                rows = rows.with_columns(reader.read(text, rows["line"]).alias(name))
        return rows.with_columns(bad_id=first_broken(self._id_rules))

    def _change(self, row: dict[str, Any]) -> Change:
        if row["fault"] or row["bad_id"] is not None:
            raise ValueError(row["fault"] or self._id_rules[row["bad_id"]].reason.format_map(row))
        layout, cells, absent = self._layout, row["cells"], set(row.get("absent", ()))
        # A path that leads nowhere is like a key that is left out.
        absent |= {at for at in self._body.added_columns if not cells[at]}
        # Shops list a product's variants in rows that omit what they share.
        if row["item"] == self._last_item:
            absent |= {at for at, text in enumerate(cells) if not text}
        text = {name: cells[found[0]] for name, found in layout.fields.items() if set(found) - absent}
        # An export, which always has metadata, may well hold an untitled item of that name.
        if (
            text.get("title") == ""
            and "metadata" not in text
            and row["item"].casefold().rstrip(":") in _TOTALS
        ):
            raise ValueError("the row seems to be a spreadsheet's total, not an item")
        change: Change = {"item": row["item"]}
        if "title" in text:
            change["title"] = _read_title(text["title"])
        if "tags" in text or layout.flags:
            flagged = [tag for tag, at in layout.flags.items() if _read_truth(cells[at], tag)]
            listed = [  # RecBole parts the words of a `token_seq` with spaces.
                cells[at].replace(" ", "|") if layout.head.names[at].endswith(":token_seq") else cells[at]
                for at in layout.fields.get("tags", [])
            ]
            change["tags"] = _read_tags(listed + flagged)
        if "hidden" in text:
            change["hidden"] = _read_truth(text["hidden"], "hidden")
        for name in _MOMENTS:
            if name in text:
                change[name] = _checked_moment(name, row[name], text[name])
        if change.get("available_until") and self._is_date_alone(text["available_until"]):
            change["available_until"] = _end_of_day(change["available_until"])
        if "embedding" in text:
            change["embedding"] = _read_embedding(text["embedding"])
        if "metadata" in text:
            change["metadata"] = _read_metadata(text["metadata"])
        typed = row.get("typed", ())
        patch = {
            key: _read_typed(cells[at]) if at in typed else cells[at] or None
            for key, at in layout.others.items()
            if at not in absent
        }
        if patch:
            change["metadata_patch"] = patch
        _check_metadata((change.get("metadata") or {}) | change.get("metadata_patch", {}))
        return change

    def _is_date_alone(self, cell: str) -> bool:
        """Whether a timestamp names only a day. A time, or an epoch time, would have more digits."""
        if self._table.format == "xlsx":  # where a date is stored as its midnight
            cell = cell.removesuffix(" 00:00:00")
        return ":" not in cell and sum(map(str.isdigit, cell)) <= len("20260331")

    def _reject(self, row: dict[str, Any], reason: str) -> None:
        error = RowError(row["line"], reason)
        self._rejected += 1
        if len(self._errors) < MAX_REPORTED_ROWS:
            self._errors.append(error)
        # A cell too many or too few shifts every column but the first.
        if row["bad_id"] is not None or (row["fault"] and self._layout.item > 0):
            self.first_nameless_row = self.first_nameless_row or error
        else:
            self.rejected_items.add(row["item"])


@contextmanager
def open_catalogue(source: Source, options: CatalogueOptions) -> Iterator[CatalogueFile]:
    """Open a catalogue. Raises `Invalid` or `TooLarge` if it is unreadable, ambiguous or mostly bad."""
    with open_table(source, options) as table:
        yield CatalogueFile(table, options)


def _read_title(cell: str) -> str:
    if len(cell) > MAX_TITLE_LENGTH or "\0" in cell:
        raise ValueError(f"the title is over {MAX_TITLE_LENGTH:,} characters long or has a NUL character")
    return cell


def _read_tags(cells: list[str]) -> list[str]:
    tags = list(dict.fromkeys(tag for cell in cells for tag in _split_tags(cell)))
    if len(tags) > MAX_TAGS:
        raise ValueError(f"the item has over {MAX_TAGS} tags")
    for tag in tags:
        if tag in RESERVED_IDS or len(tag) > MAX_ID_LENGTH or re.search(CONTROL_CHARACTERS, tag):
            raise ValueError(
                f"the tag {tag!r:.60} is empty, . or .., over {MAX_ID_LENGTH} characters long, "
                "or has a control character"
            )
    return tags


def _read_truth(cell: str, name: str) -> bool:
    if (truth := TRUTHS.get(cell.casefold())) is None:
        raise ValueError(f"{name} is {cell!r:.60}, not true or false")
    return truth


def _checked_moment(name: str, moment: int | None, cell: str) -> int | None:
    if not is_gap(cell) and (moment is None or moment not in YEARS_1_TO_9999):
        raise ValueError(f"{name} {cell!r:.60} is not a date or an epoch time")
    return moment


def _end_of_day(moment: int) -> int:
    """An offer "until 31 March" holds on that day. 9999-12-31, which stands for never, has no next day."""
    end = moment + DAY
    return end if moment % DAY == 0 and end in YEARS_1_TO_9999 else moment


def _read_embedding(cell: str) -> list[float] | None:
    if cell in ("", "null"):
        return None
    numbers = _json(cell)
    if not (
        isinstance(numbers, list)
        and len(numbers) <= MAX_EMBEDDING_LENGTH
        and all(type(number) in (float, int) and abs(number) <= MAX_MAGNITUDE for number in numbers)
    ):
        raise ValueError(
            f"the embedding {cell!r:.60} is not a JSON list of up to {MAX_EMBEDDING_LENGTH:,} numbers, "
            f"each within ±{MAX_MAGNITUDE:g}"
        )
    return numbers


def _read_metadata(cell: str) -> dict[str, Any] | None:
    metadata = _json(cell)
    if cell not in ("", "null") and not isinstance(metadata, dict):
        raise ValueError(f"the metadata {cell!r:.60} is not a JSON object")
    return metadata if isinstance(metadata, dict) else None


def _read_typed(cell: str) -> object:
    """A number, flag, list or object. A number that JSON would round, or cannot spell, stays text."""
    value = _json(cell)
    if value is None or (isinstance(value, float) and cell.lstrip("-").isdecimal()):
        return cell or None
    return value


def _check_metadata(metadata: dict[str, Any]) -> None:
    if not metadata_fits(metadata):
        raise ValueError(METADATA_RULE)


def _split_tags(cell: str) -> list[str]:
    if cell.startswith("[") and isinstance(listed := _json(cell), list):
        if not all(type(tag) in (str, int) for tag in listed):
            raise ValueError(f"the tags {cell!r:.60} are not a list of text")
        return list(map(str, listed))
    if re.fullmatch(r"\[['\"].*['\"]\]", cell):  # a Python list, as pandas writes one
        return [single or double for single, double in re.findall(r"'([^']+)'|\"([^\"]+)\"", cell)]
    separator = next((mark for mark in _TAG_SEPARATORS if mark in cell), "|")
    return [tag for tag in map(str.strip, cell.split(separator)) if tag not in ("", _NO_TAGS)]


def _json(cell: str) -> object:
    try:
        return orjson.loads(cell)
    except orjson.JSONDecodeError:
        return None
