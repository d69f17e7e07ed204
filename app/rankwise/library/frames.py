"""Takes frames from pandas or Polars, and gives tables back in the same kind. Neither way needs pyarrow."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
import orjson
import polars as pl

from rankwise.errors import Invalid
from rankwise.transfer.files.formats import table_of_frame

Frame: TypeAlias = Any
"""A DataFrame of Polars or of pandas, which need not be installed."""
FrameKind = Literal["polars", "pandas"]


def kind_of(frame: Frame) -> FrameKind:
    """Which library a frame is from. Raises TypeError for anything else."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return "polars"
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        return "pandas"
    raise TypeError(f"Expected a DataFrame of Polars or pandas, not {type(frame).__name__}.")


def to_polars(frame: Frame) -> pl.DataFrame:
    """A frame's columns. The index of a pandas frame is not among them."""
    if kind_of(frame) == "polars":
        columns: pl.DataFrame = frame.lazy().collect()
        return columns
    names = [str(name) for name in frame.columns]
    for name in names:
        if names.count(name) > 1:
            raise Invalid("ambiguous_columns", f"The frame has several columns named {name!r}.")
    return pl.DataFrame([_series(str(name), column) for name, column in frame.items()])


def as_ids(values: Any, what: str) -> list[str]:
    """One id or several, as the text that `fit` made of them, so that 7, 7.0 and "7" are one id."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    column = values if isinstance(values, pl.Series) else _of_objects(what, list(values))
    blocks = table_of_frame(column.to_frame().lazy(), catalogue=False).blocks
    ids = [text for block in blocks for text in block["cells"].list.first().to_list()]
    if len(ids) < len(column):
        raise Invalid("invalid_request", f"{what}: an id is text or a number, not {column.dtype}.")
    if "" in ids:
        raise Invalid("bad_rows", f"In row {ids.index('') + 1}, counting from 1, the {what} id is empty.")
    return ids


def to_frame(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, type], kind: FrameKind) -> Frame:
    """Some `columns` of these rows, as a frame of the caller's kind."""
    return as_kind(table_of_rows(rows, columns), kind)


def table_of_rows(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, type]) -> pl.DataFrame:
    """Some `columns` of these rows, with the same types whether or not there are any rows."""
    return pl.DataFrame({name: [row[name] for row in rows] for name in columns}, schema=dict(columns))


def as_kind(table: pl.DataFrame, kind: FrameKind) -> Frame:
    """A table as a frame of the caller's kind."""
    if kind == "polars":
        return table
    return sys.modules["pandas"].DataFrame({column.name: column.to_numpy() for column in table})


def _series(name: str, column: Any) -> pl.Series:
    """A column of pandas, in which NaN, NaT and NA all become null."""
    if column.dtype.kind == "M":
        return pl.Series(name, column.to_numpy("datetime64[us]", na_value=np.datetime64("NaT")))  # in UTC
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    return _of_objects(name, column.astype(object).where(column.notna(), None).tolist())


def _of_objects(name: str, values: list[Any]) -> pl.Series:
    """A column of Python's values. If they are of several types, each becomes its text, and none is lost."""
    types = set(map(type, values)) - {type(None)}
    if any(issubclass(each, np.generic | np.ndarray) for each in types):
        values = [value.tolist() if isinstance(value, np.generic | np.ndarray) else value for value in values]
        types = set(map(type, values)) - {type(None)}
    if len(types) <= 1 and types <= {str, int, float, bool, list}:
        return pl.Series(name, values, dtype=None if types else pl.String, strict=False)
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if isinstance(value, dict | list | bool):
        return orjson.dumps(value, default=str, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    if isinstance(value, float):
        return None if np.isnan(value) else str(value).removesuffix(".0")
    return None if value is None else str(value)
