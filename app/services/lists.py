"""Lists of items: for a user, a guest or a group, beside an item, and the charts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from app.errors import Forbidden
from app.limits import MAX_BATCH, MAX_GROUP, MAX_GROUP_CELLS
from app.schemas import Id, Number, Schema
from app.services import visitors
from app.services.list_options import Listed, list_query
from app.services.runtime import Call, is_small
from app.serving import scorers
from app.serving.context import Context, SentRating
from app.serving.recommend import ItemList, ListQuery, recommend
from app.serving.related import Kind, related
from app.serving.scorers import RankBy, Scorer, Strategy
from app.store import keys, schema


class ListOptions(Listed):
    """The options of a personal list."""

    rank_by: RankBy | None = Field(
        default=None, description="The default is `relevance`; for a group, `rating`."
    )
    include_rated: bool | None = Field(default=None, description="The default is false; for a group, true.")
    explain: bool = Field(default=False, description="Name the user's own items that contributed most.")


class TrendingOptions(Listed):
    """The options of the trending list."""

    days: float | None = Field(
        default=None,
        gt=0,
        le=36_500,
        description="Count the users of exactly this many days, up to the dataset's newest timestamp.",
    )


class RelatedOptions(Listed):
    """The options of a list beside an item."""

    kind: Kind = Field(
        default="similar",
        description="`similar`: a substitute. `together`: in the same basket. `next`: what follows.",
    )


class AgainOptions(Listed):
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
    query = list_query(body)
    query.include_rated, query.explain = body.include_rated is not False, body.explain
    query.strategy, query.members = body.strategy, members
    return await _answer(
        call, context, lambda: scorers.for_group(context, rank_by, body.strategy), body, query
    )


async def list_popular(call: Call, dataset: str, query: Listed) -> ItemList:
    """The items with the most raters, whose number is the score."""
    context = await _context(call, dataset, query)
    return await _answer(
        call, context, partial(scorers.popular, context), query, list_query(query), quick=True
    )


async def list_top_rated(call: Call, dataset: str, query: Listed) -> ItemList:
    """The items with the best mean rating, shrunk so that a few votes cannot win."""
    context = await _context(call, dataset, query)
    return await _answer(
        call, context, partial(scorers.top_rated, context), query, list_query(query), quick=True
    )


async def list_trending(call: Call, dataset: str, query: TrendingOptions) -> ItemList:
    """The items most taken up lately, as of the last fit."""
    context = await _context(call, dataset, query)
    scorer = partial(scorers.trending, context, query.days)
    return await _answer(call, context, scorer, query, list_query(query), quick=not query.days)


async def list_related(call: Call, dataset: str, item: str, query: RelatedOptions) -> ItemList:
    """What to show on an item's page: items like it, items that go with it, or items that follow it."""
    context, asked = await _context(call, dataset, query), list_query(query)
    if (key := context.item_keys([item]).item()) == keys.UNKNOWN:
        raise keys.never_seen(schema.items, item)
    asked.beside = position = context.items.positions.rows_by_key.item(key)
    return await _answer(call, context, partial(related, context, position, query.kind), query, asked)


async def list_again(call: Call, dataset: str, user: str, query: AgainOptions) -> ItemList:
    """A user's own items, by how likely they are to want each again now."""
    context, asked = await _context(call, dataset, query, user), list_query(query)
    asked.include_rated, asked.explain = True, query.explain
    return await _answer(call, context, partial(scorers.Again, context, 0), query, asked, quick=True)


def as_sent(ratings: list[GuestRating]) -> list[SentRating]:
    """A request's ratings in the form that a context takes."""
    return [SentRating(guest.item, guest.rating) for guest in ratings]


async def _personal_list(
    call: Call, dataset: str, user: str | None, sent: list[SentRating], options: ListOptions
) -> ItemList:
    rank_by = options.rank_by or "relevance"
    if call.visitor and rank_by == "similar_users":
        raise _key_required()
    context = await _context(call, dataset, options, user, sent, with_removed=rank_by == "similar_users")
    query, scorer = list_query(options), partial(scorers.PERSONAL[rank_by], context, 0)
    query.include_rated, query.explain = bool(options.include_rated), options.explain
    return await _answer(call, context, scorer, options, query, quick=rank_by == "relevance")


async def _context(
    call: Call,
    dataset: str,
    options: Listed,
    user: str | None = None,
    sent: Sequence[SentRating] = (),
    *,
    with_removed: bool = False,
) -> Context:
    """The context of a list for one user or a guest, if the caller may ask for it."""
    if call.visitor:
        visitors.check_request(call.visitor, [user], options.page_size, sent)
        options.refuse_private()
    return await call.context(dataset, [user], sent, with_removed=with_removed)


async def _answer(
    call: Call,
    context: Context,
    scorer: Callable[[], Scorer],
    options: Listed,
    query: ListQuery,
    *,
    quick: bool = False,
) -> ItemList:
    """Run the pipeline. A `quick` scorer runs on the event loop, if the request is small too."""
    attributes = context.items.catalogue.attributes

    def answer() -> ItemList:
        options.check(attributes, has_source=query.beside is not None)
        return recommend(context, range(len(context.user_keys)), scorer(), query)

    if rules := query.rules:
        quick = quick and not rules.diversity and len(rules.boosts) <= 2
    quick = (
        quick
        and not query.explain
        and is_small(context, options.work)
        and attributes.are_ready(query.columns)
    )
    return await call.run(answer, quick=quick)


def _key_required() -> Forbidden:
    return Forbidden("key_required", "Groups and `similar_users` tell of other users, so they need a key.")
