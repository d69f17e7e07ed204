"""What a change does to an item. Fields are as stored: tags and metadata as JSON, an embedding as bytes."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import orjson

from rankwise.errors import Invalid
from rankwise.limits import METADATA_RULE, metadata_fits

EMBEDDING_FLOAT = np.dtype("<f4")
NEW_ITEM: Mapping[str, Any] = MappingProxyType(
    {
        "title": None,
        "tags": None,
        "metadata": None,
        "hidden": False,
        "available_until": None,
        "available_from": None,
        "embedding": None,
        "delisted": False,
    }
)
"""The fields of an item that nothing has described."""


def changed_item(
    before: Mapping[str, Any], change: Mapping[str, Any], *, may_refuse: bool = False
) -> dict[str, Any]:
    """An item's fields after a change. Fields left out keep their values.

    The change's `metadata_patch` sets single keys of the metadata, and removes those that it gives as None.
    One that makes the metadata too large raises Invalid or, without `may_refuse`, replaces it.
    Its `relist` shows the item again if it was hidden for missing from a feed, and not by hand.
    """
    item = dict(before)
    if "hidden" in change:
        item["delisted"] = False
    elif change.get("relist") and item["delisted"]:
        item["hidden"] = False
        item["delisted"] = False
    item |= {name: _stored(name, change[name]) for name in NEW_ITEM if name in change}

    if patch := change.get("metadata_patch"):
        metadata = patched(item["metadata"], patch)
        if not metadata_fits(metadata):
            if may_refuse:
                raise too_much_metadata(change["item"])
            metadata = patched(None, patch)
        item["metadata"] = _stored("metadata", metadata or None)
    return item


def _stored(name: str, value: Any) -> Any:
    """Empty text is stored as none, since a file's blank cell cannot tell the two apart."""
    if value in ("", [], None):
        return None
    if name == "embedding":
        return np.array(value, EMBEDDING_FLOAT).tobytes()
    return orjson.dumps(value).decode() if isinstance(value, list | dict) else value


def patched(stored: str | None, patch: Mapping[str, Any]) -> dict[str, Any]:
    """Stored metadata with some keys set, and those given as None removed."""
    merged = orjson.loads(stored or "{}") | patch
    return {key: value for key, value in merged.items() if value is not None or key not in patch}


def too_much_metadata(item: str) -> Invalid:
    """The refusal of a patch that would make an item's metadata too large."""
    detail = f"With the keys that {item!r} already has, its metadata is too large: {METADATA_RULE}."
    return Invalid("metadata_too_large", f"{detail} Nothing was stored. Delete some keys first.")
