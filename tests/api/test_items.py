import time

from tests.processes import eventually
from tests.service import camp, listed, two_camps


def everything_shown(service):
    lists = [
        service.get(path, limit=100)
        for path in ("/users/new/recommendations", "/popular", "/top-rated", "/items")
    ]
    lists.append(service.post("/recommendations", {"users": ["u0", "u1"], "limit": 100, "explain": True}))
    shown = [set(listed(answer)) for answer in lists]
    shown.append({reason["item"] for entry in lists[-1]["items"] for reason in entry["because"]})
    shown.append({row["item"] for row in service.get("/users/new/predictions", limit=100)["predictions"]})
    return [*shown, {found["id"] for found in service.get("/items/i9/neighbors", limit=100)["neighbors"]}]


def test_fields_left_out_keep_their_values(service):
    first = {"title": 'The "Best" {1}\n\\', "tags": ["a", "b", "a"], "metadata": {"price": [1, None]}}
    assert service.call("PUT", "/items/x%2Fy", json=first)["dataset_created"]
    service.post("/items", [{"item": "x/y", "hidden": True}, {"item": "x/y", "available_until": 0}])
    expected = first | {
        "item": "x/y",
        "tags": ["a", "b"],
        "hidden": True,
        "available_until": "1970-01-01T00:00:00Z",
        "available_from": None,
        "embedding": None,
    }
    assert service.get("/items/x%2Fy") == expected
    service.post("/items", {"item": "x/y", "title": None, "tags": []})
    assert service.get("/items/x%2Fy") == expected | {"title": None, "tags": []}
    assert service.get()["items"] == 1


def test_bad_items_are_refused_whole(service):
    deep = {}
    for _ in range(300):
        deep = {"a": deep}
    for bad in (
        {"title": "a\x00"},
        {"tags": "a"},
        {"metadata": {"a": "x" * 20_000}},
        {"metadata": deep},
        {"hidden": None},
    ):
        service.post("/items", [{"item": "fine"}, {"item": "x", **bad}], status=422)
    service.call("PUT", "/items/x", json={"item": "y"}, status=422)
    service.get(status=404)


def test_titles_are_searched_without_case_or_accents_and_paged(service):
    titles = ["Amélie (2001)", "Alien", "100% Love", *[f"Star Trek {n}" for n in range(12)]]
    service.post("/items", [{"item": n, "title": title} for n, title in enumerate(titles)])
    assert listed(service.get("/items", q="AMELIE")) == ["0"]
    assert listed(service.get("/items", q="%")) == ["2"]
    assert [len(page) for page in service.pages("/items", "items", q="trek star")] == [10, 2]
    service.post("/items", [{"item": 1, "title": "Amelia"}, {"item": "amel"}])
    assert listed(service.get("/items", q="amél")) == ["amel", "0", "1"]


def test_answers_carry_titles_at_once_with_no_refit(service, replica):
    service.load(two_camps())
    replica.recommended("u0")
    service.post("/items", [{"item": f"i{n}", "title": f"Title i{n}"} for n in range(40)])
    (entry,) = replica.get("/users/u0/recommendations", limit=1, explain=True)["items"]
    for row in (entry, entry["because"][0], replica.predicted("u0", "i3")["i3"]):
        assert row["title"] == f"Title {row['item']}"
    assert all(
        found["title"] == f"Title {found['id']}" for found in replica.get("/items/i0/neighbors")["neighbors"]
    )
    assert service.get()["up_to_date"]


def test_a_hidden_or_expired_item_is_gone_from_every_route_at_once(service, replica):
    service.load(two_camps())
    item = min(set.intersection(*everything_shown(replica)))
    service.post("/items", {"item": item, "hidden": True})
    assert not any(item in shown for shown in everything_shown(replica))
    assert item in listed(replica.get("/items", include_hidden=True, limit=100))
    service.post("/items", {"item": item, "hidden": False, "available_until": time.time() + 3600})
    assert all(item in shown for shown in everything_shown(replica))
    service.post("/items", {"item": item, "available_until": time.time() + 0.5})
    eventually(lambda: not any(item in shown for shown in everything_shown(replica)), seconds=30)


def test_changed_tags_filter_at_once(service):
    service.post("/items", [{"item": "x", "tags": ["a", "b"]}, {"item": "y", "tags": ["a"]}])
    assert listed(service.get("/items", tag="a")) == ["x", "y"]
    service.post("/items", {"item": "x", "tags": ["b", "c"]})
    assert [listed(service.get("/items", tag=tag)) for tag in "abc"] == [["y"], ["x"], ["x"]]


def test_an_unrated_item_is_recommended_and_has_neighbours_through_its_tags(service):
    service.load(two_camps())
    service.post("/items", [{"item": f"i{n}", "tags": ["film", ["even", "odd"][n % 2]]} for n in range(42)])
    for user, liked, other in (("u0", "i40", "i41"), ("u1", "i41", "i40")):
        shown = service.recommended(user, limit=100)
        assert shown.index(liked) < min(shown.index(other), len(shown) / 2)
        assert {camp(found["id"]) for found in service.get(f"/items/{liked}/neighbors")["neighbors"]} == {
            camp(user)
        }


def test_a_search_puts_exact_ids_and_titles_first_and_ignores_punctuation(service):
    titles = ["Supercop", "Dressed Up (1999)", "Up Close (1996)", "Up (2009)", "Schindler's List (1993)"]
    titles += ["Godfather: Part II, The (1974)", "Godfather, The (1972)", "Spider-Man", "Spider Man 2"]
    service.post("/items", [{"item": n, "title": title} for n, title in enumerate(titles)])
    service.post(
        "/items", [{"item": "Up", "title": "Balloons"}, {"item": "gone", "title": "x", "hidden": True}]
    )
    pages = service.pages("/items", "items", q="Up", limit=2)
    assert [[entry["item"] for entry in page] for page in pages] == [["Up", "3"], ["2", "1"], ["0"]]
    for words, found in {
        "Schindlers List": "4",
        "the godfather": "65",
        "spider-man": "78",
        "gone": "",
    }.items():
        assert listed(service.get("/items", q=words)) == list(found)


def test_the_catalogue_is_listed_by_a_filter(service):
    service.post(
        "/items", [{"item": name, "metadata": {"price": price}} for name, price in (("a", 1), ("b", 9))]
    )
    assert [entry["item"] for entry in service.get("/items", filter="price > 5")["items"]] == ["b"]
