"""A dataset's items in memory, by key, and which of them a list may hold."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from app import timestamps
from app.store import items
from app.store.database import Connection
from app.store.datasets import Dataset
from app.store.keys import UNKNOWN

NO_KEYS = np.empty(0, np.int32)
_NEVER, _ALWAYS = -(2**63), 2**63 - 1


@dataclass(frozen=True)
class Catalogue:
    """A dataset's items in memory. Lists are indexed by key. Metadata stays in SQL, since no ranking needs
    it."""

    revision: int = 0
    names: list[str] = field(default_factory=list)
    """An erased item's name is empty."""
    titles: list[str | None] = field(default_factory=list)
    tags: list[tuple[str, ...]] = field(default_factory=list)
    shown_until: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    key_of: dict[str, int] = field(default_factory=dict)
    tagged: dict[str, NDArray[np.int32]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    """What a search reads. Empty until the first one."""

    def __len__(self) -> int:
        return len(self.names)

    def keys(self, names: Iterable[str]) -> NDArray[np.int32]:
        """The key of each name, or UNKNOWN."""
        return np.fromiter(map(self.key_of.get, names, repeat(UNKNOWN)), np.int32)

    def available(self) -> NDArray[np.bool_]:
        """Which items may be shown now: not hidden, expired or erased."""
        return self.shown_until > timestamps.now()

    def next_expiry(self) -> int:
        """Until when `available` stays as it is now."""
        return int(self.shown_until.min(where=self.available(), initial=_ALWAYS))

    def titles_shown(self, keys: NDArray[np.int32]) -> list[str | None]:
        """The title of each key, or None for an item that is unknown or may not be shown."""
        titles, until, now = self.titles, self.shown_until.data, timestamps.now()
        return [titles[key] if key != UNKNOWN and until[key] > now else None for key in keys.tolist()]

    def mask(self, keys: NDArray[np.int32]) -> NDArray[np.bool_]:
        """True at these keys. Unknown keys, and those newer than this catalogue, are passed over."""
        mask = np.zeros(len(self) + 1, bool)
        mask[np.minimum(keys, len(self))] = True
        return mask[:-1]

    def search(self, words: str, keys: list[int]) -> list[int]:
        """Those of `keys` whose title, or else id, holds every word, whatever the case or accents."""
        for word in set(_folded(words).split()):
            if not (labels := self.labels):
                labels[:] = [
                    _folded(title or name) for title, name in zip(self.titles, self.names, strict=True)
                ]
            keys = [key for key in keys if word in labels[key]]
        return keys

    def brought_up_to(self, connection: Connection, dataset: Dataset) -> Self:
        """A copy with the rows changed since this one was read; requests under way keep the old."""
        rows = items.changed_since(connection, dataset, self.revision)
        added = max(0, max((row[0] + 1 for row in rows), default=0) - len(self))
        copy = type(self)(
            dataset.catalogue_revision,
            self.names + [""] * added,
            self.titles + [None] * added,
            self.tags + [()] * added,
            np.append(self.shown_until, np.full(added, _NEVER)),
            dict(self.key_of),
            dict(self.tagged),
            self.labels + [""] * added if self.labels else [],
        )
        copy._apply(rows)
        return copy

    def _apply(self, rows: Sequence[Any]) -> None:
        gained: dict[str, list[int]] = defaultdict(list)
        lost: dict[str, list[int]] = defaultdict(list)
        for key, name, title, tags_json, hidden, until in rows:
            if self.key_of.get(self.names[key]) == key:
                del self.key_of[self.names[key]]
            if name:
                self.key_of[name] = key
            tags = tuple(orjson.loads(tags_json)) if tags_json else ()
            if tags != self.tags[key]:
                for tag in self.tags[key]:
                    lost[tag].append(key)
                for tag in tags:
                    gained[tag].append(key)
            self.names[key], self.titles[key], self.tags[key] = name or "", title, tags
            if self.labels:
                self.labels[key] = _folded(title or name or "")
            self.shown_until[key] = _NEVER if hidden else _ALWAYS if until is None else until
        for tag in gained.keys() | lost.keys():
            kept = np.setdiff1d(self.tagged.pop(tag, NO_KEYS), lost[tag], assume_unique=True)
            if len(keys := np.append(kept, gained[tag]).astype(np.int32)):
                self.tagged[tag] = keys


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


@dataclass(slots=True)
class ItemFilter:
    """Which items a list may hold."""

    tags: Sequence[str] = ()
    without_tags: Sequence[str] = ()
    exclude: Sequence[str] = ()
    candidates: Sequence[str] | None = None

    def eligible(self, catalogue: Catalogue, *, include_hidden: bool = False) -> NDArray[np.bool_]:
        """A mask, by item key, of those that pass."""
        eligible = (
            catalogue.mask(catalogue.keys(catalogue.key_of)) if include_hidden else catalogue.available()
        )
        for tag in self.tags:
            eligible &= catalogue.mask(catalogue.tagged.get(tag, NO_KEYS))
        for tag in self.without_tags:
            eligible[catalogue.tagged.get(tag, NO_KEYS)] = False
        if self.exclude:
            eligible &= ~catalogue.mask(catalogue.keys(self.exclude))
        if self.candidates is not None:
            eligible &= catalogue.mask(catalogue.keys(self.candidates))
        return eligible
