"""What tells one event from another.

A user's event is stored under its timestamp and a 64-bit digest. The digest is the hash of the caller's id
or, without one, the XOR of the hashes of the item, type and session, so a retry lands on the same row. The
id that the service gives spells out both numbers. Hashes are of names and not keys, so an export keeps its
ids in any dataset. They are stored, and so must never change.
"""

import re
import struct
from collections.abc import Sequence
from hashlib import blake2b
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Field = Literal["item", "type", "session", "id"]

_PREFIX = "ev"
_SERVICE_ID = re.compile(_PREFIX + "[0-9a-f]{32}")
_NUMBERS = struct.Struct(">qq")


def hashes(field: Field, texts: Sequence[str | None]) -> NDArray[np.int64]:
    """The hash of each value of a field: 0 for None, and otherwise with low 32 bits that are not all 0."""
    if not any(texts):
        return np.zeros(len(texts), np.int64)
    person, known = field.encode(), dict.fromkeys(texts, 0)
    for text in known:
        if text is not None:
            known[text] = (
                int.from_bytes(blake2b(text.encode(), digest_size=8, person=person).digest(), signed=True) | 1
            )
    return np.fromiter(map(known.__getitem__, texts), np.int64, len(texts))


def service_id(timestamp: int, digest: int) -> str:
    """The id of an event that was sent without one."""
    return _PREFIX + _NUMBERS.pack(timestamp, digest).hex()


def parse(event_id: str) -> tuple[int, int] | None:
    """The timestamp and digest that a `service_id` spells, or None for any other id."""
    if not _SERVICE_ID.fullmatch(event_id):
        return None
    return _NUMBERS.unpack(bytes.fromhex(event_id.removeprefix(_PREFIX)))
