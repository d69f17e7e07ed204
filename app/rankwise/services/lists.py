"""Lists of items: for a user, a guest or a group, beside an item, and the charts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from rankwise.errors import Forbidden
from rankwise.limits import MAX_BATCH, MAX_GROUP, MAX_GROUP_CELLS
from rankwise.schemas import Id, Number, Schema
from rankwise.services import visitors
from rankwise.services.call import Call, Checked
from rankwise.services.list_options import ScenarioListOptions
from rankwise.services.list_requests import Asked, Options, ScenarioList, resolve
from rankwise.services.quick import QUICK_BOOSTS, is_small
from rankwise.serving.context import Context, SentRating
from rankwise.serving.recommend import ItemList, recommend
from rankwise.serving.scorers import Scorer, charts
from rankwise.serving.scorers.groups import Strategy, for_group
from rankwise.serving.scorers.personal import PERSONAL, RankBy
from rankwise.serving.scorers.related import Kind, related
from rankwise.serving.scorers.relevance import Again
from rankwise.store import keys, schema

RankedList = ScenarioList | ItemList


class ListOptions(ScenarioListOptions):
    """The options of a personal list."""

    rank_by: RankBy | None = Field(
        default=None, description="The default is `relevance`; for a group, `rating`."
    )
    include_rated: bool | None = Field(default=None, description="The default is false; for a group, true.")
    explain: bool = Field(default=False, description="Name the user's own items that contributed most.")


class SharedOptions(ScenarioListOptions):
    """The options of a list that is scored alike for everyone."""

    user: Id | None = Field(
        default=None, description="Who will see it, for a scenario's variant, rotation and statistics."
    )


class TrendingOptions(SharedOptions):
    """The options of the trending list."""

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


class RelatedOptions(SharedOptions):
    """The options of a list beside an item."""

    kind: Kind = Field(
        default="similar",
        description="`similar`: a substitute. `together`: in the same basket. `next`: what follows.",
    )


class AgainOptions(ScenarioListOptions):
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


async def recommend_to_user(call: Call, dataset: str, user: str, query: ListOptions) -> RankedList:
    """What to show a user next. One who is unknown gets well-liked popular items."""
    return await _personal_list(call, dataset, user, [], query)


async def recommend_to_anyone(call: Call, dataset: str, body: ListRequest) -> RankedList:
    """What to show a guest, a cart or a group."""
    sent = as_sent(body.ratings)
    if not body.users:
        return await _personal_list(call, dataset, body.user, sent, body)
    if call.visitor:
        raise _key_required()
    # To a scenario, a group is one user. No id holds a line break.
    asked = await _ask(call, dataset, body, "\n".join(sorted(set(body.users))))
    options = asked.options
    members = [*dict.fromkeys(body.users), *([None] if sent else [])]
    context = await call.context(
        dataset, members, sent, exact=True, with_removed=options.rank_by == "similar_users"
    )
    rank_by = options.rank_by or ("relevance" if context.events else "rating")
    asked.query.include_rated = options.include_rated is not False
    asked.query.explain = options.explain
    asked.query.strategy = body.strategy
    asked.query.members = members
    return await _answer(call, context, lambda: for_group(context, rank_by, body.strategy), asked)


async def list_popular(call: Call, dataset: str, query: SharedOptions) -> RankedList:
    """The items with the most raters, whose number is the score."""
    asked = await _ask(call, dataset, query, query.user)
    context = await call.context(dataset, [None])
    return await _answer(call, context, partial(charts.popular, context), asked, quick=True)


async def list_top_rated(call: Call, dataset: str, query: SharedOptions) -> RankedList:
    """The items with the best mean rating, shrunk so that a few votes cannot win."""
    asked = await _ask(call, dataset, query, query.user)
    context = await call.context(dataset, [None])
    return await _answer(call, context, partial(charts.top_rated, context), asked, quick=True)


async def list_trending(call: Call, dataset: str, query: TrendingOptions) -> RankedList:
    """The items most taken up lately."""
    asked = await _ask(call, dataset, query, query.user)
    context = await call.context(dataset, [None])
    # Counting days takes a model, and a scenario must outlast the loss of one.
    days = asked.options.days if context.served else query.days
    return await _answer(call, context, partial(charts.trending, context, days), asked, quick=not days)


async def list_related(call: Call, dataset: str, item: str, query: RelatedOptions) -> RankedList:
    """What to show on an item's page: items like it, items that go with it, or items that follow it."""
    asked = await _ask(call, dataset, query, query.user)
    context = await call.context(dataset, [None])
    key = context.item_keys([item]).item()
    if key == keys.UNKNOWN:
        raise keys.never_seen(schema.items, item)
    position = context.items.positions.rows_by_key.item(key)
    asked.query.beside = position
    scorer = partial(related, context, position, asked.options.kind)
    return await _answer(call, context, scorer, asked, quick=context.items.has_similarity)


