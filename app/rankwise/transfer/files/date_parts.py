"""Finds a date that is spread over three columns: the year, the month and the day."""

import re

from rankwise.transfer.files.columns import suits
from rankwise.transfer.files.header import Head
from rankwise.transfer.files.values import mostly

# The name and the cells of each part.
_PARTS = (
    ("year|yr|yyyy", r"(19|20)?\d\d"),
    ("month(name|num|number)?|mon?|mm", r"0?[1-9]|1[0-2]|[^\W\d]{3,}"),
    ("day(ofmonth)?|dd|date", r"0?[1-9]|[12]\d|3[01]"),
)
_YEAR_IN_NAME = re.compile("(?i)year|yr|yyyy")
_OTHERS_DATE = ".*(birth|dob|release|publi|signup|join|regist|expir).*"


def date_part_columns(head: Head) -> list[int]:
    """The three columns, in an order that spells a date. Empty unless the table has them all."""
    # A wide table may have thousands of columns, and few of them need a closer look.
    if not _YEAR_IN_NAME.search("\n".join(head.names)):
        return []
    found = []
    for name, cells in _PARTS:
        columns = [at for at in range(len(head.names)) if _holds_part(head, at, name, cells)]
        if not columns:
            return []
        found.append(columns[0])
    # A date is read with its year first only if that has four digits.
    has_short_year = mostly(lambda cell: len(cell.removesuffix(".0")) == 2, head.column(found[0]))
    return found[::-1] if has_short_year else found


def _holds_part(head: Head, at: int, name: str, cells: str) -> bool:
    if not suits(f".*({name})", head.names[at]) or suits(_OTHERS_DATE, head.names[at]):
        return False
    return mostly(lambda cell: bool(re.fullmatch(cells, cell.removesuffix(".0"))), head.column(at))
