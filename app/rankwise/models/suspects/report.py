"""The stored ranking, and its figures put into words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rankwise.models.suspects.campaigns import NO_CAMPAIGN
from rankwise.models.suspects.signs import Signs

Direction = Literal["push", "sink"]

# A sign is given as a reason when a script is about three times as likely as a person to show it.
NOTABLE_EVIDENCE = 1.1


@dataclass(frozen=True)
class Affected:
    """An item that a suspect seems to push or sink."""

    item: int
    direction: Direction
    raters: int
    """Users who gave the item a rating at this end of the scale."""
    suspicious_raters: int
    """About how many of them look scripted."""


@dataclass(frozen=True)
class Suspicion:
    """The case against one user."""

    score: float
    reasons: list[str]
    items: list[Affected]


@dataclass(frozen=True)
class Figure:
    """A measure of each suspect, beside the median of all users."""

    values: NDArray[np.float64]
    usual: float


@dataclass(frozen=True)
class Suspects:
    """The ranking, as a model stores it. Arrays have a row for each suspect, most suspicious first."""

    users: NDArray[np.int32]
    scores: NDArray[np.float64]
    signs: Signs
    counts: NDArray[np.int64]
    obscurity: Figure
    coherence: Figure
    agreement: Figure
    bias: Figure
    campaigns: NDArray[np.int32]
    """(suspects, MAX_AFFECTED), as are `raters` and `suspicious_raters`; padded with NO_CAMPAIGN."""
    raters: NDArray[np.int32]
    suspicious_raters: NDArray[np.int32]

    def describe(self, position: int) -> Suspicion:
        """One suspect's figures, put into words."""
        rows = (column[position].tolist() for column in (self.campaigns, self.raters, self.suspicious_raters))
        items = [
            Affected(campaign // 2, "push" if campaign % 2 else "sink", raters, suspicious)
            for campaign, raters, suspicious in zip(*rows, strict=True)
            if campaign != NO_CAMPAIGN
        ]
        reasons = [*map(_campaign_reason, items[:1]), *self._profile_reasons(position)]
        return Suspicion(float(self.scores[position]), reasons or ["Nothing stands out."], items)

    def _profile_reasons(self, position: int) -> Iterator[str]:
        if self.signs.blind_choice[position] > NOTABLE_EVIDENCE:
            yield (
                f"Rates obscure items: {self.obscurity.values[position]:.0%} of the ratings are of items "
                f"that few people rate, against {self.obscurity.usual:.0%} for the usual user."
            )
        if self.signs.no_taste[position] > NOTABLE_EVIDENCE:
            yield (
                f"The {self.counts[position]:,} items rated show no common taste: they go together "
                f"{self.coherence.values[position]:.1f} times as well as random picks, "
                f"against {self.coherence.usual:.1f} for the usual user."
            )
        if self.signs.blind_ratings[position] > NOTABLE_EVIDENCE:
            yield (
                "Ignores what others think: where an item's average is 1 higher, this user's rating "
                f"moves by {self.agreement.values[position]:+.1f}, "
                f"against {self.agreement.usual:+.1f} for the usual user."
            )
        if self.signs.no_bias[position] > NOTABLE_EVIDENCE:
            yield (
                f"Is neither kind nor harsh: overall the ratings are {self.bias.values[position]:.2g} off "
                f"the items' averages, against {self.bias.usual:.2g} for the usual user."
            )


def _campaign_reason(affected: Affected) -> str:
    end = "top" if affected.direction == "push" else "bottom"
    return (
        f"Is one of {affected.raters:,} users who gave the same item a {end} rating, "
        f"of whom about {affected.suspicious_raters:,} look scripted."
    )
