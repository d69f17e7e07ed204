"""Random sequences of writes, against a plain record of what may and may not be shown."""

import itertools

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.service import listed

USERS, ITEMS = st.sampled_from("1234"), st.sampled_from("123456")
TAGS = st.lists(st.sampled_from("ab"), unique=True)
RATING = st.tuples(USERS, ITEMS, st.integers(0, 5))


class Shop(RuleBasedStateMachine):
    def __init__(self, writer, reader):
        super().__init__()
        self.writer, self.reader = writer, reader
        self.ratings, self.users, self.items = {}, set(), {}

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
        for user, item, rating in rows:
            self.ratings[user, item] = rating
            self.users.add(user)
            self.items.setdefault(item, {})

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
        state = self.reader.get()
        assert (state["users"], state["items"], state["ratings"]) == (
            len(self.users),
            len(self.items),
            len(self.ratings),
        )
        assert set(listed(self.reader.get("/popular"))) == self.visible()
        assert set(self.reader.recommended("1")) == self.visible() - self.rated_by("1").keys()
        assert self.reader.stored("1") == self.rated_by("1")


def test_the_service_agrees_with_the_oracle(service, replica):
    names = (f"run{n}" for n in itertools.count())

    def new_shop():
        name = next(names)
        return Shop(service.other(name), replica.other(name))

    options = {
        "derandomize": True,
        "deadline": None,
        "database": None,
        "suppress_health_check": list(HealthCheck),
    }
    run_state_machine_as_test(new_shop, settings=settings(max_examples=20, stateful_step_count=25, **options))
