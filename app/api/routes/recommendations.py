from dataclasses import dataclass, replace
from typing import Annotated, Self

from fastapi import Query
from pydantic import ConfigDict, Field, model_validator

from app.api import cursors, routing
from app.api.access import visitors
from app.api.access.callers import Caller
from app.api.context import Reader, Who
from app.api.fields import Id, PathId
from app.api.list_options import Filtered, GuestRatings, as_sent
from app.api.metrics import count_answers
from app.limits import MAX_GROUP, MAX_GROUP_CELLS
from app.serving.histories import Basis
from app.serving.ranking import ListedItem, ListQuery, rank
from app.serving.scoring import CHARTS, RankBy, Strategy
from app.serving.snapshot import Snapshot
from app.strict import Answer

router = routing.router("Recommendations")


class ListOptions(Filtered):
    rank_by: RankBy | None = Field(
        default=None, description="The default is `relevance`; for a group, `rating`."
    )
    include_rated: bool | None = Field(default=None, description="The default is false; for a group, true.")
    explain: bool = Field(default=False, description="Name the user's own items that contributed most.")


class ListRequest(ListOptions):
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
    def _one_audience(self) -> Self:
        if self.user and self.users:
            raise ValueError("send `user` or `users`, not both")
        if len(self.users or ()) * self.page_size > MAX_GROUP_CELLS:
            raise ValueError(f"members times `limit` may be up to {MAX_GROUP_CELLS:,}")
        return self


@dataclass
class ItemList(Answer):
    items: list[ListedItem]
    basis: Basis
    model_version: int | None
    next_cursor: str | None


@router.get("/users/{user}/recommendations")
def recommend_to_user(
    dataset: PathId, user: PathId, options: Annotated[ListOptions, Query()], reader: Reader, caller: Who
) -> ItemList:
    """What to show a user next. One who is unknown gets well-liked popular items."""
    with reader.open(dataset) as snapshot:
        return _page(snapshot, caller, options, _personal(options, ListQuery(users=[user])))


@router.post("/recommendations")
def recommend(dataset: PathId, body: ListRequest, reader: Reader, caller: Who) -> ItemList:
    """What to show a guest, a cart or a group."""
    with reader.open(dataset) as snapshot:
        query = ListQuery(users=[body.user], sent=as_sent(body.ratings))
        if body.users:
            members = [*dict.fromkeys(body.users), *([None] if body.ratings else [])]
            rank_by: RankBy = "relevance" if snapshot.dataset.settings.events else "rating"
            query = replace(query, users=members, strategy=body.strategy, rank_by=rank_by, include_rated=True)
        return _page(snapshot, caller, body, _personal(body, query))


@router.get("/popular")
def list_popular(
    dataset: PathId, options: Annotated[Filtered, Query()], reader: Reader, caller: Who
) -> ItemList:
    """The items with the most raters, whose number is the score."""
    with reader.open(dataset) as snapshot:
        return _page(snapshot, caller, options, ListQuery(rank_by="popular"))


@router.get("/top-rated")
def list_top_rated(
    dataset: PathId, options: Annotated[Filtered, Query()], reader: Reader, caller: Who
) -> ItemList:
    """The items with the best mean rating, shrunk so that a few votes cannot win."""
    with reader.open(dataset) as snapshot:
        return _page(snapshot, caller, options, ListQuery(rank_by="top_rated"))


def _personal(options: ListOptions, query: ListQuery) -> ListQuery:
    query.rank_by, query.explain = options.rank_by or query.rank_by, options.explain
    query.include_rated = query.include_rated if options.include_rated is None else options.include_rated
    return query


def _page(snapshot: Snapshot, caller: Caller, options: Filtered, query: ListQuery) -> ItemList:
    query.only, query.limit = options.item_filter, options.page_size
    query.shown = cursors.shown(options.cursor)
    visitors.restrict_list(caller, query)
    ranking = rank(visitors.seen_by(caller, snapshot), query)
    if query.rank_by not in CHARTS:
        count_answers([ranking.basis])
    return ItemList(
        items=ranking.items,
        basis=ranking.basis,
        model_version=snapshot.model_version,
        next_cursor=cursors.having_shown(query.shown, ranking.keys) if ranking.more else None,
    )
