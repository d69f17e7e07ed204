"""Cursors carry their own state, so they work on any replica and across refits."""

import base64
import operator
import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid
from app.limits import MAX_BATCH
from app.serving.catalogue import NO_KEYS

_SHORT, _LONGEST = 200, 11 * MAX_BATCH
_DEFLATED = "z"


def after(*position: int) -> str:
    """For a list in a fixed order: where the page ended."""
    return _encode(position)


def position(cursor: str | None, size: int) -> list[int] | None:
    if cursor is None:
        return None
    numbers = _decode(cursor)
    if len(numbers) != size:
        raise _refusal()
    return [int(number) for number in numbers]


def having_shown(earlier: NDArray[np.int32], page: NDArray[np.int32]) -> str | None:
    """For a ranked list, whose order a refit may change: all that was shown, to a depth of MAX_BATCH."""
    keys = sorted(earlier.tolist() + page.tolist())
    return _encode(map(operator.sub, keys, [0, *keys])) if len(keys) < MAX_BATCH else None


def shown(cursor: str | None) -> NDArray[np.int32]:
    if cursor is None:
        return NO_KEYS
    keys = np.cumsum(_decode(cursor))
    if ((keys < 0) | (keys >= 2**31)).any():
        raise _refusal()
    return keys.astype(np.int32)


def _encode(numbers: Iterable[int]) -> str:
    text = ".".join(map(str, numbers))
    if len(text) <= _SHORT:
        return text
    return _DEFLATED + base64.urlsafe_b64encode(zlib.compress(text.encode())).decode().rstrip("=")


def _decode(cursor: str) -> NDArray[np.int64]:
    try:
        if cursor.startswith(_DEFLATED):
            inflater = zlib.decompressobj()
            cursor = inflater.decompress(base64.urlsafe_b64decode(cursor[1:] + "=="), _LONGEST).decode()
            if not inflater.eof:
                raise _refusal()
        return np.array([int(number) for number in cursor.split(".", MAX_BATCH)], np.int64)
    except (ValueError, OverflowError, zlib.error):
        raise _refusal() from None


def _refusal() -> Invalid:
    return Invalid("invalid_cursor", "Pass a `next_cursor` from this same route, unchanged.")
