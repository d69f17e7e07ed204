import base64
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from sqlalchemy import select

from rankwise.services import lists
from rankwise.store import schema
from tests.service import LUNCH, listed, running_service, two_camps

PAGE = "https://shop.example"

# For each route under the dataset: the least scope that it needs, and the tokens that it takes.
DATASET_ROUTES = """
GET     .                            read
PUT     .                            admin
DELETE  .                            admin
POST    /ratings                     write  own other
GET     /users/A/ratings             read   own
DELETE  /users/A/ratings/Soup        write  own
DELETE  /ratings                     write  own other
POST    /events                      write  own other
GET     /users/A/events              read   own
DELETE  /users/A/events/some         write  own
DELETE  /events                      write  own other
GET     /users/A/predictions         read   own
POST    /predictions                 read   own other guest
GET     /users/A/recommendations     read   own
POST    /recommendations             read   own other guest
GET     /popular                     read   own other guest
GET     /top-rated                   read   own other guest
GET     /trending                    read   own other guest
GET     /items/Soup/related          read   own other guest
POST    /page                        read   own other guest
GET     /items/Soup/users            read
GET     /users/A/again               read   own
GET     /users/A/neighbors           read
GET     /items/Soup/neighbors        read   own other guest
GET     /scenarios                   read
PUT     /scenarios/some              admin
GET     /scenarios/some              read
DELETE  /scenarios/some              admin
POST    /scenarios/some/conclude     admin
GET     /scenarios/some/stats        read
POST    /preview                     read
GET     /precision                   read
GET     /health                      read
GET     /activity                    read
POST    /import                      write
POST    /import/items                write
GET     /imports                     read
DELETE  /imports/some                write
GET     /export                      read
GET     /export/events               read
GET     /export/items                read
GET     /export/vectors              read
GET     /export/recommendations      read
GET     /items                       read
POST    /items                       write
GET     /items/Soup                  read
PUT     /items/Soup                  write
DELETE  /items/Soup                  write
GET     /users                       read
DELETE  /users                       write
DELETE  /items                       write
DELETE  /users/A                     write
POST    /users/A/merge               write
POST    /merge                       write
POST    /excluded-users              admin
PUT     /excluded-users              admin
DELETE  /excluded-users              admin
GET     /suspects                    read
GET     /excluded-users              read
PUT     /excluded-users/A            admin
DELETE  /excluded-users/A            admin
POST    /fits                        write
GET     /fits/some                   read
GET     /models                      read
PUT     /models/pin                  admin
DELETE  /models/pin                  admin
POST    /tokens                      write
"""
AT_LEAST = {"read": {"read", "write", "admin"}, "write": {"write", "admin"}, "admin": {"admin"}}
EVERY_KEY = {f"{scope} {reach}" for scope in AT_LEAST["read"] for reach in ("all", "shop", "elsewhere")}
OTHER_ROUTES = {
    ("GET", "/v1/datasets"): EVERY_KEY,
    ("GET", "/v1/access"): EVERY_KEY,
    ("POST", "/v1/linalg/homogeneous"): EVERY_KEY,
    ("GET", "/metrics"): {"read all", "write all", "admin all"},
    ("GET", "/v1/keys"): {"admin all"},
    ("POST", "/v1/keys"): {"admin all"},
    ("DELETE", "/v1/keys/some"): {"admin all"},
}
OPEN_ROUTES = {("GET", "/healthz"), ("GET", "/readyz")}


def bearer(credential):
    return {"authorization": f"Bearer {credential}"}


@pytest.fixture
def shop(database, tmp_path):
    with running_service(database, tmp_path, api_key="secret", cors_origins=PAGE) as service:
        service.http.headers.update(bearer("secret"))
        yield service


def new_key(shop, scope, dataset=None):
    return shop.http.post("/v1/keys", json={"scope": scope, "dataset": dataset}).json()


def token_for(shop, user=None, **options):
    return bearer(shop.post("/tokens", {"user": user, **options})["token"])


