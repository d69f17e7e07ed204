"""A finding, and the way that its text writes requests and times."""

from typing import Literal, Self, get_args
from urllib.parse import quote, urlencode

from rankwise.schemas import Answer
from rankwise.store.datasets import Dataset
from rankwise.timestamps import DAY, HOUR, MINUTE, SECOND, to_datetime

Code = Literal[
    "no_recent_events",
    "unknown_items",
    "dominant_item",
    "dominant_user",
    "duplicate_events",
    "quality_fell",
    "fit_failed",
    "no_worker",
]
CODES: tuple[Code, ...] = get_args(Code)


class Finding(Answer):
    """Something that is wrong."""

    code: Code
    detail: str
    """The figures, the ids at fault, and the request that mends it."""
    summary: str
    """The same without the remedy."""
    user: str | None
    """The user whom the remedy names, if it names one. Likewise the next two."""
    item: str | None
    model_version: int | None

    @classmethod
    def of(
        cls,
        code: Code,
        summary: str,
        *,
        remedy: str,
        user: str | None = None,
        item: str | None = None,
        model_version: int | None = None,
    ) -> Self:
        """A finding from the two halves of its text."""
        return cls(code, f"{summary} {remedy}", summary, user, item, model_version)


def request(method: str, dataset: Dataset, *path: str, **query: str) -> str:
    """A request to a dataset's route, with its ids escaped so that it can be sent as it stands."""
    segments = "/".join(quote(segment, safe="") for segment in (dataset.name, *path))
    parameters = f"?{urlencode(query, quote_via=quote)}" if query else ""
    return f"`{method} /v1/datasets/{segments}{parameters}`"


def moment(timestamp: int) -> str:
    """A time, to the second."""
    return f"{to_datetime(timestamp):%Y-%m-%dT%H:%M:%SZ}"


def duration(microseconds: int) -> str:
    """A length of time, in the largest unit of which it holds two."""
    for unit, name in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if microseconds >= 2 * unit:
            return f"{microseconds // unit:,} {name}"
    return f"{microseconds // SECOND} seconds"
