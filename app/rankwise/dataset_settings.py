"""The settings of one dataset."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from rankwise.event_types import DEFAULT_ROLES, EventRole, EventType
from rankwise.limits import MAX_EVENT_TYPES, MAX_FIT_EVERY_HOURS, MAX_RANK, MAX_RETAIN_DAYS
from rankwise.schemas import Number, Schema

Rank = Annotated[int, Field(strict=True, ge=1, le=MAX_RANK)]


class DatasetSettings(Schema):
    """The settings of one dataset. Fields left out keep their values; null returns an automatic setting to
    automatic."""

    model_config = ConfigDict(frozen=True, json_schema_extra={"examples": [{"scale": [1, 5]}]})

    feedback: Literal["ratings", "events"] = "ratings"
    """`events` are views, plays or purchases: positive weights that add up. If it is never set, the first
    rows decide."""
    scale: tuple[Number, Number] | None = None
    """The lowest and highest rating. Ratings outside are refused, and predictions are clipped to it."""
    like_threshold: Number | None = None
    """The rating from which an item counts as liked. By default, from the data."""
    method: Literal["auto", "bayesian", "classic"] = "auto"
    """How ratings are imputed. `auto` takes whichever does better on held-out ratings."""
    rank: Rank | None = None
    """The rank used to impute ratings. Automatic by default."""
    fill: Literal["user_mean", "item_mean"] | Number = "user_mean"
    """What the `classic` method puts in the gaps before it truncates."""
    max_rank: Rank | None = None
    """The number of singular vectors kept, capped by the size of the table. By default 128, or as many more
    as `target_precision` needs, within a budget."""
    neighbor_rank: Rank | None = None
    """The rank used for neighbours. By default, the smallest that reaches `target_precision`."""
    user_neighbor_rank: Rank | None = None
    """Overrides `neighbor_rank` for users."""
    item_neighbor_rank: Rank | None = None
    """Overrides `neighbor_rank` for items."""
    target_precision: float = Field(default=0.9, strict=True, gt=0, le=1)
    """The relative ranking precision that the automatic ranks must keep."""
    event_types: dict[EventType, EventRole] = Field(default={}, max_length=MAX_EVENT_TYPES)
    """The role of each type of event, beside or in place of the default ones."""
    retain_days: int | None = Field(default=None, strict=True, ge=1, le=MAX_RETAIN_DAYS)
    """Dated events older than this are deleted. By default, all are kept."""
    fit_every_hours: float | None = Field(default=None, strict=True, gt=0, le=MAX_FIT_EVERY_HOURS)
    """New rows and imports wait this long after the last fit. By default, a fit is due when enough has
    changed to be worth its cost."""
    catalogue_only: bool | None = Field(default=None, strict=True)
    """Keep items with no title, tags, metadata or embedding off every list. By default each fit decides, by
    how complete the catalogue is. A dataset's state shows what is in force."""

    @property
    def roles(self) -> dict[str | None, EventRole]:
        """The role of each type that has one. None stands for no type."""
        return DEFAULT_ROLES | self.event_types

    @property
    def names_feedback(self) -> bool:
        """Whether `feedback` was set, and is not just the default."""
        return "feedback" in self.model_fields_set

    def to_json(self) -> str:
        """The settings as they are stored, which keeps `names_feedback`."""
        return self.model_dump_json(exclude=None if self.names_feedback else {"feedback"})

    def fits_like(self, other: Self) -> bool:
        """Whether a fit learns the same under both settings."""
        unfollowed = {"retain_days", "fit_every_hours", "catalogue_only"}
        return self.model_dump(exclude=unfollowed) == other.model_dump(exclude=unfollowed)

    def fixed_rank(self, axis: Literal["users", "items"]) -> int | None:
        """The rank that is set for one axis's neighbours, if any is."""
        return (self.user_neighbor_rank if axis == "users" else self.item_neighbor_rank) or self.neighbor_rank

    @model_validator(mode="after")
    def _scale_ascends(self) -> Self:
        if self.scale and self.scale[0] >= self.scale[1]:
            raise ValueError("scale must be [low, high] with low below high")
        return self

    def changed_by(self, changes: Self) -> Self:
        """These settings, with the fields that `changes` names replaced."""
        return self.model_copy(update=changes.model_dump(exclude_unset=True))