def test_every_route_against_every_credential(shop):
    admitted = dict(OTHER_ROUTES)
    for method, path, scope, *tokens in map(str.split, DATASET_ROUTES.strip().splitlines()):
        keys = {f"{enough} {reach}" for enough in AT_LEAST[scope] for reach in ("all", "shop")}
        admitted[method, shop.prefix + path.strip(".")] = keys | set(tokens)
    names = {"dataset": "shop", "user": "A", "item": "Soup", "fit_id": "some", "id": "some", "key_id": "some"}
    names["name"] = "some"
    paths = shop.http.get("/openapi.json").json()["paths"]
    assert {
        (m.upper(), path.format(**names)) for path in paths for m in paths[path]
    } == admitted.keys() | OPEN_ROUTES

    shop.configure()
    shop.other("elsewhere").configure()
    valid = {"own": token_for(shop, "A"), "other": token_for(shop, "B"), "guest": token_for(shop)}
    valid["foreign"] = token_for(shop.other("elsewhere"), "A")
    for scope, reach in map(str.split, EVERY_KEY):
        valid[f"{scope} {reach}"] = bearer(new_key(shop, scope, None if reach == "all" else reach)["key"])
    invalid = [
        {"authorization": text}
        for text in ("", "secret", "Bearer", "Bearer secre", "Bearer rw_x", "Bearer a.b.c")
    ]
    for (method, path), allowed in admitted.items():
        # A parameter that no route knows is refused only after admission, so nothing is changed.
        def status(headers, method=method, path=path):
            return shop.http.request(method, path, headers=headers, params={"unknown": 1}).status_code

        assert {status(headers) for headers in invalid} == {401}, (method, path)
        expected = {name: 422 if name in allowed else 403 for name in valid}
        assert {name: status(headers) for name, headers in valid.items()} == expected, (method, path)
    for _, path in OPEN_ROUTES:
        assert shop.http.get(path, headers={"authorization": ""}).status_code == 200


def test_without_a_key_other_hosts_and_origins_are_refused(service):
    for headers in ({"host": "rebound.example"}, {"origin": PAGE}, {"origin": "null"}):
        service.call("PUT", status=403, headers=headers)
    service.get(status=404)
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        service.call("PUT", headers={"host": host, "origin": f"http://{host}"})
    service.call("GET", "/popular", headers=token_for(service) | {"origin": PAGE})


def test_without_a_key_a_proxy_is_trusted_only_for_a_client_on_this_machine(service):
    for headers in (
        {"x-forwarded-for": "203.0.113.9"},
        {"x-forwarded-for": "127.0.0.1, 203.0.113.9"},
        {"x-forwarded-for": "127.0.0.1", "x-real-ip": "203.0.113.9"},
        {"x-forwarded-proto": "https"},
        {"forwarded": "for=203.0.113.9"},
        {"via": "1.1 Caddy"},
    ):
        assert service.call("PUT", status=403, headers=headers)["code"] == "proxy_not_allowed"
    service.get(status=404)
    for client in ("127.0.0.1", "::1", "::ffff:127.0.0.1"):
        service.call("PUT", headers={"x-forwarded-for": client, "x-forwarded-host": "localhost:3000"})
    service.call("GET", "/popular", headers=token_for(service) | {"via": "1.1 Caddy"})


def test_keys_are_stored_hashed_and_revoked_with_their_tokens(shop, database):
    shop.configure()
    shop.other("elsewhere").configure()
    key = new_key(shop, "write", "shop")
    with database.read() as connection:
        assert key["key"] not in str(connection.execute(select(schema.api_keys)).all())
    assert key["key"] not in shop.http.get("/v1/keys").text
    visible = shop.http.get("/v1/datasets", headers=bearer(key["key"])).json()["datasets"]
    assert [dataset["name"] for dataset in visible] == ["shop"]
    token = shop.call("POST", "/tokens", headers=bearer(key["key"]))["token"]
    for status in (200, 401):
        for credential in (key["key"], token):
            shop.call("GET", "/popular", status=status, headers=bearer(credential))
        shop.http.delete(f"/v1/keys/{key['id']}")


