"""The limits on an item's metadata."""

import orjson

from app.limits import MAX_METADATA_BYTES, MAX_METADATA_DEPTH

METADATA_RULE = (
    f"metadata may be up to {MAX_METADATA_BYTES:,} bytes of JSON, {MAX_METADATA_DEPTH} levels deep"
)


def metadata_fits(metadata: object) -> bool:
    return _within(metadata, MAX_METADATA_DEPTH) and len(orjson.dumps(metadata)) <= MAX_METADATA_BYTES


def _within(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    children = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_within(child, levels - 1) for child in children)
