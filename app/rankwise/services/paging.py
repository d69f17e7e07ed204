"""Paging through rows in a fixed order. A cursor says where a page ended, so it works on any replica."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import Field

from rankwise.limits import MAX_BATCH
from rankwise.schemas import Schema
from rankwise.serving.cursors import invalid_cursor

Row = TypeVar("Row")

DEFAULT_LIMIT = 10


class Paged(Schema):
    """The options of every answer that comes in pages."""

    limit: int | None = Field(default=None, ge=1, le=MAX_BATCH, description="The default is 10.")
    cursor: str | None = Field(default=None, description="The `next_cursor` of the page before.")

    @property
    def page_size(self) -> int:
        """The most entries on a page."""
        return self.limit or DEFAULT_LIMIT

    def after(self, *start: int) -> Sequence[int]:
        """Where the page before ended, or `start` for the first page."""
        try:
            numbers = (
                start if self.cursor is None else [int(part) for part in self.cursor.split(".", len(start))]
            )
        except ValueError:
            raise invalid_cursor() from None
        if len(numbers) != len(start) or not all(-(2**63) <= number < 2**63 for number in numbers):
            raise invalid_cursor()
        return numbers

    def page(
        self, rows: Sequence[Row], position: Callable[[Row], Sequence[int]]
    ) -> tuple[Sequence[Row], str | None]:
        """A page and the next cursor, from `rows` that were read with a limit of `page_size` + 1."""
        page = rows[: self.page_size]
        return page, ".".join(map(str, position(page[-1]))) if len(rows) > len(page) else None
