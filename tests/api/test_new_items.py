"""Items that the model has not seen, placed by their content."""

import numpy as np
import pytest

from rankwise import timestamps
from rankwise.models.lists.content.similarity import Similarity
from rankwise.models.lists.content.terms import Vocabulary
from tests.service import camp, listed, two_camps

TITLES = ("Garden spade", "Crème brûlée")
LENGTH = 24


@pytest.fixture
def shop(service):
    service.load(two_camps(items=60))
    return service


def describe(shop, field, value_of):
    shop.post("/items", [{"item": f"i{n}", field: value_of(n % 2)} for n in range(60)])


def embedding(side, length=LENGTH):
    """Both sides are close together, as some models' vectors all are."""
    return (2 + np.eye(length)[side] * 4).tolist()


def camps(names):
    return {camp(name) for name in names if name.startswith("i")}


def cart(shop, item, rating=None, **options):
    return shop.post("/recommendations", {"ratings": [{"item": item, "rating": rating}], **options})


def as_guest(shop, path, body=None):
    headers = {"Authorization": "Bearer " + shop.post("/tokens", {})["token"]}
    return shop.call("POST" if body else "GET", path, json=body, headers=headers)


@pytest.mark.parametrize(
    ("field", "of_side", "own"),
    [
        ("title", TITLES.__getitem__, "CREME BRULEES, 2"),
        ("title", ("園芸用の鋤", "焼き菓子の箱").__getitem__, "新しい焼き菓子"),
        ("tags", lambda side: [f"side {side}"], ["side 1"]),
        ("metadata", lambda side: {"brand": "AB"[side], "stock": 3}, {"brand": "b", "stock": 3}),
        ("embedding", embedding, embedding(1)),
    ],
)
def test_content_written_after_the_fit_places_an_item_at_once(shop, field, of_side, own):
    describe(shop, field, of_side)
    shop.post("/items", [{"item": "new", field: own}, {"item": "blank"}])
    assert camps(listed(shop.get("/items/new/related"))) == {1}
    assert camps(found["id"] for found in shop.get("/items/new/neighbors")["neighbors"]) == {1}
    answer = cart(shop, "new", explain=True)
    assert (camps(listed(answer)), answer["basis"]) == ({1}, "fold_in")
    assert {reason["item"] for entry in answer["items"] for reason in entry["because"]} == {"new"}
    fan, other = (shop.recommended(user, limit=100) for user in ("u1", "u0"))
    assert fan.index("new") < len(fan) / 2 < other.index("new")
    assert fan[-1] == "blank"


def test_a_change_of_embedding_alone_moves_an_item_and_other_lengths_are_not_compared(shop):
    describe(shop, "embedding", embedding)
    for side in (0, 1):
        shop.post("/items", {"item": "new", "embedding": embedding(side)})
        assert camps(listed(cart(shop, "new"))) == {side}
    shop.post("/items", {"item": "new", "embedding": embedding(1, LENGTH + 1)})
    assert cart(shop, "new")["basis"] == "popular"


def test_new_items_find_each_other_even_with_no_model(service):
    titles = {"a": "Red teapot", "b": "Oak table", "c": "Blue teapots"}
    service.post("/items", [{"item": item, "title": title} for item, title in titles.items()])
    assert listed(service.get("/items/a/related")) == ["c", "b"]


def test_hating_a_new_item_raises_nothing(shop):
    describe(shop, "title", TITLES.__getitem__)
    shop.post("/items", {"item": "new", "title": TITLES[1]})
    assert not any(entry["because"] for entry in cart(shop, "new", 1, explain=True)["items"])


def test_a_token_learns_nothing_of_metadata_or_of_hidden_items(shop):
    def seen():
        paths = "/items/new/related", "/items/new/neighbors"
        return [as_guest(shop, path) for path in paths], as_guest(shop, "/recommendations", body)

    body = {"ratings": [{"item": "new"}], "explain": True}
    describe(shop, "title", TITLES.__getitem__)
    shop.post("/items", [{"item": "new", "title": "Secret crème"}, {"item": "i0", "hidden": True}])
    before = seen()
    assert camps(listed(before[1])) == {1}
    describe(shop, "metadata", lambda side: {"supplier": "AB"[side]})
    shop.post("/items", [{"item": "new", "metadata": {"supplier": "A"}}, {"item": "i0", "title": "Secret"}])
    assert seen() == before


@pytest.mark.parametrize(
    "change",
    [
        {"item": "new", "metadata": {"brand": "B"}},
        {"item": "i0", "metadata": {"brand": None}},
        {"item": "other", "metadata": {"colour": "red"}},
        {"item": "newest", "metadata": {"brand": "A"}},
    ],
    ids=lambda change: change["item"],
)
def test_a_running_and_a_fresh_replica_agree_after_a_change_of_metadata(shop, replica, change):
    def related(service):
        return {
            entry["item"]: entry["score"] for entry in service.get("/items/new/related", limit=99)["items"]
        }

    described = [{"brand": "AB"[n % 2], "colour": ("red", "blue", "green")[n % 3]} for n in range(60)]
    shop.post("/items", [{"item": f"i{n}", "metadata": each} for n, each in enumerate(described)])
    shop.post(
        "/items", [{"item": "new", "metadata": described[0]}, {"item": "other", "metadata": described[1]}]
    )
    before = related(shop)
    shop.post("/items", change)
    assert related(shop) == pytest.approx(related(replica), abs=1e-6)
    assert related(shop) != before


