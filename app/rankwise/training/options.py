"""The settings that a fit follows."""

from dataclasses import dataclass, field

from rankwise.data.events import positive, ratings_of
from rankwise.data.interactions import InteractionLog, SameLog
from rankwise.data.scale import without_strays
from rankwise.models.popularity import default_like_threshold
from rankwise.training.imputation import ImputerOptions

USUAL_RANK = 128


@dataclass(frozen=True)
class FitOptions:
    """A dataset's settings, as far as they shape its model."""

    events: bool = False
    scale: tuple[float, float] | None = None
    like_threshold: float | None = None
    max_rank: int | None = None
    imputer: ImputerOptions = field(default_factory=ImputerOptions)
    target_precision: float = 0.9
    neighbor_rank: int = 0
    """The highest rank that the settings fix for neighbours."""

    @property
    def first_rank(self) -> int:
        """The rank that is kept whatever its precision, if the table is large enough."""
        return self.max_rank or max(USUAL_RANK, self.neighbor_rank)

    def usable(self, log: SameLog) -> SameLog:
        """What lists learn from: no return, dislike or stray. With a scale, no rating is a stray."""
        return positive(log if self.events or self.scale else without_strays(log))

    def feedback(self, usable: SameLog) -> SameLog:
        """What the rating and neighbour models learn from: in a dataset of ratings, none of the events."""
        return usable if self.events else ratings_of(usable)

    def threshold_for(self, feedback: InteractionLog) -> float | None:
        """The rating from which an item counts as liked. None for events, which all do."""
        if self.events or not feedback.size:
            return None
        if self.like_threshold is None:
            return default_like_threshold(feedback.matrix())
        return self.like_threshold
