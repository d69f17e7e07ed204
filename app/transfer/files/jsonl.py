"""JSON Lines as rows of cells, with a column for each key."""

import json
from collections.abc import Iterator

import polars as pl

from app.errors import TooLarge
from app.transfer.files.table import as_rows

_MAX_KEYS = 200
_VALUE = r':\s*(?:"(?:[^"\\]|\\.)*"|[-+.\deE]+)'
# Numbers keep their spelling, so that no id is rounded.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def find_keys(blocks: Iterator[list[str]]) -> list[str]:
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


def decode_blocks(
    blocks: Iterator[list[str]], names: list[str], *, note_absent: bool
) -> Iterator[pl.DataFrame]:
    first_line = 1
    for lines in blocks:
        decoded = [_decode(line) for line in lines]
        records = [record or {} for record in decoded]
        columns = [[_as_text(record.get(name)) for record in records] for name in names or [""]]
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


def _as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