def test_only_what_changed_is_worked_out_again(shop, monkeypatch):
    monkeypatch.setattr("rankwise.models.lists.content.blends.CHEAP_COMPARISONS", 0)
    describe(shop, "title", TITLES.__getitem__)
    shop.post("/items", {"item": "first", "title": TITLES[0], "embedding": embedding(0)})
    shop.recommended("u0")
    read, placed, terms, nearest = [], [], Vocabulary.terms, Similarity.nearest
    monkeypatch.setattr(Vocabulary, "terms", lambda *given: read.append(given[1]) or terms(*given))
    monkeypatch.setattr(Similarity, "nearest", lambda *given: placed.extend(given[1]) or nearest(*given))
    shop.post("/items", {"item": "first", "metadata": {"stock": 1}})
    shop.recommended("u0")
    assert (read, placed) == ([], [])
    shop.post("/items", {"item": "second", "title": TITLES[1]})
    shop.recommended("u0")
    assert (read, placed) == ([TITLES[1]], [61])


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "parquet"])
def test_embeddings_and_launch_dates_are_exported_and_imported_exactly(service, file_format):
    numbers = [0.1, -1e-30, 1e12, *np.random.default_rng(0).normal(size=4093).tolist()]
    launch = "2999-01-01T00:00:00.000001Z"
    service.post("/items", [{"item": "a", "embedding": numbers, "available_from": launch}, {"item": "b"}])
    copy = service.other("copy")
    copy.post("/items", {"item": "b", "embedding": [1], "available_from": 5})
    copy.upload(service.get("/export/items", format=file_format).content, "/import/items", strict=True)
    assert [copy.get(f"/items/{item}") for item in "ab"] == [service.get(f"/items/{item}") for item in "ab"]
    stored = copy.get("/items/a")
    assert (stored["available_from"], stored["embedding"][0]) == (launch, 0.1)
    assert np.array_equal(np.float32(stored["embedding"]), np.float32(numbers))


@pytest.mark.parametrize(
    "bad", ["[1, null]", '["1"]', "[true]", "[1e39]", "[[1]]", "7", str([0] * 4097)], ids=len
)
def test_a_bad_embedding_is_refused_and_the_old_one_kept(service, bad):
    service.post("/items", {"item": "a", "embedding": [1, 2]})
    line = f'{{"item": "a", "embedding": {bad}}}'
    headers = {"Content-Type": "application/json"}
    assert "embedding" in str(service.call("POST", "/items", content=line, headers=headers, status=422))
    assert "embedding" in service.upload(line, "/import/items", status=422)["detail"]
    assert service.get("/items/a")["embedding"] == [1, 2]


def test_long_embeddings_shorten_the_pages_of_the_catalogue(service, monkeypatch):
    monkeypatch.setattr("rankwise.services.items.NUMBERS_PER_PAGE", 2 * LENGTH)
    service.post("/items", [{"item": item, "embedding": embedding(0)} for item in "abc"])
    assert list(map(len, service.pages("/items", "items", limit=10))) == [2, 1]


@pytest.mark.parametrize("scheduled", [False, True])
def test_a_token_finds_an_item_in_its_place_once_it_is_launched(shop, monkeypatch, scheduled):
    launch = timestamps.now() + timestamps.DAY
    held_back = {"available_from": launch // 10**6} if scheduled else {"hidden": True}
    shop.post(
        "/items", [{"item": "i7", "title": "Zeppelin"}, {"item": "new", "title": "Zeppelin II", **held_back}]
    )
    assert "new" not in listed(as_guest(shop, "/popular?limit=100"))
    if scheduled:
        monkeypatch.setattr(timestamps, "now", lambda: launch)
    else:
        shop.post("/items", [{"item": "new", "hidden": False}])
    assert listed(as_guest(shop, "/items/new/related"))[0] == "i7"
    assert listed(as_guest(shop, "/recommendations", {"ratings": [{"item": "new"}]}))[0] == "i7"


@pytest.mark.parametrize("rank_by", ["relevance", "similar_items"])
def test_a_new_item_steers_a_list_and_is_a_reason_with_its_rating(shop, rank_by):
    describe(shop, "title", TITLES.__getitem__)
    shop.post(
        "/items", [{"item": f"new{side}", "title": TITLES[side]} for side in (0, 1)] + [{"item": "blank"}]
    )
    for side in (0, 1):
        answer = cart(shop, f"new{side}", 5, rank_by=rank_by, explain=True)
        assert (camps(listed(answer)), answer["basis"]) == ({side}, "fold_in")
        reasons = {(each["item"], each["rating"]) for entry in answer["items"] for each in entry["because"]}
        assert reasons == {(f"new{side}", 5)}
    assert cart(shop, "blank", 5, rank_by=rank_by)["basis"] == "popular"
