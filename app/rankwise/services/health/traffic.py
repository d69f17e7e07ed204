"""The findings about a dataset's recent ratings and events."""

import time
from dataclasses import dataclass

import numpy as np

from rankwise import timestamps
from rankwise.services.health.findings import Finding, moment, request
from rankwise.services.health.windows import Window, by_count, dominant, users_by_action, windows_of
from rankwise.serving.catalogue_only import ESTABLISHED_FROM, MIN_DESCRIBED
from rankwise.store import imports, items, keys, recent, schema
from rankwise.store.database import Connection, Database
from rankwise.store.datasets import Dataset
from rankwise.store.described import described_keys, undescribed
from rankwise.store.recent import Rows
from rankwise.store.token_rules import session_as_sent
from rankwise.timestamps import DAY, HOUR, UNDATED

# Shares of the recent rows. A news story or a film in its first weekend comes close to the first.
ITEM_SHARE = 0.3
USER_SHARE = 0.3
# People rate a thousand films at a sitting.
RATER_SHARE = 2 / 3
UNKNOWN_SHARE = 0.2
REPEATED_SHARE = 0.05

IDS_NAMED = 10
# The pauses of this long before the newest row show how quiet a dataset usually gets.
USUAL_PERIOD = 28 * DAY


@dataclass(frozen=True)
class Traffic:
    """What a sample of a dataset's rows showed. It holds until the dataset changes, whatever the time."""

    state: tuple[object, ...]
    """The dataset's `state_of`, when it was read."""
    read_at: float
    """On the monotonic clock."""
    newest_at: int | None
    has_all_users: bool
    longest_pause: int
    findings: list[Finding]


def state_of(dataset: Dataset) -> tuple[object, ...]:
    """What changes whenever the findings could."""
    return dataset.revision, dataset.catalogue_revision, dataset.scenario_revision, dataset.model_id


def examine(database: Database, dataset: Dataset, *, catalogue_only: bool) -> Traffic:
    """Read a sample of the dataset's rows, and judge it. `catalogue_only` is whether that is in force."""
    sample = recent.sample(database, dataset)
    windows = windows_of(sample.rows)
    with database.read() as connection:
        findings = [
            _unknown_items(connection, dataset, sample.rows, windows, catalogue_only=catalogue_only),
            _dominant_item(connection, dataset, windows),
            _dominant_user(connection, dataset, windows),
            _duplicate_events(connection, dataset, windows),
        ]

    # A row dated far ahead must not hide that the others have stopped.
    times = np.unique(sample.rows["time"])
    times = times[(times != UNDATED) & (times < timestamps.now() + HOUR)]
    newest_at = int(times[-1]) if len(times) else None
    pauses = np.diff(times[times >= (newest_at or 0) - USUAL_PERIOD])
    return Traffic(
        state=state_of(dataset),
        read_at=time.monotonic(),
        newest_at=newest_at,
        has_all_users=sample.has_all_users,
        longest_pause=int(pauses.max(initial=0)),
        findings=[finding for finding in findings if finding],
    )


def _unknown_items(
    connection: Connection, dataset: Dataset, rows: Rows, windows: list[Window], *, catalogue_only: bool
) -> Finding | None:
    """Items that people take, and that the catalogue lacks."""
    if not (catalogue_only or _expects_catalogue(connection, dataset)):
        return None
    unknown = undescribed(connection, dataset, np.unique(rows["item"]).tolist())
    taken = rows[np.isin(rows["item"], list(unknown))]
    users = by_count(np.unique(taken[["user", "item"]])["item"])

    figures = ""
    for window in windows:
        count = int(np.isin(window.rows["item"], list(unknown)).sum())
        if count > UNKNOWN_SHARE * len(window.rows):
            figures = f" They have {_part(count, window)}."
            break
    keeps_off_established = catalogue_only and max(users.values(), default=0) >= ESTABLISHED_FROM
    if not (figures or keeps_off_established):
        return None

    leading = list(users)[:IDS_NAMED]
    named = ", ".join(f"{unknown[key]!r} ({users[key]:,})" for key in leading)
    effect = "`catalogue_only` keeps them off every list" if catalogue_only else "Lists may show them"
    # A few stray ids come from a tracker. A large share of the rows may be one bad file.
    undoing = undo_advice(connection, dataset) if figures else ""
    return Finding.of(
        "unknown_items",
        f"Items that were taken lately and are not in the catalogue: {len(users):,}.{figures} {effect}. "
        f"Those with most users: {named}.",
        remedy=f"Describe the real ones with {request('POST', dataset, 'items')}. "
        f"If the first is a mistake, {_hiding(dataset, unknown[leading[0]])}.{undoing}",
        item=unknown[leading[0]],
    )


