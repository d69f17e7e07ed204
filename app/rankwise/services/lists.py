"""Lists of items: for a user, a guest or a group, beside an item, and the charts."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

from rankwise.errors import Forbidden
from rankwise.services import visitors
from rankwise.services.call import Call, Checked
from rankwise.services.list_requests import Asked, Options, ScenarioList, resolve
from rankwise.services.list_schemas import (
    AgainOptions,
    ChartOptions,
    KindOptions,
    ListOptions,
    ListRequest,
    PeriodOptions,
    RelatedOptions,
    SharedOptions,
    TrendingOptions,
    as_sent,
)
from rankwise.services.quick import QUICK_BOOSTS, is_small
from rankwise.serving.batches import Pending
from rankwise.serving.context import Context, SentRating
from rankwise.serving.recommend import ItemList, ListJob, pending_list
from rankwise.serving.scorers import Scorer, charts
from rankwise.serving.scorers.groups import for_group
from rankwise.serving.scorers.personal import PERSONAL
from rankwise.serving.scorers.related import related
from rankwise.serving.scorers.relevance import Again, relevance
from rankwise.store import keys, schema

RankedList = ScenarioList | ItemList


Chart = TypeVar("Chart", bound=ChartOptions)
Period = TypeVar("Period", bound=PeriodOptions)
Related = TypeVar("Related", bound=KindOptions)


class Plan(NamedTuple):
    """One list that is ready to be made, for its own route or as a row of a page."""

    context: Context
    asked: Asked[Any]
    scorer: Callable[[], Scorer]
    quick: bool
    """Whether the scorer is quick enough for the event loop."""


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
    asked = await ask(call, dataset, body, "\n".join(sorted(set(body.users))))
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
    scorer = partial(for_group, context, rank_by, body.strategy)
    return await _answer(call, Plan(context, asked, scorer, quick=False))


async def list_popular(call: Call, dataset: str, query: SharedOptions) -> RankedList:
    """The items with the most raters, whose number is the score."""
    asked = await ask(call, dataset, query, query.user)
    context = await call.context(dataset, [query.user])
    return await _answer(call, plan_popular(context, asked))


async def list_top_rated(call: Call, dataset: str, query: SharedOptions) -> RankedList:
    """The items with the best mean rating, shrunk so that a few votes cannot win."""
    asked = await ask(call, dataset, query, query.user)
    context = await call.context(dataset, [query.user])
    return await _answer(call, plan_top_rated(context, asked))


async def list_trending(call: Call, dataset: str, query: TrendingOptions) -> RankedList:
    """The items most taken up lately."""
    asked = await ask(call, dataset, query, query.user)
    context = await call.context(dataset, [query.user])
    return await _answer(call, plan_trending(context, asked, query.days))


async def list_related(call: Call, dataset: str, item: str, query: RelatedOptions) -> RankedList:
    """What to show on an item's page: items like it, items that go with it, or items that follow it."""
    asked = await ask(call, dataset, query, query.user)
    context = await call.context(dataset, [query.user])
    return await _answer(call, plan_related(context, asked, item))


async def list_again(call: Call, dataset: str, user: str, query: AgainOptions) -> RankedList:
    """A user's own items, by how likely they are to want each again now."""
    asked = await ask(call, dataset, query, user)
    context = await call.context(dataset, [user])
    return await _answer(call, plan_again(context, asked, include_rated=query.include_rated))


def plan_personal(context: Context, asked: Asked[ListOptions]) -> Plan:
    """The list of the context's one user, in the order of `rank_by`."""
    rank_by = asked.options.rank_by or "relevance"
    asked.query.include_rated = bool(asked.options.include_rated)
    asked.query.explain = asked.options.explain
    scorer = partial(PERSONAL[rank_by], context, 0)
    return Plan(context, asked, scorer, quick=rank_by in ("relevance", "trending"))


