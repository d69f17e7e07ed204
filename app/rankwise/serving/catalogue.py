"""A dataset's items in memory, by key, and which of them a list may hold."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from rankwise import timestamps
from rankwise.data.availability import EARLIEST, LATEST, may_be_shown, shown_period
from rankwise.data.entries import UNKNOWN
from rankwise.filters.conditions import Condition
from rankwise.models.lists.content.similarity import Content, term_rows
from rankwise.models.lists.content.sketches import NO_SKETCH
from rankwise.models.lists.content.terms import Vocabulary, metadata_terms
from rankwise.serving.attributes import Attributes
from rankwise.serving.title_search import Match, label, matches

NO_KEYS = np.empty(0, np.int32)


class ItemRow(NamedTuple):
    """One item, as a catalogue takes it in."""

    key: int
    name: str
    title: str | None
    tags: tuple[str, ...]
    shown_from: int
    shown_until: int
    sketch: bytes
    metadata: str | None
    """As JSON."""

    @classmethod
    def of(
        cls,
        key: int,
        name: str | None,
        fields: Mapping[str, Any],
        sketch: bytes,
    ) -> Self:
        """From an item's fields as they are stored, and the sketch of its embedding."""
        period = shown_period(fields["hidden"], fields["available_from"], fields["available_until"])
        tags = tuple(orjson.loads(fields["tags"])) if fields["tags"] else ()
        return cls(key, name or "", fields["title"], tags, *period, sketch, fields["metadata"])

    @property
    def is_described(self) -> bool:
        """Whether the item has a title, tags, metadata or an embedding."""
        return bool(self.title or self.tags) or self.metadata not in (None, "{}") or self.sketch != NO_SKETCH


def _first_ahead(times: NDArray[np.int64]) -> int:
    return int(times.min(where=times > timestamps.now(), initial=LATEST))


