"""Random sequences of writes, against a plain record of what may and may not be shown."""

import copy
import csv
import io
import itertools
import operator
import time
from collections import Counter
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from rankwise.store.sweep import sweep
from tests.api.test_undo import snapshot, undo
from tests.service import listed

USERS, ITEMS = st.sampled_from("1234"), st.sampled_from("123456")
TAGS = st.lists(st.sampled_from("ab"), unique=True)
RATING = st.tuples(USERS, ITEMS, st.integers(0, 5))


class Shop(RuleBasedStateMachine):
    def __init__(self, writer, reader):
        super().__init__()
        self.writer, self.reader = writer, reader
        self.ratings, self.users, self.items = {}, set(), {}
        self.imports = []
        # For each pair, what it had and then what each standing import gave it, since a request last wrote
        # it.
        self.layers = {}

    def rated_by(self, user):
        return {item: rating for (rater, item), rating in self.ratings.items() if rater == user}

    def visible(self):
        return {item for item, fields in self.items.items() if not fields.get("hidden")}

    @initialize(rows=st.lists(RATING, min_size=6, max_size=15))
    def begin(self, rows):
        self.rate(rows)

    @rule(rows=st.lists(RATING, min_size=1, max_size=3))
    def rate(self, rows):
        self.writer.rate(*rows)
        self.record(rows)
        for user, item, _ in rows:
            self.layers.pop((user, item), None)

    def record(self, rows):
        for user, item, rating in rows:
            self.ratings[user, item] = rating
            self.users.add(user)
            self.items.setdefault(item, {})

    def upload(self, rows):
        lines = "".join(f"{user},{item},{rating}\n" for user, item, rating in rows)
        return self.writer.upload("user,item,rating\n" + lines, overwrite=True)

    @rule(rows=st.lists(RATING, min_size=1, max_size=8))
    def import_ratings(self, rows):
        job = self.upload(rows)
        for user, item, rating in rows:
            layers = self.layers.setdefault((user, item), {None: self.ratings.get((user, item))})
            layers[job["id"]] = rating
        self.imports.append(
            (job, {row[0] for row in rows} - self.users, {row[1] for row in rows} - self.items.keys())
        )
        self.record(rows)

    @precondition(lambda self: self.imports)
    @rule(data=st.data())
    def undo_any_import(self, data):
        job, new_users, new_items = self.imports.pop(data.draw(st.integers(0, len(self.imports) - 1)))
        undo(self.writer, job)
        for pair, layers in self.layers.items():
            if pair in self.ratings:
                layers.pop(job["id"], None)
                self.ratings[pair] = [*layers.values()][-1]
        self.ratings = {pair: rating for pair, rating in self.ratings.items() if rating is not None}

        # The users and items that it brought may go, if they are left with nothing.
        users = set(self.reader.get("/users")["users"])
        self.users -= new_users - users - {user for user, _ in self.ratings}
        items = {each["item"] for each in self.reader.get("/items")["items"]}
        for item in new_items - items - {item for _, item in self.ratings}:
            assert not any(self.items.pop(item, {}).values())

    @rule(rows=st.lists(RATING, min_size=1, max_size=8), feed=st.sets(ITEMS, min_size=1))
    def import_and_undo_at_once(self, rows, feed):
        before = snapshot(self.reader)
        catalogue = "item,tags\n" + "".join(f"{item},c\n" for item in sorted(feed))
        jobs = [self.upload(rows), self.writer.upload(catalogue, "/import/items", hide_missing=True)]
        for job in reversed(jobs):
            undo(self.writer, job)
        assert snapshot(self.reader) == before

    @rule(user=USERS, item=ITEMS)
    def delete_rating(self, user, item):
        existed = self.ratings.pop((user, item), None) is not None
        self.writer.delete(f"/users/{user}/ratings/{item}", status=204 if existed else 404)

    @rule(user=USERS)
    def erase_user(self, user):
        self.writer.delete(f"/users/{user}", status=204 if user in self.users else 404)
        self.users.discard(user)
        self.ratings = {pair: rating for pair, rating in self.ratings.items() if pair[0] != user}

    @rule(item=ITEMS)
    def erase_item(self, item):
        self.writer.delete(
            f"/items/{item}", purge=True, status=404 if self.items.pop(item, None) is None else 204
        )
        self.ratings = {pair: rating for pair, rating in self.ratings.items() if pair[1] != item}

    @rule(item=ITEMS, fields=st.fixed_dictionaries({}, optional={"hidden": st.booleans(), "tags": TAGS}))
    def change_item(self, item, fields):
        self.writer.post("/items", {"item": item, **fields})
        self.items.setdefault(item, {}).update(fields)

    @rule()
    def refit(self):
        self.writer.fit(expect="succeeded" if self.ratings else "failed")

    @rule(
        user=USERS,
        tags=TAGS,
        limit=st.integers(1, 7),
        rank_by=st.sampled_from(["relevance", "rating", "similar_users", "similar_items"]),
    )
    def list_in_pages(self, user, tags, limit, rank_by):
        eligible = {
            i
            for i in self.visible() - self.rated_by(user).keys()
            if {*tags} <= {*self.items[i].get("tags", [])}
        }
        options = {"tag": tags, "limit": limit, "rank_by": rank_by, "explain": True}
        pages = list(self.reader.pages(f"/users/{user}/recommendations", "items", **options))
        entries = [entry for page in pages for entry in page]
        assert len(pages[0]) == min(limit, len(eligible))
        assert sorted(entry["item"] for entry in entries) == sorted(eligible)
        reasons = {reason["item"] for entry in entries for reason in entry["because"]}
        assert reasons <= self.rated_by(user).keys() & self.visible()

    @precondition(lambda self: self.reader.get()["model_version"])
    @rule(user=USERS, item=ITEMS)
    def list_neighbours(self, user, item):
        for axis, name, known, allowed in (
            ("users", user, self.users, self.users),
            ("items", item, self.items, self.visible()),
        ):
            answer = self.reader.get(f"/{axis}/{name}/neighbors", status=200 if name in known else 404)
            assert {found["id"] for found in answer.get("neighbors", [])} <= allowed - {name}

    @invariant()
    def agrees(self):
        self.layers = {pair: layers for pair, layers in self.layers.items() if pair in self.ratings}
        state = self.reader.get()
        assert (state["users"], state["items"], state["ratings"]) == (
            len(self.users),
            len(self.items),
            len(self.ratings),
        )
        assert set(listed(self.reader.get("/popular"))) == self.visible()
        assert set(self.reader.recommended("1")) == self.visible() - self.rated_by("1").keys()
        assert self.reader.stored("1") == self.rated_by("1")
        rows = csv.DictReader(io.StringIO(self.reader.get("/export").text))
        assert {(row["user"], row["item"]): float(row["rating"]) for row in rows} == self.ratings


