"""Which items a list may hold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.serving.catalogue import NO_KEYS, Catalogue


@dataclass(slots=True)
class ItemFilter:
    tags: Sequence[str] = ()
    without_tags: Sequence[str] = ()
    exclude: Sequence[str] = ()
    candidates: Sequence[str] | None = None

    @property
    def passes_all(self) -> bool:
        return not (self.tags or self.without_tags or self.exclude) and self.candidates is None

    def eligible(self, catalogue: Catalogue, *, include_hidden: bool = False) -> NDArray[np.bool_]:
        """By item key."""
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
