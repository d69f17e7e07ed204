from typing import Annotated

from typer import Argument

from app.cli.output import figure, print_json, print_table, say
from app.cli.parameters import AsJson, Cursor, Dataset, Limit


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
    from app.api.routes.predictions import PredictionQuery, predict_for_user
    from app.cli.validation import checked_id, validated
    from app.cli.workspace import OPERATOR, fitted_reader

    query = validated(PredictionQuery, item=items, limit=limit, cursor=cursor)
    with fitted_reader(dataset) as reader:
        answer = predict_for_user(
            dataset=dataset, user=checked_id(user, "USER"), query=query, reader=reader, caller=OPERATOR
        )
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