NOW = int(time.time())
OLD, RECENT = NOW - 90 * 86_400, NOW - 86_400
# User, item, type, weight, timestamp, session and id, from so few values that events often meet.
EVENT = st.tuples(
    st.sampled_from(["1", "2", "3", None]),
    st.sampled_from("12"),
    st.sampled_from(["view", "buy", "return"]),
    st.integers(1, 3),
    st.sampled_from([OLD, RECENT]),
    st.sampled_from("st"),
    st.sampled_from([None, None, "a", "b"]),
)
EVENTS = st.lists(EVENT, min_size=1, max_size=5)
CONDITIONS = [
    {"from": RECENT},
    {"to": RECENT},
    {"item": "1"},
    {"type": "buy"},
    {"session": "s"},
    {"user": "2"},
    {"guests": True},
]
SELECTIONS = st.builds(operator.or_, st.sampled_from(CONDITIONS), st.sampled_from(CONDITIONS[2:]))


@dataclass
class Event:
    user: str | None
    item: str
    type: str
    weight: float
    timestamp: int | None
    session: str | None
    id: object

    @property
    def role(self):
        return "purchase" if self.type in ("buy", "play") else self.type

    def within(self, start, end):
        return self.timestamp is not None and start <= self.timestamp < end

    def meets(self, conditions):
        dated = conditions.keys() & {"from", "to"}
        if dated and not self.within(conditions.get("from", 0), conditions.get("to", NOW)):
            return False
        fields = vars(self) | {"guests": self.user is None}
        return all(fields[name] == conditions[name] for name in conditions.keys() - dated)

    @property
    def deed(self):
        return self.item, self.type, self.timestamp

    @property
    def identity(self):
        return self.user or ("guest", self.session), self.id or (
            self.item,
            self.type,
            self.timestamp,
            self.session,
        )


