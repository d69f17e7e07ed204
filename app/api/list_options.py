"""The options that lists of items share."""

from typing import Annotated

from pydantic import Field

from app.api.fields import Id, Ids, Paged
from app.dataset_settings import Number
from app.limits import MAX_BATCH, MAX_TAGS
from app.serving.filters import ItemFilter
from app.serving.histories import SentRating
from app.strict import Schema

Tags = Annotated[list[Id], Field(max_length=MAX_TAGS)]


class Filtered(Paged):
    tag: Tags = Field(default_factory=list, description="Only items with all of these tags.")
    without_tag: Tags = Field(default_factory=list, description="Only items with none of these tags.")
    exclude: Ids = Field(default_factory=list, description="Items to leave out.")
    candidates: Ids | None = Field(
        default=None, description="Only these items; all of them, unless `limit` is set."
    )

    @property
    def item_filter(self) -> ItemFilter:
        return ItemFilter(self.tag, self.without_tag, self.exclude, self.candidates)

    @property
    def page_size(self) -> int:
        return len(self.candidates) if self.candidates and self.limit is None else super().page_size


class GuestRating(Schema):
    item: Id = Field(examples=["Pizza"])
    rating: Number | None = None
    """Leave it out for an item in a cart, which counts as liked."""


GuestRatings = Annotated[list[GuestRating], Field(max_length=MAX_BATCH, fail_fast=True)]


def as_sent(ratings: list[GuestRating]) -> list[SentRating]:
    return [SentRating(guest.item, guest.rating) for guest in ratings]
