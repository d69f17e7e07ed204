"""When an item may be shown: from its launch until it expires, unless it is hidden."""

from typing import overload

import numpy as np
from numpy.typing import NDArray

EARLIEST = -(2**63)
LATEST = 2**63 - 1


def shown_period(hidden: bool, available_from: int | None, available_until: int | None) -> tuple[int, int]:
    """The times from which, and until which, an item may be shown. A hidden item's period is empty."""
    start = EARLIEST if available_from is None else available_from
    if hidden:
        return start, EARLIEST
    return start, LATEST if available_until is None else available_until


@overload
def may_be_shown(start: int, end: int, now: int) -> bool: ...
@overload
def may_be_shown(start: NDArray[np.int64], end: NDArray[np.int64], now: int) -> NDArray[np.bool_]: ...
def may_be_shown(
    start: int | NDArray[np.int64], end: int | NDArray[np.int64], now: int
) -> bool | NDArray[np.bool_]:
    """Whether `now` is within the `shown_period` of one item, or of each of many."""
    return (start <= now) & (now < end)