def by_time(rows):
    """The order in which a file's rows of one id replace each other."""
    return sorted(rows, key=lambda row: Event(*row).timestamp)


class Log(RuleBasedStateMachine):
    """The events of a dataset, which is one of ratings in some runs."""

    def __init__(self, writer, reader):
        super().__init__()
        self.writer, self.reader = writer, reader
        self.events, self.users, self.items, self.sent, self.retains = {}, set(), set(), [], False
        self.undoable = []  # the imports since any other write, each with all that was known before it

    def keep(self, wanted):
        self.undoable = []
        self.events = {identity: event for identity, event in self.events.items() if wanted(event)}

    def record(self, rows):
        self.undoable = []
        arrived = {}
        for event in itertools.starmap(Event, rows):
            if not event.id and event.identity in arrived:
                event.weight += arrived[event.identity].weight
            arrived[event.identity] = event
        self.events |= arrived
        self.users |= {event.user for event in arrived.values()} - {None}
        self.items |= {event.item for event in arrived.values()}

    @initialize(feedback=st.sampled_from(["ratings", "events"]), rows=EVENTS)
    def begin(self, feedback, rows):
        self.writer.configure(feedback=feedback)
        self.send(rows)

    @rule(rows=EVENTS)
    def send(self, rows):
        self.writer.send(*rows)
        self.record(rows)
        self.sent.append(rows)

    @rule(data=st.data(), as_file=st.booleans())
    def retry(self, data, as_file):
        rows = data.draw(st.sampled_from(self.sent))
        if as_file:
            self.upload(rows)
        else:
            self.writer.send(*rows)
        self.record(by_time(rows) if as_file else rows)

    def upload(self, rows, **options):
        csv.writer(file := io.StringIO()).writerows(
            [("user", "item", "type", "qty", "time", "session", "id"), *rows]
        )
        job = self.writer.upload(file.getvalue(), id_column="id", **options)
        assert not job["rejected"]
        return job

    @rule(rows=EVENTS, period=st.sampled_from([None, (OLD, RECENT), (RECENT, NOW), (OLD, NOW)]))
    def import_events(self, rows, period):
        # In a session of their own, rows with an id cannot be taken for fuller copies of events with none.
        rows = [(*row[:5], "u", row[6]) if row[6] else row for row in rows]
        before = copy.deepcopy((self.events, self.users, self.items))
        exports = snapshot(self.reader)
        undoable = self.undoable
        bounds = dict(zip(("replace_from", "replace_to"), period or (), strict=False))
        job = self.upload(rows, purge=True, **bounds)

        listed = {Event(*row).identity for row in rows}
        roles = {Event(*row).role for row in rows}
        count = len(self.events)
        self.keep(lambda e: not (period and e.within(*period) and e.role in roles) or e.identity in listed)
        assert job["deleted"] == count - len(self.events)
        self.record(by_time(rows))
        self.undoable = [*undoable, (job, before, exports)]

    @precondition(lambda self: self.undoable and not self.retains)
    @rule()
    def undo_last_import(self):
        job, (self.events, self.users, self.items), exports = self.undoable.pop()
        undo(self.writer, job)
        assert snapshot(self.reader) == exports

    @precondition(lambda self: not self.retains)
    @rule(rows=EVENTS)
    def replace_everything_and_undo(self, rows):
        self.import_events(rows, (OLD, NOW))
        self.undo_last_import()

    @rule(conditions=SELECTIONS)
    def delete_selection(self, conditions):
        count = len(self.events)
        self.keep(lambda event: not event.meets(conditions))
        for option in ("dry_run", "purge"):
            answer = self.writer.delete("/events", status=200, **conditions, **{option: True})
            assert answer == {"deleted": count - len(self.events)}

    @rule(user=st.sampled_from("123"), plays=st.integers(1, 3))
    def add_to_a_total(self, user, plays):
        self.upload([row := (user, "1", "play", plays, None, None, None)], undated="add")
        before = self.events.get(Event(*row).identity)
        self.record([row])
        self.events[Event(*row).identity].weight += before.weight if before else 0

    @rule(user=st.sampled_from("123"), event_id=st.sampled_from("ab"))
    def delete_event(self, user, event_id):
        self.undoable = []
        existed = self.events.pop((user, event_id), None)
        self.writer.delete(f"/users/{user}/events/{event_id}", status=204 if existed else 404)

    @rule(pair=st.permutations("123"))
    def merge(self, pair):
        source, target, _ = pair
        self.writer.post(
            f"/users/{target}/merge", {"from": source}, status=200 if source in self.users else 404
        )
        moved = [event for event in self.events.values() if event.user == source]
        self.keep(lambda event: event.user != source)
        self.users.discard(source)
        for event in moved:
            event.user = target
            if (rival := self.events.get(event.identity)) and event.timestamp is None:
                event.weight += rival.weight
            elif rival and event.id and event.deed == rival.deed:
                continue
            elif rival:
                event.id = object()
            self.events[event.identity] = event
            self.users.add(target)

    @rule(user=st.sampled_from("123"))
    def erase_user(self, user):
        self.writer.delete(f"/users/{user}", status=204 if user in self.users else 404)
        sessions = {event.session for event in self.events.values() if event.user == user}
        self.keep(lambda event: event.user != user if event.user else event.session not in sessions)
        self.users.discard(user)

    @rule(item=st.sampled_from("12"))
    def erase_item(self, item):
        self.writer.delete(f"/items/{item}", purge=True, status=204 if item in self.items else 404)
        self.keep(lambda event: event.item != item)
        self.items.discard(item)

    @rule(days=st.sampled_from([None, 30]))
    def retain(self, days):
        old = sum(event.timestamp == OLD for event in self.events.values())
        if days and not self.retains and 2 * old > len(self.events):
            self.writer.configure(retain_days=days, status=409)
        self.writer.call("PUT", json={"retain_days": days}, params={"purge": True})
        self.retains = bool(days)
        sweep(self.writer.database)
        self.keep(lambda event: not self.retains or event.timestamp != OLD)

    @invariant()
    def agrees(self):
        state = self.reader.get()
        assert (state["users"], state["items"], state["events"]) == (
            len(self.users),
            len(self.items),
            len(self.events),
        )
        rows = list(csv.DictReader(io.StringIO(self.reader.get("/export/events").text)))
        assert Counter(
            (r["user"], r["item"], r["type"], float(r["rating"]), r["session"]) for r in rows
        ) == Counter((e.user or "", e.item, e.type, e.weight, e.session or "") for e in self.events.values())
        ids = sorted((row["id"],) for row in rows if row["user"] == "1")
        assert sorted(set(self.reader.events("1", "id"))) == ids


@pytest.mark.parametrize(("machine", "runs"), [(Shop, 12), (Log, 8)])
def test_the_service_agrees_with_the_oracle(service, replica, machine, runs):
    names = (f"run{n}" for n in itertools.count())

    def new_machine():
        name = next(names)
        return machine(service.other(name), replica.other(name))

    options = {
        "derandomize": True,
        "deadline": None,
        "database": None,
        "phases": [Phase.generate],  # Shrinking a failure takes minutes, and 25 steps are few enough to read.
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(
        new_machine, settings=settings(max_examples=runs, stateful_step_count=25, **options)
    )
