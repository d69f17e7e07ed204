"""Reads a file of ratings or events: rows of cells become entries, and the entries are checked."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args

import polars as pl

from rankwise import timestamps
from rankwise.errors import Invalid
from rankwise.event_types import DEFAULT_ROLES, EventRole
from rankwise.limits import (
    CONTROL_CHARACTERS,
    MAX_CLOCK_SKEW_SECONDS,
    MAX_ID_LENGTH,
    MAX_MAGNITUDE,
    MAX_REPORTED_ROWS,
    RESERVED_IDS,
)
from rankwise.transfer.files.body import find_body
from rankwise.transfer.files.catalogue_layout import refuse_catalogue
from rankwise.transfer.files.checks import ID_ROLES, FileChecks
from rankwise.transfer.files.event_columns import EventReader, is_export, shows_events, with_event_columns
from rankwise.transfer.files.formats import open_table
from rankwise.transfer.files.ids import NESTED, in_each_case, markers_among
from rankwise.transfer.files.layout import Layout, find_layout
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.files.report import ReadAs, ReadReport, RowError, SpreadTally, mostly_bad
from rankwise.transfer.files.roles import EVENT_ROLES, Role, find_ratings_head
from rankwise.transfer.files.table import WIDTH, CellTable, Source, cell_text, peek, shape_fault
from rankwise.transfer.files.time_of_day import add_times
from rankwise.transfer.files.values import GAPS, NumberReader, TimestampReader
from rankwise.transfer.files.where import RowFilter

_FRAME_ROWS = 250_000


class Rule(NamedTuple):
    """A test that is true of a bad entry, the role at fault, and a reason that may name its columns."""

    test: pl.Expr
    role: Role | None
    reason: str


class RatingsFile:
    """An open file. Exhaust `frames()`, which may still refuse it, and then ask for the `report()`."""

    def __init__(
        self,
        table: CellTable,
        options: ReadOptions,
        *,
        events: bool,
        scale: tuple[float, float] | None,
        roles: Mapping[str | None, EventRole],
    ) -> None:
        first, blocks = peek(table)
        if not (options.user or options.user_column or options.layout):
            refuse_catalogue(first, table.names)
        self._table, self._options, self.size = table, options, table.size
        self._body = find_body(find_ratings_head(first, table.names, options), blocks, options)
        self._head = self._body.head
        exported = is_export(self._head)
        named = any(options.chosen_columns().get(role, "0") != "0" for role in (*EVENT_ROLES, "price"))
        if not events and (exported or named or shows_events(self._head, options)):
            events, scale = True, None  # the scale is that of the dataset's ratings
        if exported:
            options = options.model_copy(update={"literal_ids": True})
        self._layout = find_layout(self._head, options, events=events)
        if events:
            self._layout = with_event_columns(self._layout, self._head, options)
        self._events = EventReader(roles, is_export=exported) if events else None
        self._blank_weighs_one = events and not self._layout.wide
        self._missing_values = options.missing_values
        rating = self._layout.columns.get("rating")
        if options.user and rating is not None and self._head.names[rating] == "My Rating":
            self._missing_values = [*options.missing_values, "0"]  # Goodreads, for a book not rated
        self._rules = _rating_rules(events=events, scale=scale, literal_ids=bool(options.literal_ids))
        self._numbers = NumberReader(options.decimal, table.delimiter)
        self._prices = NumberReader(options.decimal, table.delimiter)
        self._timestamps = TimestampReader(options.date_order, past=True)
        self._values = SpreadTally()
        self._errors: list[RowError] = []
        self._broken: Counter[int] = Counter()
        self._examples: dict[int, RowError] = {}
        self._skipped = 0
        self._filter = RowFilter(options.where, self._head)
        self._checks = FileChecks(self._head, self._layout, options, self._events, self._filter.columns)

    @property
    def holds_events(self) -> bool:
        """Whether its rows are events, as the caller said or as its columns show."""
        return self._events is not None

    def frames(self) -> Iterator[pl.DataFrame]:
        """Good rows in file order: `user`, `item`, `rating` and `timestamp` (epoch microseconds or null).

        Events also have `type`, `session`, `id`, `price` and `refines` (see store/events.py), and a guest's
        no `user`.
        """
        columns = self._layout.columns
        for block in self._body.rows(columns["user" if "user" in columns else "item"]):
            rows = self._filter.keep(block, self._checks.spread_over_orders(block))
            self._checks.add_rows(rows)
            entries = _to_entries(rows, self._head.names, self._layout, spaced=self._table.delimiter == " ")
            entries = self._without_markers(entries)
            self._checks.add_entries(entries)
            if self._options.user:
                entries = entries.with_columns(user=pl.lit(self._options.user))
            for part in entries.iter_slices(_FRAME_ROWS):
                good = self._keep_good(self._keep_rated(part))
                if not good.is_empty():
                    self._values.add(good["rating"])
                    if self._events:
                        self._events.count(good)
                    yield good
        self._filter.refuse_if_none_kept()
        self._checks.refuse_doubt()
        if self._broken.total() > self._values.count:
            self._refuse_bad_rows()
        if not self._values.count:
            raise Invalid("no_usable_rows", 'Every rating is blank or a code for "not rated".')

    def report(self) -> ReadReport:
        """How the file was read, and what was wrong with its bad rows."""
        table, head = self._table, self._head
        labels = {role: head.label(at) for role, at in self._layout.columns.items()}
        read_as = ReadAs(
            format=table.format,
            encoding=table.encoding,
            delimiter=table.delimiter,
            sheet=table.sheet,
            header=any(head.names),
            layout="wide" if self._layout.wide else "long",
            **{f"{role}_column": labels.get(role) for role in get_args(Role)},
        )
        types, guests = (self._events.types(), self._events.guests) if self._events else ([], 0)
        spread = self._values.spread()
        skipped = self._skipped + self._filter.skipped
        unread = self._body.unread({*self._layout.columns.values(), *self._layout.items})
        return ReadReport(self._broken.total(), skipped, self._errors, read_as, spread, types, guests, unread)

    def _without_markers(self, entries: pl.DataFrame) -> pl.DataFrame:
        """Blank the ids that `missing_values` says are none."""
        markers = markers_among(self._options.missing_values)
        if not markers:
            return entries
        return entries.with_columns(pl.col(ID_ROLES).replace(dict.fromkeys(markers, "")))

    def _keep_rated(self, entries: pl.DataFrame) -> pl.DataFrame:
        if self._blank_weighs_one:
            entries = entries.with_columns(pl.col("rating").replace("", "1"))
        codes = pl.Series(self._missing_values, dtype=pl.String)
        numeric_codes = codes.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        is_code = pl.col("value").is_in(numeric_codes.implode()).fill_null(False)
        is_gap = _is_among("rating", [*GAPS, *codes])
        rated = entries.with_columns(value=self._numbers.read(entries["rating"], entries["line"])).filter(
            pl.col("fault").is_not_null() | ~(is_gap | is_code)
        )
        self._skipped += len(entries) - len(rated)
        return rated

    def _keep_good(self, entries: pl.DataFrame) -> pl.DataFrame:
        entries = entries.with_columns(pl.when(~_is_among("timestamp", list(GAPS))).then("timestamp"))
        entries = entries.with_columns(micros=self._timestamps.read(entries["timestamp"], entries["line"]))
        if "time" in self._layout.columns:
            entries = entries.with_columns(
                micros=add_times(entries["micros"], entries["time"], entries["line"]),
                timestamp=pl.col("timestamp") + " " + pl.col("time"),
            )
        if self._events:
            entries = self._with_prices(self._events.read(entries))
        entries = entries.with_columns(broken=first_broken(self._rules))
        bad = entries.drop_nulls("broken")
        self._broken.update(dict(bad["broken"].value_counts().iter_rows()))
        self._errors += map(
            self._error, bad.head(MAX_REPORTED_ROWS - len(self._errors)).iter_rows(named=True)
        )
        for entry in bad.unique("broken", keep="first").iter_rows(named=True):
            self._examples.setdefault(entry["broken"], self._error(entry))
        good = entries.filter(pl.col("broken").is_null())
        details = [*EVENT_ROLES, "refines", pl.col("unit_price").alias("price")] if self._events else []
        return good.select(
            "user", "item", pl.col("value").alias("rating"), pl.col("micros").alias("timestamp"), *details
        )

    def _with_prices(self, entries: pl.DataFrame) -> pl.DataFrame:
        """Make blank prices null, and read the others into `unit_price`."""
        if "price" not in self._layout.columns:
            return entries.with_columns(price=pl.lit(None, pl.String), unit_price=pl.lit(None, pl.Float64))
        entries = entries.with_columns(pl.when(~_is_among("price", list(GAPS))).then("price"))
        return entries.with_columns(unit_price=self._prices.read(entries["price"], entries["line"]))

    def _error(self, entry: dict[str, Any]) -> RowError:
        reason = self._rules[entry["broken"]].reason.format_map(entry)
        if self._layout.wide and not entry["fault"]:
            reason += f" (column {entry['item']!r:.60})"
        return RowError(entry["line"], reason)

    def _refuse_bad_rows(self) -> None:
        """Mostly bad rows point to a misread column, unless the caller named the column at fault."""
        commonest, _ = self._broken.most_common(1)[0]
        role, example, good = self._rules[commonest].role, self._examples[commonest], self._values.count
        option = f"{role}_column" if role else "delimiter"
        advice = f"Mend the {'rows' if role else 'header or the rows'}, or set `{option}` to the right one"
        if self._layout.wide and role in ("item", "rating"):
            advice = "Remove the columns that hold no ratings, and list any codes in `missing_values`"
        elif good and getattr(self._options, option):
            return
        elif role == "timestamp":
            advice += ", or to 0 to import without times"
        elif good:
            advice += ". Naming the one now in use stores the good rows"
        raise mostly_bad(good, self._broken.total(), example, advice)


def _is_among(column: str, words: list[str]) -> pl.Expr:
    return pl.col(column).is_in(in_each_case(words))


@contextmanager
def open_ratings(
    source: Source,
    options: ReadOptions,
    *,
    events: bool,
    scale: tuple[float, float] | None,
    roles: Mapping[str | None, EventRole] = DEFAULT_ROLES,
) -> Iterator[RatingsFile]:
    """Open a ratings file. Raises `Invalid` or `TooLarge` if it is unreadable, ambiguous or mostly bad."""
    with open_table(source, options) as table:
        yield RatingsFile(table, options, events=events, scale=scale, roles=roles)


def _to_entries(rows: pl.DataFrame, names: list[str], layout: Layout, *, spaced: bool) -> pl.DataFrame:
    """The text of one rating in each row: a column for each role, with `line` and `fault`."""
    columns = layout.columns
    texts = {role: cell_text(columns.get(role)) for role in get_args(Role)}
    if not layout.wide:
        fewest = (
            max(
                at for role, at in columns.items() if role not in ("timestamp", "time", "price", *EVENT_ROLES)
            )
            + 1
        )
        return rows.select("line", fault=shape_fault(rows, names, fewest), **texts)
    # With spaces between cells, nothing shows which cell of a short row was left out.
    fault = shape_fault(rows, names, len(names) if spaced else 0)
    return _unpivot(rows.select("line", "cells", fault=fault, **texts), names, layout)


def _unpivot(rows: pl.DataFrame, names: list[str], layout: Layout) -> pl.DataFrame:
    position, faulty = pl.col("position"), pl.col("fault").is_not_null()
    cells = rows.with_columns(position=pl.int_ranges(WIDTH)).explode("cells", "position")
    item = pl.lit(pl.Series(names)).gather(position.clip(upper_bound=len(names) - 1))
    return (
        cells.with_columns(item=item, rating="cells")
        .filter(pl.when(faulty).then(position == 0).otherwise(position.is_in(layout.items)))
        .drop("cells", "position")
    )


def _rating_rules(*, events: bool, scale: tuple[float, float] | None, literal_ids: bool) -> list[Rule]:
    """What makes an entry bad, once its text has been read into `value` and `micros`."""
    value, micros = pl.col("value"), pl.col("micros")
    rules = [
        Rule(pl.col("fault").is_not_null(), None, "{fault}"),
        *id_rules("user", literal=literal_ids),
        *id_rules("item", literal=literal_ids),
        Rule(
            value.is_null() | ~value.is_finite(), "rating", "the rating {rating!r:.60} is not a finite number"
        ),
        Rule(
            value.abs() > MAX_MAGNITUDE, "rating", f"the rating {{rating:.60}} is beyond ±{MAX_MAGNITUDE:g}"
        ),
    ]
    if events:
        rules.append(Rule(value <= 0, "rating", "the weight {rating:.60} is not positive"))
        rules += [rule for role in EVENT_ROLES for rule in id_rules(role, literal=literal_ids)]
        usable = pl.col("unit_price").is_between(0, MAX_MAGNITUDE).fill_null(False)
        reason = f"the price {{price!r:.60}} is not a number from 0 to {MAX_MAGNITUDE:g}"
        rules.append(Rule(pl.col("price").is_not_null() & ~usable, "price", reason))
    if scale:
        reason = f"the rating {{rating:.60}} is outside the scale {scale[0]:g} to {scale[1]:g}"
        rules.append(Rule(~value.is_between(*scale), "rating", reason))
    unread = pl.col("timestamp").is_not_null() & (
        micros.is_null() | (micros < timestamps.YEARS_1_TO_9999.start)
    )
    latest = timestamps.now() + MAX_CLOCK_SKEW_SECONDS * timestamps.SECOND
    return [
        *rules,
        Rule(unread, "timestamp", "the timestamp {timestamp!r:.60} is not a date or an epoch time"),
        Rule(micros > latest, "timestamp", "the timestamp {timestamp!r:.60} is in the future"),
    ]


def id_rules(role: Role, *, literal: bool) -> list[Rule]:
    """What makes a name bad: that of a user or an item, or an event's type, session or id."""
    text, noun = pl.col(role), {"type": "type", "id": "event id"}.get(role, f"{role} id")
    rules = [
        Rule(text == "", role, f"the {noun} is empty"),
        Rule(text.is_in(RESERVED_IDS), role, f"the {noun} may not be {{{role}!r}}"),
        Rule(
            text.str.len_chars() > MAX_ID_LENGTH, role, f"the {noun} is over {MAX_ID_LENGTH} characters long"
        ),
        Rule(
            text.str.contains(CONTROL_CHARACTERS),
            role,
            f"the {noun} {{{role}!r:.60}} has a control character",
        ),
    ]
    if not literal:
        rules.append(
            Rule(text.str.contains(NESTED), role, f"the {noun} {{{role}!r:.60}} is a list or an object")
        )
    return rules


def first_broken(rules: list[Rule]) -> pl.Expr:
    """The position of the first rule that an entry breaks, or null."""
    return pl.coalesce(pl.when(rule.test).then(position) for position, rule in enumerate(rules))
