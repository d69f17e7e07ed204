"""The users who are likeliest to take an item."""

from tests.service import camp, two_camps


def users_for(service, item, limit=1000):
    return [entry["user"] for entry in service.get(f"/items/{item}/users", limit=limit)["users"]]


def test_those_who_like_its_kind_lead_and_none_has_rated_it(service):
    rows = two_camps()
    service.rate(*rows)
    assert service.get("/items/i0/users", status=503)["code"] == "no_model_yet"
    service.post("/items", [{"item": f"i{n}", "tags": [f"kind{n % 2}"]} for n in range(41)])
    service.fit()

    for item in ("i0", "i1", "i40"):  # the last is known by its tag alone
        found = users_for(service, item)
        assert set(found) == {row[0] for row in rows} - {user for user, rated, _ in rows if rated == item}
        assert {camp(user) for user in found[:5]} == {camp(item)}
    pages = service.pages("/items/i0/users", "users", limit=7)
    assert [entry["user"] for page in pages for entry in page] == users_for(service, "i0")
    service.get("/items/unknown/users", status=404)


def test_what_has_happened_since_the_fit_counts(service):
    bought = [(user, item, "purchase") for user, item, rating in two_camps() if rating > 3]
    guests = [(None, f"i{item}", "purchase", None, "before") for item in range(2, 40, 2)]
    service.track(bought + guests)
    service.fit()
    before = users_for(service, "i0")
    assert len(before) == 60 - sum(item == "i0" for _, item, _ in bought)

    buyer, disliker, erased, excluded, merged, *rest, viewer = before
    service.track([(buyer, "i0", "purchase"), (disliker, "i0", "dislike"), (viewer, "i0", "cart")])
    service.delete(f"/users/{erased}")
    assert service.http.put(f"{service.prefix}/excluded-users", params={"user": excluded}).is_success
    owner = next(user for user, item, _ in bought if item == "i0")
    service.post(f"/users/{merged}/merge", {"from": owner})
    service.track((None, item, "purchase", None, "after") for _, item, *_ in guests)
    service.track(("newcomer", item, "purchase") for _, item, *_ in guests)

    after = users_for(service, "i0")
    assert set(after[:2]) == {"newcomer", viewer}
    assert after[2:] == rest
    assert users_for(service, "i0", limit=3) == after[:3]
