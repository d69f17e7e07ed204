"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Dataset = Annotated[str, Argument(metavar="DATASET", help="The dataset's name.")]
Source = Annotated[Path, Argument(metavar="FILE", help="A file, or - for standard input.", readable=False)]
AsJson = Annotated[bool, Option("--json", help="Print JSON and nothing else.")]
Limit = Annotated[int | None, Option("--limit", "-n", help="How many to list.", show_default="10")]
Axis = Annotated[Literal["users", "items"] | None, Option(show_default="users")]
RankBy = Annotated[
    Literal["relevance", "rating", "similar_users", "similar_items"] | None,
    Option(show_default="relevance; for a group, rating"),
]
Cursor = Annotated[str | None, Option(help="The next_cursor of the page before.")]
Tag = Annotated[list[str] | None, Option(metavar="TAG", help="Only items with this tag. Repeatable.")]
WithoutTag = Annotated[
    list[str] | None, Option(metavar="TAG", help="Only items without this tag. Repeatable.")
]
Exclude = Annotated[list[str] | None, Option(metavar="ITEM", help="An item to leave out. Repeatable.")]
Candidates = Annotated[
    list[str] | None, Option("--candidate", metavar="ITEM", help="Only this item. Repeatable.")
]
