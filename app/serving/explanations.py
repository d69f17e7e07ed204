"""Why an item was recommended: the user's own items, with their exact shares of its affinity."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.serving.appeal import Appeal
from app.serving.shelf import Shelf

REASONS_NAMED = 5
_TARGETS_PER_PASS = 100


@dataclass(frozen=True)
class Reason:
    item: str
    title: str | None
    share: float


class Explanation(NamedTuple):
    affinity: float
    because: list[Reason]
    remainder: float


def explain(shelf: Shelf, appeals: Sequence[Appeal], places: NDArray[np.int32]) -> list[Explanation]:
    """For a group, the members' mean. Hidden items are never named, and count toward the remainder."""
    catalogue = shelf.catalogue
    sources = np.unique(np.concatenate([appeal.sources for appeal in appeals]))
    source_keys = shelf.items.keys[sources]
    nameable = catalogue.available()[source_keys]
    affinities = np.mean([shelf.spread(appeal.affinity)[places] for appeal in appeals], axis=0, dtype=float)
    explanations = []
    for start in range(0, len(places), _TARGETS_PER_PASS):
        targets = places[start : start + _TARGETS_PER_PASS]
        shares = np.zeros((len(targets), len(sources)))
        for appeal in appeals:
            own = np.searchsorted(sources, appeal.sources)
            shares[:, own] += shelf.blend(targets, appeal.shares) / len(appeals)
        for parts, affinity in zip(shares * nameable, affinities[start:].tolist(), strict=False):
            largest = np.argsort(-parts, kind="stable")[:REASONS_NAMED]
            named = zip(source_keys[largest].tolist(), parts[largest].tolist(), strict=True)
            because = [
                Reason(catalogue.names[key], catalogue.titles[key], part) for key, part in named if part > 0
            ]
            explanations.append(Explanation(affinity, because, affinity - sum(r.share for r in because)))
    return explanations
