"""The price of an event, in requests, files and exports."""

import pytest


def test_a_price_is_kept_by_an_export_and_by_a_copy_that_has_none(service):
    events = [
        {"user": "ann", "item": item, "price": price, "id": item} for item, price in (("a", 2.5), ("b", None))
    ]
    service.post("/events", events)
    service.post("/events", {"user": "ann", "item": "c", "price": 0})
    service.post("/events", {"user": "ann", "item": "a", "id": "a", "weight": 2})
    expected = [("a", 2.5), ("b", None), ("c", 0)]
    assert service.events("ann", "item", "price") == expected
    for file_format in ("csv", "parquet"):
        copy = service.other(file_format)
        copy.upload(service.get("/export/events", format=file_format).content, strict=True)
        assert copy.events("ann", "item", "price") == expected


@pytest.mark.parametrize("price", [-1, "5", True, 1e13])
def test_a_bad_price_is_refused(service, price):
    service.post("/events", {"user": "ann", "item": "tea", "price": price}, status=422)


def test_a_files_prices_are_read_if_named_and_lines_of_one_event_keep_their_total(service):
    rows = ["tea;1;2,00", "tea;3;6,00", "jam;1;", "ham;1;free", "oil;1;-1"]
    file = "user;date;item;qty;Price\n" + "".join(f"ann;2024-05-01;{row}\n" for row in rows)
    service.configure(feedback="events")
    assert service.upload(file, dry_run=True)["unread"] == ["Price"]
    report = service.upload(file, price_column="Price")
    assert (report["read_as"]["price_column"], report["rejected"]) == ("Price", 2)
    assert "the price 'free'" in report["errors"][0]["reason"]
    assert service.events("ann", "item", "weight", "price") == [("jam", 1, None), ("tea", 4, 5)]


@pytest.mark.parametrize(
    "file",
    [
        "User,Item,Type,PRICE\nann,tea,purchase,4.5\n",
        "user,item,type,price,\nann,tea,purchase,4.5,\n",
        "user,item,rating,timestamp,type,session,id,price,note\nann,tea,1,2024-05-01,purchase,,a,4.5,gift\n",
    ],
)
def test_an_export_that_was_edited_by_hand_keeps_its_prices(service, file):
    service.configure(feedback="events")
    service.upload(file)
    assert service.events("ann", "item", "price") == [("tea", 4.5)]
