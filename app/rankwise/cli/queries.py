"""The commands that ask a fitted dataset: `predict` and `neighbors`."""

import asyncio
from typing import Annotated

from typer import Argument, Context, Option

from rankwise.cli.output import figure, print_json, print_table, say
from rankwise.cli.parameters import (
    FILTER_OPTIONS,
    AsJson,
    Cursor,
    Dataset,
    Limit,
    command_with,
    list_options,
)
from rankwise.errors import Invalid

NeighborsCommand = command_with({FILTER_OPTIONS: ()})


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
    from rankwise.cli.validation import checked_id, validated
    from rankwise.cli.workspace import fitted
    from rankwise.services.predictions import PredictionQuery, predict_for_user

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


def neighbors(
    context: Context,
    dataset: Dataset,
    user: Annotated[str | None, Option(help="List the users most like this one.")] = None,
    item: Annotated[str | None, Option(help="List the items most like this one.")] = None,
    rank: Annotated[int | None, Option(show_default="the dataset's neighbor_rank")] = None,
    min_support: Annotated[int | None, Option(help="Ratings that a neighbour needs.")] = None,
    limit: Limit = None,
    cursor: Cursor = None,
    as_json: AsJson = False,
) -> None:
    """List the users or items nearest to one, by cosine."""
    from rankwise.cli.validation import checked_id, validated
    from rankwise.cli.workspace import fitted
    from rankwise.services.neighbor_options import ItemNeighborOptions
    from rankwise.services.neighbors import list_item_neighbors, list_user_neighbors

    paging = {"rank": rank, "min_support": min_support, "limit": limit, "cursor": cursor}
    filters = list_options(context)
    if (user is None) == (item is None):
        raise Invalid("invalid_request", "Give either --user or --item.")
    if user is not None and filters:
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
