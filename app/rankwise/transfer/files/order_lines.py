"""Makes a catalogue of a file that lists each item many times, such as an export of orders."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import orjson

Change = dict[str, Any]
"""In the form that `store.items.write` takes."""
_Tallies = defaultdict[tuple[str, str | None], Counter[bytes]]
_ZERO = re.compile(r"\D*0[^1-9]*")  # with any currency or decimal mark


def commonest(changes: Iterable[Change], price_keys: list[str]) -> Iterator[Change]:
    """One change for each item, with the commonest value of each field and of each key of its metadata.

    A blank is no value. Of values that are as common, the later wins. Lines with a price of 0 are mostly
    write-offs, with a remark for a title, so they count only for an item that has no others.
    """
    paid: dict[str, _Tallies] = {}
    free: dict[str, _Tallies] = {}
    for change in changes:
        metadata = change.get("metadata_patch", {})
        is_free = any(_ZERO.fullmatch(str(metadata.get(key))) for key in price_keys)
        votes = free if is_free else paid
        tallies = votes.setdefault(change["item"], defaultdict(Counter))
        for place, value in _values(change):
            if value not in (None, "", []):
                spelled = orjson.dumps(value)
                # Put back at the end, so that the order is that of the last vote.
                tallies[place][spelled] = tallies[place].pop(spelled, 0) + 1

    for item, tallies in (free | paid).items():
        winners: Change = {"item": item}
        for (field, key), tally in tallies.items():
            value = orjson.loads(max(reversed(tally), key=tally.__getitem__))
            if key is None:
                winners[field] = value
            else:
                winners.setdefault(field, {})[key] = value
        yield winners


def _values(change: Change) -> Iterator[tuple[tuple[str, str | None], Any]]:
    """Each value with its field, and its key if it is one of the metadata."""
    for field, value in change.items():
        if field == "metadata_patch":
            yield from (((field, key), member) for key, member in value.items())
        elif field != "item":
            yield (field, None), value
