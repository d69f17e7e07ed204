"""What a browser token can and cannot do to stored events."""

from datetime import datetime

import pytest

from rankwise.api.routes import ROUTERS
from rankwise.data.interactions import Type
from rankwise.store.token_rules import TokenRules
from rankwise.store.writes import EventBatch, group_commit
from rankwise.timestamps import UNDATED
from tests.api.test_events import entries

VIEW = {"item": "tea", "type": "view"}
# Ann's purchase is replaced or deleted by each of these, if the caller may.
CHANGES = {
    "write_events": ("POST", "/events", lambda id: {"json": VIEW | {"id": id}}),
    "delete_event": ("DELETE", "/users/ann/events/{id}", lambda id: {}),
    "delete_event_by_query": ("DELETE", "/events", lambda id: {"params": {"user": "ann", "id": id}}),
    "delete_rating": ("DELETE", "/users/ann/ratings/tea", lambda id: {}),
    "delete_rating_by_query": ("DELETE", "/ratings", lambda id: {"params": {"user": "ann", "item": "tea"}}),
}


def token(service, user="ann", **options):
    return {"authorization": "Bearer " + service.post("/tokens", {"user": user, **options})["token"]}


def test_these_tests_cover_every_route_that_lets_a_token_write():
    writing = {
        route.name
        for router in ROUTERS
        for route in router.routes
        if route.permission.tokens != "none" and route.permission.scope != "read"
    }
    assert writing == {*CHANGES, "write_ratings"}


def test_a_rating_in_a_dataset_of_events_needs_the_purchase_role(service):
    service.send(("bob", "tea"))
    rating = {"user": "ann", "item": "tea"}
    refusal = service.call("POST", "/ratings", status=403, json=rating, headers=token(service))
    assert (refusal["code"], service.events("ann", "id")) == ("role_not_allowed", [])
    service.call("POST", "/ratings", json=rating, headers=token(service, roles=["purchase"]))
    assert service.events("ann", "item", "type") == [("tea", None)]


@pytest.mark.parametrize(("kind", "own_id"), [("buy", "line-1"), (None, None)])
def test_a_token_changes_only_what_its_roles_could_have_written(service, kind, own_id):
    for method, path, options in CHANGES.values():
        service.send(("ann", "tea", kind, 2, 9, None, own_id))
        [(id,)] = service.events("ann", "id")
        request = {"method": method, "path": path.format(id=id), **options(id)}

        refusal = service.call(**request, status=403, headers=token(service))
        assert refusal["code"] == "role_not_allowed"
        assert service.events("ann", "type", "weight") == [(kind, 2)]

        allowed = token(service, roles=["view", "purchase"])
        service.call(**request, status=200 if method == "POST" else 204, headers=allowed)
        assert (kind,) not in service.events("ann", "type")
        service.delete("/users/ann")


def test_a_token_retries_and_deletes_its_own_events_and_leaves_the_rest(service):
    service.configure(feedback="events", event_types={"scroll": "view"})
    service.send(("ann", "tea", "buy"), ("ann", "tea", "refund"), ("ann", "tea", "scroll"))
    service.call("PUT", json={"event_types": {}}, params={"purge": True})
    headers = token(service)
    for _ in range(2):
        service.call("POST", "/events", json=[VIEW | {"id": "a"}, VIEW | {"type": "cart"}], headers=headers)
    assert service.get()["events"] == 6
    service.call("DELETE", "/users/ann/ratings/tea", status=204, headers=headers)
    assert service.events("ann", "type") == [("buy",), ("refund",), ("scroll",)]
    service.call("DELETE", "/users/ann/events/a", status=404, headers=headers)


def test_a_token_cannot_replace_a_purchase_that_shares_its_commit(service, database):
    def request(user, kind, rules=None):
        return EventBatch(
            [user], ["tea"], [1], [UNDATED], token=rules, types=[kind], sessions=[None], ids=["line-1"]
        )

    views = TokenRules(["view"], check_valid=lambda connection, dataset: None)
    batches = [request("ann", "buy"), request("ann", "view", views), request("bob", "view", views)]
    bought, refused, viewed = group_commit(database, "shop", batches)
    assert (bought.accepted, refused.code, viewed.accepted) == (1, "role_not_allowed", 1)
    assert service.events("ann", "type") == [("buy",)]


def test_a_token_cannot_date_a_purchase_by_using_its_id_first(service):
    service.send(("bob", "tea"))
    service.call("POST", "/events", json=VIEW | {"id": "line-1"}, headers=token(service))
    [(viewed_at,)] = service.events("ann", "timestamp")
    service.send(("ann", "tea", "buy", 1, None, None, "line-1"))
    [(kind, bought_at)] = service.events("ann", "type", "timestamp")
    assert kind == "buy"
    assert datetime.fromisoformat(bought_at) > datetime.fromisoformat(viewed_at)


@pytest.mark.parametrize("then", ["nothing", "merge", "export"])
def test_a_tokens_session_ties_it_to_no_guest(service, then):
    service.send((None, "tea", "buy", 1, 9, "1"))
    sent = [VIEW | {"session": "1"}, VIEW | {"type": "cart", "session": "x" * 256}]
    service.call("POST", "/events", json=sent, headers=token(service))
    assert ("1",) in service.events("ann", "session")

    user = "ann"
    if then == "merge":
        user = "account"
        service.post("/users/account/merge", {"from": "ann"})
    if then == "export":
        export = service.get("/export/events").content
        service = service.other("copy")
        assert service.upload(export)["accepted"] == 3

    service.delete(f"/users/{user}")
    assert service.get()["events"] == 1


def test_a_tokens_session_joins_no_basket_of_the_backends(service):
    service.send(("ann", "jam", "buy", 1, 9, "1"), ("ann", "oil", "buy", 1, 9, "1"), ("bob", "tea"))
    carted = [{"item": item, "type": "cart", "session": "1"} for item in ("tea", "jam")]
    service.call("POST", "/events", json=carted, headers=token(service))
    stored = entries(service)
    order, cart = (
        set(stored["session"][stored["type"] == kind]) - {0} for kind in (Type.PURCHASE, Type.CART)
    )
    assert (len(order), len(cart), order & cart) == (1, 1, set())