def test_a_token_rates_existing_items_for_its_user_at_the_servers_time(shop):
    shop.load(LUNCH)
    shop.post("/items", {"item": "Secret", "hidden": True, "title": "Not out yet"})
    headers, rating = token_for(shop, "new"), {"user": "new", "item": "Pizza", "rating": 9}
    for change in ({"user": "A"}, {"item": "Soup"}, {"item": "Secret"}, {"timestamp": 5}, {"rating": 1e9}):
        shop.call(
            "POST",
            "/ratings",
            status=403,
            headers=headers,
            json=[rating | {"item": "Korean"}, rating | change],
        )
    assert shop.stored("new") == {}
    shop.call("POST", "/ratings", headers=headers, json=rating)
    assert shop.call("GET", "/users/new/recommendations", headers=headers)["basis"] == "fold_in"
    assert "Not out" not in str(shop.call("GET", "/users/new/predictions?item=Secret", headers=headers))
    shop.call("DELETE", "/users/new/ratings/Pizza", status=204, headers=headers)
    shop.call("POST", "/ratings", status=413, headers=headers, json=[rating] * 30_000)


def test_a_token_learns_nothing_of_other_users(shop):
    shop.load(two_camps() + [("u5", f"private{n}", 5) for n in range(3)])
    for headers in (token_for(shop, "u0"), token_for(shop)):
        for path, body in (
            ("/predictions", {"pairs": [{"user": "u1", "item": "i1"}]}),
            ("/recommendations", {"user": "u1"}),
            ("/recommendations", {"users": ["u0"]}),
            ("/recommendations", {"ratings": [{"item": "private0"}], "rank_by": "similar_users"}),
            ("/recommendations", {"limit": 5000}),
        ):
            shop.call("POST", path, status=403, headers=headers, json=body)
        for query in ("min_support=1&limit=100", "candidates=private1"):
            assert "private" not in str(shop.call("GET", f"/items/i1/neighbors?{query}", headers=headers))
        shop.call(
            "POST", "/predictions", headers=headers, json={"items": ["i1"], "ratings": [{"item": "i3"}]}
        )


def test_tokens_end_with_their_time_their_user_and_their_dataset(shop, monkeypatch):
    shop.rate(*LUNCH)
    of_user, of_guest = token_for(shop, "A"), token_for(shop)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", (time.time() - 120).__float__)
        expired = token_for(shop, "A", expires_in=60)
    assert shop.call("GET", "/popular", status=401, headers=expired)["code"] == "token_expired"
    shop.call("GET", "/users/A/ratings", headers=of_user)
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", (time.time() + 3601).__float__)
        assert shop.call("GET", "/popular", status=401, headers=of_user)["code"] == "token_expired"
    shop.delete("/users/A")
    shop.rate(("A", "Pizza", 1))
    shop.call("GET", "/users/A/ratings", status=401, headers=of_user)
    shop.call("GET", "/popular", headers=of_guest)
    shop.delete()
    shop.call("GET", "/popular", status=401, headers=of_guest)
    shop.rate(*LUNCH)
    shop.call("GET", "/popular", status=401, headers=of_guest)


def test_a_token_cannot_be_altered(shop):
    shop.rate(*LUNCH)
    mine, theirs = (shop.post("/tokens", {"user": user})["token"] for user in "AB")
    claims, header = (
        jwt.decode(theirs, options={"verify_signature": False}),
        jwt.get_unverified_header(theirs),
    )
    unsigned = (
        base64.urlsafe_b64encode(f'{{"alg":"none","kid":"{header["kid"]}"}}'.encode()).decode().rstrip("=")
    )
    shop.call("GET", "/users/B/ratings", headers=bearer(theirs))
    for forged in (
        f"{theirs.rpartition('.')[0]}.{mine.rpartition('.')[2]}",
        f"{unsigned}.{theirs.split('.')[1]}.",
        jwt.encode(claims, "a guess" * 10, headers=header),
        jwt.encode(claims, "a guess" * 10, headers={"kid": "9" * 40}),
        jwt.encode(claims | {"user": "\0"}, "a guess" * 10, headers=header),
        jwt.encode(claims | {"user": "\ud800"}, "a guess" * 10, headers=header),
        jwt.encode(claims | {"key_id": ["\0"]}, "a guess" * 10, headers=header),
    ):
        shop.call("GET", "/users/B/ratings", status=401, headers=bearer(forged))


