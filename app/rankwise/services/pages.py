"""A whole page: several lists for one user, in which no item comes twice."""

from functools import partial
from typing import Annotated, Any, Literal, NotRequired, cast

from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from rankwise.errors import naming
from rankwise.limits import MAX_PAGE_ROWS
from rankwise.schemas import Answer, Id, Schema
from rankwise.services import lists
from rankwise.services.call import Call
from rankwise.services.list_requests import Asked
from rankwise.services.list_schemas import (
    AgainOptions,
    ChartOptions,
    GuestRatings,
    KindOptions,
    ListOptions,
    PeriodOptions,
    as_sent,
)
from rankwise.services.lists import Plan
from rankwise.services.quick import is_small
from rankwise.serving.catalogue import ItemFilter
from rankwise.serving.context import Basis, Context
from rankwise.serving.recommend import ItemList, ListedItem
from rankwise.serving.sources import recent_likes

# Leaving out this many items of earlier rows is about as much work as listing one.
EXCLUDED_PER_WORK = 10


class RecommendationsRow(ListOptions):
    """The user's own list."""

    list: Literal["recommendations"]


class RelatedRow(KindOptions):
    """The items beside one that the request names."""

    list: Literal["related"]
    item: Id


class BecauseRow(KindOptions):
    """The items beside one that the user liked lately.

    The latest that they bought and kept, or rated at least `like_threshold`, is picked first. Then come those
    that they only viewed or put in their cart. A disliked or hidden item is never picked.
    """

    list: Literal["because"]


class TrendingRow(PeriodOptions):
    """The items most taken up lately."""

    list: Literal["trending"]


class PopularRow(ChartOptions):
    """The items with the most raters."""

    list: Literal["popular"]


class TopRatedRow(ChartOptions):
    """The items with the best mean rating."""

    list: Literal["top-rated"]


class AgainRow(AgainOptions):
    """The user's own items."""

    list: Literal["again"]


RouteRow = RecommendationsRow | RelatedRow | TrendingRow | PopularRow | TopRatedRow | AgainRow
"""The lists that have a route of their own too."""
Row = RouteRow | BecauseRow


class PageRequest(Schema):
    """Whom a page is for, and its rows."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"user": "E", "rows": [{"list": "recommendations", "limit": 1}, {"list": "because"}]}
            ]
        }
    )

    user: Id | None = None
    """Leave it out for a guest."""
    ratings: GuestRatings = Field(
        default_factory=list, description="A guest's ratings or a cart. Nothing is stored."
    )
    rows: list[Annotated[Row, Field(discriminator="list")]] = Field(
        min_length=1, max_length=MAX_PAGE_ROWS, description="An item goes to the first row that lists it."
    )


class PageRow(TypedDict):
    """One list of a page, as its own route would give it."""

    items: list[ListedItem]
    basis: Basis
    model_version: int | None
    next_cursor: str | None
    recommendation_id: NotRequired[str]
    """With a `scenario`: send it back with an event or a rating, to credit this row."""
    variant: NotRequired[str]
    source: NotRequired[str | None]
    """In a `because` row: the user's item that it is about. If there is none, the row is empty."""
    source_title: NotRequired[str | None]


class PageRows(Answer):
    """A page's rows, in the order asked."""

    # An answer's usual setting would describe a row's optional fields as required.
    __pydantic_config__ = ConfigDict(use_attribute_docstrings=True)

    rows: list[PageRow]


async def make_page(call: Call, dataset: str, body: PageRequest) -> PageRows:
    """Several lists for one user or a guest. Each leaves out the items of those before it."""
    context, plans = await _plan_rows(call, dataset, body)

    found: dict[int, ItemList] = {}
    listed: list[str] = []
    for number, plan in enumerate(plans):
        if plan is None:
            continue
        if listed:
            plan.asked.query.only = [*plan.asked.query.only, ItemFilter(exclude=listed.copy())]
            plan.asked.work += len(listed) // EXCLUDED_PER_WORK
        with naming(f"body.rows[{number}]"):
            found[number] = await lists.make(call, plan)
        listed += [entry["item"] for entry in found[number].items]

    # Only now, since a page that is refused shows nothing.
    rows = []
    empty = ItemList([], "popular", context.model_version, None)
    for number, plan in enumerate(plans):
        row = _as_row(lists.show(call, plan, found[number]) if plan else empty)
        if isinstance(body.rows[number], BecauseRow):
            row["source"], row["source_title"] = _source_of(plan)
        rows.append(row)
    return PageRows(rows)


async def _plan_rows(call: Call, dataset: str, body: PageRequest) -> tuple[Context, list[Plan | None]]:
    """The page's context, and each row's plan. A `because` row with no item to be about has none."""
    user = body.user
    sent = as_sent(body.ratings)
    await call.dataset(dataset, user)
    requests: list[Asked[Any]] = []
    for number, row in enumerate(body.rows):
        with naming(f"body.rows[{number}]"):
            requests.append(await lists.ask(call, dataset, row, user, sent))

    with_removed = any(map(lists.reads_other_users, requests))
    context = await call.context(dataset, [user], sent, with_removed=with_removed)
    kinds = {row.list for row in body.rows}
    # What is in the cart has not been bought, so it cannot be bought again.
    stored = await call.context(dataset, [user]) if sent and "again" in kinds else context
    sources: list[str] = []
    if "because" in kinds:
        sources = await call.run(partial(_sources, context), quick=is_small(context, MAX_PAGE_ROWS))

    plans: list[Plan | None] = []
    for number, (row, asked) in enumerate(zip(body.rows, requests, strict=True)):
        with naming(f"body.rows[{number}]"):
            plans.append(_plan(stored if row.list == "again" else context, row, asked, sources))
    return context, plans


def _plan(context: Context, row: Row, asked: Asked[Any], sources: list[str]) -> Plan | None:
    """One row's plan. A `because` row uses up the first of the `sources`."""
    if asked.options.include_rated is None:
        asked.options = asked.options.model_copy(update={"include_rated": False})
    if isinstance(row, BecauseRow):
        return lists.plan_related(context, asked, sources.pop(0)) if sources else None
    return plan_row(context, row, asked)


def plan_row(context: Context, row: RouteRow, asked: Asked[Any]) -> Plan:
    """The plan that the row's own route would make."""
    match row:
        case RecommendationsRow():
            return lists.plan_personal(context, asked)
        case RelatedRow():
            return lists.plan_related(context, asked, row.item)
        case AgainRow():
            return lists.plan_again(context, asked, include_rated=row.include_rated)
        case TrendingRow():
            return lists.plan_trending(context, asked, row.days)
        case PopularRow():
            return lists.plan_popular(context, asked)
        case TopRatedRow():
            return lists.plan_top_rated(context, asked)


def _sources(context: Context) -> list[str]:
    keys = context.items.positions.keys[recent_likes(context, 0)[:MAX_PAGE_ROWS]]
    return [context.items.catalogue.names[key] for key in keys.tolist()]


def _source_of(plan: Plan | None) -> tuple[str | None, str | None]:
    """The name and the title of the item that a `because` row is about."""
    if plan is None:
        return None, None
    items = plan.context.items
    key = items.positions.keys[plan.asked.query.beside]
    return items.catalogue.names[key], items.catalogue.titles[key]


def _as_row(answer: ItemList) -> PageRow:
    return cast(PageRow, dict(vars(answer)))
