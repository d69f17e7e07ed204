"""Bounds the small caches that are plain dictionaries."""

from typing import Any


def drop_oldest(cache: dict[Any, Any], kept: int) -> None:
    """Keep only the entries added last. Another thread may be doing the same."""
    for oldest in list(cache)[:-kept]:
        cache.pop(oldest, None)
