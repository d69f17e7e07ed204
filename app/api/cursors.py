"""Cursors carry their own state, so they work on any replica and across refits."""

import base64
import operator
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid
from app.limits import MAX_BATCH

_WIDTH = 8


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


def having_shown(*pages: NDArray[np.int32]) -> str | None:
    """For a ranked list, whose order a refit may change: all that was shown, to a depth of MAX_BATCH."""
    keys = sorted(key for page in pages for key in page.tolist())
    return _encode(list(map(operator.sub, keys, [0, *keys]))) if len(keys) < MAX_BATCH else None


def shown(cursor: str | None) -> NDArray[np.int32]:
    if cursor is None:
        return np.empty(0, np.int32)
    keys = np.cumsum(_decode(cursor))
    if ((keys < 0) | (keys >= 2**31)).any():
        raise _refusal()
    return keys.astype(np.int32)


def _encode(numbers: Sequence[int]) -> str:
    # Byte planes, since the high bytes are nearly all zero and then compress to nothing.
    planes = np.array(numbers, "<i8").view(np.uint8).reshape(-1, _WIDTH).T
    deflater = zlib.compressobj(wbits=9, memLevel=2)  # the default buffers take longer to clear than to use
    return (
        base64.urlsafe_b64encode(deflater.compress(planes.tobytes()) + deflater.flush()).decode().rstrip("=")
    )


def _decode(cursor: str) -> NDArray[np.int64]:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.urlsafe_b64decode(cursor + "=="), _WIDTH * MAX_BATCH)
        numbers = np.frombuffer(data, np.uint8).reshape(_WIDTH, -1).T.copy().view("<i8").ravel()
    except (ValueError, zlib.error):
        raise _refusal() from None
    if not inflater.eof:
        raise _refusal()
    return numbers


def _refusal() -> Invalid:
    return Invalid("invalid_cursor", "Pass a `next_cursor` from this same route, unchanged.")