def _expects_catalogue(connection: Connection, dataset: Dataset) -> bool:
    """Whether the dataset has a catalogue to speak of, and nobody has said that items may be outside it."""
    if dataset.settings.catalogue_only is False:
        return False
    described = len(described_keys(connection, dataset, MIN_DESCRIBED))
    return described >= min(MIN_DESCRIBED, dataset.item_count / 2)


def _dominant_item(connection: Connection, dataset: Dataset, windows: list[Window]) -> Finding | None:
    for window in windows:
        for key, count in dominant(window.rows["item"], len(window.rows), ITEM_SHARE).items():
            (item,) = items.read(connection, dataset, np.array([key], np.int32))
            if item.hidden or not item.name:
                continue
            theirs = window.rows[window.rows["item"] == key]
            return Finding.of(
                "dominant_item",
                f"The item {item.name!r} has {_part(count, window)}{_period(theirs)}. Its users among them: "
                f"{len(np.unique(theirs['user'])):,}.",
                remedy="If it is no real item, erase it with "
                f"{request('DELETE', dataset, 'items', item=item.name, purge='true')}. To keep its rows, "
                f"{_hiding(dataset, item.name)}.{undo_advice(connection, dataset)}",
                item=item.name,
            )
    return None


def _dominant_user(connection: Connection, dataset: Dataset, windows: list[Window]) -> Finding | None:
    share = USER_SHARE if dataset.events else RATER_SHARE
    for window in windows:
        for key in dominant(users_by_action(window.rows), len(window.rows), share):
            (name,) = keys.names(connection, schema.users, dataset, np.array([key], np.int32))
            if not name:
                continue
            if keys.is_guest(name):
                session = session_as_sent(name.removeprefix(keys.GUEST)) or ""
                who = f"The guest of session {session!r}"
                deletion = request("DELETE", dataset, "events", session=session, guests="true", purge="true")
                remedy = f"delete its events with {deletion}"
            else:
                who = f"The user {name!r}"
                remedy = f"keep it out of fits with {request('PUT', dataset, 'excluded-users', user=name)}"
            theirs = window.rows[window.rows["user"] == key]
            return Finding.of(
                "dominant_user",
                f"{who} has {_part(len(theirs), window)}{_period(theirs)}.",
                remedy=f"If it is a bot, or an id that many visitors share, {remedy}.",
                user=None if keys.is_guest(name) else name,
            )
    return None


def _duplicate_events(connection: Connection, dataset: Dataset, windows: list[Window]) -> Finding | None:
    for window in windows:
        repeats = window.rows[window.repeats]
        if len(repeats) <= REPEATED_SHARE * len(window.rows):
            continue
        leading = np.array(list(by_count(repeats["item"]))[:IDS_NAMED], np.int32)
        names = keys.names(connection, schema.items, dataset, leading)
        sync = request("POST", dataset, "import", replace_from="START", replace_to="END")
        return Finding.of(
            "duplicate_events",
            f"Events that repeat another's user, item, role and session within a second or so are "
            f"{_part(len(repeats), window)}{_period(repeats)}. The items most repeated: "
            f"{', '.join(repr(name) for name in names if name)}.",
            remedy="Send each event once, or with an `id`. To "
            f"mend the period, send its true events with {sync}.{undo_advice(connection, dataset)}",
        )
    return None


def undo_advice(connection: Connection, dataset: Dataset) -> str:
    """A sentence on undoing the latest import of ratings or events, if one can be undone."""
    for job in imports.undoable(connection, dataset):
        if job.kind == "ratings":
            return (
                f" If the cause is the import of {job.accepted:,} rows at {moment(job.created_at)}, undo it "
                f"with {request('DELETE', dataset, 'imports', job.id)}."
            )
    return ""


def _hiding(dataset: Dataset, item: str) -> str:
    return f'hide it: send {request("PUT", dataset, "items", item)} with {{"hidden": true}}'


def _part(count: int, window: Window) -> str:
    return f"{count:,} of the {len(window.rows):,} rows {window.order} ({count / len(window.rows):.0%})"


def _period(rows: Rows) -> str:
    times = rows["time"][rows["time"] != UNDATED]
    return f", dated {moment(int(times.min()))} to {moment(int(times.max()))}" if len(times) else ""