async def list_again(call: Call, dataset: str, user: str, query: AgainOptions) -> RankedList:
    """A user's own items, by how likely they are to want each again now."""
    asked = await _ask(call, dataset, query, user)
    context = await call.context(dataset, [user])
    asked.query.include_rated = True
    asked.query.explain = asked.options.explain
    return await _answer(call, context, partial(Again, context, 0), asked, quick=True)


def as_sent(ratings: list[GuestRating]) -> list[SentRating]:
    """A request's ratings in the form that a context takes."""
    return [SentRating(guest.item, guest.rating) for guest in ratings]


async def _personal_list(
    call: Call, dataset: str, user: str | None, sent: list[SentRating], given: ListOptions
) -> RankedList:
    asked = await _ask(call, dataset, given, user, sent)
    rank_by = asked.options.rank_by or "relevance"
    if call.visitor and rank_by == "similar_users":
        raise _key_required()
    context = await call.context(dataset, [user], sent, with_removed=rank_by == "similar_users")
    asked.query.include_rated = bool(asked.options.include_rated)
    asked.query.explain = asked.options.explain
    scorer = partial(PERSONAL[rank_by], context, 0)
    return await _answer(call, context, scorer, asked, quick=rank_by == "relevance")


async def _ask(
    call: Call, dataset: str, options: Options, user: str | None, sent: Sequence[SentRating] = ()
) -> Asked[Options]:
    """What a request for one user or a guest asks for, if the caller may ask for it."""
    if call.visitor:
        visitors.check_request(call.visitor, [user], options.page_size, sent)
        options.refuse_private()
    return await resolve(call, dataset, options, user)


async def _answer(
    call: Call, context: Context, scorer: Callable[[], Scorer], asked: Asked[Options], *, quick: bool = False
) -> RankedList:
    """Run the pipeline. A `quick` scorer runs on the event loop, if the request is small too."""
    query = asked.query

    def answer() -> ItemList:
        asked.options.check(context.items.catalogue.attributes, has_source=query.beside is not None)
        if call.checks_only and asked.showing:
            raise Checked  # nobody will see this list, so it must not be logged as shown
        return recommend(context, range(len(context.user_keys)), scorer(), query)

    found = await call.run(answer, quick=quick and _is_light(context, asked))
    return asked.showing.log(call, context, found) if asked.showing else found


def _is_light(context: Context, asked: Asked[Options]) -> bool:
    """Whether a request's size and options leave it quick enough for the event loop."""
    query = asked.query
    if query.explain:
        return False
    if query.rules and (query.rules.diversity or len(query.rules.boosts) > QUICK_BOOSTS):
        return False
    return is_small(context, asked.work) and context.items.catalogue.attributes.are_ready(query.columns)


def _key_required() -> Forbidden:
    return Forbidden("key_required", "Groups and `similar_users` tell of other users, so they need a key.")
