"""Running counts of the log of lists, so that statistics need not read the lists.

Whatever adds, changes or removes logged lists calls `change` in the same transaction. It keeps three tables:

- `period_tallies` has the counts of each ten minutes. A user is counted in the period of their latest list,
  so the periods from any time until now add up to the distinct users of that span.
- `viewer_tallies` has each user's counts.
- `user_histogram` says how many users have each set of counts, which is all that a verdict needs of them.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table

from rankwise.store import scenarios
from rankwise.store.keyed_rows import lookup_rows, put_rows, remove_rows
from rankwise.store.schema import ANONYMOUS, NO_COMPARISON, period_tallies, user_histogram, viewer_tallies
from rankwise.timestamps import SECOND

PERIOD = 600 * SECOND


class CountedList(NamedTuple):
    """The columns of a logged list that are counted."""

    scenario_id: int
    served_at: int
    viewer: int
    variant: str
    comparison: int
    clicked: bool = False
    purchased: bool = False


class _Viewer(NamedTuple):
    """The counts of `viewer_tallies`: of all a user's lists of one variant, and of those of a comparison."""

    last_served_at: int = 0
    lists: int = 0
    clicks: int = 0
    purchases: int = 0
    comparison: int = NO_COMPARISON
    compared_lists: int = 0
    compared_clicks: int = 0
    compared_purchases: int = 0

    def in_comparison(self, comparison: int) -> "_Viewer":
        """With nothing left of an earlier comparison."""
        if comparison == self.comparison:
            return self
        return _Viewer(self.last_served_at, self.lists, self.clicks, self.purchases, comparison)

    def counting(self, shown: CountedList, sign: int) -> "_Viewer":
        """With a list added, or taken away if `sign` is -1. A user's latest list goes only with the rest."""
        compared = sign * (shown.comparison == self.comparison)
        return _Viewer(
            max(self.last_served_at, shown.served_at),
            self.lists + sign,
            self.clicks + sign * shown.clicked,
            self.purchases + sign * shown.purchased,
            self.comparison,
            self.compared_lists + compared,
            self.compared_clicks + compared * shown.clicked,
            self.compared_purchases + compared * shown.purchased,
        )


_Key = tuple[Any, ...]
"""A row's primary key, after its dataset."""


class _Changes:
    """What to add to the counts of `period_tallies` and `user_histogram`."""

    def __init__(self) -> None:
        self.periods: dict[_Key, Counter[str]] = defaultdict(Counter)
        self.histogram: dict[_Key, Counter[str]] = defaultdict(Counter)

    def count_list(self, shown: CountedList, sign: int) -> None:
        counts = self.periods[shown.scenario_id, shown.served_at // PERIOD, shown.variant]
        counts["lists"] += sign
        counts["clicks"] += sign * shown.clicked
        counts["purchases"] += sign * shown.purchased

    def count_user(self, scenario_id: int, variant: str, user: _Viewer, sign: int) -> None:
        if user.lists:
            self.periods[scenario_id, user.last_served_at // PERIOD, variant]["users"] += sign
            counts = user.lists, user.clicks, user.purchases
            self.histogram[scenario_id, NO_COMPARISON, variant, *counts]["users"] += sign
        if user.compared_lists:
            counts = user.compared_lists, user.compared_clicks, user.compared_purchases
            self.histogram[scenario_id, user.comparison, variant, *counts]["users"] += sign


def change(
    connection: Connection,
    dataset_id: int,
    *,
    removed: Sequence[CountedList] = (),
    added: Sequence[CountedList] = (),
) -> None:
    """Count some lists of a locked dataset out, and others in. A list that changed is among both."""
    if not (removed or added):
        return
    comparisons = scenarios.comparisons(connection, dataset_id)
    signed = [*((shown, -1) for shown in removed), *((shown, 1) for shown in added)]

    changes = _Changes()
    by_viewer: dict[_Key, list[tuple[CountedList, int]]] = defaultdict(list)
    for shown, sign in signed:
        if shown.scenario_id not in comparisons:
            continue  # Its scenario is deleted, and the tallies go with it.
        changes.count_list(shown, sign)
        if shown.viewer == ANONYMOUS:
            guest = _Viewer(shown.served_at, 1, int(shown.clicked), int(shown.purchased))
            changes.count_user(shown.scenario_id, shown.variant, guest, sign)
        else:
            by_viewer[shown.scenario_id, shown.viewer, shown.variant].append((shown, sign))

    stored = lookup_rows(connection, viewer_tallies, dataset_id, list(by_viewer), _Viewer._fields)
    viewers: dict[_Key, _Viewer] = {}
    for key, own in by_viewer.items():
        scenario_id, _, variant = key
        user = _Viewer(*stored.get(key, ())).in_comparison(comparisons[scenario_id])
        changes.count_user(scenario_id, variant, user, -1)
        for shown, sign in own:
            user = user.counting(shown, sign)
        changes.count_user(scenario_id, variant, user, 1)
        viewers[key] = user

    kept = {key: user for key, user in viewers.items() if user.lists}
    put_rows(connection, viewer_tallies, dataset_id, kept, _Viewer._fields)
    remove_rows(connection, viewer_tallies, dataset_id, viewers.keys() - kept.keys())
    _add(connection, period_tallies, dataset_id, changes.periods)
    _add(connection, user_histogram, dataset_id, changes.histogram)


def _add(connection: Connection, table: Table, dataset_id: int, changes: Mapping[_Key, Counter[str]]) -> None:
    """Add to a table's counts, and keep no row of zeros."""
    names = [column.name for column in table.columns if not column.primary_key]
    changed = [key for key, counts in changes.items() if any(counts.values())]
    stored = lookup_rows(connection, table, dataset_id, changed, names)

    sums = {}
    for key in changed:
        before = stored.get(key, [0] * len(names))
        sums[key] = [count + changes[key][name] for name, count in zip(names, before, strict=True)]
    kept = {key: counts for key, counts in sums.items() if any(counts)}
    put_rows(connection, table, dataset_id, kept, names)
    remove_rows(connection, table, dataset_id, sums.keys() - kept.keys())
