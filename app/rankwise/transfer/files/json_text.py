"""Reads JSON Lines and JSON arrays: each object is a row, and each key a column."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

import polars as pl

from rankwise.errors import Invalid, TooLarge
from rankwise.transfer.files.table import as_rows
from rankwise.transfer.files.text import BLOCK_CHARACTERS, MAX_LINE_CHARACTERS, read_characters

_MAX_KEYS = 200
_VALUE = r':\s*(?:"(?:[^"\\]|\\.)*"|[-+.\deE]+)'
_AFTER_MEMBER = re.compile(r"\s*([,\]])")
_SPACE = re.compile(r"\s*")


class _Json(str):
    """A number, list or object kept as its JSON text, so that no id is rounded."""

    __slots__ = ()


_DECODER = json.JSONDecoder(parse_int=_Json, parse_float=_Json, parse_constant=str)
# Twice as fast, for a flat object whose numbers need not be told from its text.
_TEXT_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def array_blocks(text: TextIO) -> Iterator[list[str]]:
    """The members of a JSON array in blocks, each member as one line. The array is never held whole."""
    rest = read_characters(text, BLOCK_CHARACTERS).partition("[")[2]
    count = 0
    while True:
        members, rest, closed = _whole_members(rest)
        count += len(members)
        if members:
            yield members
        more = read_characters(text, BLOCK_CHARACTERS)
        if closed and not (rest + more).strip():
            return
        if closed or not more or len(rest) > MAX_LINE_CHARACTERS:
            raise Invalid(
                "damaged_file",
                f"The JSON array is cut off or malformed after {count:,} members, or the next is over "
                f"{MAX_LINE_CHARACTERS:,} characters long. Send one array of objects.",
            )
        rest += more


def _whole_members(text: str) -> tuple[list[str], str, bool]:
    """The members that are complete, the text after them, and whether the array has ended."""
    members: list[str] = []
    done = 0
    while True:
        space = _SPACE.match(text, done)
        start = space.end() if space else done
        if text.startswith("]", start):
            return members, text[start + 1 :], True
        try:
            _, end = _TEXT_DECODER.raw_decode(text, start)
        except (ValueError, RecursionError):
            return members, text[start:], False
        mark = _AFTER_MEMBER.match(text, end)
        if mark is None:
            return members, text[start:], False
        members.append(text[start:end].replace("\n", " "))
        done = mark.end() if mark[1] == "," else mark.start(1)


def find_keys(blocks: Iterator[list[str]]) -> list[str]:
    """Every key in the file: an optional one, such as the timestamp, may first appear on any line."""
    keys: dict[str, None] = {}
    for lines in blocks:
        text = pl.Series(lines, dtype=pl.String)
        # Lines that differ only in their values have the same keys, so one of each shape is decoded.
        shapes = text.str.replace_all(_VALUE, ":")
        for line in text.filter(shapes.is_first_distinct()):
            keys |= dict.fromkeys(_decode(line, typed=False) or ())
        if len(keys) > _MAX_KEYS:
            raise TooLarge("too_many_keys", f"The objects in the file use over {_MAX_KEYS} different keys.")
    return list(keys)


def json_blocks(blocks: Iterator[list[str]], names: list[str], *, catalogue: bool) -> Iterator[pl.DataFrame]:
    """Turn blocks of lines into the blocks of a `CellTable`."""
    first_line = 1
    for lines in blocks:
        decoded = [_decode(line, typed=catalogue) for line in lines]
        records = [record or {} for record in decoded]
        columns = [[cell_of(record.get(name)) for record in records] for name in names or [""]]
        broken = pl.Series([record is None for record in decoded])
        rows = as_rows(pl.DataFrame([pl.Series(column, dtype=pl.String) for column in columns]), first_line)
        if catalogue:
            absent = [[at for at, name in enumerate(names) if name not in record] for record in records]
            typed = [
                [at for at, name in enumerate(names) if _is_typed(record.get(name))] for record in records
            ]
            rows = rows.with_columns(
                absent=pl.Series(absent, dtype=pl.List(pl.Int16)),
                typed=pl.Series(typed, dtype=pl.List(pl.Int16)),
            )
        yield rows.with_columns(fault=pl.when(broken).then(pl.lit("the line is not one JSON object")))
        first_line += len(lines)


def parse_cell(cell: str, decoder: json.JSONDecoder = _DECODER) -> object:
    """The JSON in a cell, or None if it holds none. Numbers come as text."""
    try:
        value = decoder.decode(cell)
        if "\\u" in cell:  # An escape may spell half a character, which no frame can hold.
            json.dumps(value, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value


def cell_of(value: object) -> str | None:
    """A parsed value as the text of a cell. Flags, lists and objects are written as JSON."""
    return value if value is None or isinstance(value, str) else _encode(value)


def _encode(value: object) -> str:
    """As `json.dumps`, but numbers keep their spelling."""
    if isinstance(value, _Json):
        return value
    if isinstance(value, str):
        return json.encoder.encode_basestring(value)
    if isinstance(value, list):
        return "[" + ", ".join(map(_encode, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_encode(key)}: {_encode(member)}" for key, member in value.items()) + "}"
    return json.dumps(value)


def _is_typed(value: object) -> bool:
    return isinstance(value, _Json | bool)


def _decode(line: str, *, typed: bool) -> dict[str, object] | None:
    flat = "[" not in line and line.count("{") <= 1
    record = parse_cell(line.strip() or "{}", _TEXT_DECODER if flat and not typed else _DECODER)
    if not isinstance(record, dict):
        return None
    if flat:
        return record
    try:
        return {
            key: _Json(_encode(value)) if isinstance(value, list | dict) else value
            for key, value in record.items()
        }
    except RecursionError:
        return None
