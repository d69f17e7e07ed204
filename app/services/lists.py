"""Lists of items: for a user, a guest or a group, beside an item, and the charts."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from app.errors import Forbidden
from app.limits import MAX_BATCH, MAX_GROUP, MAX_GROUP_CELLS
from app.schemas import Id, Ids, Number, Schema, Tags
from app.services import visitors
from app.services.paging import DEFAULT_LIMIT, Paged
from app.services.runtime import Call, is_small
from app.serving import scorers
from app.serving.catalogue import ItemFilter
from app.serving.context import Context, SentRating
from app.serving.recommend import ItemList, ListQuery, recommend
from app.serving.related import Kind, related
from app.serving.scorers import RankBy, Scorer, Strategy
from app.store import keys, schema


class Filtered(Paged):
    """The options that every list of items takes."""

    tag: Tags = Field(default_factory=list, description="Only items with all of these tags.")
    without_tag: Tags = Field(default_factory=list, description="Only items with none of these tags.")
    exclude: Ids = Field(default_factory=list, description="Items to leave out.")
    candidates: Ids | None = Field(
        default=None, description="Only these items; all of them, unless `limit` is set."
    )

    @property
    def page_size(self) -> int:
        """The most items on a page."""
        return self.limit or len(self.candidates or ()) or DEFAULT_LIMIT

    @property
    def item_filter(self) -> ItemFilter | None:
        """None if every item that may be shown passes."""
        if self.tag or self.without_tag or self.exclude or self.candidates is not None:
            return ItemFilter(self.tag, self.without_tag, self.exclude, self.candidates)
        return None

    @property
    def work(self) -> int:
        """About how many items a request names, lists or has been shown."""
        return self.page_size + len(self.exclude) + len(self.candidates or ()) + len(self.cursor or "") // 4


class ListOptions(Filtered):
    """The options of a personal list."""

    rank_by: RankBy | None = Field(
        default=None, description="The default is `relevance`; for a group, `rating`."
    )
    include_rated: bool | None = Field(default=None, description="The default is false; for a group, true.")
    explain: bool = Field(default=False, description="Name the user's own items that contributed most.")


class TrendingOptions(Filtered):
    """The options of the trending list."""

    days: float | None = Field(
        default=None,
        gt=0,
        le=36_500,
        description="Count the users of exactly this many days, up to the dataset's newest timestamp.",
    )


class RelatedOptions(Filtered):
    """The options of a list beside an item."""

    kind: Kind = Field(
        default="similar",
        description="`similar`: a substitute. `together`: in the same basket. `next`: what follows.",
    )


class AgainOptions(Filtered):
    """The options of a list of a user's own items."""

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
    """One user, to whose ratings any `ratings` are added."""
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


async def recommend_to_user(call: Call, dataset: str, user: str, query: ListOptions) -> ItemList:
    """What to show a user next. One who is unknown gets well-liked popular items."""
    return await _personal_list(call, dataset, user, [], query)


async def recommend_to_anyone(call: Call, dataset: str, body: ListRequest) -> ItemList:
    """What to show a guest, a cart or a group."""
    sent = as_sent(body.ratings)
    if not body.users:
        return await _personal_list(call, dataset, body.user, sent, body)
    if call.visitor:
        raise _key_required()
    members = [*dict.fromkeys(body.users), *([None] if sent else [])]
    context = await call.context(
        dataset, members, sent, exact=True, with_removed=body.rank_by == "similar_users"
    )
    rank_by = body.rank_by or ("relevance" if context.dataset.events else "rating")
    include_rated = body.include_rated is not False
    query = ListQuery(
        body.page_size, body.cursor, body.item_filter, include_rated, body.explain, body.strategy, members
    )
    users = range(len(members))
    return await call.run(
        lambda: recommend(context, users, scorers.for_group(context, rank_by, body.strategy), query)
    )


async def list_popular(call: Call, dataset: str, query: Filtered) -> ItemList:
    """The items with the most raters, whose number is the score."""
    return await _chart(call, dataset, scorers.popular, query)


async def list_top_rated(call: Call, dataset: str, query: Filtered) -> ItemList:
    """The items with the best mean rating, shrunk so that a few votes cannot win."""
    return await _chart(call, dataset, scorers.top_rated, query)


async def list_trending(call: Call, dataset: str, query: TrendingOptions) -> ItemList:
    """The items most taken up lately, as of the last fit."""
    return await _chart(
        call, dataset, partial(scorers.trending, days=query.days), query, quick=not query.days
    )


async def list_related(call: Call, dataset: str, item: str, query: RelatedOptions) -> ItemList:
    """What to show on an item's page: items like it, items that go with it, or items that follow it."""
    if call.visitor:
        visitors.check_request(call.visitor, items=query.page_size)
    context = await call.context(dataset, [None])
    if (key := context.item_keys([item]).item()) == keys.UNKNOWN:
        raise keys.never_seen(schema.items, item)
    position = context.items.positions.rows_by_key.item(key)
    asked = ListQuery(query.page_size, query.cursor, query.item_filter, beside=position)
    return await call.run(lambda: recommend(context, [0], related(context, position, query.kind), asked))


async def list_again(call: Call, dataset: str, user: str, query: AgainOptions) -> ItemList:
    """A user's own items, by how likely they are to want each again now."""
    if call.visitor:
        visitors.check_request(call.visitor, [user], query.page_size)
    context = await call.context(dataset, [user])
    asked = ListQuery(
        query.page_size, query.cursor, query.item_filter, include_rated=True, explain=query.explain
    )
    quick = not query.explain and is_small(context, query.work)
    return await call.run(lambda: recommend(context, [0], scorers.Again(context, 0), asked), quick=quick)


def as_sent(ratings: list[GuestRating]) -> list[SentRating]:
    """A request's ratings in the form that a context takes."""
    return [SentRating(guest.item, guest.rating) for guest in ratings]


async def _personal_list(
    call: Call, dataset: str, user: str | None, sent: list[SentRating], options: ListOptions
) -> ItemList:
    rank_by = options.rank_by or "relevance"
    if call.visitor:
        if rank_by == "similar_users":
            raise _key_required()
        visitors.check_request(call.visitor, [user], options.page_size, sent)
    context = await call.context(dataset, [user], sent, with_removed=rank_by == "similar_users")
    query = ListQuery(
        options.page_size, options.cursor, options.item_filter, bool(options.include_rated), options.explain
    )
    quick = rank_by == "relevance" and not options.explain and is_small(context, options.work + len(sent))
    return await call.run(
        lambda: recommend(context, [0], scorers.PERSONAL[rank_by](context, 0), query), quick=quick
    )


async def _chart(
    call: Call, dataset: str, scorer: Callable[[Context], Scorer], options: Filtered, *, quick: bool = True
) -> ItemList:
    if call.visitor:
        visitors.check_request(call.visitor, items=options.page_size)
    context = await call.context(dataset)
    query = ListQuery(options.page_size, options.cursor, options.item_filter)
    return await call.run(
        lambda: recommend(context, [0], scorer(context), query),
        quick=quick and is_small(context, options.work),
    )


def _key_required() -> Forbidden:
    return Forbidden("key_required", "Groups and `similar_users` tell of other users, so they need a key.")
