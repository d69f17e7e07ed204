"""A file whose reading is in doubt is refused, and the refusal's advice then reads it right."""

import re

import pytest

from rankwise.timestamps import to_datetime

GUESTS = "visit_id,user_id,item_id\n1,{0},70\n2,5,71\n3,{0},72\n"


def advised_where(refusal):
    return re.search(r"set `where` to `(.*)`", refusal)[1]


@pytest.mark.parametrize("marker", ["NA", "NULL", "nan", "\\N", "(not set)"])
def test_a_marker_among_numeric_ids_is_in_doubt(read, refusal, marker):
    content = GUESTS.format(marker)
    assert f"`missing_values={marker}`" in refusal(content, events=True)
    assert read(content, events=True, missing_values=[marker]).frame["user"].to_list() == [None, "5", None]
    assert read(content, events=True, literal_ids=True).frame["user"].to_list() == [marker, "5", marker]


def test_a_marker_is_found_far_down_the_file(refusal, monkeypatch):
    monkeypatch.setattr("rankwise.transfer.files.text.BLOCK_CHARACTERS", 500)
    content = "user,item,rating\n" + "".join(f"{number},7,3\n" for number in range(300)) + "8,NA,3\n"
    assert "may mean that a row has no item" in refusal(content)


def test_a_marker_among_text_is_an_id_and_a_code_for_not_rated_blanks_none(read):
    outcome = read("user,item,rating\nNA,99,3\nann,7,4\nann,8,99", missing_values=["99"])
    assert outcome.ratings == [("NA", "99", 3), ("ann", "7", 4)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"visit": 1, "log": [{"sku": 4}]}', "'log' holds lists of objects"),
        ('user,item\na,"[1, 2]"', "'item' holds lists"),
        ('user,item\na,"{1,2}"', "'item' holds lists"),
        ("user,seen\na,\"['x', 'y']\"", "'seen' holds lists"),
        ('{"user": {"id": 1}, "item": "x"}', "['user.id']"),
        ('{"user": 1, "props": {"sku": "x"}}', "['props.sku']"),
        ("order_id,products\n1,tea|jam\n2,jam", "several items in a cell"),
        ('user,took\na,"tea, jam"\nb,jam\nc,"jam, oil"', "several items in a cell"),
    ],
)
def test_a_nested_value_is_no_id(refusal, content, words):
    assert words in refusal(content, events=True)


def test_a_rare_nested_id_is_a_bad_row_and_brackets_alone_are_text(read):
    content = 'user,item,rating\na,[REC],1\na,{4F2A},2\na,"[1,2]",3'
    assert read(content).bad_lines == [4]
    assert read(content, literal_ids=True).bad_lines == []


@pytest.mark.parametrize(
    "content",
    [
        "tea,jam\njam,oil,ham\noil,tea",
        "tea,jam\njam,oil\noil,tea",
        "tea,jam,,\noil,tea,ham,\njam,ham,oil,egg",
        "1 2 3\n4 5\n1 5 7 9\n2 3",
        "T1,tea,jam\nT2,oil\nT3,tea,ham,egg",
    ],
)
def test_baskets_are_not_users_and_items(refusal, content):
    assert "each line may be a basket" in refusal(content, events=True)


def test_a_table_that_only_looks_like_baskets_is_read_once_its_columns_are_named(read):
    outcome = read("ann,bob\nbob,cy\ncy,ann", events=True, user_column=1, item_column=2)
    assert outcome.ratings[0] == ("ann", "bob", 1)


