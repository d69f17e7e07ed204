"""Writing metadata, and what filters, boosts and quotas make of a CSV catalogue's text."""

import pytest

from rankwise.store import datasets, scenarios
from tests.service import listed

CATALOGUE = """item,adult,stock,cost,code,size
a,true,3,16.00 EUR,007,small
b,FALSE,out of stock,N/A,7,large
c,TRUE,0,$500,7,small
d,false,12,120,007,small
"""


@pytest.fixture
def shop(service):
    service.upload(CATALOGUE, "/import/items")
    service.rate(*((f"u{user}", item, 5) for count, item in enumerate("dcba", 1) for user in range(count)))
    return service


def test_metadata_is_merged_by_its_top_level_keys(service):
    def put(metadata):
        return service.call("PUT", "/items/a", json={"metadata": metadata})["metadata"]

    put({"price": 12, "brand": "x", "size": {"cm": 3}})
    assert put({"price": 9.95, "size": {"in": None}}) == {"price": 9.95, "brand": "x", "size": {"in": None}}
    service.post("/items", [{"item": "a", "metadata": {"size": None}}, {"item": "a", "metadata": {"new": 1}}])
    assert put({}) == {"price": 9.95, "brand": "x", "new": 1}
    assert put(None) is None


def test_a_merge_past_the_limit_is_refused_and_loses_nothing(service):
    text = "x" * 10_000
    service.post("/items", {"item": "a", "metadata": {"one": text}})
    sent = service.post("/items", [{"item": "b"}, {"item": "a", "metadata": {"two": text}}], status=422)
    uploaded = service.upload(f"item,two\nb,\na,{text}\n", "/import/items", status=422)
    assert sent["code"] == uploaded["code"] == "metadata_too_large"
    assert [item["metadata"] for item in service.get("/items")["items"]] == [{"one": text}]


def test_the_catalogue_a_filter_and_a_boost_choose_the_same_items(shop):
    expected = {"adult != true": "bd", "stock > 0": "ad", "cost > 100": "cd", "code = '7'": "bc"}
    for condition, items in expected.items():
        assert listed(shop.get("/items", filter=condition)) == list(items)
        assert listed(shop.get("/popular", filter=condition)) == list(items)
        boost = f'[{{"when": "{condition}", "by": 1000}}]'
        assert listed(shop.get("/popular", boost=boost))[:2] == list(items)


def test_a_quota_joins_the_spellings_of_a_flag_and_parts_codes(shop):
    assert listed(shop.get("/popular", max_per='{"adult": 1}')) == ["a", "b"]
    assert listed(shop.get("/popular", max_per='{"code": 1}')) == ["a", "b"]


@pytest.mark.parametrize(("condition", "said"), [("size > 5", "'small'"), ("stock = 5 -- 1", "comment")])
def test_a_mistaken_condition_is_refused_everywhere_but_in_a_scenario_already_saved(shop, condition, said):
    refusals = [
        shop.get("/items", filter=condition, status=422),
        shop.get("/popular", filter=condition, status=422),
        shop.get("/popular", boost=f'[{{"when": "{condition}", "by": 2}}]', status=422),
        shop.save_scenario("home", filter=condition, status=422),
    ]
    assert all(said in refusal["detail"] for refusal in refusals)
    with shop.database.write() as connection:
        dataset = datasets.get(connection, "shop", lock=True)
        scenarios.save(connection, dataset, "home", f'{{"filter": "{condition} OR adult"}}')
    assert listed(shop.get("/popular", scenario="home")) == ["a", "c"]
