"""The doubts about a file of ratings or events that only all of its rows can raise."""

import polars as pl

from rankwise.errors import Invalid
from rankwise.transfer.files.event_columns import EventReader
from rankwise.transfer.files.header import Head
from rankwise.transfer.files.ids import MissingIdCheck, NamesakeCheck, refuse_nested
from rankwise.transfer.files.layout import Layout
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.files.outcomes import OutcomeCheck
from rankwise.transfer.files.roles import Role
from rankwise.transfer.files.table import cell_text

ID_ROLES: tuple[Role, ...] = ("user", "item", "session", "id")


class FileChecks:
    """Is shown the rows block by block, and then refuses the file if its reading is in doubt."""

    def __init__(
        self, head: Head, layout: Layout, options: ReadOptions, events: EventReader | None, tested: set[int]
    ) -> None:
        """`tested` are the columns that the caller's `where` names."""
        self._head = head
        self._columns = layout.columns
        self._where = options.where
        read = {*layout.columns.values(), *layout.items}
        unread = [at for at in head.filled_columns() if at not in read]

        id_roles = [] if options.literal_ids else [role for role in ID_ROLES if role in layout.columns]
        for role in id_roles:
            refuse_nested(head, layout.columns[role], role)
        self._missing_ids = {role: MissingIdCheck() for role in id_roles}

        self._namesakes = None
        if "item" in layout.columns and not options.item_column:
            self._namesakes = NamesakeCheck(head, layout.columns["item"], unread)

        has_types = "type" in layout.columns or options.type_column is not None
        self._outcomes = OutcomeCheck(head, unread if events else [], has_types=has_types)
        self._of_orders = [at for at in self._outcomes.of_orders if at in tested]
        self._outcomes.ignore(tested)
        self._is_return = pl.lit(False)
        if events:
            kind = cell_text(layout.columns.get("type"))
            self._is_return = events.is_return(kind, cell_text(layout.columns.get("rating")))
        self._last_line: pl.DataFrame | None = None

    def spread_over_orders(self, rows: pl.DataFrame) -> dict[int, pl.Series]:
        """The statuses that `where` tests, by column. Shops write one only on an order's first line."""
        if not self._of_orders or "session" not in self._columns or rows.is_empty():
            return {}
        statuses = {str(at): cell_text(at).replace("", None) for at in self._of_orders}
        lines = rows.select(order=cell_text(self._columns["session"]), **statuses)
        if self._last_line is not None:
            lines = pl.concat([self._last_line, lines])
        own = pl.exclude("order")
        spread = own.forward_fill().over(pl.col("order").rle_id())
        lines = lines.with_columns(pl.when(pl.col("order") != "").then(spread).otherwise(own))
        self._last_line = lines.tail(1)
        return {at: lines[str(at)].tail(len(rows)).fill_null("") for at in self._of_orders}

    def add_rows(self, rows: pl.DataFrame) -> None:
        """Look at some more rows of cells."""
        self._outcomes.add(rows, self._is_return)
        if self._namesakes:
            self._namesakes.add(rows)

    def add_entries(self, entries: pl.DataFrame) -> None:
        """Look at some more entries, which have a column for each role."""
        for role, check in self._missing_ids.items():
            check.add(entries[role])

    def refuse_doubt(self) -> None:
        """Raise `Invalid`, with what settles the doubt, if there is any."""
        for role, check in self._missing_ids.items():
            if markers := check.doubtful():
                label = self._head.label(self._columns[role])
                codes = "&".join(f"missing_values={marker}" for marker in markers)
                raise Invalid(
                    "ambiguous_ids",
                    f"{markers[0]!r} among the ids of column {label!r} may mean that a row has no "
                    f"{role}. If so, add `{codes}`. If it is an id, set `literal_ids` to true.",
                )
        self._outcomes.refuse_doubt(self._where)
