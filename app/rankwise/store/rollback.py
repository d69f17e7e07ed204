"""Which versions of a model are kept to roll back to: the newest two, and ones about an hour, a day and a
week old."""

from collections.abc import Sequence

from rankwise.timestamps import DAY, HOUR

NEWEST_KEPT = 2
# A version keeps its place until it is this old, and the next younger one then takes the place over. So the
# age in each place goes round, with an hour, a day and a week in the middle.
AGE_LIMITS = (2 * HOUR, 2 * DAY, 12 * DAY)
VERSIONS_KEPT = NEWEST_KEPT + len(AGE_LIMITS)
# About as old as a version gets while fits keep coming: the last place changes hands only with the one
# before.
MAX_AGE = 14 * DAY


def spread(ages: Sequence[int]) -> list[int]:
    """The positions of the versions to keep, given each one's age in microseconds, newest first."""
    kept = list(range(len(ages)))
    while len(kept) > VERSIONS_KEPT:
        del kept[_first_without_place([ages[position] for position in kept])]
    return kept


def _first_without_place(ages: Sequence[int]) -> int:
    """Each version after the newest two moves into the next place, if the one that is there has outgrown
    it."""
    for mover, limit in enumerate(AGE_LIMITS, NEWEST_KEPT):
        if ages[mover + 1] < limit:
            return mover
    return len(ages) - 1
