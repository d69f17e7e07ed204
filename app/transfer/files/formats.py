"""Opens a file as a table, by its content: an upload has no name to go by."""

import gzip
import json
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

from app.errors import Invalid, TooLarge
from app.limits import MAX_FILE_BYTES
from app.transfer.files.options import CatalogueOptions, FileOptions
from app.transfer.files.table import CELLS_PER_BLOCK, Source, Table, as_rows
from app.transfer.files.text import find_delimiter, open_text, read_blocks, split_blocks

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_XLS = b"\xd0\xcf\x11\xe0"
_MARKUP = r"(?i)\s*(<(!doctype|!--|\?xml|html|head|body|meta|style|div|table)|mime-version:)"
PARQUET_BLOCK_BYTES = 2**23
_MAX_EXPANSION = 100
_ANY_GZIP_MAY_HOLD = 2**26

_MAX_KEYS = 200
_VALUE = r':\s*(?:"(?:[^"\\]|\\.)*"|[-+.\deE]+)'
# Numbers keep their spelling, so that no id is rounded.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)

# A sheet is read whole, so workbooks have a lower limit than the formats that stream.
MAX_WORKBOOK_BYTES = min(MAX_FILE_BYTES, 2**28)


@contextmanager
def open_table(source: Source, options: FileOptions, *, note_absent: bool = False) -> Iterator[Table]:
    """Open a file of any format as rows of cells.

    With `note_absent`, rows of JSON Lines list in `absent` the columns whose keys they leave out.
    """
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
            table = _read_parquet(file, with_embeddings=isinstance(options, CatalogueOptions))
        elif _starts_with(file, _ZIP):
            table = _read_xlsx(file, options.sheet)
        else:
            text = open_text(file, options.encoding)
            stack.callback(text.detach)  # or it would close the caller's file
            table = _read_text(text, options.delimiter, note_absent=note_absent)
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


def _read_text(text: TextIO, delimiter: str | None, *, note_absent: bool) -> Table:
    blocks = read_blocks(text)
    first = next(blocks, [""])
    blocks = chain([first], blocks)
    opening = "".join(line for line in first[:100] if not line.startswith(("#", "//")))
    if re.match(_MARKUP, opening):
        raise Invalid("unknown_format", "The file is HTML or XML, whatever its name. Save it as CSV or xlsx.")
    if delimiter is None and re.match(r'\s*\[\s*[{\[]\s*"', opening):
        raise Invalid("unknown_format", "The file is a JSON array. Send JSON Lines: one object on each line.")
    if delimiter is None and re.match(r'\s*\{\s*"', opening):
        names = _json_keys(blocks)
        text.seek(0)
        rows = _json_blocks(read_blocks(text), names, note_absent=note_absent)
        return Table("jsonl", rows, names, text.encoding.lower())
    delimiter = delimiter or find_delimiter(first)
    return Table("csv", split_blocks(blocks, delimiter), encoding=text.encoding.lower(), delimiter=delimiter)


def _json_keys(blocks: Iterator[list[str]]) -> list[str]:
    """Every key in the file: an optional one, such as the timestamp, may first appear on any line."""
    keys: dict[str, None] = {}
    for lines in blocks:
        text = pl.Series(lines, dtype=pl.String)
        # Lines that differ only in their values have the same keys, so one of each shape is decoded.
        shapes = text.str.replace_all(_VALUE, ":")
        for line in text.filter(shapes.is_first_distinct()):
            keys |= dict.fromkeys(_decode(line) or ())
        if len(keys) > _MAX_KEYS:
            raise TooLarge("too_many_keys", f"The objects in the file use over {_MAX_KEYS} different keys.")
    return list(keys)


def _json_blocks(
    blocks: Iterator[list[str]], names: list[str], *, note_absent: bool
) -> Iterator[pl.DataFrame]:
    first_line = 1
    for lines in blocks:
        decoded = [_decode(line) for line in lines]
        records = [record or {} for record in decoded]
        columns = [[_json_cell(record.get(name)) for record in records] for name in names or [""]]
        broken = pl.Series([record is None for record in decoded])
        rows = as_rows(pl.DataFrame([pl.Series(column, dtype=pl.String) for column in columns]), first_line)
        if note_absent:
            absent = [[at for at, name in enumerate(names) if name not in record] for record in records]
            rows = rows.with_columns(absent=pl.Series(absent, dtype=pl.List(pl.Int16)))
        yield rows.with_columns(fault=pl.when(broken).then(pl.lit("the line is not one JSON object")))
        first_line += len(lines)


def _decode(line: str) -> dict[str, object] | None:
    try:
        record = _DECODER.decode(line.strip() or "{}")
        if "\\u" in line:  # An escape may spell half a character, which no frame can hold.
            json.dumps(record, ensure_ascii=False).encode()
        if not isinstance(record, dict):
            return None
        if "[" in line or line.count("{") > 1:  # Nested values are passed on as JSON, numbers and all.
            record |= {
                key: value for key, value in json.loads(line).items() if isinstance(value, dict | list)
            }
    except (ValueError, RecursionError):
        return None
    return record


def _json_cell(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _read_parquet(file: BinaryIO, *, with_embeddings: bool) -> Table:
    with _refusing_damage():
        source = pl.scan_parquet(file)
        schema = source.collect_schema()
    embeddings = [
        at
        for at, (name, dtype) in enumerate(schema.items())
        if with_embeddings
        and name.casefold() in ("embedding", "embeddings")
        and isinstance(dtype, pl.List | pl.Array)
    ]
    return Table("parquet", _parquet_blocks(source, schema, embeddings), names=schema.names())


def _parquet_blocks(source: pl.LazyFrame, schema: pl.Schema, embeddings: list[int]) -> Iterator[pl.DataFrame]:
    """Blocks bounded in bytes: a small file may repeat one long text in every row."""
    types = {str(at): dtype for at, dtype in enumerate(schema.dtypes())}
    readable = {name: dtype for name, dtype in types.items() if _has_text(dtype) or int(name) in embeddings}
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


def _read_xlsx(file: BinaryIO, sheet: str | None) -> Table:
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
