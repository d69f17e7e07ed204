from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from app.cli.output import Figure, figure, print_json, print_table, say
from app.cli.parameters import AsJson, Candidates, Cursor, Dataset, Exclude, Limit, RankBy, Tag, WithoutTag

if TYPE_CHECKING:
    from app.api.routes.recommendations import ItemList
    from app.serving.ranking import ListedItem, MemberRating

REASONS_SHOWN = 2
MEMBERS_SHOWN = 6
_BASES = {
    "fold_in": "Based on ratings newer than the model.",
    "mean": "Not personal: these are the items' mean ratings.",
    "popular": "Not personal: these are well-liked popular items.",
}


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
    from app.api.routes import recommendations
    from app.cli.validation import validated
    from app.cli.workspace import OPERATOR, fitted_reader

    body = validated(
        recommendations.ListRequest,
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
    with fitted_reader(dataset) as reader:
        answer = recommendations.recommend(dataset=dataset, body=body, reader=reader, caller=OPERATOR)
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
    reasons = "; ".join(reason.title or reason.item for reason in entry.get("because", [])[:REASONS_SHOWN])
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