@dataclass
class Catalogue:
    """A dataset's items in memory. Lists are indexed by key."""

    revision: int = 0
    names: list[str] = field(default_factory=list)
    """An erased item's name is empty."""
    titles: list[str | None] = field(default_factory=list)
    tags: list[tuple[str, ...]] = field(default_factory=list)
    shown_until: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    shown_from: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))
    described: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))
    attributes: Attributes = field(default_factory=Attributes)
    key_of: dict[str, int] = field(default_factory=dict)
    tagged: dict[str, NDArray[np.int32]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    """What a search reads. Empty until the first one."""
    sketches: list[bytes] = field(default_factory=list)
    content: Content = field(default_factory=Content)
    _vocabulary: Vocabulary = field(default_factory=Vocabulary)

    def __len__(self) -> int:
        return len(self.names)

    def keys(self, names: Iterable[str]) -> NDArray[np.int32]:
        """The key of each name, or UNKNOWN."""
        return np.fromiter(map(self.key_of.get, names, repeat(UNKNOWN)), np.int32)

    def available(self) -> NDArray[np.bool_]:
        """Which items may be shown now: launched, and not hidden, expired or erased."""
        return may_be_shown(self.shown_from, self.shown_until, timestamps.now())

    def next_expiry(self) -> int:
        """Until when `available` stays as it is now."""
        return min(self.next_launch(), _first_ahead(self.shown_until))

    def next_launch(self) -> int:
        """The next time at which an item's `available_from` comes."""
        return _first_ahead(self.shown_from)

    def titles_shown(self, keys: NDArray[np.int32]) -> list[str | None]:
        """The title of each key, or None for an item that is unknown or may not be shown."""
        if not self.names:
            return [None] * len(keys)
        shown = may_be_shown(self.shown_from[keys], self.shown_until[keys], timestamps.now())
        titles = self.titles
        return [None if key == UNKNOWN else titles[key] for key in np.where(shown, keys, UNKNOWN).tolist()]

    def mask(self, keys: NDArray[np.int32]) -> NDArray[np.bool_]:
        """True at these keys. Unknown keys, and those newer than this catalogue, are passed over."""
        mask = np.zeros(len(self) + 1, bool)
        mask[np.minimum(keys, len(self))] = True
        return mask[:-1]

    def search(self, words: str, eligible: NDArray[np.bool_]) -> dict[int, Match]:
        """The eligible items that have this id, or whose title, or else id, holds every word. By key."""
        keys = np.flatnonzero(eligible).tolist()
        if label(words):
            if not (labels := self.labels):
                labels[:] = [
                    label(title or name) for title, name in zip(self.titles, self.names, strict=True)
                ]
            found = matches(words, labels, keys)
        else:  # Labels have no punctuation, and the search has nothing else.
            for marks in set(words.split()):
                keys = [key for key in keys if marks in (self.titles[key] or self.names[key])]
            found = dict.fromkeys(keys, Match.PARTS_OF_WORDS)
        if (named := self.key_of.get(words, self.key_of.get(words.strip()))) is not None and eligible[named]:
            found[named] = Match.ID
        return found

    def with_rows(self, rows: Sequence[ItemRow], revision: int) -> Self:
        """The catalogue at a later revision, given the items that have changed.

        A change of metadata that leaves `content` as it is, such as of a number in stock, is made in place.
        Any other makes a copy, and requests under way keep the old one.
        """
        if all(map(self._can_change_in_place, rows)):
            for row in rows:
                self.attributes.put(row.key, row.title, row.tags, row.metadata)
            self.revision = revision
            return self
        added = max(0, max((row.key + 1 for row in rows), default=0) - len(self))
        copy = type(self)(
            revision,
            self.names + [""] * added,
            self.titles + [None] * added,
            self.tags + [()] * added,
            np.append(self.shown_until, np.full(added, EARLIEST)),
            np.append(self.shown_from, np.full(added, EARLIEST)),
            np.append(self.described, np.zeros(added, bool)),
            self.attributes.grown(added),
            dict(self.key_of),
            dict(self.tagged),
            self.labels + [""] * added if self.labels else [],
            self.sketches + [NO_SKETCH] * added,
            self.content,
            self._vocabulary,
        )
        copy._apply(rows)
        copy.described[[row.key for row in rows]] = [row.is_described for row in rows]
        copy._update_content(sorted(row.key for row in rows))
        return copy

    def _update_content(self, keys: list[int]) -> None:
        """Find the terms of these items, and of no others."""
        vocabulary = self._vocabulary
        metadata = self.attributes.metadata
        terms = term_rows(vocabulary.terms(self.titles[key], self.tags[key], metadata(key)) for key in keys)
        sketches = b"".join(self.sketches[key] for key in keys)
        self.content = self.content.with_items(
            len(self), np.array(keys, np.int32), terms, vocabulary.kinds(), sketches
        )

    def _can_change_in_place(self, row: ItemRow) -> bool:
        """Whether a row differs only in metadata that is no part of the item's content."""
        key = row.key
        if key >= len(self) or row.is_described != self.described[key]:
            return False
        same_fields = row[1:-1] == (
            self.names[key],
            self.titles[key],
            self.tags[key],
            self.shown_from[key],
            self.shown_until[key],
            self.sketches[key],
        )
        metadata = orjson.loads(row.metadata or "{}")
        return same_fields and metadata_terms(metadata) == metadata_terms(self.attributes.metadata(key))

    def _apply(self, rows: Sequence[ItemRow]) -> None:
        gained: dict[str, list[int]] = defaultdict(list)
        lost: dict[str, list[int]] = defaultdict(list)
        for key, name, title, tags, since, until, own_sketch, metadata in rows:
            if self.key_of.get(self.names[key]) == key:
                del self.key_of[self.names[key]]
            if name:
                self.key_of[name] = key
            if tags != self.tags[key]:
                for tag in self.tags[key]:
                    lost[tag].append(key)
                for tag in tags:
                    gained[tag].append(key)
            self.names[key], self.titles[key], self.tags[key] = name, title, tags
            if self.labels:
                self.labels[key] = label(title or name)
            self.shown_from[key], self.shown_until[key], self.sketches[key] = since, until, own_sketch
            self.attributes.put(key, title, tags, metadata)
        for tag in gained.keys() | lost.keys():
            kept = np.setdiff1d(self.tagged.pop(tag, NO_KEYS), lost[tag], assume_unique=True)
            if len(keys := np.append(kept, gained[tag]).astype(np.int32)):
                self.tagged[tag] = keys


@dataclass(slots=True)
class ItemFilter:
    """Which items a list may hold."""

    tags: Sequence[str] = ()
    without_tags: Sequence[str] = ()
    exclude: Sequence[str] = ()
    candidates: Sequence[str] | None = None
    conditions: Sequence[Condition] = ()

    @property
    def names_items(self) -> bool:
        """Whether it goes by tags or by names."""
        return bool(self.tags or self.without_tags or self.exclude) or self.candidates is not None

    def passing(self, catalogue: Catalogue) -> NDArray[np.bool_]:
        """A mask, by item key, of those that the tags and names let pass, shown or not."""
        passing = np.ones(len(catalogue), bool)
        for tag in self.tags:
            passing &= catalogue.mask(catalogue.tagged.get(tag, NO_KEYS))
        for tag in self.without_tags:
            passing[catalogue.tagged.get(tag, NO_KEYS)] = False
        if self.exclude:
            passing &= ~catalogue.mask(catalogue.keys(self.exclude))
        if self.candidates is not None:
            passing &= catalogue.mask(catalogue.keys(self.candidates))
        return passing
