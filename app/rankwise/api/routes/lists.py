"""Routes that give a list of items, or of the users for one."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api import metrics
from rankwise.api.access import ReadKey, ReadKeyOrAnyToken, ReadKeyOrOwnToken
from rankwise.api.fast_route import FastRoute
from rankwise.api.routing import DATASET
from rankwise.schemas import Id
from rankwise.services import lists, pages, prospects
from rankwise.services.list_schemas import (
    AgainOptions,
    ListOptions,
    ListRequest,
    RelatedOptions,
    SharedOptions,
    TrendingOptions,
)
from rankwise.services.lists import RankedList
from rankwise.services.pages import PageRequest, PageRows
from rankwise.services.paging import Paged
from rankwise.services.prospects import ProspectList

router = APIRouter(prefix=DATASET, tags=["Recommendations"], route_class=FastRoute)


@router.get("/users/{user}/recommendations")
async def recommend_to_user(
    call: ReadKeyOrOwnToken, dataset: Id, user: Id, query: Annotated[ListOptions, Query()]
) -> RankedList:
    """What to show a user next. One who is unknown gets well-liked popular items."""
    answer = await lists.recommend_to_user(call, dataset, user, query)
    metrics.count_list(answer)
    return answer


@router.post("/recommendations")
async def recommend(call: ReadKeyOrAnyToken, dataset: Id, body: ListRequest) -> RankedList:
    """What to show a guest, a cart or a group."""
    answer = await lists.recommend_to_anyone(call, dataset, body)
    metrics.count_list(answer)
    return answer


@router.post("/page")
async def make_page(call: ReadKeyOrAnyToken, dataset: Id, body: PageRequest) -> PageRows:
    """Several lists for one user or a guest, with no item in two of them."""
    answer = await pages.make_page(call, dataset, body)
    for asked, row in zip(body.rows, answer.rows, strict=True):
        if asked.list in ("recommendations", "again"):
            metrics.count_row(row)
    return answer


@router.get("/users/{user}/again")
async def list_again(
    call: ReadKeyOrOwnToken, dataset: Id, user: Id, query: Annotated[AgainOptions, Query()]
) -> RankedList:
    """A user's own items, by how likely they are to want each again now."""
    answer = await lists.list_again(call, dataset, user, query)
    metrics.count_list(answer)
    return answer


@router.get("/items/{item}/related")
async def list_related(
    call: ReadKeyOrAnyToken, dataset: Id, item: Id, query: Annotated[RelatedOptions, Query()]
) -> RankedList:
    """What to show on an item's page: items like it, items that go with it, or items that follow it."""
    return await lists.list_related(call, dataset, item, query)


@router.get("/trending")
async def list_trending(
    call: ReadKeyOrAnyToken, dataset: Id, query: Annotated[TrendingOptions, Query()]
) -> RankedList:
    """The items most taken up lately."""
    return await lists.list_trending(call, dataset, query)


@router.get("/popular")
async def list_popular(
    call: ReadKeyOrAnyToken, dataset: Id, query: Annotated[SharedOptions, Query()]
) -> RankedList:
    """The items with the most raters, whose number is the score."""
    return await lists.list_popular(call, dataset, query)


@router.get("/top-rated")
async def list_top_rated(
    call: ReadKeyOrAnyToken, dataset: Id, query: Annotated[SharedOptions, Query()]
) -> RankedList:
    """The items with the best mean rating, shrunk so that a few votes cannot win."""
    return await lists.list_top_rated(call, dataset, query)


@router.get("/items/{item}/users")
async def list_item_users(
    call: ReadKey, dataset: Id, item: Id, query: Annotated[Paged, Query()]
) -> ProspectList:
    """The users who are likeliest to take an item, of those who have not."""
    return await prospects.list_item_users(call, dataset, item, query)
