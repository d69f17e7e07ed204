"""Passes over arrays that are mapped from a file, without leaving them in the process's memory."""

import mmap
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

PIECE_BYTES = 4 * 2**20


def pieces(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """A contiguous array's values, flat, a few megabytes at a time."""
    flat, step = array.reshape(-1), PIECE_BYTES // array.itemsize
    for first in range(0, len(flat), step):
        yield (piece := flat[first : first + step])
        release(piece)


def release(array: NDArray[Any]) -> None:
    """Give back the pages of a contiguous array, if it is mapped. Reading it again brings them back."""
    owner: Any = array
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if isinstance(owner, mmap.mmap) and array.nbytes:
        offset = array.ctypes.data - np.frombuffer(owner, np.uint8).ctypes.data
        owner.madvise(
            mmap.MADV_DONTNEED, offset - offset % mmap.PAGESIZE, array.nbytes + offset % mmap.PAGESIZE
        )
