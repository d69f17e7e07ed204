import pytest

SHOP = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID
1,tea,Tea,6,2011-01-01 08:00,2.5,ann
1,tea,Tea,2,2011-01-01 08:00,2.5,ann
2,jam,Jam,1,2011-01-02 08:00,1.0,
C3,tea,Tea,-3,2011-01-03 08:00,2.5,ann
,jam,Jam,1,2011-01-04 08:00,1.0,
4,jam,Jam,0,2011-01-04 08:00,1.0,bob
"""


@pytest.fixture
def shop(service, monkeypatch):
    """Every event is in a chunk of its own."""
    monkeypatch.setattr("rankwise.transfer.rating_chunks.ROWS_PER_CHUNK", 1)
    service.configure(feedback="events")
    return service


def test_a_shops_orders_import_with_every_row_accounted_for(shop):
    for _ in range(2):
        report = shop.upload(SHOP)
        assert [report[name] for name in ("accepted", "superseded", "rejected", "guests")] == [4, 0, 2, 1]
        assert report["types"] == [
            {"type": None, "role": "purchase", "rows": 3},
            {"type": "return", "role": "return", "rows": 1},
        ]
        assert shop.events("ann", "type", "weight", "session") == [("return", 3, "C3"), (None, 8, "1")]
        assert (shop.get()["events"], shop.get()["users"]) == (3, 1)


def test_rows_of_one_file_add_up(shop):
    shop.upload("user,item\n" + "ann,song\n" * 3)
    shop.upload("user,item,plays,date\nbob,song,5,2026-03-14\nbob,song,1,2026-03-14\n")
    assert (shop.stored("ann"), shop.stored("bob")) == ({"song": 3}, {"song": 6})


def test_a_file_that_would_change_a_total_must_say_how(shop):
    def total(rows, header="user,item,plays", **options):
        answer = shop.upload(f"{header}\n{rows}", **options)
        assert options.get("status") is None or "`undated`" in answer["detail"]
        return shop.stored("ann")

    assert total("ann,song,40") == total("ann,song,40") == {"song": 40}
    assert total("ann,new,1\nann,song,2", status=409) == {"song": 40}
    assert total("ann,song,2", dry_run=True, status=409) == {"song": 40}
    assert total("ann,song\n" * 41, "user,item", status=409) == {"song": 40}
    assert total("ann,song,2,play", "user,item,plays,type", status=409) == {"song": 40}
    assert total("ann,song,45") == {"song": 45}
    assert total("ann,song,45", undated="add") == {"song": 90}
    assert total("ann,song,2", undated="replace") == {"song": 2}


def test_an_old_file_read_again_with_its_types_counts_once(shop):
    log = "user,item,date,event,visit\nann,tea,2020-01-01,view,v1\nann,tea,2020-01-01,buy,v1\n"
    log += "ann,jam,2020-01-02,,v2\n"
    shop.upload(log, type_column=0, session_column=0)
    assert shop.events("ann", "item", "weight") == [("jam", 1), ("tea", 2)]
    for options in ({"session_column": 0}, {}, {}):
        shop.upload(log, **options)
        assert shop.events("ann", "item", "type", "weight") == [
            ("jam", None, 1),
            ("tea", "buy", 1),
            ("tea", "view", 1),
        ]


def test_neither_a_return_nor_a_row_of_the_same_file_replaces_a_bare_purchase(shop):
    shop.upload("user,item,date,type\nann,tea,2020-01-01,\nann,tea,2020-01-01,view\n")
    shop.upload("user,item,date,quantity\nann,tea,2020-01-01,-1\n")
    assert shop.events("ann", "type") == [("return",), ("view",), (None,)]


def test_a_type_with_no_role_refuses_the_file(shop):
    log = "user,item,type\nann,tea,view\nann,tea,Scroll\n"
    detail = shop.upload(log, status=422)["detail"]
    assert all(words in detail for words in ("'scroll'", "`event_types`", "`type_column`"))
    assert shop.get()["events"] == 0
    shop.configure(event_types={"scroll": "view"})
    assert {each["role"] for each in shop.upload(log)["types"]} == {"view"}


def test_ids_tell_events_apart_unless_they_are_those_of_orders(shop):
    assert shop.upload("user,item,id\nann,tea,1\nann,tea,2\nann,tea,2\n")["superseded"] == 1
    assert shop.events("ann", "id") == [("1",), ("2",)]
    orders = "user,item,id\nbob,tea,1\nbob,jam,1\n"
    assert "`id_column`" in shop.upload(orders, status=422)["detail"]
    assert shop.upload(orders, session_column="id")["accepted"] == 2


def test_baskets_need_no_users(shop):
    report = shop.upload("order,product\n1,tea\n1,jam\n", user_column=0, session_column="order")
    assert (report["guests"], shop.get()["users"]) == (2, 0)


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "parquet"])
def test_an_export_of_events_imports_back_exactly(shop, file_format):
    shop.upload(SHOP)
    shop.upload("user,item,plays\nann,song,2.5\n")
    shop.send(
        ("ann", "tea", None, 1 / 3, 9),
        ("ann", "tea", "view", 1, 9, "=1+1"),
        ("ann", "tea", None, 1, 9, " s", "007"),
    )
    shop.send(("twin", "tea", None, 4, 9), (None, "tea", "impression", 1, 9, "NA", "-x"))
    shop.post("/users/ann/merge", {"from": "twin"})
    exported, lines = (
        shop.get("/export", format=file_format).content,
        sorted(shop.get("/export").text.splitlines()),
    )
    assert len(lines) == 1 + 9
    rated = shop.other("rated")
    rated.configure(scale=[4, 5])
    rated.rate(("ann", "tea", 4))
    for copy in (shop, shop.other("new"), rated):
        for _ in range(2):
            copy.upload(exported)
        copy.upload(SHOP, feedback="events")
        assert sorted(copy.get("/export/events").text.splitlines()) == lines
    assert (shop.other("new").get()["feedback"], rated.get()["feedback"]) == ("events", "ratings")
    assert rated.stored("ann") == {"tea": 4}


def test_of_a_files_rows_with_one_id_and_time_the_last_wins(service):
    service.configure(feedback="events")
    service.upload("user,item,type,date,event_id\nann,tea,view,2024-05-01,a\nann,tea,purchase,2024-05-01,a\n")
    assert service.events("ann", "type") == [("purchase",)]
