"""Opens a file as a table, by its content: an upload has no name to go by."""

import gzip
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, TextIO

import fastexcel
import polars as pl
from polars.datatypes import DataTypeClass

from rankwise.errors import Invalid, TooLarge
from rankwise.limits import MAX_FILE_BYTES
from rankwise.transfer.files.json_text import array_blocks, find_keys, json_blocks
from rankwise.transfer.files.options import CatalogueOptions, FileOptions
from rankwise.transfer.files.report import Format
from rankwise.transfer.files.table import CELLS_PER_BLOCK, CellTable, Source, as_rows
from rankwise.transfer.files.text import (
    are_quoted_whole,
    find_delimiter,
    open_text,
    read_blocks,
    read_characters,
    split_blocks,
    unquote_line,
)

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_XLS = b"\xd0\xcf\x11\xe0"
_MARKUP = r"(?i)\s*(<(!doctype|!--|\?xml|html|head|body|meta|style|div|table)|mime-version:)"
PARQUET_BLOCK_BYTES = 2**23
_MAX_EXPANSION = 100
_ANY_GZIP_MAY_HOLD = 2**26

_OPENING_CHARACTERS = 2**16
_JSON_ARRAY = r'\s*\[\s*(\{\s*["}]|\]\s*$)'
_JSON_LISTS = r'\s*\[[\s\[]*("|-?[\d.]+\s*(,|\]\s*\n))'
# Longer lists of floats are vectors, which would dwarf every other column.
_MAX_FLOATS_IN_METADATA = 32

# A sheet is read whole, so workbooks have a lower limit than the formats that stream.
MAX_WORKBOOK_BYTES = min(MAX_FILE_BYTES, 2**28)


@contextmanager
def open_table(source: Source, options: FileOptions) -> Iterator[CellTable]:
    """Open a file of any format as rows of cells."""
    catalogue = isinstance(options, CatalogueOptions)
    with ExitStack() as stack:
        file = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
        if _starts_with(file, _GZIP):
            file = _gunzip(file, stack.enter_context(TemporaryFile()))
        size = file.seek(0, os.SEEK_END)
        if size > MAX_FILE_BYTES:
            raise TooLarge("file_too_large", f"The file holds over {MAX_FILE_BYTES:,} bytes. Split it.")
        if _starts_with(file, _XLS):
            raise Invalid("unknown_format", "The file is an old or locked workbook. Save it as CSV or xlsx.")
        if _starts_with(file, _PARQUET):
            table = _read_parquet(file, catalogue=catalogue)
        elif _starts_with(file, _ZIP):
            table = _read_xlsx(file, options.sheet)
        else:
            text = open_text(file, options.encoding)
            stack.callback(text.detach)  # or it would close the caller's file
            table = _read_text(text, options.delimiter, catalogue=catalogue)
        yield replace(table, size=size)


def _starts_with(file: BinaryIO, magic: bytes) -> bool:
    file.seek(0)
    start = file.read(len(magic))
    file.seek(0)
    return start == magic


def _gunzip(packed: BinaryIO, unpacked: BinaryIO) -> BinaryIO:
    """Unpack until past the size limit, or until it has grown more than a table plausibly would."""
    try:
        with gzip.open(packed) as source:
            while unpacked.tell() <= MAX_FILE_BYTES and (chunk := source.read(2**20)):
                unpacked.write(chunk)
                if unpacked.tell() > max(_ANY_GZIP_MAY_HOLD, _MAX_EXPANSION * packed.tell()):
                    detail = (
                        f"The gzip file unpacks to over {_MAX_EXPANSION} times its size. Send it unpacked."
                    )
                    raise TooLarge("file_too_large", detail)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Invalid("damaged_file", "The gzip file is cut off or damaged. Send it again.") from error
    unpacked.flush()
    return unpacked


def _read_text(text: TextIO, delimiter: str | None, *, catalogue: bool) -> CellTable:
    start = read_characters(text, _OPENING_CHARACTERS).removeprefix("\ufeff")
    text.seek(0)
    opening = "\n".join(line for line in start.split("\n") if not line.startswith(("#", "//")))
    if re.match(_MARKUP, opening):
        raise Invalid("unknown_format", "The file is HTML or XML, whatever its name. Save it as CSV or xlsx.")
    if delimiter is None:
        if re.match(_JSON_ARRAY, opening):
            return _read_json(text, "json", catalogue=catalogue)
        _refuse_other_json(opening)
        if re.match(r'\s*\{\s*"', opening):
            return _read_json(text, "jsonl", catalogue=catalogue)
    return _read_delimited(text, delimiter)


def _refuse_other_json(opening: str) -> None:
    if re.match(_JSON_LISTS, opening):
        cause = "The file holds JSON lists of values, which name no columns"
    elif re.match(r'\s*\{[ \t\r]*\n\s*"', opening):
        cause = "The file has a JSON object that spans several lines, and may have the rows inside it"
    else:
        return
    raise Invalid(
        "unknown_format", f"{cause}. Send one object for each row: as a JSON array, or one on each line."
    )


def _read_json(text: TextIO, format: Format, *, catalogue: bool) -> CellTable:
    read_lines = array_blocks if format == "json" else read_blocks
    names = find_keys(read_lines(text))
    text.seek(0)
    rows = json_blocks(read_lines(text), names, catalogue=catalogue)
    return CellTable(format, rows, names, text.encoding.lower())


def _read_delimited(text: TextIO, delimiter: str | None) -> CellTable:
    blocks = read_blocks(text)
    first = next(blocks, [""])
    if are_quoted_whole(first):
        first = list(map(unquote_line, first))
        blocks = (list(map(unquote_line, lines)) for lines in blocks)
    delimiter = delimiter or find_delimiter(first)
    rows = split_blocks(chain([first], blocks), delimiter)
    return CellTable("csv", rows, encoding=text.encoding.lower(), delimiter=delimiter)