@pytest.mark.parametrize(
    "content",
    [
        "user,item,Order Status\na,kept,Shipped\nb,x,Cancelled\nc,y,payment_failed",
        "user,item,state\na,kept,\nb,x,wc-refunded",
        "user,item,Lage\na,kept,paid\nb,x,Canceled by buyer",
        "a,kept,1,complete\nb,x,2,voided",
        "user,item,is_cancelled\na,kept,0\nb,x,1",
        "user,item,date,Cancelled at\na,kept,2024-01-01,\nb,x,2024-01-01,2024-01-02",
        "user,item,refund\na,kept,0.00\nb,x,4.50",
        "user,item,is_view,is_purchase\na,kept,False,True\nb,x,True,False",
        "user,item,clicked,bought\na,kept,1,1\nb,x,1,0",
    ],
)
def test_what_did_not_happen_is_no_purchase(read, refusal, content):
    where = advised_where(refusal(content, events=True))
    outcome = read(content, events=True, where=where)
    assert outcome.ratings == [("a", "kept", 1)]
    assert outcome.report.skipped > 0


@pytest.mark.parametrize("block", [60, 2**21])
def test_the_status_on_an_orders_first_line_holds_for_all_its_lines(read, refusal, monkeypatch, block):
    monkeypatch.setattr("rankwise.transfer.files.text.BLOCK_CHARACTERS", block)
    content = "order_id,user,item,status\n1,a,x,paid\n1,a,y,\n2,b,x,failed\n" + "2,b,z,\n" * 20 + "3,c,x,\n"
    outcome = read(content, events=True, where=advised_where(refusal(content, events=True)))
    assert outcome.frame["session"].to_list() == ["1", "1", "3"]


def test_the_advice_keeps_the_callers_own_condition(read, refusal):
    content = "user,item,shop,status\na,x,N,paid\nb,x,N,failed\nc,x,S,paid"
    where = advised_where(refusal(content, events=True, where="shop = 'N'"))
    assert read(content, events=True, where=where).ratings == [("a", "x", 1)]


@pytest.mark.parametrize(
    "content",
    [
        "user,item,status\na,x,shipped\nb,y,partially_refunded",
        "user,item,qty,status\na,x,2,paid\na,x,-1,refunded",
        "user,item,subscription_status\na,x,active\nb,y,cancelled",
        "user,item,is_purchase,is_gift\na,x,1,0\nb,y,1,1",
        "user,item,type,is_click\na,x,view,0\nb,y,view,1",
    ],
)
def test_a_harmless_status_or_flag_refuses_nothing(read, content):
    assert len(read(content, events=True).ratings) == 2


@pytest.mark.parametrize(
    "content",
    [
        "order_id,product_id,position,again\n8,60,1,0\n8,61,2,1",
        "country,order_id,product_id\nUK,8,60\nUK,8,61",
    ],
)
def test_lines_of_orders_need_no_user(read, refusal, content):
    assert "`user_column` to 0 and `session_column` to `order_id`" in refusal(content, events=True)
    outcome = read(content, events=True, user_column=0, session_column="order_id")
    assert outcome.frame.select("user", "item", "session").rows() == [(None, "60", "8"), (None, "61", "8")]


def test_tracks_of_one_name_stay_apart(read, refusal):
    content = "artist,album,track\nOwls,Dusk,Intro\nWrens,Dawn,Intro"
    assert "`artist,track` for tracks" in refusal(content, events=True, user="me")
    outcome = read(content, events=True, user="me", item_column="artist,track")
    assert outcome.frame["item"].to_list() == ["Owls - Intro", "Wrens - Intro"]


def test_films_of_one_name_stay_apart(read, refusal):
    content = "Name,Year,Rating\nNoon,1984,3\nNoon,2021,5"
    assert "`Name,Year`" in refusal(content, user="me")
    assert read(content, user="me", item_column="Name,Year").ratings[1] == ("me", "Noon - 2021", 5)


@pytest.mark.parametrize(
    ("encoding", "item"),
    [("cp1250", "Łódź Kraków"), ("cp1254", "Şeker ağacı Işık dağı"), ("cp1255", "שלום עולם ספר טוב")],
)
def test_a_code_page_that_looks_like_another_must_be_named(read, refusal, encoding, item):
    content = f"user,item,rating\na,{item},1\n".encode(encoding)
    assert "`encoding`" in refusal(content)
    assert read(content, encoding=encoding).ratings == [("a", item, 1)]


