"""A dataset's activity: how many ratings and events it has from each day."""

from datetime import UTC, date, datetime, timedelta

from pydantic import Field

from rankwise.schemas import Answer, Schema
from rankwise.services.call import Call
from rankwise.store import activity, datasets, schema
from rankwise.timestamps import DAY

_EPOCH = date(1970, 1, 1)


class ActivityQuery(Schema):
    """The days to count."""

    days: int = Field(default=30, ge=1, le=366)
    last_day: date | None = Field(default=None, ge=date(2, 1, 1))
    """By default today. Days are in UTC."""


class DayOfActivity(Answer):
    """The stored rows that are dated on one day."""

    date: date
    ratings: int
    events: int


class Activity(Answer):
    """Ratings and events by day. Those with no date are left out."""

    days: list[DayOfActivity]
    """Oldest first."""
    estimated: bool
    """Whether the counts are scaled up from a sample of the users, as they are past a million rows."""


def activity_of(call: Call, dataset: str, query: ActivityQuery) -> Activity:
    """How many of the stored ratings and events are dated on each day."""
    with call.database.read() as connection:
        found = datasets.get(connection, dataset)

    last_day = query.last_day or datetime.now(UTC).date()
    first_day = last_day - timedelta(days=query.days - 1)
    start = (first_day - _EPOCH).days * DAY
    ratings = events = [0] * query.days
    if found.rating_count:
        ratings = activity.by_day(call.database, found, schema.ratings, start, query.days)
    if found.event_count:
        events = activity.by_day(call.database, found, schema.events, start, query.days)

    days = [
        DayOfActivity(first_day + timedelta(days=at), ratings[at], events[at]) for at in range(query.days)
    ]
    return Activity(days, activity.is_estimated(found))
