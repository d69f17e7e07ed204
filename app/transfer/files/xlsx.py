"""One sheet of an Excel workbook as rows of cells."""

import zipfile
from pathlib import Path

import fastexcel
import polars as pl

from app.errors import Invalid, TooLarge
from app.limits import MAX_FILE_BYTES
from app.transfer.files.table import CELLS_PER_BLOCK, Table, as_rows

# A sheet is read whole, so workbooks have a lower limit than the formats that stream.
MAX_WORKBOOK_BYTES = min(MAX_FILE_BYTES, 2**28)


def read_xlsx(path: Path, sheet: str | None) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise TooLarge(
                    "file_too_large",
                    f"The workbook unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.",
                )
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _only_table(book) if sheet is None else _named(book.sheet_names, sheet)
        cells = _load(book, sheet).to_polars().select(pl.all().str.strip_chars())
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise Invalid(
            "damaged_file", "The file is a cut-off workbook, or a zip archive that must be unpacked first."
        ) from error
    size = max(1, CELLS_PER_BLOCK // max(1, cells.width))
    blocks = (as_rows(cells.slice(start, size), start + 1) for start in range(0, cells.height, size))
    return Table("xlsx", blocks, sheet=sheet)


def _load(book: fastexcel.ExcelReader, name: str) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")


def _only_table(book: fastexcel.ExcelReader) -> str:
    sheets = (_load(book, name) for name in book.sheet_names)
    tables = [sheet.name for sheet in sheets if sheet.visible == "visible" and sheet.width > 1]
    if len(tables) > 1:
        raise Invalid("ambiguous_sheet", f"Several sheets hold a table: {tables}. Choose one with `sheet`.")
    return (tables or book.sheet_names)[0]


def _named(names: list[str], sheet: str) -> str:
    known = {str(position): name for position, name in enumerate(names, 1)} | {name: name for name in names}
    if sheet not in known:
        raise Invalid("unknown_sheet", f"There is no sheet {sheet!r}. Set `sheet` to one of {names}.")
    return known[sheet]