def test_dates_with_dots_are_not_read_day_first_against_the_evidence(refusal):
    assert "`date_order`" in refusal("user,item,rating,date\na,x,1,03.04.2024\na,y,1,03.14.2024")


def times(outcome):
    return [f"{to_datetime(moment):%Y-%m-%d %H:%M}" for moment in outcome.frame["timestamp"]]


@pytest.mark.parametrize("marker", ["NULL", "\\N", "undefined"])
def test_a_programs_marker_is_in_doubt_among_text_too(read, refusal, marker):
    content = GUESTS.format(marker).replace(",5,", ",ann@example.com,")
    assert f"`missing_values={marker}`" in refusal(content, events=True)
    assert read(content, events=True, missing_values=[marker]).report.guests == 2


@pytest.mark.parametrize(("name", "yes", "no"), [("is_paid", "1", "0"), ("Success", "true", "FALSE")])
def test_an_order_that_was_not_paid_is_no_purchase(read, refusal, name, yes, no):
    content = f"user,item,{name}\nann,tea,{yes}\nbob,jam,{no}"
    where = advised_where(refusal(content, events=True))
    assert read(content, events=True, where=where).ratings == [("ann", "tea", 1)]
    assert len(read(content.replace(no, yes), events=True).ratings) == 2


@pytest.mark.parametrize(
    "content",
    [
        "user,item,rating,year,month,day\nann,tea,4,2024,3,5",
        "user,item,rating,year,month,day\nann,tea,4,2024.0,3.0,5.0",
        "Day,Month,Year,user,item,rating\n05,March,2024,ann,tea,4",
        "user,item,rating,order_year,order_month,order_date\nann,tea,4,2024,3,5",
        "user,year,month,day,tea,jam,oil\nann,2024,3,5,4,,",
    ],
)
def test_a_date_in_three_columns_is_not_left_unread(read, refusal, content):
    joined = re.search(r"set `timestamp_column` to `(.*?)`", refusal(content))[1]
    outcome = read(content, timestamp_column=joined)
    assert outcome.ratings == [("ann", "tea", 4)]
    assert times(outcome) == ["2024-03-05 00:00"]
    assert read(content, timestamp_column="0").frame["timestamp"].to_list() == [None]


def test_joined_parts_of_a_date_are_not_read_in_the_wrong_order(read, refusal):
    content = "user,item,rating,year,month,day\nann,tea,4,24,3,15"
    assert "`day,month,year`" in refusal(content)
    for joined in ("day,month,year", "month,day,year"):
        assert times(read(content, timestamp_column=joined)) == ["2024-03-15 00:00"]
    assert "`date_order`" in refusal(content.replace("15", "5"), timestamp_column="month,day,year")


def test_parts_of_another_date_or_beside_a_timestamp_raise_no_doubt(read):
    assert read("user,item,rating,birth_year,birth_month,birth_day\nann,tea,4,1990,3,5").ratings
    dated = read("user,item,rating,year,month,day,timestamp\nann,tea,4,2024,3,5,2024-03-05 09:30")
    assert times(dated) == ["2024-03-05 09:30"]


@pytest.mark.parametrize(
    ("names", "cells"), [("hour,minute", "9,5"), ("hour,minute", "9,5.0"), ("time", "0905"), ("time", "9.05")]
)
def test_a_time_in_bare_numbers_is_not_left_unread(read, refusal, names, cells):
    content = f"user,item,rating,date,{names}\nann,tea,4,2024-03-05,{cells}"
    assert "`time_column`" in refusal(content, timestamp_column="date")
    assert times(read(content, timestamp_column="date", time_column=names)) == ["2024-03-05 09:05"]
