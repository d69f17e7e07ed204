"""A page is what a chain of requests would give, each leaving out the items of those before it."""

from random import Random

import pytest

from tests.service import Client, listed, two_camps

START = 1_700_000_000
ITEMS = [f"i{n}" for n in range(40)]
KINDS = ["recommendations", "related", "because", "trending", "popular", "top-rated", "again"]
SAVED = {"cheap": {"filter": "price < 30", "limit": 4, "kind": "next"}, "all": {"include_rated": True}}
TYPES = {1: "dislike", 2: "view", 4: "purchase", 5: "purchase"}


def stock(service, feedback):
    """Returns each user's liked items, latest first. Some rows are newer than the fit."""
    rows = two_camps(users=30)
    Random(0).shuffle(rows)
    rows = [(*row, START + 3600 * hour) for hour, row in enumerate(rows)]
    service.configure(feedback=feedback, **({"like_threshold": 4} if feedback == "ratings" else {}))
    catalogue = [
        {"item": item, "title": item.upper(), "metadata": {"price": n, "brand": n % 5}}
        for n, item in enumerate(ITEMS)
    ]
    service.post("/items", catalogue)
    for part in (rows[:-15], rows[-15:]):
        if feedback == "ratings":
            service.rate(*part)
        else:
            service.track((user, item, TYPES[rating], time) for user, item, rating, time in part)
        if len(part) > 15:
            service.fit()
    for name, options in SAVED.items():
        service.save_scenario(name, public=True, **options)
    return lambda user: [item for own, item, rating, _ in reversed(rows) if own == user and rating >= 4]


def random_row(random, kinds, *, token):
    row = {"list": random.choice(kinds)}
    choices = {
        "limit": random.randint(1, 12),
        "exclude": random.sample(ITEMS, 5),
        "include_rated": random.random() < 0.5,
        "scenario": random.choice(list(SAVED)),
    }
    if not token:
        choices |= {"filter": "price > 8", "diversity": 0.5, "max_per": '{"brand": 1}', "fields": ["price"]}
    if row["list"] == "recommendations":
        choices |= {"rank_by": random.choice(["trending", "similar_items"]), "explain": True}
    if row["list"] in ("related", "because"):
        choices["kind"] = random.choice(["together", "next"])
    if row["list"] == "trending":
        choices["days"] = 3
    row |= {name: value for name, value in choices.items() if random.random() < 0.25}
    if random.random() < 0.2:
        row |= {"candidates": random.sample([*ITEMS[:12], "new", "newer"], 8), "keep": random.random() < 0.7}
    return row | ({"item": random.choice(ITEMS)} if row["list"] == "related" else {})


def chained(client, headers, user, rows, likes):
    """The oracle: one request for each row."""
    shown = []
    for row in rows:
        options = row | {"exclude": row.get("exclude", []) + shown}
        kind = options.pop("list")
        if kind != "again" and options.get("scenario") != "all":
            options.setdefault("include_rated", False)

        added = {}
        if kind == "because":
            if not likes:
                empty = {"items": [], "basis": "popular", "model_version": 1, "next_cursor": None}
                yield empty | {"source": None, "source_title": None}
                continue
            options["item"] = likes.pop(0)
            added = {"source": options["item"], "source_title": options["item"].upper()}
        if kind in ("recommendations", "again"):
            path = f"/users/{user}/{kind}"
        else:
            path = f"/items/{options.pop('item')}/related" if "item" in options else f"/{kind}"
            options["user"] = user
        answer = client.call("GET", path, params=options, headers=headers)
        shown += listed(answer)
        yield answer | added


def token_for(service, user):
    return {"authorization": f"Bearer {service.post('/tokens', {'user': user})['token']}"}


