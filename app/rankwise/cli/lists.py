"""The commands that print a ranked list: `recommend`, `trending`, `related` and `again`."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Option

from rankwise.cli.output import Figure, figure, print_json, print_table, say
from rankwise.cli.parameters import AsJson, Cursor, Dataset, Explain, Limit, RankBy, list_options

if TYPE_CHECKING:
    from rankwise.serving.recommend import ItemList, ListedItem, MemberRating


Viewer = Annotated[str | None, Option("--user", help="Who will see it. What they dislike is left out.")]
ViewersItems = Annotated[bool | None, Option(help="Keep what --user has taken.", show_default="kept")]

REASONS_SHOWN = 2
MEMBERS_SHOWN = 6
_BASES = {
    "fold_in": "Based on ratings newer than the model.",
    "mean": "Not personal: these are the items' mean ratings.",
    "popular": "Not personal: these are well-liked popular items.",
}


def recommend(
    context: Context,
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
    explain: Explain = False,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List the best items for a user, a group or a guest."""
    from rankwise.cli.validation import validated
    from rankwise.services.list_schemas import ListRequest
    from rankwise.services.lists import recommend_to_anyone

    body = validated(
        ListRequest,
        **({"user": users[0]} if users and len(users) == 1 else {"users": users}),
        ratings=[_guest_rating(text) for text in rated or ()],
        rank_by=rank_by,
        strategy=strategy,
        include_rated=include_rated,
        explain=explain or None,
        limit=limit,
        cursor=cursor,
        **list_options(context),
    )
    _ask(dataset, recommend_to_anyone, body, as_json=as_json)


def trending(
    context: Context,
    dataset: Dataset,
    days: Annotated[float | None, Option(help="Count exactly this many days.")] = None,
    user: Viewer = None,
    include_rated: ViewersItems = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List the items most taken up lately."""
    from rankwise.cli.validation import validated
    from rankwise.services.list_schemas import TrendingOptions
    from rankwise.services.lists import list_trending

    query = validated(
        TrendingOptions,
        days=days,
        user=user,
        include_rated=include_rated,
        limit=limit,
        cursor=cursor,
        **list_options(context),
    )
    _ask(dataset, list_trending, query, as_json=as_json, personal=False)


def related(
    context: Context,
    dataset: Dataset,
    item: Annotated[str, Argument(metavar="ITEM")],
    kind: Annotated[Literal["similar", "together", "next"] | None, Option(show_default="similar")] = None,
    user: Viewer = None,
    include_rated: ViewersItems = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List the items that are like one, go with it, or follow it."""
    from rankwise.cli.validation import checked_id, validated
    from rankwise.services.list_schemas import RelatedOptions
    from rankwise.services.lists import list_related

    query = validated(
        RelatedOptions,
        kind=kind,
        user=user,
        include_rated=include_rated,
        limit=limit,
        cursor=cursor,
        **list_options(context),
    )
    _ask(dataset, list_related, checked_id(item, "ITEM"), query, as_json=as_json, personal=False)


def again(
    context: Context,
    dataset: Dataset,
    user: Annotated[str, Argument(metavar="USER")],
    explain: Explain = False,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List a user's own items, by how likely they are to want each again."""
    from rankwise.cli.validation import checked_id, validated
    from rankwise.services.list_schemas import AgainOptions
    from rankwise.services.lists import list_again

    query = validated(
        AgainOptions, explain=explain or None, limit=limit, cursor=cursor, **list_options(context)
    )
    _ask(dataset, list_again, checked_id(user, "USER"), query, as_json=as_json)


def _ask(
    dataset: str,
    service: Callable[..., Coroutine[Any, Any, "ItemList"]],
    *arguments: Any,
    as_json: bool,
    personal: bool = True,
) -> None:
    from rankwise.cli.workspace import fitted
    from rankwise.services.list_requests import ScenarioList

    with fitted(dataset) as call:
        answer = asyncio.run(service(call, dataset, *arguments))
    if as_json:
        print_json(answer)
        return
    _print_list(answer)
    if isinstance(answer, ScenarioList):
        say(f"Variant: {answer.variant}.")
    if personal and answer.items and answer.basis in _BASES:
        say(_BASES[answer.basis])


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
            "Metadata",
        ],
        map(_row, answer.items),
    )
    if any(member.observed is not None for entry in answer.items for member in entry.get("members", ())):
        say("* The member's own rating.")
    if len(members) > MEMBERS_SHOWN:
        say(f"All {len(members)} members count, and --json lists them all.")


def _row(entry: "ListedItem") -> list[str | None]:
    score = None if entry["score"] == entry["predicted_rating"] else entry["score"]
    because = entry.get("because", [])[:REASONS_SHOWN]
    reasons = "; ".join(
        (reason.title or reason.item) + ("" if reason.rating is None else f" ({reason.rating:g})")
        for reason in because
    )
    metadata = "; ".join(f"{name}: {value}" for name, value in entry.get("metadata", {}).items())
    figures = [
        figure(score, ".3f"),
        figure(entry["predicted_rating"]),
        *map(_member, entry.get("members", [])[:MEMBERS_SHOWN]),
    ]
    return [entry["item"], entry["title"], *figures, reasons or entry.get("reason"), metadata]


def _member(member: "MemberRating") -> Figure | None:
    if member.rating is None:
        return None
    return Figure(f"{'' if member.observed is None else '*'}{member.rating:.2f}")
