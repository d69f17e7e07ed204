import csv
import time
from collections import Counter

import numpy as np
import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.databases import on_sqlite
from tests.service import listed, two_camps

SIZE = 260
METADATA = {f"i{n}": {"price": n % 17, **({"brand": f"b{n * n % 7}"} if n % 13 else {})} for n in range(SIZE)}
CONDITIONS = {
    "price < 9": lambda item: item["price"] < 9,
    "price = 16": lambda item: item["price"] == 16,
    "brand IN ('b1', 'b4')": lambda item: item.get("brand") in ("b1", "b4"),
    "price >= 0": lambda item: True,
}


@pytest.fixture
def shop(service):
    service.load([(user, item, rating - 3) for user, item, rating in two_camps(items=SIZE)])
    service.post("/items", [{"item": item, "metadata": own} for item, own in METADATA.items()])
    return service


def oracle(scores, floor, condition, boosts, quotas):
    """Score every item, sort, and walk down."""

    def boosted(item):
        factors = [boost["by"] for boost in boosts if CONDITIONS[boost["when"]](METADATA[item])]
        return floor + (scores[item] - floor) * np.prod(factors)

    counts, page = Counter(), []
    for item in sorted(
        filter(lambda item: CONDITIONS[condition](METADATA[item]), scores), key=boosted, reverse=True
    ):
        groups = [(name, METADATA[item][name]) for name in quotas if name in METADATA[item]]
        if all(counts[group] < quotas[group[0]] for group in groups):
            counts.update(groups)
            page.append(item)
    return page


@on_sqlite
@settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    condition=st.sampled_from(list(CONDITIONS)),
    boosts=st.lists(
        st.fixed_dictionaries(
            {"when": st.sampled_from(list(CONDITIONS)), "by": st.sampled_from([0.1, 1.3, 50])}
        ),
        max_size=3,
    ),
    quotas=st.dictionaries(st.sampled_from(["brand", "price"]), st.integers(1, 4)),
    limit=st.sampled_from([7, 40, 300]),
)
def test_pages_are_those_of_a_plain_oracle(shop, condition, boosts, quotas, limit):
    body = {"user": "u0", "rank_by": "similar_items", "include_rated": True}
    scores = {
        entry["item"]: entry["score"]
        for entry in shop.post("/recommendations", body | {"limit": 999})["items"]
    }
    expected = oracle(scores, min(0, *scores.values()), condition, boosts, quotas)
    body |= {"filter": condition, "boost": boosts, "max_per": quotas, "limit": limit}
    for page in range(3):
        answer = shop.post("/recommendations", body)
        assert listed(answer) == expected[page * limit : (page + 1) * limit]
        assert bool(answer["next_cursor"]) == (len(expected) > (page + 1) * limit)
        if not answer["next_cursor"]:
            break
        body["cursor"] = answer["next_cursor"]


@on_sqlite
def test_every_list_takes_every_rule(shop):
    def lists(**options):
        paths = ["/popular", "/top-rated", "/trending", "/items/i0/related", "/users/u0/again"]
        text = {
            name: value if isinstance(value, str) else orjson.dumps(value).decode()
            for name, value in options.items()
        }
        yield from (shop.get(path, **text)["items"] for path in paths)
        for body in ({"user": "u0"}, {"user": "u0", "rank_by": "rating"}, {"users": ["u0", "u1"]}):
            yield shop.post("/recommendations", body | options | {"fields": ["price", "brand"]})["items"]

    for items in lists(filter="price < 9", max_per={"price": 2}, diversity=0.2, fields="price,brand"):
        assert [entry["metadata"] for entry in items] == [METADATA[entry["item"]] for entry in items]
        prices = Counter(entry["metadata"]["price"] for entry in items)
        assert (len(items), max(prices) < 9, max(prices.values())) == (10, True, 2)
    for items in lists(boost=[{"when": "price = 16", "by": 1e5}]):
        assert {METADATA[entry["item"]]["price"] for entry in items[:2]} == {16}
    export = shop.get(
        "/export/recommendations", filter="price = 3", fields="price", limit=2
    ).text.splitlines()
    assert {row["metadata"] for row in csv.DictReader(export)} == {'{"price":3}'}
    shop.get("/export/recommendations", filter="prize = 3", status=422)


@on_sqlite
def test_a_boost_lifts_an_item_from_below_the_shortlist(shop):
    last = shop.recommended("u0", include_rated=True, limit=999)[-1]
    shop.post("/items", [{"item": item, "tags": ["lifted"]} for item in [last]])
    body = {"user": "u0", "include_rated": True, "boost": [{"when": "'lifted' IN tags", "by": 1e6}]}
    assert listed(shop.post("/recommendations", body))[0] == last


def test_a_filter_beside_an_item_reads_that_item(shop):
    found = listed(shop.get("/items/i5/related", filter="price = source.price", limit=99))
    assert set(found) == {f"i{n}" for n in range(22, SIZE, 17)}
    near = shop.get("/items/i5/neighbors", filter="price = source.price", limit=99)["neighbors"]
    assert {neighbor["id"] for neighbor in near} == set(found)


def test_a_change_of_stock_applies_at_once_and_copies_no_catalogue(shop, replica):
    def catalogue():
        return replica.runtime.caches.registry.load(1)[1].items

    shop.post("/items", {"item": "i1", "metadata": {"stock": 1}})
    assert listed(replica.get("/popular", filter="stock > 0")) == ["i1"]
    before = catalogue()
    shop.post(
        "/items", [{"item": "i1", "metadata": {"stock": 0}}, {"item": "i2", "metadata": {"stock": "3"}}]
    )
    assert listed(replica.get("/popular", filter="stock > 0")) == ["i2"]
    assert catalogue().catalogue is before.catalogue
    shop.post("/items", [{"item": item, "metadata": None} for item in ("i1", "i2")])
    assert "no item has 'stock'" in replica.get("/popular", filter="stock > 0", status=422)["detail"]


def test_an_item_is_shown_from_its_launch(shop):
    first = shop.recommended("u0")[0]
    shop.post("/items", {"item": first, "available_from": (launch := time.time() + 0.6)})
    assert first not in shop.recommended("u0", limit=999)
    time.sleep(max(launch - time.time(), 0))
    assert shop.recommended("u0")[0] == first


@on_sqlite
def test_diversity_breaks_up_a_run_of_near_duplicates(service):
    """People take whole series of twelve."""
    random = np.random.default_rng(0)
    taken = [(user, series) for user in range(300) for series in random.choice(12, 2, replace=False)]
    service.load(
        [(f"u{user}", f"s{series}-{n}") for user, series in taken for n in range(12)], feedback="events"
    )

    def series(diversity):
        return [
            item.partition("-")[0] for item in listed(service.get("/items/s0-0/related", diversity=diversity))
        ]

    assert set(series(0)) == {"s0"}
    assert series(0.6)[0] == "s0"
    assert len(set(series(0.6))) >= 5


@pytest.mark.parametrize("option", ["boost", "max_per"])
def test_a_rule_in_a_url_that_is_not_json_is_shown_how(shop, option):
    assert "as JSON, such as" in shop.get("/trending", status=422, **{option: "brand=2"})["detail"]
