import pytest

from rankwise.store import items
from rankwise.transfer import importing

ROUTE = "/import/items"


def stored(service):
    return {
        entry.pop("item"): entry for entry in service.get("/items", include_hidden=True, limit=100)["items"]
    }


def shown(service):
    return {entry["item"] for entry in service.get("/items", limit=100)["items"]}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("rankwise.transfer.item_chunks.ITEMS_PER_CHUNK", 2)
    monkeypatch.setattr("rankwise.store.items.ITEMS_PER_BLOCK", 2)


def test_a_feed_changes_only_what_it_has_columns_for(service):
    report = service.upload(
        "id,title,tags,brand,size\na,Old,x,,\nb,B,,,\na,Tea,hot|new,Acme,L\n..,Bad,,,\n", ROUTE
    )
    assert (report["kind"], report["accepted"], report["superseded"], report["rejected"]) == (
        "items",
        2,
        1,
        1,
    )
    assert report["read_as"]["columns"]["metadata"] == ["brand", "size"]
    assert service.get("/imports")["imports"] == [report]
    service.upload("sku,price,size,available_until\na,3.50,,2999-01-01\n", ROUTE)
    assert stored(service)["a"] == {
        "title": "Tea",
        "tags": ["hot", "new"],
        "hidden": False,
        "available_until": "2999-01-02T00:00:00Z",
        "available_from": None,
        "embedding": None,
        "metadata": {"brand": "Acme", "price": "3.50"},
    }


def test_strict_and_dry_runs_store_nothing(service):
    feed = "id,hidden\na,no\nb,perhaps\n"
    assert "line 3" in service.upload(feed, ROUTE, strict=True, status=422)["detail"]
    report = service.upload(feed, ROUTE, dry_run=True)
    assert (report["status"], report["accepted"], report["rejected"]) == ("dry_run", 1, 1)
    service.get(status=404)


def test_missing_items_are_hidden_until_a_feed_lists_them_again(service):
    service.upload("id\na\nb\nc\nd\n", ROUTE)
    assert service.upload("id\na\n", ROUTE, hide_missing=True, dry_run=True)["hidden"] == 3
    assert shown(service) == {"a", "b", "c", "d"}
    service.upload("id\na\n", ROUTE, hide_missing=True)
    service.upload("id,title\nc,C\n", ROUTE)
    assert shown(service) == {"a"}
    service.upload("id\na\nb\n", ROUTE, hide_missing=True)
    assert shown(service) == {"a", "b"}


def test_a_feed_never_shows_an_item_hidden_by_hand(service):
    service.upload("id\na\nb\nc\n", ROUTE)
    service.post("/items", {"item": "a", "hidden": True})
    service.upload("id\nc\n", ROUTE, hide_missing=True)
    service.post("/items", {"item": "b", "hidden": True})
    service.upload("id\na\nb\nc\n", ROUTE, hide_missing=True)
    assert shown(service) == {"c"}


def test_a_bad_row_never_hides_its_item(service):
    service.upload("id\na\nb\nc\n", ROUTE)
    service.upload("id,hidden\na,no\nb,perhaps\n", ROUTE, hide_missing=True)
    assert shown(service) == {"a", "b"}
    refusal = service.upload('{"id": "a"}\n{"id": "b"\n', ROUTE, hide_missing=True, status=422)
    assert "line 2" in refusal["detail"]
    assert shown(service) == {"a", "b"}


def test_a_worker_finishes_a_feed_whose_process_died(service, database, monkeypatch):
    def die(*_):
        raise MemoryError

    service.upload("id\nold\nerased\n", ROUTE)
    with monkeypatch.context() as patch:
        patch.setattr(items, "delist", die)
        service.upload("id\na\nb\nc\n", ROUTE, hide_missing=True, status=500)
    assert service.delete("/items/erased", status=409)["code"] == "import_running"
    importing.resume_abandoned(database, lease_seconds=-1)
    assert shown(service) == {"a", "b", "c"} == stored(service).keys() - {"old", "erased"}
    assert service.get("/imports")["imports"][0]["accepted"] == 3


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "parquet"])
def test_export_then_import_gives_back_the_catalogue(service, file_format):
    written = [
        {
            "item": "=1+1",
            "title": "@home",
            "tags": ["-x", "a|b, c", "7"],
            "metadata": {"n": [1, 2.5, None], "s": "7"},
        },
        {
            "item": "007",
            "title": ' two\r\n"lines"\r;\n',
            "hidden": True,
            "available_until": 0.25,
            "metadata": {},
        },
        {"item": "erased"},
        {
            "item": "NA",
            "title": "null",
            "tags": ["(no genres listed)"],
            "available_until": "9999-01-01T00:00:00Z",
        },
        {"item": "item", "title": ""},
    ]
    service.post("/items", written)
    service.delete("/items/erased")
    copy, file = service.other("copy"), service.get("/export/items", format=file_format).content
    copy.upload(file, ROUTE, strict=True)
    assert list(stored(copy)) == ["=1+1", "007", "NA", "item"]
    assert stored(copy) == stored(service)
    assert file_format != "csv" or b'"\'=1+1","\'@home"' in file


def test_a_report_counts_the_ids_that_the_dataset_had(service):
    service.rate(("A", "tea", 1), ("A", "cake", 2))
    for dry_run in (True, False):
        assert service.upload("id,title\ntea,Tea\njam,Jam\n", ROUTE, dry_run=dry_run)["matched"] == 1


def test_the_lines_of_orders_become_one_item_each(service):
    orders = "order_id,sku,name,email\n1,a,Tea,x@y\n2,a,Tea,y@y\n3,a,damaged,z@y\n3,b,Jam,z@y\n4,c,Oil,z@y\n"
    report = service.upload(orders, ROUTE, item_column="sku", title_column="name", where="sku != 'c'")
    assert (report["accepted"], report["superseded"], report["skipped"]) == (2, 2, 1)
    assert report["unread"] == ["order_id", "email"]
    assert {item: entry["title"] for item, entry in stored(service).items()} == {"a": "Tea", "b": "Jam"}
