"""Parquet as rows of cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from polars.datatypes import DataTypeClass

from app.errors import Invalid
from app.transfer.files.table import CELLS_PER_BLOCK, Table, as_rows


def read_parquet(path: Path) -> Table:
    source = pl.scan_parquet(path, glob=False)
    with _refusing_damage():
        schema = source.collect_schema()
    return Table("parquet", _blocks(source, schema), names=schema.names())


def _blocks(source: pl.LazyFrame, schema: pl.Schema) -> Iterator[pl.DataFrame]:
    size = max(1, CELLS_PER_BLOCK // max(1, len(schema)))
    texts = [_as_text(pl.nth(at), dtype).alias(str(at)) for at, dtype in enumerate(schema.dtypes())]
    with _refusing_damage():
        for start in range(0, source.select(pl.len()).collect().item(), size):
            yield as_rows(source.slice(start, size).collect().select(texts), start + 1)


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_float():  # pandas turns whole-number ids into floats when one is missing.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if not _has_text(dtype):
        return pl.repeat(None, pl.len(), dtype=pl.String)
    if dtype.is_nested():
        wrapped = pl.struct(column.alias("v")).struct.json_encode()
        return pl.when(column.is_not_null()).then(wrapped.str.strip_prefix('{"v":').str.strip_suffix("}"))
    return column.cast(pl.String)


def _has_text(dtype: pl.DataType | DataTypeClass) -> bool:
    if isinstance(dtype, pl.Struct):
        return all(_has_text(field.dtype) for field in dtype.fields)
    if isinstance(dtype, pl.List):  # Lists of floats are embeddings, which would dwarf every other column.
        return _has_text(dtype.inner) and not dtype.inner.is_float()
    return not dtype.is_nested() and dtype not in (pl.Binary, pl.Duration)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise Invalid("damaged_file", "The Parquet file is cut off or damaged. Send it again.") from error