def test_each_token_has_its_own_request_rate(database, tmp_path):
    with running_service(database, tmp_path, token_requests_per_second=0.01) as shop:
        shop.configure()
        greedy, modest = token_for(shop), token_for(shop)
        shop.call("GET", "/popular", headers=greedy)
        refusal = shop.http.get(f"{shop.prefix}/popular", headers=greedy)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        shop.call("GET", "/popular", headers=modest)


def test_only_listed_origins_pass_cors(shop):
    asked = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    for origin, allowed in ((PAGE, PAGE), ("https://other.example", None)):
        preflight = shop.http.options(f"{shop.prefix}/ratings", headers=asked | {"origin": origin})
        refusal = shop.http.get(shop.prefix, headers={"origin": origin, "authorization": ""})
        assert {reply.headers.get("access-control-allow-origin") for reply in (preflight, refusal)} == {
            allowed
        }


def test_a_rare_item_does_not_lead_a_token_to_its_raters_history(shop):
    shop.load(two_camps() + [("victim", item, 5) for item in ("rare", "private", "i3", "i8")])
    guest, cart = token_for(shop), {"ratings": [{"item": "rare"}]}
    assert "private" in listed(shop.post("/recommendations", cart))
    for rank_by in ("relevance", "similar_items"):
        shown = shop.call("POST", "/recommendations", headers=guest, json=cart | {"rank_by": rank_by})
        assert "private" not in listed(shown)
    assert shop.call("GET", "/items/rare/neighbors", headers=guest)["neighbors"] == []


def test_a_token_cannot_pile_up_events_in_one_request(shop):
    shop.load(two_camps(), feedback="events")
    shop.call(
        "POST", "/ratings", status=403, headers=token_for(shop, "v"), json=[{"user": "v", "item": "i1"}] * 2
    )


def test_keys_are_paged(shop):
    made = [shop.http.post("/v1/keys", json={"scope": "read"}).json()["id"] for _ in range(3)]
    shop.prefix = "/v1"
    assert [[key["id"] for key in page] for page in shop.pages("/keys", "keys", limit=2)] == [
        made[:2],
        made[2:],
    ]


def test_no_token_widens_the_range(shop):
    shop.load(two_camps())
    headers = token_for(shop, "v")
    for rating, status in ((5.5, 403), (0, 403), (1, 200), (5, 200)):
        shop.call(
            "POST",
            "/ratings",
            status=status,
            headers=headers,
            json={"user": "v", "item": "i1", "rating": rating},
        )


def test_a_tokens_events_do_not_raise_the_weight_that_it_may_send(shop):
    shop.load(two_camps(), feedback="events")
    headers = token_for(shop, "v", roles=["purchase"])
    events = [{"user": "v", "item": f"i{n}", "rating": 50} for n in range(40)]
    for _ in range(2):
        shop.call("POST", "/ratings", headers=headers, json=events)
        shop.fit()
        for weight in (51, 1e-30):
            shop.call("POST", "/ratings", status=403, headers=headers, json=events[0] | {"rating": weight})


