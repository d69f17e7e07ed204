"""Writes and reads the cursors that lead from one page of a ranked list to the next."""

import base64
import operator
import zlib

import numpy as np

from rankwise.errors import Invalid
from rankwise.limits import MAX_BATCH

# A cursor longer than _SHORT_CURSOR is compressed, and then begins with _DEFLATED.
_SHORT_CURSOR = 200
_LONGEST_CURSOR = 11 * MAX_BATCH
_DEFLATED = "z"
# Unranked candidates may have no key, so a cursor ends with this mark and the number of them shown.
_UNRANKED = "~"


def cursor_after(shown: list[int]) -> str | None:
    """The cursor of a ranked list: all the keys shown so far, since a refit may change their order."""
    if len(shown) >= MAX_BATCH:
        return None
    keys = sorted(shown)
    text = ".".join(map(str, map(operator.sub, keys, [0, *keys])))
    if len(text) <= _SHORT_CURSOR:
        return text
    return _DEFLATED + base64.urlsafe_b64encode(zlib.compress(text.encode())).decode().rstrip("=")


def shown_keys(cursor: str | None) -> list[int]:
    """The keys that a ranked list's cursor holds."""
    if cursor is None:
        return []
    try:
        if cursor.startswith(_DEFLATED):
            inflater = zlib.decompressobj()
            text = inflater.decompress(base64.urlsafe_b64decode(cursor[1:] + "=="), _LONGEST_CURSOR)
            cursor = text.decode() if inflater.eof else ""
        keys = np.cumsum(np.array([int(number) for number in cursor.split(".", MAX_BATCH)], np.int64))
        if ((keys >= 0) & (keys < 2**31)).all():
            return list(keys.tolist())
    except (ValueError, OverflowError, zlib.error):
        pass
    raise invalid_cursor()


def cursor_after_unranked(shown: list[int], unranked_shown: int) -> str | None:
    """The cursor of a list with `keep` that has gone on to the candidates that cannot be ranked."""
    ranked = cursor_after(shown)
    return None if ranked is None else f"{ranked}{_UNRANKED}{unranked_shown}"


def split_cursor(cursor: str | None) -> tuple[str | None, int]:
    """The cursor of a list with `keep`, as that of its ranked items and the number of others shown."""
    if cursor is None or _UNRANKED not in cursor:
        return cursor, 0
    ranked, _, count = cursor.partition(_UNRANKED)
    if not (count.isdecimal() and len(count) <= len(str(MAX_BATCH))):
        raise invalid_cursor()
    return ranked or None, int(count)


def invalid_cursor() -> Invalid:
    """The refusal of a cursor that Rankwise did not give out."""
    return Invalid("invalid_cursor", "Pass a `next_cursor` from this same route, unchanged.")
