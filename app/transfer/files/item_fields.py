"""The fields of an item from their cells. Each function raises ValueError with the reason for a bad row."""

import re
from typing import Any

import orjson

from app.limits import CONTROL_CHARACTERS, MAX_ID_LENGTH, MAX_TAGS, MAX_TITLE_LENGTH, RESERVED_IDS
from app.metadata import METADATA_RULE, metadata_fits

# The first of these in a cell separates its tags, so that `Home, Garden|Sale` holds two.
_TAG_SEPARATORS = "|;,"
_NO_TAGS = "(no genres listed)"
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", ""), False
)


def read_title(cell: str) -> str:
    if len(cell) > MAX_TITLE_LENGTH or "\0" in cell:
        raise ValueError(f"the title is over {MAX_TITLE_LENGTH:,} characters long or has a NUL character")
    return cell


def read_tags(cells: list[str]) -> list[str]:
    tags = list(dict.fromkeys(tag for cell in cells for tag in _split_tags(cell)))
    if len(tags) > MAX_TAGS:
        raise ValueError(f"the item has over {MAX_TAGS} tags")
    for tag in tags:
        if tag in RESERVED_IDS or len(tag) > MAX_ID_LENGTH or re.search(CONTROL_CHARACTERS, tag):
            raise ValueError(
                f"the tag {tag!r:.60} is empty, . or .., over {MAX_ID_LENGTH} characters long, "
                "or has a control character"
            )
    return tags


def read_truth(cell: str, name: str) -> bool:
    if (truth := _TRUTHS.get(cell.casefold())) is None:
        raise ValueError(f"{name} is {cell!r:.60}, not true or false")
    return truth


def read_metadata(cell: str) -> dict[str, Any] | None:
    metadata = _json(cell)
    if cell not in ("", "null") and not isinstance(metadata, dict):
        raise ValueError(f"the metadata {cell!r:.60} is not a JSON object")
    return metadata if isinstance(metadata, dict) else None


def check_metadata(metadata: dict[str, Any]) -> None:
    if not metadata_fits(metadata):
        raise ValueError(METADATA_RULE)


def _split_tags(cell: str) -> list[str]:
    if cell.startswith("[") and isinstance(listed := _json(cell), list):
        if not all(type(tag) in (str, int) for tag in listed):
            raise ValueError(f"the tags {cell!r:.60} are not a list of text")
        return list(map(str, listed))
    if re.fullmatch(r"\[['\"].*['\"]\]", cell):  # a Python list, as pandas writes one
        return [single or double for single, double in re.findall(r"'([^']+)'|\"([^\"]+)\"", cell)]
    separator = next((mark for mark in _TAG_SEPARATORS if mark in cell), "|")
    return [tag for tag in map(str.strip, cell.split(separator)) if tag not in ("", _NO_TAGS)]


def _json(cell: str) -> object:
    try:
        return orjson.loads(cell)
    except orjson.JSONDecodeError:
        return None