@pytest.mark.parametrize("feedback", ["ratings", "events"])
def test_a_page_equals_chained_requests(service, feedback):
    likes_of = stock(service, feedback)
    kinds = [kind for kind in KINDS if feedback == "ratings" or kind != "top-rated"]
    random = Random(1)
    for _ in range(25):
        user = random.choice(["stranger", *(f"u{n}" for n in range(9))])
        token = random.random() < 0.3
        headers = token_for(service, user) if token else {}
        rows = [random_row(random, kinds, token=token) for _ in range(random.randint(1, 6))]

        page = service.call("POST", "/page", json={"user": user, "rows": rows}, headers=headers)["rows"]
        expected = list(chained(service, headers, user, rows, likes_of(user)))
        for row in (*page, *expected):
            row["recommendation_id"] = "recommendation_id" in row
        assert page == expected, rows
        items = [item for row in page for item in listed(row)]
        assert len(items) == len(set(items))


@pytest.mark.parametrize("feedback", ["ratings", "events"])
def test_a_shared_list_leaves_out_what_its_user_dislikes_and_on_request_what_they_took(service, feedback):
    stock(service, feedback)
    service.send(("ann", "i0", "dislike"), ("ann", "i2", "purchase"), ("ann", "i4", "view"))
    left_out = {"i0"}
    if feedback == "ratings":
        service.rate(("ann", "i6", 1))
        left_out.add("i6")
    for path in ("/popular", "/trending", "/items/i8/related"):
        everyone = service.get(path, limit=100)["items"]
        for options, gone in (({}, left_out), ({"include_rated": False}, left_out | {"i2"})):
            own = service.get(path, limit=100, user="ann", **options)["items"]
            assert own == [entry for entry in everyone if entry["item"] not in gone]


def test_because_goes_by_what_still_stands_and_a_cart_comes_first(service):
    stock(service, "events")
    history = [("i1", "purchase"), ("i2", "purchase"), ("i3", "purchase"), ("i4", "view"), ("i4", "purchase")]
    history += [("i4", "return"), ("i3", "dislike"), ("i5", "view"), ("i6", "purchase")]
    service.track(("ann", item, kind, START + second) for second, (item, kind) in enumerate(history))
    service.post("/items", {"item": "i6", "hidden": True})

    rows = [{"list": "again"}, *[{"list": "because", "limit": 2}] * 5, {"list": "recommendations"}]
    body = {"user": "ann", "ratings": [{"item": "i7"}]}
    again, *because, personal = service.post("/page", body | {"rows": rows})["rows"]
    assert [row["source"] for row in because] == ["i7", "i2", "i1", "i5", None]
    assert again == service.get("/users/ann/again")
    shown = [item for row in (again, *because) for item in listed(row)]
    assert "i7" not in shown
    assert personal == service.post("/recommendations", body | {"exclude": shown})


def test_one_bad_row_refuses_the_page_and_logs_nothing(service):
    stock(service, "ratings")
    service.save_scenario("private")
    headers = token_for(service, "u0")

    def refusal(row, status, user="u0"):
        body = {"user": user, "rows": [{"list": "popular", "scenario": "cheap"}, row]}
        return Client(service.http).call("POST", "/page", json=body, headers=headers, status=status)

    assert refusal({"list": "popular"}, 403, user="u1")["code"] == "other_user"
    for row, status, code in [
        ({"list": "popular", "filter": "price < 3"}, 403, "option_not_allowed"),
        ({"list": "popular", "scenario": "private"}, 403, "scenario_not_public"),
        ({"list": "popular", "limit": 1001}, 403, "limit_not_allowed"),
        ({"list": "trending", "days": 0.5}, 403, "days_not_allowed"),
        ({"list": "recommendations", "rank_by": "similar_users"}, 403, "key_required"),
        ({"list": "related", "item": "unknown"}, 404, "item_not_found"),
        ({"list": "popular", "cursor": "?"}, 422, "invalid_cursor"),
        ({"list": "popular", "user": "u1"}, 422, "invalid_request"),
        ({"list": "luck"}, 422, "invalid_request"),
    ]:
        problem = refusal(row, status)
        assert (problem["code"], problem["detail"][:12]) == (code, "body.rows[1]")
    service.post("/page", {"rows": [{"list": "popular"}] * 11}, status=422)

    service.post("/page", {"rows": [{"list": "popular", "scenario": "cheap"}] * 2})
    service.flush()
    assert service.get("/scenarios/cheap/stats")["variants"][0]["lists"] == 2
