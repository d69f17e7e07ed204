"""Gives freed memory back to the system. glibc would keep hundreds of megabytes of it."""

import ctypes

_LIBC = ctypes.CDLL(None)


def trim() -> None:
    """Does nothing where the allocator is another."""
    if hasattr(_LIBC, "malloc_trim"):
        _LIBC.malloc_trim(0)
