from typing import Annotated

from typer import Option

from app.cli.output import figure, print_json, print_table, say
from app.cli.parameters import AsJson, Candidates, Cursor, Dataset, Exclude, Limit, Tag, WithoutTag
from app.errors import Invalid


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
    from app.api.routes import neighbors as routes
    from app.cli.validation import checked_id, validated
    from app.cli.workspace import OPERATOR, fitted_reader

    paging = {"rank": rank, "min_support": min_support, "limit": limit, "cursor": cursor}
    filters = {"tag": tag, "without_tag": without_tag, "exclude": exclude, "candidates": candidates}
    if (user is None) == (item is None):
        raise Invalid("invalid_request", "Give either --user or --item.")
    if user is not None and any(filters.values()):
        raise Invalid("invalid_request", "Filters apply to items. Leave them out with --user.")
    options = validated(routes.ItemNeighborOptions, **paging, **filters)
    with fitted_reader(dataset) as reader:
        if user is not None:
            user = checked_id(user, "--user")
            answer = routes.list_user_neighbors(dataset=dataset, user=user, options=options, reader=reader)
        else:
            item = checked_id(str(item), "--item")
            answer = routes.list_item_neighbors(
                dataset=dataset, item=item, options=options, reader=reader, caller=OPERATOR
            )
    if as_json:
        print_json(answer)
        return
    print_table(
        ["Item" if user is None else "User", "Title", "Similarity", "Ratings"],
        ([n.id, n.title, figure(n.similarity, ".3f"), figure(n.support, ",")] for n in answer.neighbors),
    )
    if answer.precision_loss is not None:
        say(f"At rank {answer.rank}, which gets {answer.precision_loss:.1%} of cosine comparisons wrong.")
