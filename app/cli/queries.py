"""The commands that ask a fitted dataset: `predict`, `recommend` and `neighbors`."""

import asyncio
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from app.cli.output import Figure, figure, print_json, print_table, say
from app.cli.parameters import AsJson, Candidates, Cursor, Dataset, Exclude, Limit, RankBy, Tag, WithoutTag
from app.errors import Invalid

REASONS_SHOWN = 2
MEMBERS_SHOWN = 6
_BASES = {
    "fold_in": "Based on ratings newer than the model.",
    "mean": "Not personal: these are the items' mean ratings.",
    "popular": "Not personal: these are well-liked popular items.",
}


def predict(
    dataset: Dataset,
    user: Annotated[str, Argument(metavar="USER")],
    items: Annotated[
        list[str] | None, Argument(metavar="ITEM", help="With none, those the user has not rated.")
    ] = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """Predict a user's ratings, with 80% intervals."""
    from app.cli.validation import checked_id, validated
    from app.cli.workspace import fitted
    from app.services.predictions import PredictionQuery, predict_for_user

    query = validated(PredictionQuery, item=items, limit=limit, cursor=cursor)
    with fitted(dataset) as call:
        answer = asyncio.run(predict_for_user(call, dataset, checked_id(user, "USER"), query))
    if as_json:
        print_json(answer)
        return
    print_table(
        ["Item", "Title", "Rating", "Low", "High", "Observed", "Basis"],
        (
            [
                row["item"],
                row["title"],
                *map(figure, (row["rating"], row["low"], row["high"], row["observed"])),
                row["basis"],
            ]
            for row in answer.predictions
        ),
    )
    if answer.next_cursor:
        say("There are more: raise --limit. For the best ones, use `rankwise recommend`.")


if TYPE_CHECKING:
    from app.serving.recommend import ItemList, ListedItem, MemberRating


def recommend(
    dataset: Dataset,
    users: Annotated[
        list[str] | None, Argument(metavar="USER", help="Several are a group; none is a guest.")
    ] = None,
    rated: Annotated[
        list[str] | None, Option(metavar="ITEM=RATING", help="A rating for this list alone. Repeatable.")
    ] = None,
    rank_by: RankBy = None,
    strategy: Annotated[
        str | None, Option(metavar="average|least_misery", help="How a group's scores combine.")
    ] = None,
    include_rated: Annotated[bool | None, Option(show_default="only for a group")] = None,
    explain: Annotated[bool, Option("--explain", help="Name the user's items that count most.")] = False,
    tag: Tag = None,
    without_tag: WithoutTag = None,
    exclude: Exclude = None,
    candidates: Candidates = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List the best items for a user, a group or a guest."""
    from app.cli.validation import validated
    from app.cli.workspace import fitted
    from app.services.lists import ListRequest, recommend_to_anyone

    body = validated(
        ListRequest,
        **({"user": users[0]} if users and len(users) == 1 else {"users": users}),
        ratings=[_guest_rating(text) for text in rated or ()],
        rank_by=rank_by,
        strategy=strategy,
        include_rated=include_rated,
        explain=explain,
        tag=tag,
        without_tag=without_tag,
        exclude=exclude,
        candidates=candidates,
        limit=limit,
        cursor=cursor,
    )
    with fitted(dataset) as call:
        answer = asyncio.run(recommend_to_anyone(call, dataset, body))
    (print_json if as_json else _print_list)(answer)


def _guest_rating(text: str) -> dict[str, str | None]:
    """An item alone counts as liked. An id may hold `=`, so the last one divides."""
    item, divided, rating = text.rpartition("=")
    return {"item": item, "rating": rating or None} if divided else {"item": text}


def _print_list(answer: "ItemList") -> None:
    members = answer.items[0].get("members", []) if answer.items else []
    print_table(
        [
            "Item",
            "Title",
            "Score",
            "Rating",
            *(member.user or "guest" for member in members[:MEMBERS_SHOWN]),
            "Because of",
        ],
        map(_row, answer.items),
    )
    if any(member.observed is not None for entry in answer.items for member in entry.get("members", ())):
        say("* The member's own rating.")
    if len(members) > MEMBERS_SHOWN:
        say(f"All {len(members)} members count, and --json lists them all.")
    if answer.items and answer.basis in _BASES:
        say(_BASES[answer.basis])


def _row(entry: "ListedItem") -> list[str | None]:
    score = None if entry["score"] == entry["predicted_rating"] else entry["score"]
    because = entry.get("because", [])[:REASONS_SHOWN]
    reasons = "; ".join(
        (reason.title or reason.item) + ("" if reason.rating is None else f" ({reason.rating:g})")
        for reason in because
    )
    figures = [
        figure(score, ".3f"),
        figure(entry["predicted_rating"]),
        *map(_member, entry.get("members", [])[:MEMBERS_SHOWN]),
    ]
    return [entry["item"], entry["title"], *figures, reasons]


def _member(member: "MemberRating") -> Figure | None:
    if member.rating is None:
        return None
    return Figure(f"{'' if member.observed is None else '*'}{member.rating:.2f}")


def neighbors(
    dataset: Dataset,
    user: Annotated[str | None, Option(help="List the users most like this one.")] = None,
    item: Annotated[str | None, Option(help="List the items most like this one.")] = None,
    rank: Annotated[int | None, Option(show_default="the dataset's neighbor_rank")] = None,
    min_support: Annotated[int | None, Option(help="Ratings that a neighbour needs.")] = None,
    tag: Tag = None,
    without_tag: WithoutTag = None,
    exclude: Exclude = None,
    candidates: Candidates = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List the users or items nearest to one, by cosine."""
    from app.cli.validation import checked_id, validated
    from app.cli.workspace import fitted
    from app.services.neighbors import ItemNeighborOptions, list_item_neighbors, list_user_neighbors

    paging = {"rank": rank, "min_support": min_support, "limit": limit, "cursor": cursor}
    filters = {"tag": tag, "without_tag": without_tag, "exclude": exclude, "candidates": candidates}
    if (user is None) == (item is None):
        raise Invalid("invalid_request", "Give either --user or --item.")
    if user is not None and any(filters.values()):
        raise Invalid("invalid_request", "Filters apply to items. Leave them out with --user.")
    options = validated(ItemNeighborOptions, **paging, **filters)
    with fitted(dataset) as call:
        if user is not None:
            answer = asyncio.run(list_user_neighbors(call, dataset, checked_id(user, "--user"), options))
        else:
            answer = asyncio.run(list_item_neighbors(call, dataset, checked_id(str(item), "--item"), options))
    if as_json:
        print_json(answer)
        return
    print_table(
        ["Item" if user is None else "User", "Title", "Similarity", "Ratings"],
        ([n.id, n.title, figure(n.similarity, ".3f"), figure(n.support, ",")] for n in answer.neighbors),
    )
    if answer.precision_loss is not None:
        say(f"At rank {answer.rank}, which gets {answer.precision_loss:.1%} of cosine comparisons wrong.")
