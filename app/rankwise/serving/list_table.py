"""Many users' own lists as one table, for the export of lists and for the library."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from rankwise.serving.context import Context
from rankwise.serving.recommend import ListJob, ListQuery, recommend_each
from rankwise.serving.scorers.personal import PERSONAL, RankBy


class PersonalQuery(NamedTuple):
    """What one user's list should hold, and what orders it."""

    rank_by: RankBy
    query: ListQuery


def list_table(
    context: Context, names: Sequence[str], asked: Sequence[PersonalQuery], *, with_metadata: bool
) -> dict[str, list[Any]]:
    """The columns of a table with a row for each item on the list of each of the context's users.

    `names` and `asked` have an entry for each user. The column `metadata` is JSON text.
    """
    jobs = [
        ListJob(context, [user], PERSONAL[rank_by](context, user), query)
        for user, (rank_by, query) in enumerate(asked)
    ]
    lists = recommend_each(jobs)
    entries = [entry for found in lists for entry in found.items]

    table: dict[str, list[Any]] = {
        "user": [name for name, found in zip(names, lists, strict=True) for _ in found.items],
        "position": [position for found in lists for position in range(1, len(found.items) + 1)],
        "item": [entry["item"] for entry in entries],
        "title": [entry["title"] for entry in entries],
        "score": [entry["score"] for entry in entries],
        "predicted_rating": [entry["predicted_rating"] for entry in entries],
        "basis": [found.basis for found in lists for _ in found.items],
    }
    if with_metadata:
        table["metadata"] = [orjson.dumps(entry.get("metadata")).decode() for entry in entries]
    return table