def test_to_a_token_a_rare_item_is_one_that_nobody_rated(shop):
    # Among so many rare items, one is not taken for new, so a key's new items may borrow its vector.
    long_tail = [(f"u{n + shift}", f"obscure{n}", 3) for n in range(45) for shift in (0, 1)]
    shop.load(two_camps() + long_tail + [("victim", item, 5) for item in ("rare", "i1", "i3", "i5")])
    shop.post("/items", [{"item": item, "tags": ["shared"]} for item in ("rare", "unrated")])
    guest, own = token_for(shop), token_for(shop, "spy")
    assert shop.get("/items/unrated/neighbors")["neighbors"]
    assert shop.call("GET", "/items/unrated/neighbors", headers=guest)["neighbors"] == []

    def ratings(cart, items, headers=guest):
        body = {"ratings": [{"item": item, "rating": 5} for item in cart], "items": items}
        return [
            row["rating"]
            for row in shop.call("POST", "/predictions", headers=headers, json=body)["predictions"]
        ]

    def listing(item, rank_by):
        body = {"ratings": [{"item": item, "rating": 5}], "rank_by": rank_by, "exclude": ["rare", "unrated"]}
        return shop.call("POST", "/recommendations", headers=guest, json=body)["items"]

    assert ratings(["rare"], ["i1", "i2"]) == ratings([], ["i1", "i2"]) != ratings(["rare"], ["i1", "i2"], {})
    assert ratings(["i1"], ["rare"]) == ratings(["i1"], ["unrated"])
    for rank_by in ("relevance", "rating", "similar_items"):
        assert listing("rare", rank_by) == listing("unrated", rank_by)
        body = {"ratings": [{"item": "i1"}], "rank_by": rank_by, "candidates": ["rare", "unrated"]}
        first, second = shop.call("POST", "/recommendations", headers=guest, json=body)["items"]
        assert first["score"] == second["score"]
    shop.call("POST", "/ratings", headers=own, json={"user": "spy", "item": "rare", "rating": 5})
    shop.fit()
    (stored,) = shop.call("GET", "/users/spy/predictions?item=i1", headers=own)["predictions"]
    assert [stored["rating"]] == ratings([], ["i1"])


def test_to_a_token_a_hidden_item_is_an_unknown_one(shop):
    shop.load(two_camps())
    shop.post("/items", {"item": "i1", "hidden": True})
    guest = token_for(shop)

    def answers(item):
        cart = {"ratings": [{"item": item, "rating": 5}]}
        found = [
            shop.call("GET", f"/items/{item}/neighbors", status=404, headers=guest),
            shop.call("POST", "/predictions", headers=guest, json={"items": [item], **cart}),
            shop.call("POST", "/recommendations", headers=guest, json=cart),
        ]
        return str(found).replace(f"'{item}'", "ITEM")

    assert answers("i1") == answers("none")


def test_a_tokens_limits_hold_on_every_route(shop):
    shop.load(LUNCH)
    headers, many = token_for(shop, "A"), [str(n) for n in range(1001)]
    for path in (
        "/users/A/ratings",
        "/users/A/predictions",
        "/users/A/recommendations",
        "/items/Pizza/neighbors",
        "/popular",
        "/top-rated",
    ):
        shop.call("GET", path, headers=headers, params={"limit": 1000})
        shop.call("GET", path, status=403, headers=headers, params={"limit": 1001})
    shop.call("GET", "/users/A/predictions", status=403, headers=headers, params={"item": many})
    cart = [{"item": item} for item in many[:101]]
    for path, body in (
        ("/recommendations", {"ratings": cart}),
        ("/predictions", {"ratings": cart, "items": ["Pizza"]}),
        ("/predictions", {"items": many}),
        ("/predictions", {"pairs": [{"user": "A", "item": item} for item in many]}),
    ):
        shop.call("POST", path, status=403, headers=headers, json=body)
    shop.call("DELETE", "/ratings?user=B&item=Pizza", status=403, headers=headers)


def test_one_datasets_slow_requests_leave_threads_for_the_others(service, monkeypatch):
    def held(*arguments, **options):
        entered.set()
        assert release.wait(60)
        return real(*arguments, **options)

    service.load(LUNCH)
    entered, release, real = threading.Event(), threading.Event(), lists.pending_list
    monkeypatch.setattr(lists, "pending_list", held)
    with ThreadPoolExecutor(60) as clients:
        carts = [clients.submit(service.post, "/recommendations", {"limit": 5000}) for _ in range(60)]
        entered.wait(60)
        time.sleep(0.5)  # for the others to arrive
        service.other("elsewhere").rate(("a", "x", 1))
        assert not any(cart.done() for cart in carts)
        release.set()
    assert all(len(cart.result()["items"]) == 4 for cart in carts)


def test_a_key_is_told_what_it_may_do(shop):
    narrow = bearer(new_key(shop, "read", "shop")["key"])
    assert shop.http.get("/v1/access", headers=narrow).json() == {"scope": "read", "dataset": "shop"}
    assert shop.http.get("/v1/access").json() == {"scope": "admin", "dataset": None}