def plan_again(context: Context, asked: Asked[AgainOptions], *, include_rated: bool) -> Plan:
    """The user's own items. `include_rated` is the request's, since a scenario's could only empty the
    list."""
    asked.query.include_rated = include_rated
    asked.query.explain = asked.options.explain
    # With `keep`, the candidates that are not the user's own must be ranked too.
    scorer = partial(relevance if asked.query.keep else Again, context, 0)
    return Plan(context, asked, scorer, quick=True)


def plan_popular(context: Context, asked: Asked[Chart]) -> Plan:
    """The items with the most raters."""
    return _plan_shared(context, asked, partial(charts.popular, context), quick=True)


def plan_top_rated(context: Context, asked: Asked[Chart]) -> Plan:
    """The items with the best mean rating."""
    return _plan_shared(context, asked, partial(charts.top_rated, context), quick=True)


def plan_trending(context: Context, asked: Asked[Period], days_sent: float | None) -> Plan:
    """The items most taken up lately."""
    # Counting days takes a model, and a scenario must outlast the loss of one.
    days = asked.options.days if context.served else days_sent
    return _plan_shared(context, asked, partial(charts.trending, context, days), quick=not days)


def plan_related(context: Context, asked: Asked[Related], item: str) -> Plan:
    """The items beside one. Raises NotFound."""
    key = context.item_keys([item]).item()
    if key == keys.UNKNOWN:
        raise keys.never_seen(schema.items, item)
    position = context.items.positions.rows_by_key.item(key)
    asked.query.beside = position
    scorer = partial(related, context, position, asked.options.kind)
    return _plan_shared(context, asked, scorer, quick=context.items.has_similarity)


def _plan_shared(context: Context, asked: Asked[Chart], scorer: Callable[[], Scorer], *, quick: bool) -> Plan:
    asked.query.shared = True
    asked.query.include_rated = asked.options.include_rated is not False
    return Plan(context, asked, scorer, quick)


async def _personal_list(
    call: Call, dataset: str, user: str | None, sent: list[SentRating], given: ListOptions
) -> RankedList:
    asked = await ask(call, dataset, given, user, sent)
    context = await call.context(dataset, [user], sent, with_removed=reads_other_users(asked))
    return await _answer(call, plan_personal(context, asked))


async def ask(
    call: Call, dataset: str, options: Options, user: str | None, sent: Sequence[SentRating] = ()
) -> Asked[Options]:
    """What a request for one user or a guest asks for, if the caller may ask for it."""
    if call.visitor:
        visitors.check_request(call.visitor, [user], options.page_size, sent)
        options.refuse_private()
    asked = await resolve(call, dataset, options, user)
    if call.visitor and reads_other_users(asked):
        raise _key_required()
    return asked


def reads_other_users(asked: Asked[Options]) -> bool:
    """Whether a list is ranked by the user's neighbours."""
    options = asked.options
    return isinstance(options, ListOptions) and options.rank_by == "similar_users"


async def make(call: Call, plan: Plan) -> ItemList:
    """Run the pipeline. A `quick` scorer runs on the event loop, with the other lists that are
    waiting, if the request is small too."""
    context, asked, scorer, quick = plan
    query = asked.query

    def pending() -> Pending[ItemList]:
        asked.options.check(context.items.catalogue.attributes, has_source=query.beside is not None)
        if call.checks_only and asked.showing:
            raise Checked  # nobody will see this list, so it must not be logged as shown
        return pending_list(ListJob(context, range(len(context.user_keys)), scorer(), query))

    if quick and _is_light(context, asked):
        return await call.runtime.scoring.submit(pending())
    return await call.run(lambda: pending().make())


def show(call: Call, plan: Plan, found: ItemList) -> RankedList:
    """A list as it is answered. If it has a scenario, it is logged as shown."""
    showing = plan.asked.showing
    return showing.log(call, plan.context, found) if showing else found


async def _answer(call: Call, plan: Plan) -> RankedList:
    return show(call, plan, await make(call, plan))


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
