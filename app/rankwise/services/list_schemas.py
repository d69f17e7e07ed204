"""What a request for each kind of list may say, in its query or its body."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from rankwise.errors import Forbidden
from rankwise.limits import MAX_BATCH, MAX_GROUP, MAX_GROUP_CELLS
from rankwise.schemas import Id, Number, Schema
from rankwise.services.list_options import ScenarioListOptions
from rankwise.serving.context import SentRating
from rankwise.serving.scorers.groups import Strategy
from rankwise.serving.scorers.personal import RankBy
from rankwise.serving.scorers.related import Kind


class ListOptions(ScenarioListOptions):
    """The options of a personal list."""

    rank_by: RankBy | None = Field(
        default=None,
        description="The default is `relevance`; for a group, `rating`. "
        "`similar_users` goes by the 50 nearest users.",
    )
    include_rated: bool | None = Field(default=None, description="The default is false; for a group, true.")
    explain: bool = Field(default=False, description="Name the user's own items that contributed most.")


class ChartOptions(ScenarioListOptions):
    """The options of a list that is scored alike for everyone, apart from who will see it."""

    include_rated: bool | None = Field(
        default=None,
        description="False leaves out what the user has taken. The default is true; on a page, false.",
    )


class PeriodOptions(ChartOptions):
    """The same for the trending list."""

    days: float | None = Field(
        default=None,
        gt=0,
        le=36_500,
        description="Count the users of exactly this many days, up to the dataset's newest timestamp.",
    )

    def refuse_private(self) -> None:
        """Also refuse part of a day, since two windows that nearly agree differ by a single order."""
        super().refuse_private()
        if self.days is not None and not self.days.is_integer():
            raise Forbidden("days_not_allowed", "A token may ask for a whole number of `days` only.")


class KindOptions(ChartOptions):
    """The same for a list beside an item."""

    kind: Kind = Field(
        default="similar",
        description="`similar`: a substitute. `together`: in the same basket. `next`: what follows.",
    )


class SharedOptions(ChartOptions):
    """The options of a list that is scored alike for everyone."""

    user: Id | None = Field(
        default=None,
        description="Who will see it. What they dislike is left out, and a scenario counts it as theirs.",
    )


class TrendingOptions(SharedOptions, PeriodOptions):
    """The options of the trending list."""


class RelatedOptions(SharedOptions, KindOptions):
    """The options of a list beside an item."""


class AgainOptions(ScenarioListOptions):
    """The options of a list of a user's own items."""

    include_rated: bool = Field(
        default=True, description="False leaves out what the user has taken: all of it."
    )
    explain: bool = Field(default=False, description="Name the user's own items that contributed most.")


class GuestRating(Schema):
    """A rating that is used for one request, and not stored."""

    item: Id = Field(examples=["Pizza"])
    rating: Number | None = None
    """Leave it out for an item in a cart, which counts as liked."""


GuestRatings = Annotated[list[GuestRating], Field(max_length=MAX_BATCH, fail_fast=True)]


class ListRequest(ListOptions):
    """Whom a list is for, with its options."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"users": ["A", "B", "C", "D", "E"], "candidates": ["Korean", "Hamburger"]},
                {"ratings": [{"item": "Pizza", "rating": 9}]},
            ]
        }
    )

    user: Id | None = None
    """One user, for whom any `ratings` count as the newest."""
    users: list[Id] | None = Field(default=None, min_length=1, max_length=MAX_GROUP)
    """A group. With `ratings`, a guest joins it."""
    ratings: GuestRatings = Field(
        default_factory=list, description="A guest's ratings or a cart. Nothing is stored."
    )
    strategy: Strategy = "average"
    """How a group's scores combine: their mean, or the unhappiest member's."""

    @model_validator(mode="after")
    def _user_or_group(self) -> Self:
        if self.user and self.users:
            raise ValueError("send `user` or `users`, not both")
        if len(self.users or ()) * self.page_size > MAX_GROUP_CELLS:
            raise ValueError(f"members times `limit` may be up to {MAX_GROUP_CELLS:,}")
        return self


def as_sent(ratings: list[GuestRating]) -> list[SentRating]:
    """A request's ratings in the form that a context takes."""
    return [SentRating(guest.item, guest.rating) for guest in ratings]