def _read_parquet(file: BinaryIO, *, catalogue: bool) -> CellTable:
    with _refusing_damage():
        return table_of_frame(pl.scan_parquet(file), catalogue=catalogue)


def table_of_frame(source: pl.LazyFrame, *, catalogue: bool) -> CellTable:
    """Typed columns as rows of cells: those of a Parquet file, or of a frame in memory."""
    schema = source.collect_schema()
    unreadable = tuple(
        at
        for at, (name, dtype) in enumerate(schema.items())
        if not (_has_text(dtype) or (catalogue and _is_catalogue_list(source, at, name, dtype)))
    )
    blocks = _parquet_blocks(source, schema, unreadable)
    if catalogue:
        typed = [
            at
            for at, dtype in enumerate(schema.dtypes())
            if dtype.is_numeric() or dtype.is_nested() or dtype == pl.Boolean
        ]
        blocks = (rows.with_columns(typed=pl.lit(typed, pl.List(pl.Int32))) for rows in blocks)
    return CellTable("parquet", blocks, names=schema.names(), unreadable=unreadable)


def _is_catalogue_list(source: pl.LazyFrame, at: int, name: str, dtype: pl.DataType) -> bool:
    """Whether a column holds an embedding, or lists that are short enough for metadata."""
    if not isinstance(dtype, pl.List | pl.Array) or not _has_text(dtype.inner):
        return False
    if name.casefold() in ("embedding", "embeddings"):
        return True
    if isinstance(dtype, pl.Array):
        return dtype.size <= _MAX_FLOATS_IN_METADATA
    longest = source.select(pl.nth(at).list.len().max()).collect(engine="streaming").item()
    return (longest or 0) <= _MAX_FLOATS_IN_METADATA


def _parquet_blocks(
    source: pl.LazyFrame, schema: pl.Schema, unreadable: tuple[int, ...]
) -> Iterator[pl.DataFrame]:
    """Blocks bounded in bytes: a small file may repeat one long text in every row."""
    types = {str(at): dtype for at, dtype in enumerate(schema.dtypes())}
    readable = {name: dtype for name, dtype in types.items() if int(name) not in unreadable}
    texts = [
        (
            _as_text(pl.col(name), dtype) if name in readable else pl.repeat(None, pl.len(), dtype=pl.String)
        ).alias(name)
        for name, dtype in types.items()
    ]
    row_bytes = pl.sum_horizontal(_text_bytes(pl.col(name), dtype) for name, dtype in readable.items())
    source = source.select(pl.nth(int(name)).alias(name) for name in readable)
    most_rows = max(1, CELLS_PER_BLOCK // max(1, len(schema)))
    start, length = 0, min(1000, most_rows)
    with _refusing_damage():
        while readable and (rows := source.slice(start, length).collect()).height:
            ends = rows.select(row_bytes.cum_sum()).to_series()
            for count in (ends // PARQUET_BLOCK_BYTES).unique_counts():
                yield as_rows(rows.head(count).select(texts), start + 1)
                rows, start = rows.slice(count), start + count
            length = max(1, min(most_rows, 8 * PARQUET_BLOCK_BYTES * len(ends) // ends[-1]))


def _text_bytes(column: pl.Expr, dtype: pl.DataType | DataTypeClass) -> pl.Expr:
    """About how long each value will be as text, found without copying it."""
    size = column.is_null().cast(pl.Int64)
    if isinstance(dtype, pl.Struct):
        size = pl.sum_horizontal(_text_bytes(column.struct[f.name], f.dtype) for f in dtype.fields)
    elif isinstance(dtype, pl.List):
        size = column.list.eval(_text_bytes(pl.element(), dtype.inner)).list.sum()
    elif isinstance(dtype, pl.Array):
        size += 8 * dtype.size
    elif isinstance(dtype, pl.Categorical | pl.Enum):
        size = column.cat.len_bytes()
    elif dtype == pl.String:
        size = column.str.len_bytes()
    return size.cast(pl.Int64).fill_null(0) + 8


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_float():  # pandas turns whole-number ids into floats when one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if dtype.is_nested():
        wrapped = pl.struct(column.alias("v")).struct.json_encode()
        return pl.when(column.is_not_null()).then(wrapped.str.strip_prefix('{"v":').str.strip_suffix("}"))
    return column.cast(pl.String)


def _has_text(dtype: pl.DataType | DataTypeClass) -> bool:
    if isinstance(dtype, pl.Struct):
        return all(_has_text(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List):  # Lists of floats would dwarf every other column.
        return _has_text(dtype.inner) and not dtype.inner.is_float()
    return not dtype.is_nested() and dtype not in (pl.Binary, pl.Duration)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise Invalid("damaged_file", "The Parquet file is cut off or damaged. Send it again.") from error


def _read_xlsx(file: BinaryIO, sheet: str | None) -> CellTable:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise TooLarge(
                    "file_too_large",
                    f"The workbook unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.",
                )
        file.seek(0)
        book = fastexcel.read_excel(file.read())
        sheet = _only_table(book) if sheet is None else _named(book.sheet_names, sheet)
        cells = _load(book, sheet).to_polars().select(pl.all().str.strip_chars())
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise Invalid(
            "damaged_file", "The file is a cut-off workbook, or a zip archive that must be unpacked first."
        ) from error
    size = max(1, CELLS_PER_BLOCK // max(1, cells.width))
    blocks = (as_rows(cells.slice(start, size), start + 1) for start in range(0, cells.height, size))
    return CellTable("xlsx", blocks, sheet=sheet)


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
